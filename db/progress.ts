import { type SQL, sql } from "drizzle-orm";
import type { Causes } from "../functions/model/causes.ts";
import { merged, type Query, type Row, type Statement, single } from "./driver.ts";
import { cursors, timers } from "./schema.ts";
import { forRows, intParam, param, type Template, template } from "./statement.ts";

export interface Cursor {
  name: string;
  /** Rises with every commit. 0 for a cursor without a row. */
  version: number;
  revision: number;
  progress?: string;
  /** When its earliest timer is due. */
  nextDueMs?: number;
  /** Also true of timers that only keep a memo. */
  hasTimers?: boolean;
}

export interface TimerState {
  cause?: Causes;
  failures?: number;
  slice?: number;
  memo?: unknown;
  /** Names the one plan that may commit for this key, outside any run, until the timer is due. */
  lease?: string;
  /** Its last attempt failed after a long wait for another system. */
  isStuck?: boolean;
  /** How far the clock has stepped back since the row was written. */
  clockStepMs?: number;
}

export interface Timer extends TimerState {
  key: string;
  dueMs?: number;
}

const rows = sql`json_each(${param("rows")}) j`;
const reconciler = param("reconciler");

const selectCursors = template(sql`select name, version, revision, progress,
  (select min(due_ms) from ${timers} where reconciler = name) as due,
  exists (select 1 from ${timers} where reconciler = name) as has_timers from ${cursors}`);

/** Yields a function from a name to its cursor. */
export function cursorsQuery(): Query<(name: string) => Cursor> {
  return single(selectCursors(), (found) => {
    const byName = new Map(found.map((row) => [row[0], row]));
    return (name) => {
      const [, version = 0, revision = 0, progress, due, hasTimers] = byName.get(name) ?? [];
      const ofTimers = { nextDueMs: due ?? undefined, hasTimers: hasTimers === 1 };
      return { name, version, revision, progress: progress ?? undefined, ...ofTimers } as Cursor;
    };
  });
}

export type Position = Pick<Cursor, "revision" | "progress">;

const selectPositions = template(
  sql`select c.name, c.revision, c.progress from ${rows} cross join ${cursors} c on c.name = j.value`,
);

/** Where each of these cursors stands. */
export function positionsQuery(names: string[]): Query<Position[]> {
  return merged(forRows(selectPositions, names), (found) =>
    names.map((wanted) => {
      const [, revision = 0, progress] = found.find(([name]) => name === wanted) ?? [];
      return { revision, progress: progress ?? undefined } as Position;
    }),
  );
}

const putCursors = template(sql`insert into ${cursors} (name, version, revision, progress)
  select j.value ->> 0, 1, j.value ->> 1, j.value ->> 2 from ${rows} where true
  on conflict (name) do update set version = version + 1, revision = excluded.revision, progress = excluded.progress`);

/** Writes cursors and raises their versions. The batch must be guarded on the versions that were read. */
export function saveCursors(all: Pick<Cursor, "name" | "revision" | "progress">[]): Statement[] {
  const values = all.map(({ name, revision, progress }) => [name, revision, progress ?? null]);
  return forRows(putCursors, values);
}

/** Makes every reconciler see each stored object anew. The other cursors' names start with "@". */
export const relistAll: () => Statement = template(
  sql`update ${cursors} set version = version + 1, progress = '' where substr(name, 1, 1) != '@'`,
);

export const relistOne: (reconciler: { name: string }) => Statement = template(
  sql`update ${cursors} set version = version + 1, progress = '' where name = ${param("name")}`,
);

function timersFrom(found: Row[]): Timer[] {
  return found.map(([key, dueMs, state]) => ({ ...JSON.parse(state as string), key, dueMs: dueMs ?? undefined }));
}

const selectDueBy = (order: SQL): Template =>
  template(sql`select key, due_ms, state from ${timers}
  where reconciler = ${reconciler} and due_ms <= ${intParam("nowMs")} order by ${order} limit ${intParam("limit")}`);
const selectDue = { oldest: selectDueBy(sql`due_ms`), newest: selectDueBy(sql`due_ms desc`) };

