import { expect, test } from "vitest";
import { forbidden } from "../../functions/model/errors.ts";
import { memoryDriver } from "../support/cluster.ts";
import { namespace, node, workload } from "../support/manifests.ts";
import { placementCluster, simulatedNode } from "../support/placement.ts";
import { apart, needing, pinnedTo, spreading, term } from "../support/placement-specs.ts";
import { podOfClass, preemptionCases, priorityClasses, setUpCase } from "../support/preemption-cases.ts";
import { claim, volume } from "../support/storage.ts";

const force = { gracePeriodSeconds: 0 };
const cpus = (count) => needing({ cpu: String(count) });
const bound = (name, priority, nodeName, spec) => podOfClass(name, priority, { ...spec, nodeName });

/** No kubelet runs on these nodes, so a victim stays until the test removes it. */
async function clusterOf(nodes, { also = [], ...options } = {}) {
  const cluster = await placementCluster({
    only: ["node-health", "scheduler", "disruption-budgets", ...also],
    ...options,
  });
  await cluster.add(...priorityClasses(), ...nodes.map((name) => node(name, { labels: { zone: "east" } })));
  return {
    ...cluster,
    victims: async () =>
      (await cluster.list("Pod", {}, "")).flatMap(({ metadata }) => (metadata.deletionTimestamp ? metadata.name : [])),
    whyNot: async (name) => (await cluster.conditionOf(name, "PodScheduled")).message,
    nominationOf: async (name) => (await cluster.statusOf(name)).nominatedNodeName,
    async release(...names) {
      for (const name of names) await cluster.remove("Pod", name, force);
      await cluster.settle();
    },
  };
}

test("victims are chosen as upstream chooses them", async () => {
  const cluster = await clusterOf(["a", "b"]);
  for (const [label, given] of Object.entries(preemptionCases)) {
    const { priority = "high", spec, victims = [], remark } = given;
    await setUpCase(cluster, given);
    await cluster.add();
    await cluster.add(podOfClass("newcomer", priority, spec));
    expect(await cluster.victims(), label).toEqual(victims);
    if (remark) expect((await cluster.whyNot("newcomer")).split(" preemption: ")[1], label).toBe(remark);
    await cluster.release(...victims);
    expect(await cluster.nodeOf("newcomer"), label).toBe(given.bound.find(({ name }) => name === victims[0])?.node);
    for (const kind of ["Pod", "PodDisruptionBudget"]) await cluster.remove(kind, "", force);
  }
});

test("a victim says why it goes, and its room is kept from every pod but a more important one", async () => {
  const cluster = await clusterOf(["a"]);
  const { add, release, nodeOf, nominationOf, whyNot } = cluster;
  await add(bound("one", "below", "a", cpus(2)), bound("two", "below", "a", cpus(2)));
  await add(podOfClass("newcomer", "middle", cpus(4)));
  expect(await cluster.conditionOf("one", "DisruptionTarget")).toMatchObject({ reason: "PreemptionByScheduler" });
  const message = `Preempted by pod ${(await cluster.get("Pod", "newcomer")).metadata.uid} on node a`;
  expect(await cluster.eventsOf("Preempted")).toMatchObject([{ message }, { message }]);

  await release("one");
  await add(podOfClass("lower", "low", cpus(1)), podOfClass("equal", "middle", cpus(1)));
  expect(await whyNot("newcomer")).toContain("not eligible due to a terminating pod on the nominated node.");
  expect([await nominationOf("newcomer"), await nodeOf("lower"), await nodeOf("equal")]).toEqual([
    "a",
    undefined,
    undefined,
  ]);

  await add(podOfClass("higher", "high", cpus(1)));
  await release("two");
  expect([await nominationOf("newcomer"), await nodeOf("newcomer")]).toEqual([undefined, undefined]);
  expect([await nodeOf("higher"), await nodeOf("lower"), await nodeOf("equal")]).toEqual(["a", "a", "a"]);
});

test("a more important pod takes over a nomination, and its deletion frees the room", async () => {
  const { add, release, nodeOf, nominationOf } = await clusterOf(["a"]);
  await add(bound("victim", "below", "a", cpus(2)), podOfClass("first", "middle", cpus(4)));
  await add(podOfClass("second", "high", cpus(4)), podOfClass("small", "", cpus(1)));
  expect([await nominationOf("first"), await nominationOf("second")]).toEqual([undefined, "a"]);
  await release("first");
  expect(await nodeOf("small")).toBeUndefined();
  await release("second");
  expect(await nodeOf("small")).toBe("a");
});

