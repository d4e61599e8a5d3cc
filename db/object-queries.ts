import { type SQL, sql } from "drizzle-orm";
import type { KeyRange } from "../functions/model/keys.ts";
import type { Summary } from "../functions/model/object.ts";
import { Stored } from "../functions/model/stored.ts";
import type { BodyCodec } from "./body-codec.ts";
import { type Query, type Row, type SqlValue, type Statement, single } from "./driver.ts";
import { type Filter, filtered } from "./filter.ts";
import { floor } from "./floor.ts";
import { boundedRows, weighable } from "./read-budget.ts";
import { type Current, decodeSummary } from "./rows.ts";
import { changes, objects, terms } from "./schema.ts";
import { forRows, intParam, param, type Template, template } from "./statement.ts";

/** `key, revision, body` as an object. */
export function storedFrom(codec: BodyCodec, [key, revision, body]: Row): Stored {
  return new Stored(key as string, revision as number, codec.decode(key as string, body as string));
}

function summaryFrom([key, revision, summary]: Row): Summary {
  return decodeSummary(key as string, revision as number, summary as string);
}

function currentFrom(codec: BodyCodec, row: Row): Current {
  return { stored: storedFrom(codec, row), entries: row[3] as string };
}

const selectObject = template(sql`select key, revision, body, entries from ${objects} where key = ${param("key")}`);

export function objectQuery(codec: BodyCodec, key: string): Query<Current | undefined> {
  return single(selectObject({ key }), ([row]) => row && currentFrom(codec, row));
}

/** Makes a query with one result for each name, in order. A row's first column is the name that found it. */
export function byName<Result>(
  statement: Template,
  names: string[],
  decode: (rows: Row[]) => Result,
  values?: Record<string, SqlValue>,
): Query<Result[]> {
  return {
    statements: forRows(statement, [...new Set(names)], values),
    decode(results) {
      const found = new Map(names.map((name): [SqlValue | undefined, Row[]] => [name, []]));
      for (const rows of results) for (const row of rows) found.get(row[0])?.push(row);
      return names.map((name) => decode(found.get(name) ?? []));
    },
  };
}

const names = sql`json_each(${param("rows")}) n`;

/** What a row takes in memory, roughly. Even a small one becomes several objects. */
const bytesOf = { object: "o.size + octet_length(o.entries) + 200", summary: "octet_length(o.summary) + 200" };
const loadFound = sql`from found f cross join ${objects} o on o.rowid = f.id`;

/** Selects `columns` of `objects o`, after the column `first`, which tells what found the row. */
function loading(first: string, columns: string, bytes: string, from: SQL): Template {
  const found = sql`select ${sql.raw(first)} as first, o.rowid as id, ${sql.raw(bytes)} as size from ${from}`;
  const width = columns.split(",").length + 1;
  const bounded = template(boundedRows(found, width, sql`select f.first, ${sql.raw(columns)} ${loadFound}`));
  const plain = template(sql`select ${sql.raw(first)}, ${sql.raw(columns)} from ${from}`);
  return weighable(plain, (maxBytes, values) => bounded({ ...values, maxBytes }));
}

/** The same for the rows that a filter matches. */
function loadingFiltered(columns: string, bytes: string): (filter: Filter) => Statement {
  const rest = sql`select ${sql.raw(columns)} ${loadFound}`;
  const bounded = filtered(`o.rowid as id, ${bytes} as size`, (rows) =>
    boundedRows(rows, columns.split(",").length, rest),
  );
  return weighable<[Filter]>(filtered(columns), (maxBytes, filter) => bounded(filter, { maxBytes }));
}

const named = sql`${names} cross join ${objects} o on o.key = n.value`;

const selectObjectsAt = loading("o.key", "o.revision, o.body, o.entries", bytesOf.object, named);

export function objectsAtQuery(codec: BodyCodec, keys: string[]): Query<(Current | undefined)[]> {
  return byName(selectObjectsAt, keys, ([row]) => row && currentFrom(codec, row));
}

const selectSummariesAt = loading("o.key", "o.revision, o.summary", bytesOf.summary, named);

export function summariesAtQuery(keys: string[]): Query<(Summary | undefined)[]> {
  return byName(selectSummariesAt, keys, ([row]) => row && summaryFrom(row));
}

const selectHolders = loading(
  "n.value",
  "o.key, o.revision, o.summary",
  bytesOf.summary,
  sql`${names} cross join ${terms} t on t.term = n.value cross join ${objects} o on o.key = t.key`,
);

/** All the holders of each term, in key order. */
export function holdersQuery(wanted: string[]): Query<Summary[][]> {
  return byName(selectHolders, wanted, (rows) => rows.map((row) => summaryFrom(row.slice(1))));
}

const selectHoldersWithFact = loading(
  "n.value",
  "o.key, o.revision, o.summary",
  bytesOf.summary,
  sql`${names} cross join ${terms} t on t.term = n.value
    cross join ${objects} o on o.key = t.key and o.summary -> ${param("path")} is not null`,
);

