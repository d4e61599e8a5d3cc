import { expect, test } from "vitest";
import { boundsQuery } from "../../db/log-queries.ts";
import { historyPath } from "../../functions/model/history-replies.ts";
import { secret } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { onBothEngines } from "../support/engines.ts";
import { configMap } from "../support/manifests.ts";
import { operate, problemsOf } from "../support/operations.ts";
import { brief, openWatch } from "../support/reads.ts";
import { asProgram } from "../support/story.ts";

const [hourMs, dayMs] = [3_600_000, 86_400_000];
const revisionsOf = async (cluster, type, name) =>
  (await cluster.ok("GET", `${historyPath}?type=${type}&name=${name}`)).revisions;
const keysIn = async ({ sql }, pattern) => (await sql("select key from changes where key like ?", pattern)).flat();

/** The newest change never leaves the window, so this makes another. */
async function pass(cluster, ms) {
  await cluster.create(configMap(`at-${cluster.clock.now()}`));
  await cluster.advance(ms);
}

onBothEngines((engine) => {
  test("changes outlast the watch window by a week, but for those of Leases and Events", async () => {
    const cluster = await testCluster({ only: [], ...(await engine()) });
    const { metadata } = await cluster.create(configMap("kept", {}, { mode: "slow" }));
    await cluster.create({ kind: "Lease", metadata: { name: "leader" } });
    await cluster.create({ kind: "Event", metadata: { name: "note" }, involvedObject: { namespace: "default" } });
    await cluster.patch("ConfigMap", "kept", { data: { mode: "fast" } });
    await pass(cluster, 6.9 * dayMs);
    expect((await revisionsOf(cluster, "cm", "kept")).map(({ after }) => after.data.mode)).toEqual(["fast", "slow"]);
    expect([...(await keysIn(cluster, "leases%")), ...(await keysIn(cluster, "events%"))]).toEqual([]);
    expect(await problemsOf(cluster)).toEqual([]);

    const { resourceVersion } = metadata;
    const watch = await openWatch(cluster, cluster.path("ConfigMap"), { resourceVersion });
    expect((await watch.rest()).map(brief)).toEqual(["ERROR 410"]);
    const exact = `${cluster.path("ConfigMap")}?resourceVersionMatch=Exact&resourceVersion=${resourceVersion}`;
    expect((await cluster.request("GET", exact)).status).toBe(410);

    await cluster.advance(0.3 * dayMs);
    expect(await keysIn(cluster, "%")).toHaveLength(1);
    expect((await cluster.settle()).nextDueMs).toBeUndefined();
  });

  test("a Secret's old values leave the database with the window, and which of them changed stays", async () => {
    const cluster = await testCluster({ only: [], ...(await engine()) });
    const data = (password) => ({ user: btoa("user"), password: btoa(password) });
    await cluster.create({
      ...secret("login"),
      metadata: { name: "login", annotations: { copy: "one" } },
      data: data("one"),
    });
    await cluster.patch("Secret", "login", { data: data("two") });
    await cluster.patch("Secret", "login", { metadata: { labels: { team: "shop" } } });
    for (let at = 0; at < 25; at++) await cluster.patch("Secret", "login", { data: { user: btoa(`user-${at}`) } });
    const shown = await revisionsOf(cluster, "secret", "login");
    await pass(cluster, 2 * hourMs);

    const { codec } = cluster.services.store;
    const rows = await cluster.sql(
      "select key, previous from changes where key like 'secrets/%' and previous_size > 0",
    );
    expect(rows).toHaveLength(27);
    for (const { data, metadata } of rows.map(([key, body]) => JSON.parse(codec.decode(key, body)))) {
      for (const value of Object.values({ ...data, ...metadata.annotations })) expect(value).toMatch(/^\(hidden/);
    }
    expect(await revisionsOf(cluster, "secret", "login")).toEqual(shown);
    expect((await cluster.get("Secret", "login")).data.password).toBe(btoa("two"));
    expect(await problemsOf(cluster)).toEqual([]);
  });
});

test("a Secret that cannot be decrypted does not stop the pruning", async () => {
  const cluster = await testCluster({ only: [] });
  await cluster.create(secret("damaged", { key: btoa("value") }));
  await cluster.remove("Secret", "damaged");
  const sql = "update changes set previous = 'xbroken' where key like 'secrets/%' and previous is not null";
  await cluster.driver.write([{ sql, params: [] }]);
  await pass(cluster, 2 * hourMs);
  const { head, floor } = await cluster.services.store.read(boundsQuery());
  expect([head - floor, await problemsOf(cluster)]).toEqual([1, []]);
});

test("under steady churn the story keeps to its size, and goes from its start", async () => {
  const cluster = await testCluster({ only: [], history: { maxChanges: 5, storyBytes: 200_000 } });
  await cluster.create(configMap("churned", {}, { filler: "x".repeat(10_000) }));
  const stored = async () => (await cluster.sql("select sum(length(previous)) from changes"))[0][0];
  for (let at = 0; at < 100; at++) {
    await cluster.patch("ConfigMap", "churned", { data: { at: String(at) } });
    await cluster.settle();
    expect(await stored()).toBeLessThan(210_000 + 11 * 10_500);
  }
  const kept = (await revisionsOf(cluster, "cm", "churned")).map(({ after }) => Number(after.data.at));
  expect(kept.length).toBeGreaterThan(20);
  expect(kept).toEqual(kept.map((_, at) => 99 - at));
});

test("without a story, nothing outlasts the window", async () => {
  const cluster = await testCluster({ only: [], history: { storyAgeMs: 0 } });
  await pass(cluster, 2 * hourMs);
  expect(await keysIn(cluster, "%")).toHaveLength(1);
});

test("a jump ends the watch window, and the story goes on", async () => {
  const cluster = await testCluster({ only: [] });
  const { metadata } = await cluster.create(secret("login", { key: btoa("old") }));
  await cluster.patch("Secret", "login", { data: { key: btoa("new") } });
  await operate(cluster)("jump");
  const watch = await openWatch(cluster, cluster.path("Secret"), { resourceVersion: metadata.resourceVersion });
  expect((await watch.rest()).map(brief)).toEqual(["ERROR 410"]);
  await cluster.settle();
  expect(await revisionsOf(cluster, "secret", "login")).toHaveLength(2);
  const [[key, body]] = await cluster.sql(
    "select key, previous from changes where key like 'secrets/%' and previous_size",
  );
  expect(cluster.services.store.codec.decode(key, body)).not.toContain(btoa("old"));
  expect(await problemsOf(cluster)).toEqual([]);
});

test("a change names its field manager, or else the program in its user agent", async () => {
  const cluster = await testCluster({ only: [] });
  const sweeper = asProgram(cluster, "sweeper");
  await sweeper.tryCreate(configMap("shared"), "?fieldManager=maker");
  await sweeper.remove("ConfigMap", "shared");
  expect((await revisionsOf(cluster, "cm", "shared")).map(({ manager }) => manager)).toEqual(["sweeper", "maker"]);
});
