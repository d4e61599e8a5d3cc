import type { Timer } from "../../db/progress.ts";
import { mostBytesRead, ReadBudget, TooHeavy } from "../../db/read-budget.ts";
import { waitMs } from "../model/back-off.ts";
import type { Causes } from "../model/causes.ts";
import type { Summary } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import type { Admitted, Part } from "../registry/batch.ts";
import { type Reader, ReadFailure, storageKey } from "../registry/reader.ts";
import type { Admitter } from "./admit-writes.ts";
import type { OnOutsideCall, Pending } from "./outside.ts";
import { type KeyContext, type Plan, subjectOf } from "./reconciler.ts";
import type { EventWrite } from "./writes.ts";

export const fullSlice = 256;
const backOff = { firstMs: 1000, longestMs: 300_000 };
/** Longer than a few webhooks may take in a row. It is also how long a key stalls if its runner dies meanwhile. */
const leaseMs = 120_000;

export type Outcome =
  /** Nothing is decided yet. If the run ends so, the key is due again at once. */
  | "open"
  | "succeeded"
  /** It backs off. Independent writes and the report of the failure still land. */
  | "failed"
  /** It met a conflict, or took on too much, and is planned again at once. */
  | "retried"
  /** It waits for another system. The batch commits a lease on it, and its writes follow in a batch of their own. */
  | "leased";

/** All of one key's work in a run: what is known of it, what it planned, and its part of the batch. */
export class KeyWork implements Part {
  readonly key: string;
  cause: Causes | undefined;
  /** Its row before the run. */
  readonly timer: Timer | undefined;

  /** Set by `observe`, as are the next four. */
  context!: KeyContext;
  subject: { key: string; summary: Summary | undefined } | undefined;
  seen: unknown;
  plan: Plan = {};
  /** What `observe` or `plan` threw. */
  failure: unknown;
  /** Set if `observe` still waits for another system when its run goes on. */
  observing: Pending<void> | undefined;

  outcome: Outcome = "open";
  /** Its row after the run, if it needs one. */
  nextTimer: Timer | undefined;
  writes: Admitted[] = [];
  guards: Guard[] = [];
  /** Other keys to plan next. */
  wake: string[] = [];
  /** Events that a webhook wants to see. They follow once the batch has landed. */
  heldEvents: EventWrite[] = [];
  /** The namespace of the first write that must wait for a webhook. */
  heldIn: string | undefined;

  constructor(key: string, cause?: Causes, timer?: Timer) {
    this.key = key;
    this.cause = cause;
    this.timer = timer;
  }

  /**
   * Runs the reconciler's `observe` and `plan`, and throws only if the store has failed. A user's `observe` reads what it
   * asks for. A built-in one has a budget, which may be shared with other keys through `read`.
   */
  async observe(
    { reconciler, batch, read: unbounded }: Admitter,
    onOutsideCall: OnOutsideCall = () => {},
    read: Reader = reconciler.isForeign ? unbounded : unbounded.within(new ReadBudget(mostBytesRead)),
  ): Promise<void> {
    const { key } = this;
    const { memo, failures, clockStepMs, slice = fullSlice } = this.timer ?? {};
    const { nowMs: now, ids } = batch.context;
    this.context = { key, now, ids, memo, slice, isRetry: Boolean(failures), clockStepMs };
    this.failure = undefined;
    const observeAndPlan = async (): Promise<void> => {
      try {
        this.seen = await reconciler.observe(read, key, this.context, onOutsideCall);
        this.plan = reconciler.plan(this.seen, this.context);
      } catch (failure) {
        if (failure instanceof ReadFailure) throw failure;
        this.failure = failure ?? "an unknown error";
      }
    };
    // The subject is read in the first batch, so its guard is never newer than what the plan saw. If that batch is too
    // heavy there is no plan, and the subject is needed only for the report.
    const readSubject = async (at: string): Promise<void> => {
      const orAlone = (error: unknown): Promise<Summary | undefined> =>
        error instanceof TooHeavy ? unbounded.summaryAt(at) : Promise.reject(error);
      this.subject = { key: at, summary: await read.summaryAt(at).catch(orAlone) };
    };
    const named = subjectOf(reconciler, key);
    await Promise.all([named && readSubject(storageKey(...named)), observeAndPlan()]);
  }

  succeed({ wakeAt, memo }: Plan): void {
    const { key, cause, context } = this;
    const dueMs = Number.isFinite(wakeAt) ? wakeAt : undefined;
    const slice = context.slice * 2 < fullSlice ? context.slice * 2 : undefined;
    this.#end("succeeded", dueMs === undefined && memo === undefined ? undefined : { key, cause, memo, dueMs, slice });
  }

  /** A key that a change brings back early keeps its place in the back-off. Its plan's own deadline is not put off. */
  fail(now: number): void {
    const { key, cause, timer } = this;
    const { wakeAt = 0 } = this.plan;
    const deadlineMs = wakeAt > now ? wakeAt : Number.POSITIVE_INFINITY;
    if (timer?.failures && timer.dueMs !== undefined && timer.dueMs > now) {
      this.#end("failed", { ...timer, dueMs: Math.min(timer.dueMs, deadlineMs) });
    } else {
      const failures = (timer?.failures ?? 0) + 1;
      const dueMs = Math.min(now + waitMs(backOff, failures), deadlineMs);
      this.#end("failed", { ...timer, key, cause, failures, isStuck: undefined, dueMs });
    }
  }

  /**
   * A conflict is no failure. If it was on another object than the key's own, the next plan takes half as many objects,
   * so that one busy object cannot fail a large batch again and again.
   */
  conflict(staleKeys: (string | undefined)[]): void {
    const lostOnOthers = staleKeys.some((stale) => stale === undefined || stale !== this.subject?.key);
    this.tryAgain(lostOnOthers ? 2 : 1);
  }

  /** The key is due again at once, with its slice divided by this. */
  tryAgain(divisor: number): void {
    const { key, cause, timer, context } = this;
    const slice = divisor > 1 ? Math.ceil(context.slice / divisor) : timer?.slice;
    this.#end("retried", { ...timer, key, cause, slice, dueMs: context.now });
  }

  /** The lease keeps every runner off the key. */
  lease(id: string, now: number): void {
    const { key, cause, timer, wake } = this;
    this.#end("leased", { ...timer, key, cause, lease: id, dueMs: now + leaseMs });
    this.wake = wake;
  }

  /** Takes back whatever was decided. */
  reopen(): void {
    this.#end("open", undefined);
  }

  /** Every outcome starts without writes. */
  #end(outcome: Outcome, nextTimer: Timer | undefined): void {
    this.outcome = outcome;
    this.nextTimer = nextTimer;
    this.writes = [];
    this.guards = [];
    this.wake = [];
    this.heldEvents = [];
  }
}
