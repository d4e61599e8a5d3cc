import { setTimeout as sleep } from "node:timers/promises";
import { format, median, medianOf, printTable } from "./measure.ts";
import { objectWork } from "./object-work.ts";
import { podWork } from "./pod-work.ts";
import { rowplane, upstream, using } from "./servers.ts";

/** Each figure with its title, its unit, and how many times better than upstream it should be. */
export const figures = {
  start: ["Start to ready, on an empty folder", "ms", 6],
  idleMemory: ["Memory when idle", "MB", 4],
  finalMemory: ["Memory after all the rows below", "MB", 5],
  replicaSet: ["ReplicaSet of 2,000 on 200 nodes, until all are seen bound", "ms", 10],
  daemonSet: ["DaemonSet on 200 nodes, until all are seen bound", "ms", 5],
  deletion: ["Delete that ReplicaSet, until all pods are seen gone", "ms", 10],
  bulkCreate: ["Create 20,000 ConfigMaps, 32 at a time", "ms", 2.5],
  create: ["One create", "ms", 2],
  get: ["One get", "ms", 2.5],
  select: ["Select 10 of 20,000 by two labels", "ms", 20],
  list: ["List all 20,000", "ms", 2],
  patch: ["Patch until its watcher sees it, 200 watches open", "ms", 2],
  accountGet: ["One get by a ServiceAccount, through RBAC", "ms", ""],
};

export async function allWork({ client, readyMs, memoryMb }) {
  await sleep(5000);
  const idleMemory = memoryMb();
  const times = { ...(await podWork(client, 200)), ...(await objectWork(client, 20_000, 1000)) };
  return { start: readyMs, idleMemory, ...times, finalMemory: memoryMb() };
}

async function furtherCreateCluster() {
  const { createCluster } = await import("../../dist/index.js");
  const clusters = [await createCluster({ nodes: 3 })];
  const ms = await medianOf(30, async () => void clusters.push(await createCluster({ nodes: 3 })));
  for (const cluster of clusters) await cluster.close();
  return ms;
}

/** The same client against each server in turn, each round on new ones. */
export async function sideBySide(rounds) {
  const [theirs, ours] = [[], []];
  for (let round = 0; round < rounds; round++) {
    theirs.push(await using(upstream, allWork));
    ours.push(await using(rowplane, allWork));
  }
  const medianFor = (runs, name) => median(runs.map((run) => run[name]));
  const rows = Object.entries(figures).map(([name, figure]) => [
    ...figure,
    medianFor(theirs, name),
    medianFor(ours, name),
  ]);
  rows.push([
    "A further `createCluster()`, against upstream's start",
    "ms",
    100,
    medianFor(theirs, "start"),
    await furtherCreateCluster(),
  ]);
  printTable(
    ["Work", "Upstream", "Rowplane", "Times better", "Goal"],
    rows.map(([title, unit, goal, reference, own]) => [
      title,
      `${format(reference)} ${unit}`,
      `${format(own)} ${unit}`,
      (reference / own).toFixed(1),
      reference / own >= goal ? goal : `${goal}, missed`,
    ]),
  );
}
