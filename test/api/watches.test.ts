import { setImmediate as nextTurn } from "node:timers/promises";
import fc from "fast-check";
import { expect, test, vi } from "vitest";
import { boundsQuery } from "../../db/log-queries.ts";
import { clientFor, clusterBinding } from "../support/access.ts";
import { adminToken, testCluster } from "../support/cluster.ts";
import { configMap } from "../support/manifests.ts";
import { asTable, brief, openWatch } from "../support/reads.ts";

const path = "/api/v1/namespaces/default/configmaps";
const initialEvents = { sendInitialEvents: true, resourceVersionMatch: "NotOlderThan", allowWatchBookmarks: true };
const deafTail = { follow: () => () => {} };

const head = async (cluster) => (await cluster.ok("GET", path)).metadata.resourceVersion;
const pass = (cluster, ms) => cluster.clock.set(cluster.clock.now() + ms);
const relabel = (cluster, name, labels) =>
  cluster.edit("ConfigMap", name, ({ metadata }) => Object.assign(metadata, { labels }));

/** A client whose requests reach the cluster as a host would hand them over. */
function through(cluster, connection, signal?) {
  const headers = { authorization: `Bearer ${adminToken}` };
  return {
    raw: (_method, url) => cluster.fetch(new Request(`https://cluster.test${url}`, { headers, signal }), connection),
  };
}

test("a watch without a revision starts with the state at its opening", async () => {
  const cluster = await testCluster();
  await cluster.create(configMap("a"));
  const watch = await openWatch(cluster, path);
  await cluster.remove("ConfigMap", "a");
  await cluster.create(configMap("elsewhere", { namespace: "kube-system" }));
  await cluster.create(configMap("b"));
  expect((await watch.take(3)).map(brief)).toEqual(["ADDED a", "DELETED a", "ADDED b"]);
});

test("an object that leaves a selector is deleted as it last was inside, at the revision of its leaving", async () => {
  const cluster = await testCluster();
  await cluster.create(configMap("a"));
  const watch = await openWatch(cluster, path, { labelSelector: "app=web" });
  await relabel(cluster, "a", { app: "web" });
  await relabel(cluster, "a", { app: "web", more: "" });
  const left = await relabel(cluster, "a", { app: "db" });
  const events = await watch.take(3);
  expect(events.map(brief)).toEqual(["ADDED a", "MODIFIED a", "DELETED a"]);
  expect(events[2].object.metadata).toMatchObject({
    labels: { app: "web" },
    resourceVersion: left.metadata.resourceVersion,
  });
});

test("a watch of one object is not told of others, and keeps up with the log without reading it", async () => {
  const cluster = await testCluster();
  const follow = vi.spyOn(cluster.feed, "follow");
  const watch = await openWatch(cluster, path, {
    fieldSelector: "metadata.name=a",
    resourceVersion: await head(cluster),
  });
  await cluster.create(configMap("a"));
  expect((await watch.take(1)).map(brief)).toEqual(["ADDED a"]);
  const hear = vi.spyOn(follow.mock.calls[0][1], "hear");
  await cluster.create(configMap("b"));
  await cluster.create(configMap("a", { namespace: "kube-system" }));
  expect(hear).not.toHaveBeenCalled();
  const read = vi.spyOn(cluster.driver, "read");
  await cluster.remove("ConfigMap", "a");
  expect((await watch.take(1)).map(brief)).toEqual(["DELETED a"]);
  expect(read.mock.calls.flat(2).filter(({ sql }) => sql.includes("previous_revision"))).toEqual([]);
});

test("pruning does not overtake a watch of a quiet object", async () => {
  const cluster = await testCluster({ history: { maxChanges: 10 } });
  const watch = await openWatch(cluster, path, {
    fieldSelector: "metadata.name=a",
    resourceVersion: await head(cluster),
  });
  const first = await cluster.create(configMap("a"));
  await watch.take(1);
  for (let count = 0; count < 40; count++) await cluster.create(configMap(`other-${count}`));
  await cluster.advance(11_000);
  const { floor } = await cluster.services.store.read(boundsQuery());
  expect(floor).toBeGreaterThan(Number(first.metadata.resourceVersion));
  await cluster.remove("ConfigMap", "a");
  expect((await watch.take(1)).map(brief)).toEqual(["DELETED a"]);
});

test("initial events end with a marked bookmark, and can be declined", async () => {
  const cluster = await testCluster();
  const { resourceVersion } = (await cluster.create(configMap("a"))).metadata;
  const asking = await openWatch(cluster, path, { ...initialEvents, resourceVersion: "1" });
  const declining = await openWatch(cluster, path, { ...initialEvents, sendInitialEvents: false });
  await cluster.create(configMap("b"));
  const events = await asking.take(3);
  expect(events.map(brief)).toEqual(["ADDED a", "BOOKMARK", "ADDED b"]);
  const metadata = { resourceVersion, annotations: { "k8s.io/initial-events-end": "true" } };
  expect(events[1].object).toEqual({ kind: "ConfigMap", apiVersion: "v1", metadata });
  expect(brief(await declining.next())).toBe("ADDED b");
});

