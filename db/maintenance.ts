// Statements that change the database outside the log: a restore, a jump of the revisions, and a rewind.
import { sql } from "drizzle-orm";
import { objectStatements } from "./commit-statements.ts";
import { type Query, type Statement, single } from "./driver.ts";
import { restoreCursor } from "./format.ts";
import { enforceGuards } from "./guards.ts";
import { indexStatements } from "./index-statements.ts";
import { saveCursors } from "./progress.ts";
import { closeWindow, forgetLedger, pruneThrough } from "./pruning.ts";
import { type Current, decodeEntries, type NextRow } from "./rows.ts";
import { changes, cursors, guards, objects, tallies, terms, timers } from "./schema.ts";
import { intParam, param, template } from "./statement.ts";

const head = sql`coalesce((select max(revision) from ${changes}), 0)`;

const insertMarker = template(sql`insert into ${changes}
  (revision, key, previous_revision, size, previous_size, at_ms, actor, commit_id)
  values (max(${intParam("revision")}, ${head} + 2), '@jump//', 0, 0, 0, ${intParam("atMs")}, '@jump', '@jump')`);
// A cursor's `progress` is a place in a relist, which starts over.
const unseatCursors = template(
  sql`update ${cursors} set version = version + 1, progress = null where name not like '@%'`,
);

/** Leaves the watch window one row, at `revision` or later. Every watch and every cursor is then behind its floor. */
export function jumpStatements(revision: number, atMs: number): Statement[] {
  return [insertMarker({ revision, atMs }), closeWindow(), unseatCursors()];
}

/** For a database whose objects are replaced, so that its past is no longer theirs. */
export function dropLogStatements(): Statement[] {
  return [pruneThrough(Number.MAX_SAFE_INTEGER), forgetLedger()];
}

const requireHead = template(sql`insert into ${guards} (failed) select 1 where ${head} <> ${intParam("head")}`);
const emptyTables = [objects, terms, tallies, timers].map((table) => template(sql`delete from ${table}`));

/** Empties and closes the database, provided that nothing has changed since revision `seen`. */
export function beginRestoreStatements(backupId: string, seen: number): Statement[] {
  return [
    requireHead({ head: seen }),
    ...enforceGuards([{ cursor: restoreCursor, version: 0 }]),
    ...emptyTables.map((empty) => empty()),
    ...saveCursors([{ name: restoreCursor, revision: 0, progress: backupId }]),
  ];
}

const whileRestoring = (): Statement[] => enforceGuards([{ cursor: restoreCursor, version: 1 }]);

export interface RestoredRow {
  key: string;
  revision: number;
  after: NextRow;
}

/** Adds objects that are absent, at the revisions that they had. `seen` is the head of the log. */
export function putBackStatements(rows: RestoredRow[], seen: number): Statement[] {
  return [
    requireHead({ head: seen }),
    ...enforceGuards(rows.map(({ key }) => ({ key, revision: 0 }))),
    ...objectStatements(rows, (at) => seen - (rows[at] as RestoredRow).revision),
    ...indexStatements(rows.map(({ key, after }) => ({ key, after: after.entries }))),
  ];
}

export function loadStatements(rows: RestoredRow[], seen: number): Statement[] {
  return [...whileRestoring(), ...putBackStatements(rows, seen)];
}

export function takeOutStatements(rows: Current[]): Statement[] {
  const gone = rows.map(({ stored, entries }) => ({ key: stored.key, before: decodeEntries(entries) }));
  return [...objectStatements(gone.map(({ key }) => ({ key }))), ...indexStatements(gone)];
}

const deleteAfter = template(sql`delete from ${changes} where revision > ${intParam("revision")}`);

export function dropChangesAfter(revision: number): Statement {
  return deleteAfter({ revision });
}

const emptyTimers = template(sql`delete from ${timers}`);
const relistFromHead = template(sql`update ${cursors} set version = version + 1, revision = ${head}, progress = ''
  where name not like '@%'`);

/** Has each reconciler forget what it has read and planned, and list its keys. */
export function restartStatements(): Statement[] {
  return [emptyTimers(), relistFromHead()];
}

const deleteCursor = template(sql`delete from ${cursors} where name = ${param("name")}`);

export function endRestoreStatements(): Statement[] {
  return [...whileRestoring(), deleteCursor({ name: restoreCursor })];
}

const countObjects = template(sql`select count(*) as count from ${objects}`);

export function objectCountQuery(): Query<number> {
  return single(countObjects(), ([row]) => row?.[0] as number);
}
