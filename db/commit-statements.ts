import { type SQL, sql } from "drizzle-orm";
import type { KubeObject } from "../functions/model/object.ts";
import type { IndexEntries } from "../functions/model/stored.ts";
import type { Statement } from "./driver.ts";
import { type BatchGuard, enforceGuards } from "./guards.ts";
import { indexStatements } from "./index-statements.ts";
import { objectStatements } from "./object-statements.ts";
import { type Current, decodeEntries } from "./rows.ts";
import { changes, objects } from "./schema.ts";
import { forRows, intParam, param, type Template, template } from "./statement.ts";

/** An object's next row. */
export interface NextRow {
  object: KubeObject;
  json: string;
  /** `json` in its stored format. */
  body: string;
  summary: string;
  entries: IndexEntries;
}

/** Replaces `before` with `after`, provided that `before` is still current. */
export interface RowWrite {
  key: string;
  before?: Current;
  after?: NextRow;
  cause?: number;
  /** In place of the batch's. */
  origin?: Origin;
}

/** Which commit a change belongs to. */
export interface Origin {
  id: string;
  atMs: number;
  actor: string;
}

export interface Batch extends Origin {
  writes: RowWrite[];
  guards: BatchGuard[];
  /** Cursors, timers and pruning, which land with the writes or not at all. */
  bookkeeping?: Statement[];
}

const rows = sql`json_each(${param("rows")}) j`;

// Rows take the next free revisions, in order. A stale one gets -1, which the table's check refuses.
// So does one whose index entries were rebuilt since they were read.
const insertChangesFrom = (atMs: SQL, actor: SQL, id: SQL): Template =>
  template(sql`insert into ${changes}
  (key, previous_revision, size, previous_size, at_ms, actor, cause, commit_id, previous)
  select j.value ->> 0,
    iif(coalesce(o.revision, 0) = j.value ->> 1 and o.entries ->> 'version' is j.value ->> 4, j.value ->> 1, -1),
    j.value ->> 2, coalesce(o.size, 0), ${atMs}, ${actor}, j.value ->> 3, ${id}, o.body
  from ${rows} left join ${objects} o on o.key = j.value ->> 0`);
const insertChanges = insertChangesFrom(intParam("atMs"), sql`${param("actor")}`, sql`${param("id")}`);
const insertMixedChanges = insertChangesFrom(
  sql`cast(j.value ->> 5 as integer)`,
  sql`j.value ->> 6`,
  sql`j.value ->> 7`,
);

const selectHead = template(sql`select max(revision) as head from ${changes}`);

/** The same SQL for every driver. The last statement yields the revision of the last write. */
export function commitStatements(batch: Batch): Statement[] {
  const { id, atMs, actor, writes, guards, bookkeeping = [] } = batch;
  if (new Set(writes.map(({ key }) => key)).size < writes.length) throw new Error("a batch writes one object twice");
  const indexChanges = writes.map(({ key, before, after }) => ({
    key,
    before: before && decodeEntries(before.entries),
    after: after?.entries,
  }));
  const isMixed = writes.some(({ origin }) => origin);
  const changeRows = writes.map(({ key, before, after, cause, origin = batch }, at) => {
    const version = indexChanges[at]?.before?.version ?? null;
    const row = [key, before?.stored.revision ?? 0, after?.body.length ?? 0, cause ?? null, version];
    if (isMixed) row.push(origin.atMs, origin.actor, origin.id);
    return row;
  });
  return [
    ...enforceGuards(guards),
    ...forRows(isMixed ? insertMixedChanges : insertChanges, changeRows, { id, atMs, actor }),
    ...objectStatements(writes),
    ...indexStatements(indexChanges),
    ...bookkeeping,
    selectHead(),
  ];
}
