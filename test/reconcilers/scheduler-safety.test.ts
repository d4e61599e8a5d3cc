import { describe, expect, test } from "vitest";
import { forbidden } from "../../functions/model/errors.ts";
import { seededIds } from "../../functions/model/ids.ts";
import { memoryDriver, testCluster } from "../support/cluster.ts";
import { node, pod, workload } from "../support/manifests.ts";
import { placementCluster, simulatedNode } from "../support/placement.ts";
import { placementFaults } from "../support/placement-invariants.ts";
import { apart, near, needing, pinnedTo, serving, spreading, term } from "../support/placement-specs.ts";
import { refusing, stepFor } from "../support/steps.ts";

const web = { labels: { app: "web" } };
const inZone = (zone) => ({ labels: { zone } });
const isBinding = ({ subresource }) => subresource === "binding";

describe("a client that races the scheduler", () => {
  const intrude = (spec, metadata?) => (cluster) => cluster.create(pod("intruder", spec, metadata));
  test.each([
    ["takes the CPU", needing({ cpu: "3" }), intrude({ nodeName: "a", ...needing({ cpu: "2" }) })],
    ["takes the port", serving({ hostPort: 80 }), intrude({ nodeName: "a", ...serving({ hostPort: 80 }) })],
    ["brings an unwanted pod into the zone", apart(term("web", "zone")), intrude({ nodeName: "b" }, web)],
    ["brings a pod into the zone that shuns it", {}, intrude({ nodeName: "b", ...apart(term("web", "zone")) })],
    ["relabels a neighbour", apart(term("web", "zone")), ({ patch }) => patch("Pod", "neighbour", { metadata: web })],
    [
      "moves another node into the zone",
      apart(term("web", "zone")),
      ({ patch }) => patch("Node", "c", { metadata: inZone("east") }),
    ],
    ["deletes the node", {}, ({ remove }) => remove("Node", "a")],
    ["cordons the node", {}, ({ patch }) => patch("Node", "a", { spec: { unschedulable: true } })],
  ])("and %s stops the binding", async (_what, spec, race) => {
    const pending = [race];
    const racing = stepFor(isBinding, { validate: async () => void (await pending.pop()?.(cluster)) });
    const cluster = await placementCluster({ steps: [racing] });
    await cluster.add(
      node("a", inZone("east")),
      node("b", inZone("east")),
      node("c", inZone("west")),
      pod("neighbour", { nodeName: "b" }),
      pod("far", { nodeName: "c" }, web),
    );
    await cluster.add(pod("web", { ...spec, nodeSelector: { "kubernetes.io/hostname": "a" } }, web));
    expect(pending).toEqual([]);
    expect(await cluster.conditionOf("web", "PodScheduled")).toMatchObject({ reason: "Unschedulable" });
  });
});

test("a refused binding is reported and retried, and holds up no other pod", async () => {
  const refusal = refusing(
    ({ kind, name }) => forbidden(kind, name, "not now"),
    (request) => isBinding(request) && request.name === "refused",
  );
  const { add, advance, nodeOf, conditionOf } = await placementCluster({ nodes: 1, steps: [refusal] });
  await add(pod("refused"), pod("together"));
  await advance(5000);
  await add(pod("later"));
  expect([await nodeOf("together"), await nodeOf("later")]).toEqual(["sim-1", "sim-1"]);
  expect(await conditionOf("refused", "PodScheduled")).toMatchObject({ reason: "SchedulerError" });
  refusal.isOn = false;
  await advance(60_000);
  expect(await nodeOf("refused")).toBe("sim-1");
});

