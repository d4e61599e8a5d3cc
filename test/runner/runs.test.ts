import { expect, test } from "vitest";
import { boundsQuery } from "../../db/log-queries.ts";
import { ConfigMap } from "../../functions/kinds/core/config-map.ts";
import { ServiceAccount } from "../../functions/kinds/core/service-account.ts";
import { defineReconciler } from "../../functions/runner/reconciler.ts";
import { itself, on } from "../../functions/runner/triggers.ts";
import { create } from "../../functions/runner/writes.ts";
import { startMs, testCluster } from "../support/cluster.ts";
import { onBothEngines } from "../support/engines.ts";
import { configMap } from "../support/manifests.ts";
import { untilOnlyWaiting } from "../support/passes.ts";
import { stepFor } from "../support/steps.ts";

/** Makes one account for each ConfigMap, under a generated name: doing it twice would show. */
const accounts = defineReconciler({
  name: "accounts",
  subject: ConfigMap,
  triggers: [on(ConfigMap, itself)],
  async observe(read, key) {
    const selector = [{ key: "for", operator: "In", values: [key.split("/")[1]] }];
    return Promise.all([read.get(ConfigMap, key), read.summaries(ServiceAccount, { selector })]);
  },
  plan([map, made]) {
    if (map?.data?.fault) throw new Error(map.data.fault);
    if (!map || made.length > 0) return {};
    const labels = { ...map.data, for: map.metadata.name };
    return { writes: [create(ServiceAccount, { metadata: { namespace: "default", generateName: "for-", labels } })] };
  },
});

const served = async ({ list }) => (await list("ServiceAccount")).map(({ metadata }) => metadata.labels.for).sort();

/** An admission step that keeps the account of the ConfigMap `slow` waiting until it is let through. */
function slowStep() {
  const calls = [];
  const step = stepFor(({ object }) => object.metadata.labels?.for === "slow", {
    validate({ context }) {
      context.onOutsideCall?.();
      return new Promise((resolve) => calls.push(resolve));
    },
  });
  return { calls, steps: [step] };
}

