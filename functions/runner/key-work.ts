import type { RowWrite } from "../../db/commit-statements.ts";
import type { Timer } from "../../db/progress.ts";
import { messageOf } from "../model/logger.ts";
import type { Summary, User } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import { ReadFailure, storageKey } from "../registry/reader.ts";
import { type Admitted, type Admitter, admitWrites } from "./admit-writes.ts";
import { type KeyContext, type Plan, type Reconciler, subjectOf } from "./reconciler.ts";
import { recordEvent, type Write } from "./writes.ts";

/** A key that a run has taken on. */
export interface Task {
  key: string;
  cause?: number;
  /** Its row before the run. */
  timer?: Timer;
}

export interface Planned extends Task {
  context: KeyContext;
  subjectKey?: string;
  subject?: Summary;
  seen?: unknown;
  plan: Plan;
  /** What `observe` or `plan` threw. */
  failure?: unknown;
}

/** One key's share of a batch. */
export interface KeyResult {
  task: Planned;
  rows: RowWrite[];
  events: RowWrite[];
  guards: Guard[];
  wake: string[];
  /** Its row after the run, if it needs one. */
  timer?: Timer;
  /** The real result, which waits for another system. Meanwhile `timer` is a lease. */
  late?: Promise<KeyResult>;
  /** It must be planned again. */
  isConflicted?: boolean;
}

export const fullSlice = 256;
const firstBackOffMs = 1000;
const longestBackOffMs = 300_000;

export function reconcilerUser(name: string): User {
  return { username: `system:reconciler:${name}`, groups: ["system:masters", "system:authenticated"] };
}

export function rowsOf({ task, rows, events }: KeyResult): RowWrite[] {
  return [...rows, ...events].map(({ key, before, after }) => ({ key, before, after, cause: task.cause }));
}

export async function planKey(
  { read, context: { ids, nowMs } }: Admitter,
  reconciler: Reconciler,
  task: Task,
): Promise<Planned> {
  const { key, timer } = task;
  const slice = timer?.slice ?? fullSlice;
  const context = { key, now: nowMs, ids, memo: timer?.memo, slice, isRetry: Boolean(timer?.failures) };
  const named = subjectOf(reconciler, key);
  const subjectKey = named && storageKey(...named);
  // The subject is read in the first batch, so its guard is never newer than what the plan saw.
  const [subject, { seen, plan, failure }] = await Promise.all([
    subjectKey === undefined ? undefined : read.summaryAt(subjectKey),
    observeAndPlan(),
  ]);
  return { key, cause: task.cause, timer, context, subjectKey, subject, seen, plan, failure };

  async function observeAndPlan(): Promise<Pick<Planned, "seen" | "plan" | "failure">> {
    try {
      const seen = await reconciler.observe(read, key, context);
      return { seen, plan: reconciler.plan(seen, context) };
    } catch (failure) {
      if (failure instanceof ReadFailure) throw failure;
      return { plan: {}, failure: failure ?? "an unknown error" };
    }
  }
}

/** A conflict is no failure: the key is due again at once, with a smaller slice if it lost on another object. */
export function conflicted(task: Planned, staleKeys: (string | undefined)[]): KeyResult {
  const { key, cause, timer, context, subjectKey } = task;
  const lostOnOthers = staleKeys.some((stale) => stale === undefined || stale !== subjectKey);
  const slice = lostOnOthers ? Math.ceil(context.slice / 2) : timer?.slice;
  return {
    task,
    rows: [],
    events: [],
    guards: [],
    wake: [],
    timer: { ...timer, key, cause, slice, dueMs: context.now },
    isConflicted: true,
  };
}

/** A plan whose objects would not fit in memory together is made again, with half its slice. */
export function tooHeavy(task: Planned): KeyResult {
  return conflicted(task, [undefined]);
}

/** A key that a change brings back early keeps its place in the back-off. Its plan's own deadline is not put off. */
export function backedOff({ key, cause, timer, plan: { wakeAt = 0 }, context: { now } }: Planned): Timer {
  const deadlineMs = wakeAt > now ? wakeAt : Number.POSITIVE_INFINITY;
  if (timer?.failures && timer.dueMs !== undefined && timer.dueMs > now) {
    return { ...timer, dueMs: Math.min(timer.dueMs, deadlineMs) };
  }
  const failures = (timer?.failures ?? 0) + 1;
  const delayMs = Math.min(firstBackOffMs * 2 ** (failures - 1), longestBackOffMs);
  return { ...timer, key, cause, failures, dueMs: Math.min(now + delayMs, deadlineMs) };
}

function timerAfterSuccess({ key, cause, context, plan: { wakeAt, memo } }: Planned): Timer | undefined {
  const dueMs = Number.isFinite(wakeAt) ? wakeAt : undefined;
  if (dueMs === undefined && memo === undefined) return undefined;
  return { key, cause, memo, dueMs, slice: context.slice * 2 < fullSlice ? context.slice * 2 : undefined };
}

function failureReport(reconciler: Reconciler, task: Planned, failure: unknown, admitted?: Admitted): Write[] {
  const refusal = admitted?.refusals[0];
  if (refusal && reconciler.onRefusal) return reconciler.onRefusal(task.seen, refusal, task.context);
  const kind = subjectOf(reconciler, task.key)?.[0];
  const text = { type: "Warning", reason: "FailedReconcile", message: messageOf(failure) } as const;
  return kind && task.subject ? [recordEvent(kind, task.subject, text)] : [];
}

/** Takes a planned key through the pipeline. Whatever goes wrong with the key alone becomes its timer. */
export async function admitKey(admitter: Admitter, reconciler: Reconciler, task: Planned): Promise<KeyResult> {
  const { plan, subjectKey, subject } = task;
  const guards = [...(plan.guards ?? [])];
  if (subjectKey) guards.push({ key: subjectKey, revision: Number(subject?.metadata.resourceVersion ?? 0) });
  let { failure } = task;
  const attempt = async (writes: () => Write[]): Promise<Admitted | undefined> => {
    try {
      return await admitWrites(admitter, writes());
    } catch (error) {
      if (error instanceof ReadFailure) throw error;
      failure ??= error;
      return undefined;
    }
  };
  const share = (admitted: Admitted | undefined, timer: Timer | undefined): KeyResult => {
    const { rows = [], events = [] } = admitted ?? {};
    const needed = rows.length + events.length > 0 ? [...guards, ...(admitted?.guards ?? [])] : [];
    const wakes = admitted === planned || plan.independent;
    return { task, rows, events, guards: needed, wake: wakes ? (plan.wake ?? []) : [], timer };
  };

  const planned = await attempt(() => plan.writes ?? []);
  if (planned?.stale.length) return conflicted(task, planned.stale);
  const refusals = planned?.refusals ?? [];
  if (refusals.length > 0 && plan.instead) {
    const second = plan.instead(refusals);
    const admitted = await attempt(() => second.writes ?? []);
    if (admitted?.stale.length) return conflicted(task, admitted.stale);
    return share(admitted, timerAfterSuccess({ ...task, plan: second }));
  }
  failure ??= refusals[0]?.error;
  if (failure === undefined) return share(planned, timerAfterSuccess(task));

  const fields = { reconciler: reconciler.name, key: task.key, error: messageOf(failure) };
  admitter.services.log(refusals.length > 0 ? "info" : "error", "a key failed", fields);
  if (plan.independent && planned?.rows.length) return share(planned, backedOff(task));
  const report = await attempt(() => failureReport(reconciler, task, failure, planned));
  return share(report?.stale.length ? undefined : report, backedOff(task));
}