test("a quiet watch gets a bookmark at the newest revision each minute, and a last one at its timeout", async () => {
  const cluster = await testCluster();
  const watch = await openWatch(cluster, path, { allowWatchBookmarks: true, timeoutSeconds: 90 });
  const plain = await openWatch(cluster, path, { timeoutSeconds: 90 });
  await cluster.create({ kind: "Secret", metadata: { name: "other" } });
  pass(cluster, 60_000);
  expect(await watch.next()).toMatchObject({
    type: "BOOKMARK",
    object: { metadata: { resourceVersion: await head(cluster) } },
  });
  pass(cluster, 30_000);
  expect((await watch.rest()).map(brief)).toEqual(["BOOKMARK"]);
  expect(await plain.rest()).toEqual([]);
});

test("the last bookmark does not pass an event that the client never took", async () => {
  const cluster = await testCluster();
  const resourceVersion = await head(cluster);
  const response = await cluster.raw(
    "GET",
    `${path}?watch=1&allowWatchBookmarks=1&timeoutSeconds=1&resourceVersion=${resourceVersion}`,
  );
  await cluster.create(configMap("a"));
  pass(cluster, 1000);
  expect(await response.json()).toMatchObject({ type: "BOOKMARK", object: { metadata: { resourceVersion } } });
});

test("a timeout does not cut the initial state short", async () => {
  const cluster = await testCluster();
  await cluster.create(configMap("a"));
  const response = await cluster.raw("GET", `${path}?watch=1&timeoutSeconds=1`);
  pass(cluster, 1000);
  expect(brief(await response.json())).toBe("ADDED a");
});

test("a watch of tables describes its columns once", async () => {
  const cluster = await testCluster();
  const watch = await openWatch(cluster, path, {}, asTable);
  for (const name of "ab") await cluster.create(configMap(name));
  expect((await watch.take(2)).map(({ object }) => [object.columnDefinitions?.length, object.rows[0].cells])).toEqual([
    [3, ["a", 0, "0s"]],
    [undefined, ["b", 0, "0s"]],
  ]);
});

test("a watch from outside the history ends with an error that makes clients list again", async () => {
  const cluster = await testCluster({ only: [] });
  await cluster.advance(3 * 3_600_000);
  const from = async (resourceVersion) => (await openWatch(cluster, path, { resourceVersion })).rest();
  expect(await from("1")).toMatchObject([{ type: "ERROR", object: { code: 410, reason: "Expired" } }]);
  expect(await from("99999")).toMatchObject([
    { object: { details: { causes: [{ reason: "ResourceVersionTooLarge" }] } } },
  ]);
});

test("a watch that hears no news still gets its events", async () => {
  const cluster = await testCluster();
  await cluster.create(configMap("a"));
  const watch = await openWatch(through(cluster, { tail: deafTail }), path, { resourceVersion: "1" });
  expect(brief(await watch.next())).toBe("ADDED a");
  await cluster.create(configMap("b"));
  pass(cluster, 10_000);
  expect(brief(await watch.next())).toBe("ADDED b");
});

test("while the database does not answer a watch's check, that watch starts no other", async () => {
  const cluster = await testCluster();
  await cluster.create(clusterBinding("viewer", "ClusterRole/cluster-admin", ["User/viewer"]));
  await openWatch(await clientFor(cluster, "viewer"), path);
  await nextTurn();
  const read = vi.spyOn(cluster.driver, "read").mockReturnValue(new Promise(() => {}));
  for (let check = 0; check < 3; check++) {
    pass(cluster, 10_000);
    await nextTurn();
  }
  expect(read).toHaveBeenCalledTimes(1);
});

test("a watch ends soon after its right is revoked", async () => {
  const cluster = await testCluster();
  const rules = [{ apiGroups: [""], resources: ["configmaps"], verbs: ["watch"] }];
  await cluster.create({ kind: "ServiceAccount", metadata: { name: "viewer" } });
  await cluster.create({ kind: "Role", metadata: { name: "viewer" }, rules });
  await cluster.create({
    kind: "RoleBinding",
    metadata: { name: "viewer" },
    roleRef: { kind: "Role", name: "viewer" },
    subjects: [{ kind: "ServiceAccount", name: "viewer", namespace: "default" }],
  });
  const { status } = await cluster.ok("POST", cluster.path("ServiceAccount", "viewer", "token"), { spec: {} });
  const watch = await openWatch(cluster.as(status.token), path, { allowWatchBookmarks: true });
  await cluster.remove("RoleBinding", "viewer");
  pass(cluster, 10_000);
  expect((await watch.rest()).map(brief)).toEqual(["ERROR 403"]);
});