onBothEngines((engine) => {
  const start = async (options = {}) => testCluster({ reconcilers: () => [accounts], ...(await engine()), ...options });

  test("a reconciler's writes land with its cursor, and name their cause", async () => {
    const { create, settle, sql } = await start();
    const revision = Number((await create(configMap("one"))).metadata.resourceVersion);
    await settle();
    expect(await sql("select actor, cause, commit_id from changes where revision > ?", revision)).toEqual([
      ["system:reconciler:accounts", revision, "accounts:1"],
    ]);
    expect(await sql("select version, revision from cursors where name = 'accounts'")).toEqual([[1, revision]]);
  });

  test("a change that nobody subscribes to causes no commit", async () => {
    const { create, settle, sql } = await start();
    await settle();
    const before = await sql("select * from cursors");
    await create({ kind: "Lease", metadata: { name: "one" } });
    await settle();
    expect(await sql("select * from cursors")).toEqual(before);
  });

  test("a failing key backs off from a second to five minutes, is reported, and holds up no other", async () => {
    const cluster = await start({ expectErrors: true });
    await cluster.create(configMap("bad", {}, { fault: "it broke" }));
    await cluster.create(configMap("refused", {}, { label: "not a label value" }));
    await cluster.create(configMap("good"));
    await cluster.settle();
    expect(await served(cluster)).toEqual(["good"]);
    const messages = (await cluster.list("Event")).map(({ message }) => message);
    expect(messages).toEqual(["it broke", expect.stringContaining("not a label value")]);

    const delays = [];
    while (delays.length < 11) {
      const [[dueMs]] = await cluster.sql("select due_ms from timers where key = 'default/bad'");
      delays.push((dueMs - cluster.clock.now()) / 1000);
      await cluster.advance(dueMs - cluster.clock.now());
    }
    expect(delays).toEqual([1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    await cluster.edit("ConfigMap", "bad", (map) => Object.assign(map, { data: {} }));
    await cluster.settle();
    expect(await served(cluster)).toEqual(["bad", "good"]);
  });

  test("a key whose object changes under its plan is planned again at once, and the others land", async () => {
    let interfere;
    const step = stepFor(({ kind }) => kind === ServiceAccount, { validate: () => interfere?.() });
    const cluster = await start({ steps: [step] });
    await cluster.create(configMap("calm"));
    await cluster.create(configMap("raced", {}, { seen: "old" }));
    let edited;
    interfere = () => {
      edited ??= cluster.edit("ConfigMap", "raced", (map) => Object.assign(map.data, { seen: "new" }));
      return edited;
    };
    await cluster.settle();
    expect(cluster.clock.now()).toBe(startMs);
    expect(await served(cluster)).toEqual(["calm", "raced"]);
    expect(await cluster.list("ServiceAccount", { labelSelector: "seen=new" })).toHaveLength(1);
  });

  test("history stays within its limits, and keeps its newest row", async () => {
    const { create, settle, advance, sql } = await start({ history: { maxChanges: 10, storyAgeMs: 0 } });
    for (let at = 0; at < 20; at++) await create(configMap(`map-${at}`));
    await settle();
    const [[count, head]] = await sql("select count(*), max(revision) from changes");
    expect(count).toBeLessThan(20);
    await advance(2 * 3_600_000);
    expect(await sql("select revision from changes")).toEqual([[head]]);
    expect((await settle()).nextDueMs).toBeUndefined();
  });

  test("a reconciler that starts behind pruned history lists its keys", async () => {
    const given = await engine();
    const first = await testCluster({ ...given, only: [] });
    await first.create(configMap("early"));
    await first.create({ kind: "Lease", metadata: { name: "newest" } });
    await first.advance(2 * 3_600_000);
    const { head, floor } = await first.services.store.read(boundsQuery());
    expect(head - floor).toBe(1);
    const second = await testCluster({ ...given, seed: 2, reconcilers: () => [accounts] });
    await second.settle();
    expect(await served(second)).toEqual(["early"]);
  });

  test("rows that another release indexed are rebuilt before any reconciler runs, without a change", async () => {
    const { create, settle, sql, driver, list } = await start();
    await create(configMap("one"));
    await settle();
    const snapshot = () => Promise.all(["objects", "terms", "changes"].map((table) => sql(`select * from ${table}`)));
    const before = await snapshot();
    const older = [
      `update objects set entries = '{"version":0,"terms":["old"],"tallies":{"old":{"all":1}}}', summary = '{"metadata":{}}'`,
      "delete from terms",
      "insert into terms select 'old', key from objects",
      "insert into tallies select 'old', 'all', count(*) from objects",
      "update cursors set revision = 0 where name <> '@format'",
    ];
    await driver.write(older.map((text) => ({ sql: text, params: [] })));
    await settle();
    expect(await snapshot()).toEqual(before);
    expect(await sql("select * from tallies where name = 'old'")).toEqual([]);
    expect(await list("ServiceAccount")).toHaveLength(1);
  });

  test("a key that waits for another system holds up no other, and is not planned twice", async () => {
    const { calls, steps } = slowStep();
    const cluster = await start({ steps });
    await cluster.create(configMap("slow"));
    await cluster.create(configMap("quick"));
    await untilOnlyWaiting(cluster);
    await cluster.create(configMap("later"));
    const { waiting } = await untilOnlyWaiting(cluster);
    expect([await served(cluster), calls.length]).toEqual([["later", "quick"], 1]);
    calls[0]();
    await waiting;
    await cluster.settle();
    expect(await served(cluster)).toEqual(["later", "quick", "slow"]);
    expect(await cluster.sql("select * from timers")).toEqual([]);
  });

  test("a key that changes while it waits is planned again afterwards", async () => {
    const { calls, steps } = slowStep();
    const cluster = await start({ steps });
    await cluster.create(configMap("slow", {}, { seen: "old" }));
    await untilOnlyWaiting(cluster);
    await cluster.edit("ConfigMap", "slow", (map) => Object.assign(map.data, { seen: "new" }));
    for (const call of [0, 1]) {
      const { waiting } = await untilOnlyWaiting(cluster);
      await expect.poll(() => calls).toHaveLength(call + 1);
      calls[call]();
      await waiting;
    }
    expect((await cluster.list("ServiceAccount")).map(({ metadata }) => metadata.labels.seen)).toEqual(["new"]);
  });

  test("writes whose lease ran out never land", async () => {
    const { calls, steps } = slowStep();
    const cluster = await start({ steps });
    await cluster.create(configMap("slow"));
    await untilOnlyWaiting(cluster);
    cluster.clock.set(startMs + 121_000);
    await untilOnlyWaiting(cluster);
    await expect.poll(() => calls).toHaveLength(2);
    for (const letThrough of calls) letThrough();
    await cluster.settle();
    expect(await served(cluster)).toEqual(["slow"]);
  });
});
