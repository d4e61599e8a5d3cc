import assert from "node:assert/strict";
import { meteredWorker } from "../cost/metered-worker.ts";
import { countRoundTrips } from "../cost/round-trips.ts";
import { startLocalD1, strictD1 } from "../support/d1.ts";
import { configMap, workload } from "../support/manifests.ts";
import { format, inParallel, printTable } from "./measure.ts";
import { objectWork } from "./object-work.ts";
import { podWork } from "./pod-work.ts";
import { using, workers } from "./servers.ts";
import { figures } from "./side-by-side.ts";

/** The work of the side-by-side benchmark, once, with fewer samples of each small request. */
export async function underWrangler() {
  const times = await using(workers, async ({ client }) => ({
    ...(await podWork(client, 200)),
    ...(await objectWork(client, 20_000, 200)),
  }));
  const rows = Object.entries(figures).filter(([name]) => name in times);
  printTable(
    ["Under `wrangler dev`", "Time"],
    rows.map(([name, [title]]) => [title, `${format(times[name])} ms`]),
  );
}

const mapAt = (at) =>
  configMap(`map-${at}`, { labels: { set: "bench", group: `g${Math.floor(at / 10)}` } }, { text: "x".repeat(500) });

/** Each operation with what it leads to. It throws if its result is wrong. */
function operationsOn({ create, get, list, patch, remove }) {
  const ready = async (kind, name, field, count) => assert.equal((await get(kind, name)).status[field], count);
  const lists = (labelSelector, count) => async () =>
    assert.equal((await list("ConfigMap", { labelSelector })).length, count);
  const replicaSet = (name, replicas) => [
    () => create(workload("ReplicaSet", name, { replicas }, { terminationGracePeriodSeconds: 0 })),
    () => ready("ReplicaSet", name, "readyReplicas", replicas),
  ];
  return {
    "One create": [() => create(mapAt(20_000))],
    "One get": [() => get("ConfigMap", "map-7")],
    "One patch": [() => patch("ConfigMap", "map-7", { data: { more: "text" } })],
    "Select 10 of 20,000 by two labels": [lists("set=bench,group=g7", 10)],
    "List all 20,000": [lists("", 20_002)],
    "ReplicaSet of 2,000 on 200 simulated nodes, until ready": replicaSet("web", 2000),
    "DaemonSet on those nodes, until ready": [
      () => create(workload("DaemonSet", "agent")),
      () => ready("DaemonSet", "agent", "numberReady", 200),
    ],
    "Delete that ReplicaSet, until its pods are gone": [
      () => remove("ReplicaSet", "web"),
      async () => assert.deepEqual(await list("Pod", { labelSelector: "app=web" }), []),
    ],
    "ReplicaSet of 10,000, until ready": replicaSet("large", 10_000),
  };
}

/** What D1 bills for each operation of the real Worker, which must stay within D1's documented limits. */
export async function onD1() {
  const local = await startLocalD1();
  const { binding, breaches, invoke } = strictD1(local);
  const worker = meteredWorker({ ...local, binding, invoke }, { NODES: "200" });
  try {
    await inParallel(20_000, 32, (at) => worker.create(mapAt(at)));
    await worker.advance(1);
    await worker.moveToD1();
    const rows = [];
    for (const [title, [act, verify]] of Object.entries(operationsOn(worker))) {
      const { queries, rowsRead, rowsWritten } = await worker.measure(async () => {
        await act();
        await worker.advance(1);
      });
      await verify?.();
      rows.push([title, ...[queries, rowsRead, rowsWritten].map((count) => count.toLocaleString("en"))]);
    }
    assert.deepEqual(breaches, []);
    printTable(["On local D1", "Queries", "Rows read", "Rows written"], rows);
  } finally {
    worker.stop();
    await local.stop();
  }
}

const delayMs = 10;

/** How long the real Worker takes when its database is some way off. */
export async function latency() {
  const counts = Object.entries(await countRoundTrips(delayMs));
  printTable(
    [`With ${delayMs} ms for each D1 call`, "Calls that wait for each other"],
    counts.map(([title, count]) => [title, count]),
  );
}
