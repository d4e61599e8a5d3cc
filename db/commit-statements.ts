import { type SQL, sql } from "drizzle-orm";
import { mainOwnerOf } from "../functions/model/object.ts";
import { sizeOf } from "./body-codec.ts";
import type { Row, Statement } from "./driver.ts";
import { type BatchGuard, enforceGuards } from "./guards.ts";
import { indexStatements } from "./index-statements.ts";
import { causeColumns, decodeEntries, type Origin, type RowWrite } from "./rows.ts";
import { changes, objects } from "./schema.ts";
import { forRows, forValues, intParam, param, type Template, template } from "./statement.ts";

export interface Batch extends Origin {
  writes: RowWrite[];
  guards: BatchGuard[];
  /** Cursors, timers and pruning, which land with the writes or not at all. */
  bookkeeping?: Statement[];
}

const rows = sql`json_each(${param("rows")}) j`;

// Rows take the next free revisions, in order. A stale one gets -1, which the table's check refuses.
// So does one whose index entries were rebuilt since they were read.
const insertChangesFrom = (atMs: SQL, actor: SQL, manager: SQL, id: SQL): Template =>
  template(sql`insert into ${changes}
  (key, previous_revision, size, previous_size, cause, other_causes, state, owner, at_ms, actor, manager, commit_id, previous)
  select j.value ->> 0,
    iif(coalesce(o.revision, 0) = j.value ->> 1 and o.entries ->> 'version' is j.value ->> 3, j.value ->> 1, -1),
    j.value ->> 2, coalesce(o.size, 0), j.value ->> 4, j.value ->> 5, j.value ->> 6, j.value ->> 7,
    ${atMs}, ${actor}, ${manager}, ${id}, o.body
  from ${rows} left join ${objects} o on o.key = j.value ->> 0`);
const insertChanges = insertChangesFrom(
  intParam("atMs"),
  sql`${param("actor")}`,
  sql`${param("manager")}`,
  sql`${param("id")}`,
);
const insertMixedChanges = insertChangesFrom(
  sql`cast(j.value ->> 8 as integer)`,
  sql`j.value ->> 9`,
  sql`j.value ->> 10`,
  sql`j.value ->> 11`,
);

// A row is `key, back, size, summary, entries, body`, where `back` counts from the batch's last revision.
const putFrom = (source: SQL, column: (at: number) => string): SQL => {
  const [key, back, size, summary, entries, body] = [0, 1, 2, 3, 4, 5].map((at) => sql.raw(column(at)));
  return sql`insert into ${objects} (key, revision, size, summary, entries, body)
    select ${key}, (select max(revision) from ${changes}) - cast(${back} as integer), cast(${size} as integer),
      ${summary}, ${entries}, ${body} from ${source} where true
    on conflict (key) do update set revision = excluded.revision, size = excluded.size,
      summary = excluded.summary, entries = excluded.entries, body = excluded.body`;
};

const putSmall = template(putFrom(sql`json_each(${param("rows")}) j`, (at) => `j.value ->> ${at}`));
const putLarge = forValues((values) => putFrom(values, (at) => `column${at + 1}`));

/** Escaping longer texts as JSON takes longer than binding each of them. */
const smallLength = 1000;

const deleteObjects = template(
  sql`delete from ${objects} where key in (select value from json_each(${param("rows")}))`,
);

/** Stores and deletes a batch's objects, after its change rows. */
export function objectStatements(
  writes: RowWrite[],
  backOf = (at: number): number => writes.length - 1 - at,
): Statement[] {
  const deleted: string[] = [];
  const small: Row[] = [];
  const large: Row[] = [];
  for (const [at, { key, after }] of writes.entries()) {
    if (!after) {
      deleted.push(key);
      continue;
    }
    const { json, body, summary, entriesText: entries } = after;
    const isSmall = writes.length > 1 && summary.length + entries.length + body.length <= smallLength;
    (isSmall ? small : large).push([key, backOf(at), sizeOf(json, body), summary, entries, body]);
  }
  return [...forRows(deleteObjects, deleted), ...forRows(putSmall, small), ...putLarge(large)];
}

const selectHead = template(sql`select max(revision) as head from ${changes}`);

/** The same SQL for every driver. The last statement yields the revision of the last write. */
export function commitStatements(batch: Batch): Statement[] {
  const { id, atMs, actor, manager = null, writes, guards, bookkeeping = [] } = batch;
  if (new Set(writes.map(({ key }) => key)).size < writes.length) throw new Error("a batch writes one object twice");
  const indexChanges = writes.map(({ key, before, after }) => ({
    key,
    before: before && decodeEntries(before.entries),
    after: after?.entries,
  }));
  const isMixed = writes.some(({ origin }) => origin);
  const changeRows = writes.map(({ key, before, after, cause, origin = batch }, at) => {
    const version = indexChanges[at]?.before?.version ?? null;
    const ended = before && after ? undefined : (after ?? before?.stored)?.object;
    const row = [
      key,
      before?.stored.revision ?? 0,
      after ? sizeOf(after.json, after.body) : 0,
      version,
      ...causeColumns(cause),
    ];
    row.push(after?.state ?? null, (ended && mainOwnerOf(ended)) ?? null);
    if (isMixed) row.push(origin.atMs, origin.actor, origin.manager ?? null, origin.id);
    return row;
  });
  return [
    ...enforceGuards(guards),
    ...forRows(isMixed ? insertMixedChanges : insertChanges, changeRows, { id, atMs, actor, manager }),
    ...objectStatements(writes),
    ...indexStatements(indexChanges),
    ...bookkeeping,
    selectHead(),
  ];
}