test("room is kept for more nominated pods than a page takes in", async () => {
  const cluster = await clusterOf([], { also: ["replica-sets"] });
  await cluster.add(node("a", { allocatable: { cpu: "120", pods: "200" } }));
  await cluster.add(bound("slow", "below", "a", cpus(110)), bound("quick", "below", "a", cpus(10)));
  await cluster.add(workload("ReplicaSet", "web", { replicas: 115 }, { ...cpus(1), priorityClassName: "high" }));
  await cluster.advance(10_000);
  await cluster.release("quick");
  await cluster.add(podOfClass("large", "polite", cpus(6)), podOfClass("fitting", "polite", cpus(5)));
  await cluster.advance(10_000);
  await cluster.release("slow");
  await cluster.advance(10_000);
  expect([await cluster.nodeOf("large"), await cluster.nodeOf("fitting")]).toEqual([undefined, "a"]);
  expect(await cluster.list("Pod", { fieldSelector: "spec.nodeName=a" })).toHaveLength(116);
});

test("the user of a claim that admits one pod is preempted", async () => {
  const { add, release, victims, nodeOf } = await clusterOf(["a", "b"], { also: ["volume-binder"] });
  const alone = { accessModes: ["ReadWriteOncePod"], storageClassName: "static" };
  const spec = { volumes: [{ name: "data", persistentVolumeClaim: { claimName: "data" } }] };
  await add(volume("disk", "1Gi", alone), claim("data", alone), bound("other", "below", "a"));
  await add(bound("user", "low", "b", spec), podOfClass("newcomer", "high", spec));
  expect(await victims()).toEqual(["user"]);
  await release("user");
  expect(await nodeOf("newcomer")).toBe("b");
});

test("a victim that cannot be deleted holds up only the pod that wants its room", async () => {
  const keep = {
    name: "keep",
    sees: [{ kinds: "*", verbs: ["delete"] }],
    validate: ({ kind, name }) => Promise.reject(forbidden(kind, name, "it must stay")),
  };
  const { add, victims, nodeOf, whyNot } = await clusterOf(["a"], { steps: [keep] });
  await add(
    bound("victim", "low", "a", cpus(3)),
    podOfClass("large", "high", cpus(4)),
    podOfClass("small", "", cpus(1)),
  );
  expect(await whyNot("large")).toContain("it must stay");
  expect([await victims(), await nodeOf("small")]).toEqual([[], "a"]);
});

test("a controller that puts its pods back on the node cannot keep the scheduler busy", async () => {
  const cluster = await placementCluster({ also: ["replica-sets"] });
  await cluster.add(...priorityClasses(), simulatedNode("a"));
  await cluster.add(workload("ReplicaSet", "web", { replicas: 1 }, { ...cpus(4), nodeName: "a" }));
  await cluster.add(podOfClass("newcomer", "high", cpus(4)));
  await cluster.advance(30_000);
  expect((await cluster.eventsOf("Preempted")).length).toBeOneOf([4, 5, 6]);
});

test("pods are read only on a node where preemption helps", async () => {
  const driver = memoryDriver();
  const podsRead = new Set();
  async function read(statements) {
    const results = await driver.read(statements);
    for (const row of results.flat()) for (const cell of row) if (/^pods\/tenant\//.test(cell)) podsRead.add(cell);
    return results;
  }
  const cluster = await clusterOf(["a", "b", "c"], { driver: { ...driver, read } });
  const inTenant = (each) => ({ ...each, metadata: { ...each.metadata, namespace: "tenant" } });
  await cluster.add(namespace("tenant"), bound("equal", "high", "a", cpus(3)), bound("foe", "high", "b"));
  await cluster.add(
    ...["a", "b", "c"].map((name) => inTenant(bound(`on-${name}`, "", name, cpus(name === "c" ? 4 : 1)))),
  );
  podsRead.clear();
  await cluster.add(podOfClass("plain", "", cpus(4)), podOfClass("pinned", "high", { ...cpus(2), ...pinnedTo("a") }));
  expect([...podsRead]).toEqual([]);
  await cluster.add(podOfClass("newcomer", "high", { ...cpus(2), ...apart(term("foe")) }));
  expect([...podsRead]).toEqual(["pods/tenant/on-c"]);
});

test("a pod that is only nominated for one domain lets no more pods into the others", async () => {
  const { add, release, nodeOf, nominationOf } = await clusterOf(["a"]);
  const web = (name) => podOfClass(name, "high", { ...cpus(1), ...spreading("web", "zone") });
  await add(node("b", { labels: { zone: "west" } }), bound("victim", "below", "a", cpus(4)));
  await add(web("web-1"));
  await add(web("web-2"), web("web-3"));
  expect([await nodeOf("web-1"), await nodeOf("web-2"), await nodeOf("web-3")]).toEqual(["b", undefined, undefined]);
  expect([await nominationOf("web-2"), await nominationOf("web-3")]).toContain("a");
  await release("victim");
  expect([await nodeOf("web-2"), await nodeOf("web-3")]).not.toContain(undefined);
});
