// Reads of the whole log, story and window alike, that load no body.
import { type SQL, sql } from "drizzle-orm";
import type { Causes } from "../functions/model/causes.ts";
import { type Query, type Row, single } from "./driver.ts";
import { causesFrom } from "./rows.ts";
import { changes } from "./schema.ts";
import { intParam, param, type Template, template } from "./statement.ts";

/** A change without its bodies. */
export interface Outline {
  revision: number;
  key: string;
  atMs: number;
  actor: string;
  manager?: string;
  cause?: Causes;
  verb: "create" | "update" | "delete";
  /** The `state` fact that it led to. */
  state?: string;
  /** `GROUP/KIND/NAME`, for a creation or a deletion. */
  owner?: string;
  /** Of both bodies. */
  bytes: number;
}

const columns = sql`revision, key, at_ms, actor, manager, cause, other_causes, previous_revision, size, previous_size,
  state, owner`;

function outlineFrom(row: Row): Outline {
  const [revision, key, atMs, actor, manager, cause, others, previousRevision, size, previousSize, state, owner] = row;
  return {
    revision,
    key,
    atMs,
    actor,
    manager: manager ?? undefined,
    cause: causesFrom(cause, others),
    verb: previousRevision === 0 ? "create" : size === 0 ? "delete" : "update",
    state: state ?? undefined,
    owner: owner ?? undefined,
    bytes: (size as number) + (previousSize as number),
  } as Outline;
}

const from = intParam("from");
const limit = intParam("limit");
const selectStretch = (where: SQL, order: SQL): Template =>
  template(sql`select ${columns} from ${changes} where ${where} order by ${order} limit ${limit}`);
const stretches = {
  before: selectStretch(sql`revision < ${from}`, sql`revision desc`),
  after: selectStretch(sql`revision > ${from}`, sql`revision`),
};

export type Direction = keyof typeof stretches;

/** The rows next to a revision, nearest first. Those that `isFleeting` names are among them. */
export function outlinesQuery(direction: Direction, from: number, limit: number): Query<Outline[]> {
  return single(stretches[direction]({ from, limit }), (rows) => rows.map(outlineFrom));
}

const ofKey = {
  before: selectStretch(sql`key = ${param("key")} and revision < ${from}`, sql`revision desc`),
  after: selectStretch(sql`key = ${param("key")} and revision > ${from}`, sql`revision`),
};

/** One key's rows next to a revision, nearest first. */
export function keyOutlinesQuery(key: string, direction: Direction, from: number, limit: number): Query<Outline[]> {
  return single(ofKey[direction]({ key, from, limit }), (rows) => rows.map(outlineFrom));
}

// Times rise with revisions, unless the clock stepped back, so halving finds the place without an index.
const middle = sql`(low + high + 1) / 2`;
const isReached = sql`(select at_ms from ${changes} where revision >= ${middle} order by revision limit 1) <= ${intParam("atMs")}`;
const selectRevisionAt = template(sql`with recursive span (low, high) as (
    select 0, coalesce((select max(revision) from ${changes}), 0) union all
    select iif(${isReached}, ${middle}, low), iif(${isReached}, high, ${middle} - 1) from span where low < high)
  select max(low) as revision from span`);

/** The last revision in the log that is not later than a time, or 0. */
export function revisionAtQuery(atMs: number): Query<number> {
  return single(selectRevisionAt({ atMs }), ([row]) => row?.[0] as number);
}

const selectCommitEnd = template(sql`select coalesce((select n.revision - 1 from ${changes} n
      where n.revision > c.revision and n.commit_id <> c.commit_id order by n.revision limit 1),
    (select max(revision) from ${changes})) as last, c.at_ms
  from ${changes} c where c.revision = ${intParam("revision")}`);

/** The last revision of the commit that a change belongs to, and its time. */
export function commitEndQuery(revision: number): Query<{ revision: number; atMs: number } | undefined> {
  return single(
    selectCommitEnd({ revision }),
    ([row]) => row && { revision: row[0] as number, atMs: row[1] as number },
  );
}
