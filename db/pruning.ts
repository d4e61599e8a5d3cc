import { type SQL, sql } from "drizzle-orm";
import { type Query, type Statement, single } from "./driver.ts";
import { floor, historyCursor, ofHistoryCursor } from "./floor.ts";
import { namespaceOfKey } from "./key-queries.ts";
import { changes, cursors } from "./schema.ts";
import { forRows, intParam, param, type Template, template } from "./statement.ts";

export interface LogEntry {
  revision: number;
  key: string;
  atMs: number;
  /** Of the previous body that the row holds. */
  bytes: number;
}

const selectEntries = (where: SQL): Template =>
  template(sql`select revision, key, at_ms, previous_size from ${changes}
    where ${where} order by revision limit ${intParam("limit")}`);
const thinned = sql`coalesce(${ofHistoryCursor(sql`progress ->> 'thinned'`)}, 0)`;
const selectOldest = {
  log: selectEntries(sql`true`),
  story: selectEntries(sql`revision <= ${thinned}`),
  window: selectEntries(sql`revision > ${thinned}`),
};

/** The `window` is what the pruner has not yet made part of the `story`. After a jump that begins below the floor. */
export function oldestEntriesQuery(part: keyof typeof selectOldest, limit: number): Query<LogEntry[]> {
  return single(selectOldest[part]({ limit }), (rows) =>
    rows.map(([revision, key, atMs, bytes]) => ({ revision, key, atMs, bytes }) as LogEntry),
  );
}

const selectNewestTime = template(
  sql`select at_ms from ${changes} where revision = (select max(revision) from ${changes})`,
);

export function newestTimeQuery(): Query<number> {
  return single(selectNewestTime(), ([row]) => (row?.[0] ?? 0) as number);
}

const sumBytes = template(sql`select ${namespaceOfKey} as namespace,
  sum(previous_size) as bytes from ${changes} not indexed
  where revision > ${intParam("after")} and revision <= ${intParam("through")} group by namespace`);

/** The size of the previous bodies between two revisions, by namespace. */
export function logBytesQuery(after: number, through: number): Query<[namespace: string, bytes: number][]> {
  return single(sumBytes({ after, through }), (rows) => rows as [string, number][]);
}

// The newest row is the only record of the head revision.
const deleteThrough = template(sql`delete from ${changes}
  where revision <= min(${intParam("through")}, (select max(revision) from ${changes}) - 1)`);

export function pruneThrough(through: number): Statement {
  return deleteThrough({ through });
}

const deleteListed = template(
  sql`delete from ${changes} where revision in (select value from json_each(${param("rows")}))`,
);

/** Only for rows below the floor, and for all of a key's rows there. */
export function dropChanges(revisions: number[]): Statement[] {
  return forRows(deleteListed, revisions);
}

const putPrevious = template(sql`update ${changes} set previous = ${param("body")}, previous_size = ${intParam("size")}
  where revision = ${intParam("revision")}`);

/** Only for a row below the floor. */
export function replacePrevious(revision: number, body: string): Statement {
  return putPrevious({ revision, body, size: body.length });
}

const putFloor = (revision: SQL, progress: SQL): Template =>
  template(sql`insert into ${cursors} (name, version, revision)
    values (${sql.raw(`'${historyCursor}'`)}, 1, ${revision})
    on conflict (name) do update set version = version + 1, revision = excluded.revision, progress = ${progress}`);

/** Leaves only the newest change in the watch window. */
export const closeWindow: () => Statement = putFloor(sql`(select max(revision) from ${changes}) - 1`, sql`progress`);

/** Has the pruner measure the log anew, once rows were deleted without it and no story is left. */
export const forgetLedger: () => Statement = putFloor(floor, sql`null`);
