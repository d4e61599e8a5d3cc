import { createHash } from "node:crypto";
import { readdirSync } from "node:fs";
import { expect, test, vi } from "vitest";
import { plainBodies as codec } from "../../db/body-codec.ts";
import { maxRowBytes, Store } from "../../db/store.ts";
import { VirtualClock } from "../../functions/model/clock.ts";
import { seededIds } from "../../functions/model/ids.ts";
import { everyKey } from "../../functions/model/keys.ts";
import { labelTerm } from "../../functions/model/terms.ts";
import { memoryDriver } from "../support/cluster.ts";
import { useD1 } from "../support/engines.ts";

/** Where each maker of statements in db/ was declared, until it has been used. */
const { unused, tracked } = vi.hoisted(() => {
  const unused = new Map();
  const tracked =
    (declare) =>
    (...declared) => {
      const make = declare(...declared);
      unused.set(make, new Error().stack.split("\n")[2].trim());
      return (...given) => {
        unused.delete(make);
        return make(...given);
      };
    };
  return { unused, tracked };
});
vi.mock("../../db/statement.ts", async (original) => {
  const real = await original();
  return { ...real, template: tracked(real.template), forValues: tracked(real.forValues) };
});
vi.mock("../../db/filter.ts", async (original) => {
  const real = await original();
  return { ...real, filtered: tracked(real.filtered) };
});

const files = readdirSync("db").filter((name) => name.endsWith(".ts"));
const db = Object.assign({}, ...(await Promise.all(files.map((name) => import(`../../db/${name.slice(0, -3)}.ts`)))));

const keys = ["€", "한"].map((letter) => `roles.rbac.authorization.k8s.io/${"n".repeat(63)}/${letter.repeat(1024)}`);
const many = (count, make) => Array.from({ length: count }, (_, at) => make(String(at).padStart(6, "0")));

/** Each grows one part of a row with `count`. `mark` tells two revisions apart. */
const shapes = {
  "its body, in multi-byte text and escapes": (count, mark) => ({ data: `${mark}${'€"\\\u0001😀'.repeat(count)}` }),
  "its summary, in escapes": (count, mark) => ({ facts: { text: `${mark}${'"\\'.repeat(count)}` } }),
  "its labels, which are in the body, the summary and the terms": (count, mark) => ({
    labels: Object.fromEntries(many(count, (at) => [`${"k".repeat(250)}/${at}`, mark.repeat(63)])),
  }),
  "one term, in multi-byte text and escapes": (count, mark) => ({ terms: [`${mark}${'€"'.repeat(count)}`] }),
  "its tallies": (count, mark) => ({
    tallies: { wide: Object.fromEntries(many(count, (at) => [`${mark}${'"€'.repeat(300)}${at}`, 1])) },
  }),
};

function rowOf(store, key, { data, facts, labels: more, terms = [], tallies = {} }) {
  const labels = { a: "1", b: "2", ...more };
  const metadata = { name: "x", uid: "uid", labels };
  const summary = { metadata, facts: { target: keys[0], ...facts } };
  const all = [...Object.entries(labels).map(([name, value]) => labelTerm(name, value)), ...terms];
  const entries = { version: 1, terms: all, tallies: { count: { all: 1 }, ...tallies } };
  return store.rowFor(key, { kind: "Role", apiVersion: "v1", metadata, data }, { summary, entries });
}

const bytesOf = ({ body, summary, entries }) => Buffer.byteLength(body + summary + JSON.stringify(entries));

const longKey = "k".repeat(300);
const longValues = many(10_000, (at) => at);
const selectors = [
  [],
  [{ key: "a", operator: "In", values: ["1"] }],
  ["a", "b"].map((key, at) => ({ key, operator: "In", values: [String(at + 1)] })),
  [{ key: "a", operator: "In", values: ["1", "2"] }],
  [
    { key: "a", operator: "Exists", values: [] },
    { key: longKey, operator: "NotIn", values: longValues },
  ],
  [{ key: longKey, operator: "In", values: longValues }],
];