export function dueTimersQuery(
  reconciler: string,
  nowMs: number,
  limit: number,
  end: keyof typeof selectDue = "oldest",
): Query<Timer[]> {
  return single(selectDue[end]({ reconciler, nowMs, limit }), timersFrom);
}

const selectTimers = template(sql`select t.key, t.due_ms, t.state
  from ${rows} cross join ${timers} t on t.reconciler = ${reconciler} and t.key = j.value`);

export function timersQuery(reconciler: string, keys: string[]): Query<Timer[]> {
  return merged(forRows(selectTimers, keys, { reconciler }), timersFrom);
}

const selectBackingOff = template(sql`select key from ${timers} where reconciler = ${reconciler}
  and key > ${param("after")} and key < ${param("before")} and state ->> 'failures' limit ${intParam("limit")}`);

/** The keys under `folder/` that are backing off. "0" is the character after "/". */
export function backingOffKeysQuery(reconciler: string, folder: string, limit: number): Query<string[]> {
  const statement = selectBackingOff({ reconciler, after: `${folder}/`, before: `${folder}0`, limit });
  return single(statement, (found) => found.map(([key]) => key as string));
}

const intoTimers = sql`insert into ${timers} (reconciler, key, due_ms, state)
  select ${reconciler}, j.value ->> 0, j.value ->> 1, j.value ->> 2 from ${rows} where true on conflict (reconciler, key)`;
const putTimers = template(sql`${intoTimers} do update set due_ms = excluded.due_ms, state = excluded.state`);
const isLeased = sql`state ->> 'lease' is not null`;
const leaseRuns = sql`${isLeased} and due_ms > excluded.due_ms`;
const hastenTimers = template(sql`${intoTimers} do update set due_ms = iif(${leaseRuns}, due_ms, excluded.due_ms),
  state = iif(${leaseRuns}, json_set(state, '$.again', 1), json_remove(json_patch(state, excluded.state), '$.lease', '$.again'))
  where due_ms is null or due_ms > excluded.due_ms or ${isLeased}`);
const deleteTimers = template(sql`delete from ${timers}
  where reconciler = ${reconciler} and key in (select value from ${rows})`);

export interface TimerWrites {
  put: Timer[];
  remove: string[];
  /** Brought forward to `dueMs`, keeping their memo and failure count. A running lease only notes it; one that ran out ends. */
  hasten: Pick<Timer, "key" | "dueMs" | "cause">[];
}

function timerRow({ key, dueMs, ...state }: Timer): [key: string, dueMs: number | null, state: string] {
  return [key, dueMs === undefined ? null : Math.ceil(dueMs), JSON.stringify(state)];
}

export function saveTimers(reconciler: string, { put, remove, hasten }: TimerWrites): Statement[] {
  return [
    ...forRows(deleteTimers, remove, { reconciler }),
    ...forRows(putTimers, put.map(timerRow), { reconciler }),
    ...forRows(hastenTimers, hasten.map(timerRow), { reconciler }),
  ];
}

const oneTimer = sql`reconciler = ${reconciler} and key = ${param("key")}`;
const replaceLease = template(sql`update ${timers} set state = ${param("state")},
  due_ms = iif(state ->> 'again', ${intParam("nowMs")}, ${intParam("dueMs")}) where ${oneTimer}`);
const deleteIfBlank = template(sql`delete from ${timers} where ${oneTimer} and due_ms is null and state = '{}'`);

/** Puts a key's next timer in the place of its lease. A key that was hastened meanwhile is due at once. */
export function endLease(reconciler: string, next: Timer, nowMs: number): Statement[] {
  const [key, dueMs, state] = timerRow(next);
  return [replaceLease({ reconciler, key, dueMs, state, nowMs }), deleteIfBlank({ reconciler, key })];
}

const stepMs = intParam("stepMs");
const shiftTimers = template(sql`update ${timers} set due_ms = due_ms - ${stepMs},
  state = json_set(state, '$.clockStepMs', coalesce(state ->> 'clockStepMs', 0) + ${stepMs})`);

/** Keeps every timer as far off as it was before the clock stepped back. */
export function followClockStep(stepMs: number): Statement {
  return shiftTimers({ stepMs });
}
