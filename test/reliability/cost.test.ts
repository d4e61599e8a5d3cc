import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { d1Bytes } from "../../db/metric-queries.ts";
import { joinNodes, pruning } from "../cost/fleet.ts";
import { meteredWorker } from "../cost/metered-worker.ts";
import { costOfWrites } from "../cost/writes.ts";
import { startLocalD1 } from "../support/d1.ts";
import { configMap, workload } from "../support/manifests.ts";
import { populate } from "../support/operations.ts";

const hourMs = 3_600_000;
let local;
beforeAll(async () => {
  local = await startLocalD1();
});
afterAll(() => local.stop());

function startWorker(variables?) {
  const worker = meteredWorker(local, variables);
  onTestFinished(worker.stop);
  return worker;
}

test("once Events have expired and history is pruned, a settled cluster sets no alarm and the cron trigger only reads", async () => {
  const worker = startWorker({ NODES: 3, STORY: "2h" });
  await populate(worker);
  await worker.create(workload("DaemonSet", "agent"));
  await worker.create(workload("ReplicaSet", "unplaced", {}, { nodeSelector: { missing: "label" } }));
  await worker.advance(1000);
  expect((await worker.list("Event")).length).toBeGreaterThan(0);
  await worker.advance(3.5 * hourMs);
  await worker.moveToD1();

  const used = await worker.measure(() => worker.advance(hourMs));
  expect(used).toMatchObject({ rowsWritten: 0, alarmsSet: 0, requests: 60, objectRequests: 60 });
  expect(used.rowsRead).toBeGreaterThan(0);
  expect(worker.alarm()).toBe(null);
  expect(await local.unbilled("select count(*) as kept from changes")).toEqual([{ kept: 1 }]);
});

// A lone node shares the cost of pruning and of its health checks with no other, so it is the dearest case.
test("a lone node's Lease renewal, every 10 seconds, writes at most 5.2 rows with pruning and health checks", async () => {
  const worker = startWorker();
  const renewEveryMs = 10_000;
  const fleet = await joinNodes(worker, 1, { reportsStatus: false, renewEveryMs });
  await fleet.run(pruning.fromMs + pruning.periodMs / 2);
  await worker.moveToD1();
  const floor = async () =>
    (await local.unbilled("select revision as oldest from cursors where name = '@history'"))[0].oldest;
  const [before, renewals] = [await floor(), (3 * pruning.periodMs) / renewEveryMs];

  const { rowsWritten } = await worker.measure(() => fleet.run(renewals * renewEveryMs));
  expect((await floor()) - before).toBeGreaterThanOrEqual(renewals);
  expect(rowsWritten / renewals).toBeLessThan(5.25);
  expect((await worker.get("Node", "node-0")).status.conditions[0].status).toBe("True");
});

/** What `costOfWrites` measured on release 7d88bbc, which enforced nothing: queries and rows, to create and to delete. */
const beforeEnforcement = {
  ConfigMap: { create: [3, 4], delete: [3, 3] },
  Pod: { create: [5, 7], delete: [3, 6] },
  Deployment: { create: [3, 5], delete: [3, 4] },
  Service: { create: [5, 6], delete: [3, 4] },
  PersistentVolumeClaim: { create: [4, 6], delete: [3, 5] },
  Namespace: { create: [3, 7], delete: [3, 4] },
};
const updateBeforeEnforcement = [3, 3];

test("without quotas or policies, a write takes no further query, and only a create or a delete two further rows", async () => {
  const costs = Object.entries(await costOfWrites(startWorker()));
  expect(costs).toHaveLength(19);
  for (const [label, { queries, rowsWritten }] of costs) {
    const [verb, kind] = label.split(" ");
    const counted = beforeEnforcement[kind]?.[verb];
    const [queriesBefore, rowsBefore] = counted ?? updateBeforeEnforcement;
    expect(queries, label).toBeLessThanOrEqual(queriesBefore);
    expect(rowsWritten, label).toBeLessThanOrEqual(rowsBefore + (counted ? 2 : 0));
    expect(rowsWritten, label).toBeGreaterThan(0);
  }
});

test("under steady churn the database stops growing", async () => {
  const worker = startWorker({ NODES: 2, STORY: "2h" });
  await worker.create(workload("Deployment", "web", { replicas: 2, revisionHistoryLimit: 1 }));
  let round = 0;
  async function churn(hours) {
    for (const end = round + hours * 3; round < end; round++) {
      await worker.patch("Deployment", "web", { spec: { template: { metadata: { labels: { round: `r${round}` } } } } });
      await worker.create(configMap(`map-${round}`, { labels: { round: `r${round}` } }));
      if (round > 0) await worker.remove("ConfigMap", `map-${round - 1}`);
      await worker.advance(hourMs / 3);
    }
  }
  const tables = ["objects", "changes", "terms", "tallies", "cursors", "timers"];
  const rows = () => local.unbilled(`select ${tables.map((name) => `(select count(*) from ${name}) as ${name}`)}`);
  await churn(5);
  await worker.moveToD1();
  await churn(1);
  const [rowsBefore, bytesBefore] = [await rows(), await d1Bytes(local.binding)];
  await churn(2);
  expect(await rows()).toEqual(rowsBefore);
  // Pages fill and empty unevenly.
  expect(await d1Bytes(local.binding)).toBeLessThan(bytesBefore * 1.05);
});