/** Writes, reads, reindexes, prunes and restores rows of the largest size. Yields a digest of each result. */
async function exercise(driver, shape) {
  const store = new Store(driver, codec, { onCommit() {} }, { clock: new VirtualClock(0), ids: seededIds(1) });
  const sizeAt = (count) => bytesOf(rowOf(store, keys[0], shape(count, "a")));
  const count = Math.floor((maxRowBytes - sizeAt(1)) / (sizeAt(2) - sizeAt(1))) + 1;
  expect(() => sizeAt(count + 1)).toThrow("Request entity too large");
  const largest = (key, mark) => rowOf(store, key, shape(count, mark));

  const digests = [];
  async function read(...queries) {
    for (const query of queries) {
      // Under a budget, other statements do the reading.
      const isWeighable = query.statements.some(({ within }) => within);
      const results = [await store.read(query), isWeighable && (await new db.ReadBudget(1e8).read(store, query))];
      const text = JSON.stringify(results, (_, value) => (value instanceof Map ? [...value] : value));
      digests.push([query.statements.at(-1).sql, createHash("sha1").update(`${text}`).digest("hex")]);
    }
  }
  const origin = { id: "commit", atMs: 1, actor: "someone" };
  const commit = (writes, rest) => store.commit({ ...origin, writes, guards: [], ...rest });
  const current = (key) => store.read(db.objectQuery(codec, key));

  const small = "roles.rbac.authorization.k8s.io/n/small";
  await commit([
    ...keys.map((key) => ({ key, after: largest(key, "a") })),
    { key: small, after: rowOf(store, small, { facts: { target: small } }) },
  ]);
  const [key] = keys;
  const before = await current(key);
  const term = JSON.parse(before.entries).terms.at(-1);
  const guards = [{ key, holds: term }];
  await commit([{ key, before, after: largest(key, "b"), origin }], { guards });

  for (const selector of selectors) {
    const filter = { range: everyKey, selector, limit: 10 };
    await read(db.objectsQuery(codec, filter), db.summariesQuery(filter), db.keysQuery(filter));
    await read(db.pageQuery(codec, filter, 3_000_000), db.smallPageQuery(codec, filter));
  }
  const common = [labelTerm("a", "1")];
  const recent = { sinceMs: 0, span: 10, prefixes: ["roles.rbac.authorization.k8s.io/"], followers: [] };
  await read(
    ...[db.objectsAtQuery(codec, keys), db.summariesAtQuery(keys), db.sizesQuery(keys), db.objectCountQuery()],
    ...[db.holdersQuery([term, ...common]), db.heldQuery([term]), db.scanQuery("label:a", 10)],
    ...[db.talliesQuery(["wide"]), db.tallyRangeQuery("wide", ""), db.referencesQuery(codec, common, "target", 1e8)],
    db.supersededQuery(codec, { ...everyKey, revision: 3, limit: 10, maxBytes: 3_000_000 }),
    ...[
      db.logQuery(codec, 2, everyKey, 10),
      db.committedQuery(codec, "commit", key, 3),
      db.changesAtQuery(codec, [3, 4]),
    ],
    ...[db.revisionAtQuery(1), db.commitEndQuery(3), db.creationQuery(key, 0, 10)],
    ...["before", "after"].flatMap((way) => [db.outlinesQuery(way, 3, 10), db.keyOutlinesQuery(key, way, 3, 10)]),
    ...[db.objectRowsQuery("", 10, 3_000_000), db.changeRowsQuery(0, 10, 3_000_000), db.wrongTalliesQuery(10)],
    ...[db.termRowsQuery({ term: "", key: "" }, 10), db.cursorsAheadQuery(), db.failingGuardsQuery(guards)],
    ...["log", "story", "window"].map((part) => db.oldestEntriesQuery(part, 10)),
    ...[db.logBytesQuery(0, 10), db.newestTimeQuery()],
    ...[db.existQuery(keys), db.holderKeysQuery(everyKey, [term, ...common]), db.filedQuery("label:a", 10)],
    ...[db.termsUnderQuery([term.slice(0, 3)]), db.firstTermsQuery("label:"), db.holderSizesQuery([term, ...common])],
    ...[db.sharedTermsQuery([term], common[0]), db.tallyFieldsQuery(["wide", "count"], ["all"])],
    db.holdersWithFactQuery([term, ...common], "target"),
    ...[db.countsQuery([everyKey], 10), db.suspectsQuery(everyKey, 10, 10, 0)],
    ...[db.hotKeysQuery(recent, 0, 10), db.shortLivesQuery(recent, 10, 10)],
  );

  for (const table of db.bodyTables) {
    const query = db.storedBodiesQuery(table, { key, revision: 0 }, everyKey.before);
    const stored = (await store.read(query)).find(({ body }) => body);
    await store.maintain([db.replaceBody(table, stored, stored.body, stored.body)]);
    await read(query);
  }

  const { summary, entries } = largest(key, "c");
  const timer = { key, dueMs: 1, lease: "lease" };
  await commit([], {
    bookkeeping: [
      ...db.reindexStatements([{ key, summary, before: largest(key, "b").entries, after: entries }]),
      ...db.saveCursors([{ name: "reconciler", revision: 1, progress: key }]),
      ...db.saveTimers("reconciler", { put: [timer], remove: [small], hasten: [timer] }),
      ...db.endLease("reconciler", timer, 1),
      db.followClockStep(1),
      db.relistOne({ name: "reconciler" }),
    ],
  });
  await read(db.cursorsQuery(), db.dueTimersQuery("reconciler", 1, 10), db.timersQuery("reconciler", keys));
  await read(
    db.positionsQuery(["reconciler"]),
    db.backingOffKeysQuery("reconciler", "default", 1000),
    db.tallyTotalQuery("count", "wide"),
    db.stuckReconcilersQuery(),
    db.dueTimersQuery("reconciler", 1, 10, "newest"),
  );
  const pruning = [db.replacePrevious(4, before.stored.body), ...db.dropChanges([2]), db.pruneThrough(3)];
  await commit([{ key, before: await current(key) }], { bookkeeping: [...pruning, db.relistAll()] });
  await read(db.failingKeysQuery(), db.logQuery(codec, 3, everyKey, 10));

  await store.maintain([
    ...db.beginRestoreStatements("backup", 5),
    ...db.jumpStatements(100, 1),
    ...db.dropLogStatements(),
  ]);
  await store.maintain(db.loadStatements([{ key, revision: 4, after: largest(key, "a") }], 100));
  await store.maintain(db.endRestoreStatements());
  await read(db.objectQuery(codec, key));
  await store.maintain([
    ...db.takeOutStatements([await current(key)]),
    db.dropChangesAfter(100),
    ...db.restartStatements(),
  ]);
  return digests;
}

const declared = unused.size;
const d1 = useD1();

test.each(Object.keys(shapes))(
  "every statement gives the same on D1 as on better-sqlite3, for a row that is largest in %s",
  async (name) => {
    const expected = await exercise(memoryDriver(), shapes[name]);
    // D1 has no such pragma, and it reads no row.
    db.sqliteBytesQuery();
    expect(declared).toBeGreaterThan(50);
    expect([...unused.values()], "statements that `exercise` leaves out").toEqual([]);
    expect(await exercise((await d1()).driver, shapes[name])).toEqual(expected);
  },
  120_000,
);