test("a watch ends cleanly and stops following when its host's budget is spent, or its client goes", async () => {
  const cluster = await testCluster();
  const unfollow = vi.fn();
  const tail = { follow: () => unfollow };
  const abort = new AbortController();
  const aborted = await openWatch(through(cluster, { tail }, abort.signal), path);
  abort.abort();
  expect(await aborted.rest()).toEqual([]);
  await (await through(cluster, { tail }).raw("GET", `${path}?watch=1`)).body.cancel();

  let isSpent = false;
  const spent = await openWatch(through(cluster, { tail, isSpent: () => isSpent }), path);
  isSpent = true;
  pass(cluster, 10_000);
  expect(await spent.rest()).toEqual([]);
  expect(unfollow).toHaveBeenCalledTimes(3);
});

test("a watcher that does not read is not queued for without end, and later catches up from SQL", async () => {
  const cluster = await testCluster();
  const watch = await openWatch(cluster, path);
  const next = async () => [brief(await watch.next())];
  await cluster.create(configMap("first"));
  expect(await next()).toEqual(["ADDED first"]);
  const names = [..."abcdefgh"];
  for (const name of names) await cluster.create(configMap(name, {}, { text: "x".repeat(1_000_000) }));
  const read = vi.spyOn(cluster.driver, "read");
  const events = [];
  while (events.length < 4) events.push(...(await next()));
  expect(read).not.toHaveBeenCalled();
  events.push(...(await next()));
  expect(read).toHaveBeenCalled();
  while (events.length < names.length) events.push(...(await next()));
  expect(events).toEqual(names.map((name) => `ADDED ${name}`));
});

test("a list and its watch always add up to a later list", async () => {
  const cluster = await testCluster();
  const labels = fc.dictionary(fc.constantFrom("a", "b"), fc.constantFrom("1", "2"), { noNullPrototype: true });
  const steps = fc.array(fc.tuple(fc.constantFrom(..."pqrs"), fc.option(labels, { freq: 4 })), { maxLength: 8 });
  const selector = fc.record({
    labelSelector: fc.constantFrom("", "a=1", "a!=1", "a in (1,2),!b", "b>1"),
    fieldSelector: fc.constantFrom("", "", "metadata.name=p", "metadata.name!=q"),
  });
  async function play(script) {
    for (const [name, labels] of script) {
      const exists = await cluster.get("ConfigMap", name);
      if (labels) await (exists ? relabel(cluster, name, labels) : cluster.create(configMap(name, { labels })));
      else if (exists) await cluster.remove("ConfigMap", name);
    }
  }

  const property = fc.asyncProperty(selector, steps, steps, fc.boolean(), async (query, before, during, isDeaf) => {
    const listed = await cluster.ok("GET", `${path}?${new URLSearchParams(query)}`);
    let { resourceVersion } = listed.metadata;
    await play(before);
    const client = through(cluster, isDeaf ? { tail: deafTail } : {});
    const watch = await openWatch(client, path, { ...query, resourceVersion, allowWatchBookmarks: true });
    const taken = watch.until(({ type }) => type === "BOOKMARK");
    await play(during);
    pass(cluster, 60_000);

    const known = new Map(listed.items.map(({ metadata }) => [metadata.name, metadata]));
    for (const { type, object } of (await taken).slice(0, -1)) {
      const { metadata } = object;
      expect(Number(metadata.resourceVersion)).toBeGreaterThan(Number(resourceVersion));
      expect(known.has(metadata.name)).toBe(type !== "ADDED");
      ({ resourceVersion } = metadata);
      if (type === "DELETED") known.delete(metadata.name);
      else known.set(metadata.name, metadata);
    }
    await watch.close();
    expect(known).toEqual(
      new Map((await cluster.list("ConfigMap", query)).map(({ metadata }) => [metadata.name, metadata])),
    );
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("a watch whose queue grows while it waits for a shared turn takes one of its own", async () => {
  const cluster = await testCluster();
  const turns = [];
  let release;
  const takeTurn = async (_user, isLight) => {
    turns.push(isLight);
    if (isLight && turns.length === 1) await new Promise((resolve) => (release = resolve));
  };
  await cluster.create(configMap("first"));
  const watch = await openWatch(through(cluster, { takeTurn }), path, { fieldSelector: "metadata.name!=first" });
  const seen = [];
  void watch.until((event) => void seen.push(brief(event)));
  await nextTurn();
  turns.length = 0;
  await cluster.create(configMap("small"));
  await cluster.create(configMap("large", {}, { text: "x".repeat(20_000) }));
  release();
  await vi.waitFor(() => expect(seen).toEqual(["ADDED small", "ADDED large"]));
  expect(turns.slice(0, 2)).toEqual([true, false]);
});
