import { type SQL, sql } from "drizzle-orm";
import { addressOf, type KeyRange } from "../functions/model/keys.ts";
import type { Change } from "../functions/model/stored.ts";
import type { BodyCodec } from "./body-codec.ts";
import { merged, type Query, type Row, single, together } from "./driver.ts";
import { floor } from "./floor.ts";
import { storedFrom } from "./object-queries.ts";
import { causesFrom } from "./rows.ts";
import { changes, objects } from "./schema.ts";
import { forRows, intParam, param, template } from "./statement.ts";

/** The log holds every change after `floor`, up to `head`. */
export interface LogBounds {
  head: number;
  floor: number;
}

const selectBounds = template(sql`select coalesce((select max(revision) from ${changes}), 0) as head,
  ${floor} as floor`);

export function boundsQuery(): Query<LogBounds> {
  return single(selectBounds(), ([row]) => ({ head: row?.[0] as number, floor: row?.[1] as number }));
}

const bodyAfter = sql`case when c.size > 0 then coalesce(
  (select n.previous from ${changes} n where n.key = c.key and n.revision > c.revision order by n.revision limit 1),
  (select body from ${objects} where key = c.key)) end`;

const changeColumns: SQL = sql`c.key, c.revision, ${bodyAfter} as body, c.previous_revision, c.previous,
  c.at_ms, c.actor, c.manager, c.cause, c.other_causes`;

function changeFrom(codec: BodyCodec, row: Row): Change {
  const [key, revision, body, previousRevision, previous, atMs, actor, manager, cause, otherCauses] = row;
  return {
    revision: revision as number,
    key: key as string,
    resource: addressOf(key as string).resource,
    atMs: atMs as number,
    actor: actor as string,
    manager: (manager as string | null) ?? undefined,
    cause: causesFrom(cause, otherCauses),
    before: previous === null ? undefined : storedFrom(codec, [key, previousRevision, previous] as Row),
    after: body === null ? undefined : storedFrom(codec, row),
  };
}

/** Revisions that one read looks at, matching or not. */
const stride = 20_000;

// Rows that start past the size budget come back empty. SQLite sorts by making a record of each row, and D1 refuses a
// record that holds two large bodies, so the rows are put in order here.
const selectChanges = template(sql`select ${changeColumns} from (
    select revision, sum(size) over (order by revision rows unbounded preceding) - size as start from (
      select revision, size + previous_size as size from ${changes} not indexed
      where revision > max(${intParam("from")}, ${floor}) and revision <= ${intParam("to")}
        and key > ${param("after")} and key < ${param("before")} order by revision limit ${intParam("limit")})) p
  left join ${changes} c on c.revision = p.revision and p.start < ${intParam("pageBytes")}`);

/** Every matching change after a revision, up to `through`. It is complete only if that revision is not below `floor`. */
export interface LogPage extends LogBounds {
  changes: Change[];
  through: number;
}

export function logQuery(
  codec: BodyCodec,
  from: number,
  range: KeyRange,
  limit: number,
  pageBytes = 8_000_000,
): Query<LogPage> {
  const statement = selectChanges({ from, to: from + stride, ...range, limit, pageBytes });
  const query = together(
    boundsQuery(),
    single(statement, (rows) => rows),
  );
  return {
    statements: query.statements,
    decode(results) {
      const [bounds, rows] = query.decode(results);
      const found = rows.filter(([key]) => key !== null).map((row) => changeFrom(codec, row));
      found.sort((a, b) => a.revision - b.revision);
      const cutAt = found.length < rows.length || rows.length === limit ? found.at(-1)?.revision : undefined;
      return { ...bounds, changes: found, through: cutAt ?? Math.max(from, Math.min(bounds.head, from + stride)) };
    },
  };
}

const selectCommitted = template(sql`select ${changeColumns} from ${changes} c
  where c.key = ${param("key")} and c.revision > max(${intParam("since")}, ${floor}) and c.commit_id = ${param("id")}`);

/** The change that a commit made to a key, if that commit landed within the watch window. */
export function committedQuery(codec: BodyCodec, id: string, key: string, since: number): Query<Change | undefined> {
  return single(selectCommitted({ id, key, since }), ([row]) => row && changeFrom(codec, row));
}

const selectChangesAt = template(sql`select ${changeColumns}
  from json_each(${param("rows")}) j cross join ${changes} c on c.revision = j.value`);

/** Those of these revisions that the log has, story or not, in the same order. */
export function changesAtQuery(codec: BodyCodec, revisions: number[]): Query<Change[]> {
  return merged(forRows(selectChangesAt, revisions), (rows) => rows.map((row) => changeFrom(codec, row)));
}

/** A key that changes all the time has a great many rows in the story. */
const creationWithin = 10_000;

const selectCreation = template(sql`select max(iif(previous_revision = 0, revision, null)) as created,
    iif(count(*) = ${sql.raw(String(creationWithin))}, min(revision), null) as reached
  from (select revision, previous_revision from ${changes}
    where key = ${param("key")} and revision > ${intParam("after")} and revision <= ${intParam("through")}
    order by revision desc limit ${sql.raw(String(creationWithin))})`);

export interface Creation {
  /** Of the key's latest creation between the two revisions, if one was found. */
  revision?: number;
  /** No creation lies after this one. Absent if all rows were searched, and none was found. */
  atMost?: number;
}

export function creationQuery(key: string, after: number, through: number): Query<Creation> {
  return single(selectCreation({ key, after, through }), ([row]) => ({
    revision: (row?.[0] ?? undefined) as number | undefined,
    atMost: (row?.[0] ?? row?.[1] ?? undefined) as number | undefined,
  }));
}
