import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test } from "vitest";
import { Doorbell } from "../../functions/hosts/node/doorbell.ts";
import { memoryDriver, testCluster } from "../support/cluster.ts";
import { pod, workload } from "../support/manifests.ts";
import { heldWebhook } from "./held-webhook.ts";

/** A settled cluster that only its doorbell drives. `store` counts its batches, and can make them fail. */
async function rungCluster({ lullMs, ...options } = {}) {
  const real = memoryDriver();
  const store = { batches: 0, isAway: false };
  const watched = (send) => (statements) => {
    store.batches++;
    return store.isAway ? Promise.reject(new Error("disk I/O error")) : send(statements);
  };
  let doorbell;
  const cluster = await testCluster({
    driver: { read: watched(real.read), write: watched(real.write) },
    ring: (changes) => doorbell?.ring(changes),
    settings: { nodes: 1 },
    expectErrors: true,
    ...options,
  });
  const log = (level) => level === "error" && failures.push(cluster.clock.now());
  const failures = [];
  doorbell = new Doorbell(cluster.runner, cluster.clock, log, lullMs);
  onTestFinished(() => doorbell.stop());
  await doorbell.wake();

  /** Moves the clock, and lets the event loop turn until the store has been left alone for a while. */
  async function pass(ms = 0) {
    cluster.clock.set(cluster.clock.now() + ms);
    for (let before; before !== store.batches; ) {
      before = store.batches;
      for (let turn = 0; turn < 20; turn++) await nextTurn();
    }
  }
  return { ...cluster, doorbell, store, failures, pass };
}

test("a commit is followed by all the work that it causes", async () => {
  const cluster = await rungCluster();
  await cluster.create(workload("Deployment", "web", { replicas: 2 }));
  await cluster.pass();
  expect((await cluster.get("Deployment", "web")).status.availableReplicas).toBe(2);
});

test("a doorbell that waits for a lull starts no pass before it, and does all the work after it", async () => {
  const [patient, prompt] = [await rungCluster({ lullMs: 3_600_000 }), await rungCluster({ lullMs: 1 })];
  for (const cluster of [patient, prompt]) {
    for (const name of ["a", "b"]) await cluster.create(workload("ReplicaSet", name, { replicas: 1 }));
    await cluster.pass();
  }
  await expect.poll(() => prompt.list("Pod")).toHaveLength(2);
  expect(await patient.list("Pod")).toEqual([]);
});

test("a timer is served when it is due, and the store is left alone until then", async () => {
  const cluster = await rungCluster();
  const annotations = { "rowplane.dev/exit-code": "0", "rowplane.dev/exit-after": "60s" };
  await cluster.create(pod("brief", { restartPolicy: "Never" }, { annotations }));
  await cluster.pass();
  const { batches } = cluster.store;
  await cluster.pass(59_000);
  expect(cluster.store.batches).toBe(batches);
  await cluster.pass(1000);
  expect((await cluster.get("Pod", "brief")).status.phase).toBe("Succeeded");
});

test("while the store is away passes back off, and then the work is done without another ring", async () => {
  const cluster = await rungCluster();
  await cluster.create(workload("ReplicaSet", "web", { replicas: 2 }));
  cluster.store.isAway = true;
  for (let step = 0; step < 16; step++) await cluster.pass(step && 100);
  const { failures } = cluster;
  expect(failures.map((atMs) => atMs - failures[0])).toEqual([0, 200, 600, 1400]);
  cluster.store.isAway = false;
  await cluster.pass(1600);
  expect(await cluster.list("Pod")).toHaveLength(2);
});

test("requests are served in the middle of large work, and a stop does not wait for its end", async () => {
  const cluster = await rungCluster();
  await cluster.create(workload("ReplicaSet", "web", { replicas: 2000 }));
  while ((await cluster.list("Pod", { limit: 1 })).length === 0) await nextTurn();
  await cluster.doorbell.stop();
  const { batches } = cluster.store;
  await cluster.pass(3_600_000);
  expect(cluster.store.batches).toBe(batches);
  expect((await cluster.list("Pod")).length).toBeLessThan(2000);
});

test("work that waits for a webhook goes on once it answers", async () => {
  const webhook = heldWebhook();
  const cluster = await rungCluster({ dial: webhook.answer });
  await cluster.create(webhook.configuration);
  await cluster.create(workload("ReplicaSet", "held", { replicas: 1 }));
  await webhook.called;
  await cluster.pass(1000);
  expect(await cluster.list("Pod")).toEqual([]);
  webhook.release();
  await expect.poll(async () => (await cluster.get("ReplicaSet", "held")).status.readyReplicas).toBe(1);
});
