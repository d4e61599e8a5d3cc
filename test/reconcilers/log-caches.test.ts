import { expect, onTestFinished, test, vi } from "vitest";
import { seededIds } from "../../functions/model/ids.ts";
import { ClusterCache } from "../../functions/reconcilers/scheduler/cluster-cache.ts";
import { LogCache, mostRows } from "../../functions/registry/log-cache.ts";
import { budget, evict } from "../support/batch.ts";
import { testCluster } from "../support/cluster.ts";
import { pod, workload } from "../support/manifests.ts";
import { placementCluster, simulatedNode } from "../support/placement.ts";
import { apart, hostname, leaning, near, needing, spreading, term } from "../support/placement-specs.ts";
import { podOfClass, priorityClasses } from "../support/preemption-cases.ts";
import { stepFor } from "../support/steps.ts";

const web = { labels: { app: "web" } };
const force = { gracePeriodSeconds: 0 };
const ready = { status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } };
const nodeAt = (at) => simulatedNode(`node-${at}`, { labels: { zone: `zone-${at % 3}` }, allocatable: { pods: "12" } });

/** Counts the times that a cache had something. With `loses`, none ever has. */
function watchCaches(loses = false) {
  const { take } = LogCache.prototype;
  const seen = { hits: 0 };
  const spy = vi.spyOn(LogCache.prototype, "take").mockImplementation(function (...given) {
    const cached = loses ? undefined : take.apply(this, given);
    if (cached) seen.hits++;
    return cached;
  });
  onTestFinished(() => spy.mockRestore());
  return { seen, stop: () => spy.mockRestore() };
}

/** Six nodes in three zones, with 36 pods of `app=web` that a budget covers. */
async function crowded(options = {}) {
  const cluster = await placementCluster({ only: ["node-health", "scheduler", "disruption-budgets"], ...options });
  for (let at = 0; at < 6; at++) await cluster.create(nodeAt(at));
  const leans = leaning("podAntiAffinity", term("web"));
  for (let at = 0; at < 36; at++) await cluster.create(pod(`old-${at}`, { nodeName: `node-${at % 6}`, ...leans }, web));
  await cluster.add(budget("web", { minAvailable: 1 }));
  return cluster;
}

/** What the cluster says after each of some random steps. Half of them are written through another host. */
async function churn(seed) {
  const cluster = await crowded();
  const other = await testCluster({ only: [], seed: 9, driver: cluster.driver, clock: cluster.clock });
  const { below } = seededIds(seed);
  const pick = (choices) => choices[below(choices.length)];
  const wishes = [
    spreading("web", "zone"),
    spreading("web", "zone", { nodeTaintsPolicy: "Honor" }),
    spreading("web", hostname),
    apart(term("web")),
    near(term("web", "zone")),
    leaning("podAntiAffinity", term("web")),
    needing({ cpu: "3" }),
  ];
  const states = [];
  let [pods, nodes] = [await cluster.list("Pod"), 6];
  for (let step = 0; step < 24; step++) {
    const writer = pick([cluster, other]);
    const [somePod, someNode] = [pick(pods).metadata.name, `node-${below(nodes)}`];
    const taints = pick([null, [{ key: "closed", effect: "NoSchedule" }]]);
    await pick([
      () => writer.remove("Pod", somePod, force),
      () => writer.patch("Pod", somePod, { metadata: { labels: { app: "other" } } }),
      () => writer.patch("Pod", somePod, { status: { phase: "Succeeded" } }, { subresource: "status" }),
      () => writer.patch("Pod", somePod, ready, { subresource: "status" }),
      () => evict(writer, somePod),
      () => writer.create(nodeAt(nodes++)),
      () => writer.patch("Node", someNode, { spec: { taints } }),
      () => writer.patch("Node", someNode, { metadata: { labels: { zone: `zone-${below(4)}` } } }),
    ])();
    await cluster.add(pod(`new-${step}`, pick(wishes), web));
    pods = await cluster.list("Pod");
    const placements = pods.map(({ metadata, spec, status }) => [metadata.name, spec.nodeName, status.conditions]);
    states.push([placements, (await cluster.get("PodDisruptionBudget", "web")).status]);
  }
  expect(pods.filter(({ metadata, spec }) => metadata.name.startsWith("new") && spec.nodeName).length).toBeGreaterThan(
    10,
  );
  return states;
}

test("losing the caches changes no placement, no message and no budget", async () => {
  const warm = watchCaches();
  const withCaches = await churn(1);
  warm.stop();
  expect(warm.seen.hits).toBeGreaterThan(30);
  watchCaches(true);
  expect(await churn(1)).toEqual(withCaches);
});

