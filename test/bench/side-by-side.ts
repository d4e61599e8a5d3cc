import { setTimeout as sleep } from "node:timers/promises";
import { format, median, medianOf, printTable } from "./measure.ts";
import { objectWork } from "./object-work.ts";
import { podWork } from "./pod-work.ts";
import { realWork } from "./real-work.ts";
import { rowplane, upstream, using } from "./servers.ts";

/** Each figure with its title, its unit, and how many times better than upstream it is meant to be. */
export const figures = {
  start: ["Start to ready, on an empty folder", "ms", 10],
  idleMemory: ["Memory when idle", "MB", 5],
  replicaSet: ["ReplicaSet of 2,000 on 200 nodes, until all are seen bound", "ms", 10],
  daemonSet: ["DaemonSet on 200 nodes, until all are seen bound", "ms", 5],
  deletion: ["Delete that ReplicaSet, until all pods are seen gone", "ms", 20],
  bulkCreate: ["Create 20,000 ConfigMaps, 32 at a time", "ms", 3],
  create: ["One create", "ms", 3],
  get: ["One get", "ms", 3.5],
  select: ["Select 10 of 20,000 by two labels", "ms", 20],
  list: ["List all 20,000", "ms", 2],
  patch: ["Patch until its watcher sees it, 200 watches open", "ms", 2],
  accountGet: ["One get by a ServiceAccount, through RBAC", "ms"],
  finalMemory: ["Memory after all the rows above", "MB", 6],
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

/** A server's start leaves work behind, which must not count. */
const afterRest =
  (run, data) =>
  async ({ client }) =>
    sleep(2000).then(() => run(client, data));

/** The same client against each server in turn, each round on new ones. `alone` leaves upstream out, for profiling. */
export async function sideBySide({ rounds, only, data, alone }) {
  const all = Object.entries(realWork).map(([name, each]) => ({ ...each, name, run: afterRest(each.run, data) }));
  const chosen = [{ name: "small", run: allWork, figures }, ...all].filter(({ name }) => !only || only.includes(name));
  const rows = [];
  for (const { name, run, figures, needsData } of chosen) {
    if (needsData && !data) {
      console.log(`The work "${name}" is left out, since it needs --data.\n`);
      continue;
    }
    const [theirs, ours] = [[], []];
    for (let round = 0; round < rounds; round++) {
      theirs.push(alone ? {} : await using(upstream, run));
      ours.push(await using(rowplane, run));
    }
    const medians = (figure) => [theirs, ours].map((runs) => median(runs.map((each) => each[figure])));
    for (const [figure, [title, unit, goal]] of Object.entries(figures))
      rows.push([title, unit, goal, ...medians(figure)]);
    if (name !== "small") continue;
    const title = "A further `createCluster()`, against upstream's start";
    rows.push([title, "ms", undefined, medians("start")[0], await furtherCreateCluster()]);
  }
  printTable(
    ["Work", "Upstream", "Rowplane", "Times better", "Goal"],
    rows.map(([title, unit, goal = "", reference, own]) => [
      title,
      alone ? "" : `${format(reference)} ${unit}`,
      `${format(own)} ${unit}`,
      alone ? "" : (reference / own).toFixed(1),
      reference / own < goal ? `${goal}, missed` : goal,
    ]),
  );
}
