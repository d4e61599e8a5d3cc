import { together } from "../../db/driver.ts";
import { type BatchGuard, failingGuardsQuery } from "../../db/guards.ts";
import {
  type Cursor,
  dueTimersQuery,
  saveCursors,
  saveTimers,
  type TimerWrites,
  timersQuery,
} from "../../db/progress.ts";
import { equal } from "../model/json.ts";
import { uniqueTerm } from "../model/terms.ts";
import { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import type { Admitter } from "./admit-writes.ts";
import { type Cause, isWishForSubject } from "./causes.ts";
import type { Intake } from "./intake.ts";
import {
  backedOff,
  conflicted,
  fullSlice,
  type KeyResult,
  type Planned,
  planKey,
  reconcilerUser,
  rowsOf,
  type Task,
  tooHeavy,
} from "./key-work.ts";
import { admitOrLease, commitLate } from "./late-commits.ts";
import type { Reconciler } from "./reconciler.ts";
import { bytesPerRun, weighPlans } from "./weights.ts";

/** One run's budget. It may be passed by one key's plan. */
const budget = { keys: 256, writes: fullSlice * 2, bytes: bytesPerRun };
/** Keys whose reads travel together. */
const waveSize = 64;
const maxResends = 3;

export type Pause = () => Promise<void> | undefined;

/** Due timers and newly triggered keys take turns. What does not fit, or is leased, is returned as `later`. */
async function chooseTasks(
  { store }: Services,
  { name }: Reconciler,
  triggered: Intake["keys"],
  nowMs: number,
): Promise<{ tasks: Task[]; later: Task[] }> {
  const fresh = [...triggered].map(([key, { revision }]): Task => ({ key, cause: revision }));
  const first = fresh.slice(0, budget.keys).map(({ key }) => key);
  const [due, known] = await store.read(together(dueTimersQuery(name, nowMs, budget.keys), timersQuery(name, first)));
  const timers = new Map([...known, ...due].map((timer) => [timer.key, timer]));
  const tasks = new Map<string, Task>();
  for (let at = 0; at < budget.keys && tasks.size < budget.keys; at++) {
    for (const each of [due[at], fresh[at]]) {
      if (!each || tasks.has(each.key)) continue;
      const timer = timers.get(each.key);
      const trigger = triggered.get(each.key);
      const isUnfinished = timer?.dueMs !== undefined && timer.dueMs <= nowMs && !isWishForSubject(trigger);
      const cause = (isUnfinished ? timer.cause : undefined) ?? trigger?.revision;
      tasks.set(each.key, { key: each.key, cause, timer });
    }
  }
  const chosen = [...tasks.values()];
  return {
    tasks: chosen.filter(({ timer }) => !timer?.lease),
    later: [...chosen.filter(({ timer }) => timer?.lease), ...fresh.filter(({ key }) => !tasks.has(key))],
  };
}

function admissionReader({ store, catalog }: Services): Reader {
  return new Reader(store, catalog, { remembers: true });
}

/** Plans tasks in waves until the budget is spent. Those that it leaves out go to `later`. */
async function work(
  admitter: Admitter,
  reconciler: Reconciler,
  tasks: Task[],
  later: Task[],
  pause?: Pause,
): Promise<KeyResult[]> {
  const results: KeyResult[] = [];
  const written = new Set<string>();
  let writes = 0;
  let bytes = 0;
  let bytesToLoad = 0;
  const isSpent = (): boolean => writes >= budget.writes || Math.max(bytes, bytesToLoad) >= budget.bytes;
  for (let start = 0; start < tasks.length; start += waveSize) {
    const wave = tasks.slice(start, start + waveSize);
    if (isSpent()) {
      later.push(...wave);
      continue;
    }
    const taken: Planned[] = [];
    const plans = await Promise.all(wave.map((task) => planKey(admitter, reconciler, task)));
    const weights = await weighPlans(
      admitter.read,
      plans.map(({ plan }) => plan),
    );
    for (const [at, planned] of plans.entries()) {
      const weight = weights[at] ?? 0;
      if (weight > budget.bytes && planned.context.slice > 1) {
        results.push(tooHeavy(planned));
        continue;
      }
      (isSpent() ? later : taken).push(planned);
      writes += planned.plan.writes?.length ?? 0;
      bytesToLoad += weight;
    }
    await pause?.();
    // Admission must not rest on what it read before the writes that a pause let in.
    if (pause) admitter.context.read = admissionReader(admitter.services);
    const admitted = await Promise.all(taken.map((planned) => admitOrLease(admitter, reconciler, planned)));
    await pause?.();
    for (const result of admitted) {
      // A term that must be free is being claimed, so it counts as written.
      const claimed = result.guards.filter((guard) => "unheld" in guard).map(({ unheld }) => unheld);
      const pinned = result.guards.filter((guard) => "revision" in guard);
      const touched = [...result.rows, ...pinned].map(({ key }) => key);
      if (bytes >= budget.bytes || [...touched, ...claimed].some((key) => written.has(key))) {
        later.push(result.task);
        continue;
      }
      for (const term of claimed) written.add(term);
      result.events = result.events.filter(({ key }) => !written.has(key));
      for (const { key, before, after } of [...result.rows, ...result.events]) {
        written.add(key);
        bytes += (before?.stored.body.length ?? 0) + (after?.body.length ?? 0);
      }
      results.push(result);
    }
  }
  return results;
}

/** A timer that a plan merely repeats keeps its cause: a CronJob's next Job does not follow from the end of the last. */
function withLastingCause(result: KeyResult, trigger: Cause | undefined): KeyResult {
  const { task, timer } = result;
  const isRepeated = timer?.dueMs !== undefined && Math.ceil(timer.dueMs) === task.timer?.dueMs;
  return isRepeated && !isWishForSubject(trigger)
    ? { ...result, timer: { ...timer, cause: task.timer?.cause } }
    : result;
}

function timerWrites(results: KeyResult[], later: Task[], nowMs: number): TimerWrites {
  const woken = results.flatMap(({ task, wake }) => wake.map((key) => ({ key, cause: task.cause })));
  const changed = results.filter(({ task, timer }) => !equal(timer, task.timer));
  return {
    put: changed.flatMap(({ timer }) => timer ?? []),
    remove: changed.flatMap(({ task, timer }) => (timer ? [] : task.key)),
    hasten: [...later, ...woken].map(({ key, cause }) => ({ key, cause, dueMs: nowMs })),
  };
}

function conditionsOf({ rows, events, guards }: KeyResult): BatchGuard[] {
  return [
    ...guards,
    ...[...rows, ...events].map(({ key, before }) => ({ key, revision: before?.stored.revision ?? 0 })),
  ];
}

/** Turns the keys that lost into timers. Yields nothing if another runner has taken the cursor. */
async function dropStale({ store }: Services, own: BatchGuard, results: KeyResult[]): Promise<KeyResult[] | undefined> {
  const fails = await store.read(failingGuardsQuery([own, ...results.flatMap(conditionsOf)]));
  if (fails(own)) return undefined;
  const stale = results.map((result) => conditionsOf(result).filter(fails));
  const isExplained = stale.some((guards) => guards.length > 0);
  return results.map((result, at) => {
    const lost = stale[at]?.map((guard) => ("key" in guard ? guard.key : undefined)) ?? [];
    if (lost.length > 0) return conflicted(result.task, lost);
    // No guard names a unique term that is taken, and planning again at once might never end.
    const claims = result.rows.some(({ after }) =>
      after?.entries.terms.some((term) => term.startsWith(uniqueTerm(""))),
    );
    return !isExplained && claims ? { ...conflicted(result.task, []), timer: backedOff(result.task) } : result;
  });
}

export interface RunReport {
  keys: string[];
  failures: number;
  hadConflict: boolean;
  /** The commits of keys that wait for another system. They never reject. */
  late: Promise<void>[];
}

/** Plans the intake's keys and the due timers, and commits their writes in one batch with the cursor. */
export async function run(
  services: Services,
  reconciler: Reconciler,
  cursor: Cursor,
  intake: Intake,
  pause?: Pause,
): Promise<RunReport> {
  const { store, catalog, clock, ids } = services;
  const { name } = reconciler;
  const nowMs = clock.now();
  const user = reconcilerUser(name);
  const admitter: Admitter = {
    services,
    read: new Reader(store, catalog),
    context: {
      user,
      manager: reconciler.component ?? name,
      ids,
      nowMs,
      warn() {},
      read: admissionReader(services),
    },
  };
  const { tasks, later } = await chooseTasks(services, reconciler, intake.keys, nowMs);
  const own = { cursor: name, version: cursor.version };
  const worked = await work(admitter, reconciler, tasks, later, pause);
  let results: KeyResult[] | undefined = worked.map((each) => withLastingCause(each, intake.keys.get(each.task.key)));
  const failures = results.filter(({ timer }) => timer?.failures).length;
  for (let resends = 0; results; resends++) {
    const writes = results.flatMap(rowsOf);
    const guards = [own, ...results.flatMap((result) => result.guards)];
    const bookkeeping = [
      ...saveCursors([{ name, revision: intake.revision, progress: intake.progress }]),
      ...saveTimers(name, timerWrites(results, later, nowMs)),
    ];
    const id = `${name}:${cursor.version + 1}`;
    if (await store.tryCommit({ id, atMs: nowMs, actor: user.username, writes, guards, bookkeeping })) break;
    results = resends < maxResends ? await dropStale(services, own, results) : undefined;
  }
  const late = (results ?? []).filter(({ late }) => late).map((result) => commitLate(services, name, result));
  const hadConflict = !results || results.some(({ isConflicted }) => isConflicted);
  return { keys: tasks.map(({ key }) => key), failures, hadConflict, late };
}