/** As `holdersQuery`, but only those whose summary has this fact. */
export function holdersWithFactQuery(wanted: string[], fact: string): Query<Summary[][]> {
  const path = `$.facts.${fact}`;
  return byName(selectHoldersWithFact, wanted, (rows) => rows.map((row) => summaryFrom(row.slice(1))), { path });
}

const selectHeld = template(
  sql`select n.value from ${names} where exists (select 1 from ${terms} where term = n.value)`,
);

/** Whether any object holds each of the terms. */
export function heldQuery(wanted: string[]): Query<boolean[]> {
  return byName(selectHeld, wanted, (rows) => rows.length > 0);
}

const selectObjects = loadingFiltered("o.key, o.revision, o.body, o.entries", bytesOf.object);

export function objectsQuery(codec: BodyCodec, filter: Filter): Query<Current[]> {
  return single(selectObjects(filter), (rows) => rows.map((row) => currentFrom(codec, row)));
}

export interface KeyedSummary {
  key: string;
  summary: Summary;
}

const selectSummaries = loadingFiltered("o.key, o.revision, o.summary", bytesOf.summary);

export function summariesQuery(filter: Filter): Query<KeyedSummary[]> {
  return single(selectSummaries(filter), (rows) =>
    rows.map((row) => ({ key: row[0] as string, summary: summaryFrom(row) })),
  );
}

/** A place in the index, which is ordered by term and then by key. */
export interface TermPosition {
  term: string;
  key: string;
}

export function scanBounds(prefix: string, limit: number, after?: TermPosition): Record<string, SqlValue> {
  return { term: after?.term ?? prefix, key: after?.key ?? "", end: `${prefix}\u{10ffff}`, limit };
}

const scanTerms = loading(
  "t.term",
  "o.key, o.revision, o.summary",
  bytesOf.summary,
  sql`${terms} t cross join ${objects} o on o.key = t.key
  where (t.term, t.key) > (${param("term")}, ${param("key")}) and t.term < ${param("end")}
  order by t.term, t.key limit ${intParam("limit")}`,
);

export function scanQuery(prefix: string, limit: number, after?: TermPosition): Query<(KeyedSummary & TermPosition)[]> {
  return single(scanTerms(scanBounds(prefix, limit, after)), (rows) =>
    rows.map((row) => ({ term: row[0] as string, key: row[1] as string, summary: summaryFrom(row.slice(1)) })),
  );
}

/** Rows in key order. If `cutAt` is set, rows after that key were left for the next page. */
export interface Page {
  items: Stored[];
  cutAt?: string;
}

function pageFrom(codec: BodyCodec, rows: Row[], limit: number): Page {
  const items = rows.filter((row) => row[2] !== null).map((row) => storedFrom(codec, row));
  return { items, cutAt: items.length < rows.length || rows.length === limit ? items.at(-1)?.key : undefined };
}

/** Rows that start past the size budget come without a body. */
const selectPage = filtered(
  "o.rowid as id, o.key, o.revision, o.size",
  (rows) => sql`select p.key, p.revision,
    case when sum(p.size) over (order by p.key rows unbounded preceding) - p.size < ${intParam("maxBytes")}
      then (select body from ${objects} where rowid = p.id) end as body
    from (${rows}) p order by p.key`,
);

export function pageQuery(codec: BodyCodec, filter: Filter, maxBytes: number): Query<Page> {
  return single(selectPage(filter, { maxBytes }), (rows) => pageFrom(codec, rows, filter.limit));
}

const selectSmall = filtered("o.key, o.revision, iif(o.size <= 8000, o.body, null) as body");

/** A page in half the time, since it sums no sizes; or nothing if one of its bodies is over 8 KB. */
export function smallPageQuery(codec: BodyCodec, filter: Filter): Query<Page | undefined> {
  return single(selectSmall(filter), (rows) =>
    rows.some((row) => row[2] === null) ? undefined : pageFrom(codec, rows, filter.limit),
  );
}

// Only a key's first change after a revision has a previous revision at or before it.
const selectSuperseded = template(sql`select p.key, p.previous_revision,
  case when sum(p.size) over (order by p.key rows unbounded preceding) - p.size < ${intParam("maxBytes")}
    then (select previous from ${changes} where revision = p.revision) end as body
  from (select revision, key, previous_revision, previous_size as size from ${changes} not indexed
    where revision > max(${intParam("revision")}, ${floor}) and previous_revision between 1 and ${intParam("revision")}
      and key > ${param("after")} and key < ${param("before")} order by key limit ${intParam("limit")}) p
  order by p.key`);

/** The objects that have changed or gone since `revision`, as they were then. */
export function supersededQuery(
  codec: BodyCodec,
  bounds: KeyRange & { revision: number; limit: number; maxBytes: number },
): Query<Page> {
  return single(selectSuperseded({ ...bounds }), (rows) => pageFrom(codec, rows, bounds.limit));
}
