import { expect, test } from "vitest";
import { budget, evict } from "../support/batch.ts";
import { memoryDriver, testCluster } from "../support/cluster.ts";
import { pod, podTemplate, workload } from "../support/manifests.ts";
import { simulatedNode } from "../support/placement.ts";
import { apart, hostname, leaning, near, needing, spreading, term } from "../support/placement-specs.ts";

const nodeAt = (at) => simulatedNode(`node-${at}`, { labels: { zone: `zone-${at % 3}` } });

/** A cluster that counts the rows that its reconcilers read, and the changes that they make. */
async function meteredCluster(nodes, only) {
  const driver = memoryDriver();
  let rows = 0;
  async function read(statements) {
    const results = await driver.read(statements);
    for (const each of results) rows += each.length;
    return results;
  }
  const cluster = await testCluster({ only: ["node-health", "replica-sets", ...only], driver: { ...driver, read } });
  for (let at = 0; at < nodes; at++) await cluster.create(nodeAt(at));
  await cluster.settle();
  const head = async () => (await cluster.sql("select max(revision) from changes"))[0][0];
  /** Of five steps, after two that may fill the caches. */
  async function costOf(step) {
    const cost = { rows: 0, writes: 0 };
    for (let at = 0; at < 7; at++) {
      await step(at);
      const before = { revision: await head(), rows };
      await cluster.advance(11_000);
      if (at < 2) continue;
      cost.rows += rows - before.rows;
      cost.writes += (await head()) - before.revision;
    }
    return cost;
  }
  /** A pod that fits nowhere makes the scheduler read each node's usage, which it otherwise does in its first lap. */
  async function readAllNodes() {
    await cluster.settle();
    await cluster.create(pod("probe", needing({ cpu: "99" })));
    await cluster.settle();
    await cluster.remove("Pod", "probe");
  }
  return { ...cluster, costOf, readAllNodes, unplaced: () => cluster.list("Pod", { fieldSelector: "spec.nodeName=" }) };
}

/** The same steps in a cluster of four times the size must cost about the same. */
async function expectFlat(size, costAt) {
  const [small, large] = [await costAt(size), await costAt(size * 4)];
  expect(small.writes + small.rows).toBeGreaterThan(0);
  expect(large.rows).toBeLessThanOrEqual(small.rows * 1.2);
  expect(large.writes).toBeLessThanOrEqual(small.writes);
}

test.each([
  ["zone spread and host anti-affinity", { ...spreading("web", "zone"), ...apart(term("web")) }],
  ["spread by host", spreading("web", hostname)],
  ["preferred anti-affinity", leaning("podAntiAffinity", term("web"))],
  ["affinity by zone", near(term("web", "zone"))],
])("one more pod with %s reads no more in a larger cluster", (_, spec) =>
  expectFlat(120, async (nodes) => {
    const { create, readAllNodes, costOf, unplaced } = await meteredCluster(nodes, ["scheduler"]);
    const labels = { app: "web", set: "old" };
    const template = podTemplate(labels, spec);
    await create(workload("ReplicaSet", "web", { replicas: nodes - 9, selector: { matchLabels: labels }, template }));
    await readAllNodes();
    // Each has a label of its own, as in a StatefulSet.
    const placing = await costOf((at) =>
      create(pod(`more-${at}`, spec, { labels: { app: "web", "apps.kubernetes.io/pod-index": `${at}` } })),
    );
    expect([(await unplaced()).length, placing.writes]).toEqual([0, 10]);
    return placing;
  }),
);

test("placing a pod after a node has joined and got its zone reads no more in a larger cluster", () =>
  expectFlat(120, async (nodes) => {
    const { create, patch, readAllNodes, costOf, unplaced } = await meteredCluster(nodes, ["scheduler"]);
    await create(workload("ReplicaSet", "web", { replicas: nodes }, apart(term("web"))));
    await readAllNodes();
    const cost = await costOf(async (at) => {
      await create(simulatedNode(`new-${at}`));
      await patch("Node", `new-${at}`, { metadata: { labels: { zone: "zone-0" } } });
      await patch("ReplicaSet", "web", { spec: { replicas: nodes + at + 1 } });
    });
    expect((await unplaced()).length).toBe(0);
    return cost;
  }));

test("a small workload with its own spread, anti-affinity and budget reads no more among many others", () =>
  expectFlat(120, async (nodes) => {
    const { create, readAllNodes, costOf, unplaced } = await meteredCluster(nodes, ["scheduler", "disruption-budgets"]);
    async function add(name) {
      await create(workload("ReplicaSet", name, { replicas: 3 }, { ...spreading(name, "zone"), ...apart(term(name)) }));
      await create(budget(name, { selector: { matchLabels: { app: name } }, maxUnavailable: 1 }));
    }
    for (let at = 0; at < nodes / 3; at++) await add(`old-${at}`);
    await readAllNodes();
    const cost = await costOf((at) => add(`new-${at}`));
    expect((await unplaced()).length).toBe(0);
    return cost;
  }));

test("explaining why one more pod does not fit reads no more in a larger cluster", () =>
  expectFlat(120, async (nodes) => {
    const { create, costOf, unplaced } = await meteredCluster(nodes, ["scheduler"]);
    const cost = await costOf((at) => create(pod(`huge-${at}`, needing({ cpu: "99" }))));
    expect((await unplaced()).at(-1).status.conditions[0].message).toContain(`${nodes} Insufficient cpu`);
    return cost;
  }));

test.each([
  ["lack room, in workloads of ten", 10, () => needing({ cpu: "4" })],
  ["shun each other", Number.POSITIVE_INFINITY, (name) => apart(term(name))],
])("a node that joins costs no more if more pods wait that %s", (_, most, specOf) =>
  expectFlat(400, async (pods) => {
    const nodes = pods / 10;
    const { create, advance, costOf, unplaced } = await meteredCluster(nodes, ["scheduler"]);
    const replicas = Math.min(most, pods);
    for (let at = 0; at < pods / replicas; at++)
      await create(workload("ReplicaSet", `set-${at}`, { replicas }, specOf(`set-${at}`)));
    await advance(11_000);
    const cost = await costOf((at) => create(nodeAt(nodes + at)));
    expect(await unplaced()).toHaveLength(pods - nodes - 7);
    return cost;
  }),
);

test("an eviction reads no more under a budget of more pods", () =>
  expectFlat(100, async (replicas) => {
    const cluster = await meteredCluster(0, ["disruption-budgets"]);
    await cluster.create(workload("ReplicaSet", "web", { replicas }));
    await cluster.create(budget("web", { maxUnavailable: "50%" }));
    await cluster.settle();
    const names = (await cluster.list("Pod")).map(({ metadata }) => metadata.name);
    const ready = { status: { phase: "Running", conditions: [{ type: "Ready", status: "True" }] } };
    for (const name of names) await cluster.patch("Pod", name, ready, { subresource: "status" });
    await cluster.settle();
    const cost = await cluster.costOf(async (at) => expect((await evict(cluster, names[at])).status).toBe(201));
    const { status } = await cluster.get("PodDisruptionBudget", "web");
    expect(status).toMatchObject({ expectedPods: replicas, currentHealthy: replicas - 7 });
    return cost;
  }));