test.each([
  ["an unwanted pod", {}, web],
  ["a pod that shuns it", apart(term("shy")), {}],
])("a binding that rests on cached counts does not land beside %s that came meanwhile", async (_, spec, metadata) => {
  const races = [];
  const racing = stepFor(({ subresource }) => subresource === "binding", {
    validate: async () => void (await races.pop()?.()),
  });
  const { add, create, nodeOf } = await crowded({ steps: [racing] });
  const shy = (name) => pod(name, apart(term("web")), { labels: { app: "shy" } });
  await add(nodeAt(6), shy("first"));
  races.push(() => create(pod("intruder", { nodeName: "node-6", ...spec }, metadata)));
  await add(shy("second"));
  expect([races.length, await nodeOf("first"), await nodeOf("second")]).toEqual([0, "node-6", undefined]);
});

test("cached counts follow a node that moves with its pods to another zone", async () => {
  const { add, patch, nodeOf } = await crowded();
  const shy = (name) => pod(name, apart(term("web", "zone")));
  await add(nodeAt(6));
  await patch("Node", "node-6", { metadata: { labels: { zone: "empty" } } });
  await add(shy("first"));
  await patch("Node", "node-0", { metadata: { labels: { zone: "empty" } } });
  await add(shy("second"));
  expect([await nodeOf("first"), await nodeOf("second")]).toEqual(["node-6", undefined]);
});

test("counts that were made for a pod with an index do not keep another from one that shuns that index", async () => {
  const { add, nodeOf } = await crowded();
  const index = { "apps.kubernetes.io/pod-index": "0" };
  const shy = (name, labels) => pod(name, apart(term("web")), { labels: { app: "shy", ...labels } });
  await add(nodeAt(6), shy("indexed", index));
  const shunsIndex = apart({ topologyKey: hostname, labelSelector: { matchLabels: index } });
  await add(pod("picky", { nodeName: "node-6", ...shunsIndex }));
  await add(shy("plain"));
  expect([await nodeOf("indexed"), await nodeOf("plain")]).toEqual(["node-6", "node-6"]);
});

test("a pod preempts the peers of which the cache has only counts", async () => {
  const { add, list, get } = await crowded();
  await add(...priorityClasses(), pod("first", apart(term("web"))));
  await add(podOfClass("urgent", "high", apart(term("web"))));
  const victims = (await list("Pod")).filter(({ metadata }) => metadata.deletionTimestamp);
  const { nominatedNodeName } = (await get("Pod", "urgent")).status;
  expect(victims.map(({ spec }) => spec.nodeName)).toEqual(Array(6).fill(nominatedNodeName));
});

test("new nodes do not rewrite many unschedulable pods, whose messages are corrected within five minutes", async () => {
  const { add, advance, list, timerCount } = await placementCluster({
    only: ["node-health", "replica-sets", "scheduler"],
  });
  await add(nodeAt(0), workload("ReplicaSet", "huge", { replicas: 300 }, needing({ cpu: "99" })));
  await advance(10_000);
  await add(pod("picky", { nodeSelector: { [hostname]: "node-3" } }));
  const huge = () => list("Pod", { labelSelector: "app=huge" });
  const before = await huge();
  for (const at of [1, 2, 3]) await add(nodeAt(at));
  await advance(10_000);
  expect(await list("Pod", { fieldSelector: "spec.nodeName=node-3" })).toHaveLength(1);
  expect(await huge()).toEqual(before);
  await advance(300_000);
  const messages = new Set((await huge()).map(({ status }) => status.conditions[0].message));
  expect([...messages]).toEqual([expect.stringMatching(/^0\/4 nodes are available: 4 Insufficient cpu\./)]);
  expect(await timerCount()).toBe(0);
});

test("large groups and long selectors push older entries out of the caches", () => {
  const [groups, read] = [new LogCache(), { database: {} }];
  for (const name of ["a", "b", "c"]) groups.keep(read, name, { value: { rows: mostRows * 0.4 }, revision: 1 });
  expect(["a", "b", "c"].filter((name) => groups.take(read, name))).toEqual(["b", "c"]);

  const cache = new ClusterCache();
  const ids = ["a", "b", "c", "d"].map((letter) => letter.repeat(1_200_000));
  for (const id of ids) {
    cache.keepCounts(id, { nodeOf: new Map(), tallyNames: [id[0]] });
    cache.ofNodes(id, () => "kept");
  }
  expect(cache.tallyNames).toEqual(["c", "d"]);
  expect([ids[3], ids[0]].map((id) => cache.ofNodes(id, () => "anew"))).toEqual(["kept", "anew"]);
});