test.each([1, 2])(
  "random pods under churn and two runners break no invariant, and none that fits is left (seed %i)",
  async (seed) => {
    const cluster = await placementCluster({ seed });
    const second = await testCluster({
      seed: seed + 100,
      driver: cluster.driver,
      clock: cluster.clock,
      only: ["scheduler", "simulated-kubelet"],
    });
    const { below } = seededIds(seed);
    const pick = (choices) => choices[below(choices.length)];
    const app = () => pick(["web", "db", "cache"]);
    const topology = () => pick(["zone", "kubernetes.io/hostname"]);
    for (const at of [0, 1, 2, 3, 4])
      await cluster.create(simulatedNode(`node-${at}`, { ...inZone(`zone-${at % 3}`), allocatable: { pods: "5" } }));
    const randomPod = (name) => {
      const wish = pick([
        {},
        {},
        apart(term(app(), topology())),
        near(term(app(), topology())),
        spreading(app(), "zone"),
      ]);
      return pod(
        name,
        { ...pick([serving({ hostPort: 80 }), needing({ cpu: `${1 + below(3)}` }), {}]), ...wish },
        { labels: { app: app() } },
      );
    };
    for (let round = 0; round < 12; round++) {
      const old = await cluster.list("Pod");
      await Promise.all([
        cluster.settle(),
        second.settle(),
        ...[0, 1, 2, 3].map((at) => cluster.create(randomPod(`pod-${round}-${at}`))),
        ...old
          .filter(() => below(6) === 0)
          .map(({ metadata }) => cluster.request("DELETE", cluster.path("Pod", metadata.name))),
      ]);
    }
    await cluster.settle();
    const waiting = () => cluster.list("Pod", { fieldSelector: "spec.nodeName=" });
    const before = await waiting();
    expect(before.length).toBeGreaterThan(0);
    expect((await cluster.eventsOf("Scheduled")).length).toBeGreaterThan(15);
    await cluster.patch("Node", "node-0", { metadata: { labels: { unrelated: "change" } } });
    await cluster.settle();
    expect(await waiting()).toHaveLength(before.length);
  },
);

test("the invariants catch each kind of bad placement", async () => {
  const { create, changes } = await testCluster({ only: [] });
  await create(node("a", { allocatable: { pods: "4" } }));
  const specs = {
    first: { ...serving({ hostPort: 80 }), ...apart(term("web")) },
    port: serving({ hostPort: 80 }),
    web: {},
    large: needing({ cpu: "5" }),
    fifth: {},
  };
  for (const [name, spec] of Object.entries(specs))
    await create(pod(name, { nodeName: "a", ...spec }, { labels: { app: name } }));
  await create(pod("lost", { nodeName: "b" }));
  const log = await changes();
  expect(placementFaults(log, log.at(-1).actor)).toEqual([
    "default/port shares a host port",
    "default/web breaks an anti-affinity",
    "default/large overfills cpu",
    "default/fifth overfills pods",
    "default/lost names a missing node",
  ]);
});

test("the invariants catch a shared CIDR and a shared IP", async () => {
  const { add, changes } = await placementCluster({ nodes: 1 });
  await add(pod("web"));
  const log = await changes();
  const twins = ["nodes", "pods"].map((resource) => ({
    ...log.findLast((change) => change.resource === resource),
    key: `${resource}//twin`,
  }));
  expect(placementFaults([...log, ...twins])).toEqual(["twin shares a CIDR", "twin shares an IP"]);
});

describe("at size", () => {
  test("a plan reads a window of nodes that rotates, widens for a pod that needs it, and is spared for a pinned pod", async () => {
    const driver = memoryDriver();
    const nodesRead = new Set();
    async function read(statements) {
      const results = await driver.read(statements);
      for (const [key] of results.flat()) if (String(key).startsWith("nodes/")) nodesRead.add(key);
      return results;
    }
    const { add, nodeOf, conditionOf } = await placementCluster({
      nodes: 350,
      only: ["scheduler"],
      driver: { ...driver, read },
    });
    await add();
    const nodesReadFor = async (object) => {
      nodesRead.clear();
      await add(object);
      return nodesRead.size;
    };
    expect(await nodesReadFor(pod("pinned", pinnedTo("sim-7")))).toBe(1);
    expect(await nodesReadFor(pod("first"))).toBe(100);
    const firstWindow = new Set(nodesRead);
    expect(await nodesReadFor(pod("second"))).toBe(100);
    expect([...nodesRead].filter((key) => firstWindow.has(key))).toEqual([]);
    expect(await nodesReadFor(pod("huge", needing({ cpu: "99" })))).toBe(350);
    expect((await conditionOf("huge", "PodScheduled")).message).toBe(
      "0/350 nodes are available: 350 Insufficient cpu. preemption: 0/350 nodes are available: 350 Preemption is not helpful for scheduling.",
    );
    expect(await nodesReadFor(pod("picky", { nodeSelector: { "kubernetes.io/hostname": "sim-1" } }))).toBe(0);
    expect(await nodeOf("picky")).toBe("sim-1");
  });

  test("more waiting pods than a page holds are all tried again, and spread evenly", async () => {
    const { add, advance, spread, timerCount } = await placementCluster({ only: ["replica-sets", "scheduler"] });
    await add(workload("ReplicaSet", "web", { replicas: 300 }));
    await add(...["a", "b", "c"].map((name) => simulatedNode(name)));
    await advance(10_000);
    expect(await spread()).toEqual([100, 100, 100]);
    expect(await timerCount()).toBe(0);
  });
});
