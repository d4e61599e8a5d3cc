import { setTimeout as sleep } from "node:timers/promises";
import { workload } from "../support/manifests.ts";
import { format, median, percentile, printTable, timed } from "./measure.ts";
import { createMaps, listAll, oneGet, selectTen } from "./object-work.ts";
import { placementGrowth } from "./placement-growth.ts";
import { apps, followPods, podWork, smallRollout } from "./pod-work.ts";
import { rowplane, using } from "./servers.ts";

const readyFields = { ReplicaSet: "readyReplicas", DaemonSet: "numberReady" };

/** Waits until a workload's pods are all ready, which simulated nodes see to. */
export async function untilReady(client, kind, name, count) {
  const path = `${apps}/${kind.toLowerCase()}s/${name}`;
  while ((await client.send("GET", path))().status[readyFields[kind]] !== count) await sleep(10);
}

function timeToReady(client, kind, name, count, spec = {}) {
  return timed(async () => {
    await client.send("POST", `${apps}/${kind.toLowerCase()}s`, workload(kind, name, spec));
    await untilReady(client, kind, name, count);
  });
}

export async function medianRollout(client) {
  const times = [];
  for (let at = 0; at < 21; at++) times.push(await smallRollout(client, `small-${at}`));
  return median(times);
}

/** The most that memory rises above its present level during `work`, in MB. */
async function memoryRise(server, work) {
  const before = server.memoryMb();
  let peak = before;
  const sampler = setInterval(() => {
    peak = Math.max(peak, server.memoryMb());
  }, 200);
  await work();
  clearInterval(sampler);
  return peak - before;
}

async function atSize(factor) {
  const [nodes, replicas, count] = [200 * factor, 2000 * factor, 20_000 * factor];
  const onPlainNodes = await using(rowplane, ({ client }) => podWork(client, nodes));
  return using(
    () => rowplane(["--nodes", String(nodes)]),
    async (server) => {
      const { client } = server;
      const replicasReady = await timeToReady(client, "ReplicaSet", "web", replicas, { replicas });
      const daemonsReady = await timeToReady(client, "DaemonSet", "agent", nodes);
      const bulkCreate = await createMaps(client, count);
      const small = { get: await oneGet(client, count, 2000), select: await selectTen(client, count, 500) };
      const list = await listAll(client, count, 3);
      const listMemory = await memoryRise(server, () => listAll(client, count, 2));
      const rollout = await medianRollout(client);
      return { ...onPlainNodes, replicasReady, daemonsReady, bulkCreate, list, ...small, rollout, listMemory };
    },
  );
}

const titles = {
  replicaSet: ["ReplicaSet bound, ten pods a node", 12],
  daemonSet: ["DaemonSet bound", 12],
  deletion: ["Delete that ReplicaSet", 12],
  replicasReady: ["ReplicaSet ready, on simulated nodes", 12],
  daemonsReady: ["DaemonSet ready, on simulated nodes", 12],
  bulkCreate: ["Create the ConfigMaps", 12],
  list: ["List them all", 12],
  get: ["One get", 1.5],
  select: ["Select 10 by two labels", 1.5],
  rollout: ["A Deployment of 3, until available", 1.5],
};

/** Gets, and one small Deployment, while a ReplicaSet of 20,000 is being created. */
async function underLoad({ client }) {
  const web = await followPods(client, "web");
  let isDone = false;
  const bulk = web.create("ReplicaSet", 20_000, { replicas: 20_000 }).finally(() => {
    isDone = true;
  });
  const rollout = sleep(2000).then(() => smallRollout(client, "small"));
  const gets = [];
  while (!isDone) {
    gets.push(await timed(() => client.send("GET", "/api/v1/namespaces/default")));
    await sleep(5);
  }
  await bulk;
  web.stop();
  return [
    [`A get, 99th percentile of ${gets.length}`, `${format(percentile(gets, 0.99))} ms`, "100 ms"],
    ["A Deployment of 3, until available", `${format(await rollout)} ms`, "1,000 ms"],
  ];
}

function rowOf(title, limit, small, large) {
  const ratio = large / small;
  return [
    title,
    `${format(small)} ms`,
    `${format(large)} ms`,
    ratio.toFixed(1),
    ratio <= limit ? limit : `${limit}, missed`,
  ];
}

const head = ["Work", "At that size", "At ten times", "Ratio", "Limit"];

/**
 * Rowplane against itself: 200 nodes, 2,000 pods and 20,000 ConfigMaps, and then ten times that. `only` may name `plain`,
 * `placement`, or single pieces of `placementGrowth`.
 */
export async function growth(only = ["plain", "placement"]) {
  if (only.includes("plain")) await plainGrowth();
  const rows = [];
  for (const [name, { title, run, isSimulated }] of Object.entries(placementGrowth)) {
    if (!only.includes("placement") && !only.includes(name)) continue;
    const timeAt = (nodes) =>
      using(
        () => rowplane(isSimulated ? ["--nodes", String(nodes)] : []),
        ({ client }) => run(client, nodes),
      );
    rows.push(rowOf(title, 12, await timeAt(200), await timeAt(2000)));
  }
  if (rows.length > 0) printTable(head, rows);
}

async function plainGrowth() {
  const [small, large] = [await atSize(1), await atSize(10)];
  const rows = Object.entries(titles).map(([name, [title, limit]]) => rowOf(title, limit, small[name], large[name]));
  rows.push([
    "Rise in memory during that list",
    `${format(small.listMemory)} MB`,
    `${format(large.listMemory)} MB`,
    "",
    "",
  ]);
  printTable(head, rows);
  printTable(
    ["While 20,000 pods are created", "Time", "Limit"],
    await using(() => rowplane(["--nodes", "2000"]), underLoad),
  );
}
