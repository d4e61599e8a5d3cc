import { advance, settle } from "../../functions/runner/settle.ts";
import { forgerActions, forgerWeights } from "./forger.ts";
import type { History } from "./history.ts";
import { injected } from "./network.ts";
import { Pager } from "./pager.ts";
import { importantLabel, isSimulated, simulatedNode, User, userActions, userWeights } from "./users.ts";
import { Watcher } from "./watcher.ts";
import { createWorld, nodeNames } from "./world.ts";

/** Most runs are short: many seeds find more than a few long ones. */
const stepCounts = [200, 200, 400, 400, 600, 1500];
const [minuteMs, hourMs] = [60_000, 3_600_000];
const clockJumpsMs = [1000, 1000, 10_000, minuteMs, 6 * minuteMs, -5000];
const scopes = [
  { kind: "Pod", resource: "pods" },
  { kind: "Pod", resource: "pods", label: ["app", "replicaset"] },
  { kind: "ReplicaSet", resource: "replicasets.apps" },
  // The story lacks these, so a reader that went below the floor would miss some.
  { kind: "Event", resource: "events" },
];

/** Runs passes when it is rung, until it has settled. While faults last, it leaves one reconciler behind. */
function createRunner(world, options) {
  let instance;
  let isRung = false;
  return {
    ring: () => {
      isRung = true;
    },
    work() {
      if (!instance || instance.process.isDead) instance = world.spawn(options);
      const { process, runner } = instance;
      if (!isRung || process.isBusy) return;
      isRung = false;
      process.isBusy = true;
      runner
        .pass()
        .then(({ settled, waiting }) => {
          isRung ||= !settled;
          waiting?.then(() => (isRung = true));
        })
        .catch((error) => error.message.includes(injected) || world.record.errors.push(error.stack))
        .finally(() => Object.assign(process, { isBusy: false }));
    },
  };
}

async function runWithFaults(world, requests, watchers, pagers) {
  const { network, clock, below, pick } = world;
  const rings = [];
  const ring = (changes) => rings.push({ after: changes[0].revision - 1, through: changes.at(-1).revision });
  const slow = below(40);
  const reconcilers = (builtIn) => builtIn.filter((_, at) => at !== slow);
  const runners = Array.from({ length: 1 + below(3) }, () => createRunner(world, { ring, reconcilers }));
  const users = [0, 1].map(() => new User(world, requests, userActions, userWeights));
  const forger = new User(world, requests, forgerActions, forgerWeights);
  network.faultRate = pick([2, 10, 30]);
  // Even a short run then has something to forge references to, and often a webhook, a quota or a preemption.
  const { apply, addWebhook, makeWidget, setQuota, runImportantPod } = userActions;
  users[0].act(ring, apply);
  users[1].act(ring, pick([apply, addWebhook, addWebhook, makeWidget, setQuota, runImportantPod]));
  for (let steps = pick(stepCounts); steps > 0; steps--) {
    if (below(30) === 0) pick(users).act(ring);
    if (below(80) === 0) forger.act(ring);
    if (below(150) === 0) clock.set(clock.now() + pick(clockJumpsMs));
    if (below(30) === 0) pick(watchers).connect();
    if (below(40) === 0) pick(pagers).turn();
    // The cron trigger.
    if (below(60) === 0) pick(runners).ring();
    if (rings.length > 0 && below(3) === 0) {
      // Rings come in any order. One may be lost for each hearer, and one that stays in the list comes again.
      const at = below(rings.length);
      const [heard] = below(5) === 0 ? [rings[at]] : rings.splice(at, 1);
      for (const runner of runners) if (below(4) > 0) runner.ring();
      for (const watcher of watchers) if (below(4) > 0) watcher.hear(heard);
    }
    for (const runner of runners) runner.work();
    await network.deliverOne();
  }
  network.faultRate = 0;
  while (await network.deliverOne());
}

/** The operator replaces the nodes that failed, and uncordons the rest. */
async function repairNodes({ client }) {
  for (const name of nodeNames) {
    const found = await client.get("Node", name);
    if (found && isSimulated(found)) await client.patch("Node", name, { spec: { unschedulable: null } });
    else {
      if (found) await client.remove("Node", name);
      await client.create(simulatedNode(name));
    }
  }
}

/** Every ring has been lost since faults stopped, so the watchers find the changes by themselves. */
async function drainWatchers({ network, clock }, watchers) {
  for (let round = 0; round < 3; round++) {
    for (const watcher of watchers) watcher.connect();
    while (await network.deliverOne());
    clock.set(clock.now() + 2 * minuteMs);
    while (await network.deliverOne());
  }
  for (const watcher of watchers) watcher.close();
  while (await network.deliverOne());
}

/** Users, node failures and faults for a while; then quiet. The same seed gives the same history. */
export async function simulate(seed: number): Promise<History> {
  const world = await createWorld(seed);
  const { clock, record, table } = world;
  try {
    const [requests, watches, lists, initial] = [[], [], [], await world.objects()];
    const watchers = scopes.map((scope) => new Watcher(world, watches, scope));
    const pagers = [scopes[0], scopes[3]].map((scope) => new Pager(world, lists, scope));
    await runWithFaults(world, requests, watchers, pagers);
    const log = {
      floor: (await world.bounds()).floor,
      revisions: table("select revision from changes order by revision").flat(),
    };

    const calm = world.connect();
    await repairNodes(calm);
    await calm.client.remove("ResourceQuota", "");
    await calm.client.ok("DELETE", `${calm.client.path("Pod")}?labelSelector=${importantLabel}`);
    await advance(calm.runner, clock, 20 * minuteMs);
    const settled = await world.objects();
    await drainWatchers(world, watchers);

    await advance(calm.runner, clock, 8 * 24 * hourMs);
    const { batches } = record;
    await advance(calm.runner, clock, 24 * hourMs);
    const silence = { nextDueMs: (await settle(calm.runner)).nextDueMs, batches: record.batches - batches };
    const tables = {
      objects: table("select key, revision, summary, entries, body from objects"),
      terms: table("select term, key from terms"),
      tallies: table("select name, field, value from tallies"),
    };
    const { changes, errors } = record;
    return {
      initial,
      changes,
      requests,
      watches,
      lists,
      log,
      tables,
      settled,
      silence,
      errors,
      faults: world.network.faults,
    };
  } finally {
    world.close();
  }
}
