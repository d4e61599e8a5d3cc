// What `rowplane check` reads. Each query compares tables within one statement, so it holds on a live database.
import { type SQL, sql } from "drizzle-orm";
import { type Query, type Statement, single } from "./driver.ts";
import { floor } from "./floor.ts";
import type { TermPosition } from "./object-queries.ts";
import { changes, cursors, objects, tallies, terms } from "./schema.ts";
import { intParam, param, template } from "./statement.ts";

const limit = intParam("limit");

/** Rows that start past the size budget of a page `p` come without their body. */
const fits = (order: string): SQL =>
  sql`sum(p.size) over (order by ${sql.raw(order)} rows unbounded preceding) - p.size < ${intParam("maxBytes")}`;
const listed = (path: string): SQL =>
  sql`json_each(iif(json_valid(o.entries), o.entries, '{}'), ${sql.raw(`'$.${path}'`)})`;

function named<Named>(statement: Statement, names: (keyof Named)[]): Query<Named[]> {
  return single(statement, (rows) =>
    rows.map((row) => Object.fromEntries(names.map((name, at) => [name, row[at]])) as Named),
  );
}

export interface ObjectRow {
  key: string;
  revision: number;
  size: number;
  summary: string;
  entries: string;
  body: string;
  /** One of the terms in `entries` that has no index row. */
  missingTerm: string | null;
  /** Of the key's newest change, if the log has one. */
  loggedRevision: number | null;
}

const selectObjects = template(sql`select o.key, o.revision, o.size, o.summary, o.entries, o.body,
    (select e.value from ${listed("terms")} e
      where not exists (select 1 from ${terms} t where t.term = e.value and t.key = o.key)) as missing,
    (select max(c.revision) from ${changes} c where c.key = o.key) as logged
  from (select p.key, ${fits("p.key")} as fits
    from (select key, size from ${objects} where key > ${param("after")} order by key limit ${limit}) p) q
  cross join ${objects} o on o.key = q.key where q.fits order by q.key`);

export function objectRowsQuery(after: string, limit: number, maxBytes: number): Query<ObjectRow[]> {
  const statement = selectObjects({ after, limit, maxBytes });
  return named(statement, ["key", "revision", "size", "summary", "entries", "body", "missingTerm", "loggedRevision"]);
}

// An object's entries are read once for a page, however many of its terms the page has.
const selectTerms = template(sql`with page as materialized (select term, key from ${terms}
    where (term, key) > (${param("term")}, ${param("key")}) order by term, key limit ${limit})
  select term, key, (term, key) in (select e.value, o.key from ${objects} o cross join ${listed("terms")} e
    where o.key in (select key from page)
      and e.value between (select min(term) from page) and (select max(term) from page)) as held
  from page order by term, key`);

export function termRowsQuery(after: TermPosition, limit: number): Query<(TermPosition & { isListed: number })[]> {
  return named(selectTerms({ ...after, limit }), ["term", "key", "isListed"]);
}

export interface WrongTally {
  name: string;
  field: string;
  stored: number;
  implied: number;
}

const selectWrongTallies = template(sql`select name, field, sum(stored) as has, sum(implied) as needs from (
    select name, field, value as stored, 0 as implied from ${tallies} union all
    select n.key, f.key, 0, f.value from ${objects} o cross join ${listed("tallies")} n cross join json_each(n.value) f)
  group by name, field having has <> needs limit ${limit}`);

/** A sum holds only within one snapshot, so this reads the entries of every object. */
export function wrongTalliesQuery(limit: number): Query<WrongTally[]> {
  return named(selectWrongTallies({ limit }), ["name", "field", "stored", "implied"]);
}

export interface ChangeRow {
  revision: number;
  key: string;
  size: number;
  previousRevision: number;
  previous: string | null;
  /** The log has the revision before this one, or else this one is the first of the watch window or older. */
  follows: number;
  /** The revision that the key's next change replaced, or else its object's. 0 if it was absent. */
  successorSaw: number;
}

const selectChanges = template(sql`select c.revision, c.key, c.size, c.previous_revision, c.previous,
    c.revision <= ${floor} + 1 or exists (select 1 from ${changes} b where b.revision = c.revision - 1) as follows,
    coalesce(
      (select n.previous_revision from ${changes} n where n.key = c.key and n.revision > c.revision order by n.revision limit 1),
      (select o.revision from ${objects} o where o.key = c.key), 0) as saw
  from (select p.revision, ${fits("p.revision")} as fits from (select revision, previous_size as size from ${changes}
    where revision > ${intParam("after")} order by revision limit ${limit}) p) q
  cross join ${changes} c on c.revision = q.revision where q.fits order by q.revision`);

export function changeRowsQuery(after: number, limit: number, maxBytes: number): Query<ChangeRow[]> {
  const statement = selectChanges({ after, limit, maxBytes });
  return named(statement, ["revision", "key", "size", "previousRevision", "previous", "follows", "successorSaw"]);
}

const selectCursorsAhead = template(sql`select name from ${cursors}
  where name not like '@%' and revision > (select coalesce(max(revision), 0) from ${changes})`);

export function cursorsAheadQuery(): Query<string[]> {
  return single(selectCursorsAhead(), (rows) => rows.map(([name]) => name as string));
}

/** SQLite's own findings. D1 allows only the quick check, which leaves out comparing indexes with their tables. */
export function integrityQuery(pragma: "integrity_check" | "quick_check"): Query<string[]> {
  return single({ sql: `pragma ${pragma}`, params: [] }, (rows) =>
    rows.map(([finding]) => finding as string).filter((finding) => finding !== "ok"),
  );
}
