import { type Cursor, saveCursors, saveTimers, type Timer, type TimerWrites } from "../../db/progress.ts";
import { joinCauses } from "../model/causes.ts";
import { StatusError } from "../model/errors.ts";
import { equal } from "../model/json.ts";
import { messageOf } from "../model/logger.ts";
import type { Change } from "../model/stored.ts";
import { admissionReader } from "../registry/batch.ts";
import { storeErrorOf } from "../registry/read-batcher.ts";
import { Admitter } from "./admit-writes.ts";
import { isWishForSubject } from "./causes.ts";
import { chooseKeys } from "./choose-keys.ts";
import { giveHeadStart } from "./head-start.ts";
import { type Intake, lateCauses } from "./intake.ts";
import { fullSlice, type KeyWork } from "./key-work.ts";
import { continueInBackground, hasRoomInBackground, type RunContext } from "./late-commits.ts";
import { conclude, dropLosers } from "./outcome.ts";
import { untilOutside } from "./outside.ts";
import { RunReads } from "./run-reads.ts";
import { bytesPerRun, weighPlans, weighSubjects, weighWrites } from "./weights.ts";

/** How a host whose store answers at once divides its thread between reconcilers and requests. */
export interface Pauses {
  /** Whether the thread has been held for long. */
  isDue(): boolean;
  /** Lets requests in, at the risk of conflicts with them. Without it, a run takes no more keys once a pause is due. */
  makeWay?(): Promise<void>;
}

export interface RunReport {
  keys: string[];
  failures: number;
  hadConflict: boolean;
}

export const mostKeysPerRun = 256;
/** One run's budget. It may be passed by one wave. Each pause stands for a long stretch of work. */
const budget = { writes: fullSlice * 2, bytes: bytesPerRun, pauses: 25 };
/** Keys whose reads travel together. A host that pauses has its store at hand, and gains more from short stretches. */
const waveSizes = { remote: 64, local: 8 };
const bytesPerWave = bytesPerRun / 4;
const maxResends = 3;
const mostLateChanges = 500;

const isOpen = ({ outcome }: KeyWork): boolean => outcome === "open";

/** The store as a whole is away or full. Any other error is the fault of what was being read or written. */
export function isOutage(error: unknown): boolean {
  return storeErrorOf(error) instanceof StatusError;
}

/** One reconciler's run: it plans the keys that are triggered or due, and commits their writes with its cursor. */
export class Run {
  readonly #context: RunContext;
  readonly #cursor: Cursor;
  readonly #intake: Intake;
  readonly #pauses: Pauses | undefined;
  readonly #admitter: Admitter;
  readonly #reads: RunReads;
  readonly #nowMs: number;
  readonly #spent = { writes: 0, observed: 0, toLoad: 0, written: 0, pauses: 0 };

  constructor(context: RunContext, cursor: Cursor, intake: Intake, pauses?: Pauses) {
    this.#context = context;
    this.#cursor = cursor;
    this.#intake = intake;
    this.#pauses = pauses;
    this.#admitter = new Admitter(context.services, context.reconciler);
    this.#reads = new RunReads(this.#admitter);
    this.#nowMs = this.#admitter.batch.context.nowMs;
  }

  async run(keyLimit: number): Promise<RunReport> {
    const { services, reconciler } = this.#context;
    const { chosen, later } = await chooseKeys(
      services,
      reconciler,
      this.#cursor,
      this.#intake.keys,
      this.#nowMs,
      keyLimit,
    );
    const all = [...chosen, ...later];
    let hasLanded = false;
    try {
      giveHeadStart(this.#admitter, chosen, this.#recentChanges());
      await this.#workInWaves(chosen);
      this.#addLateCauses(chosen.filter(({ writes }) => writes.length > 0));
      hasLanded = await this.#commit(all);
    } catch (error) {
      // With one key in the run, the fault is known to be that key's.
      const [only, another] = chosen;
      if (!only || another || isOutage(error)) throw error;
      services.log("error", "a key failed", { reconciler: reconciler.name, key: only.key, error: messageOf(error) });
      reconciler.onFailure?.(error, only.key);
      only.observing?.abort();
      only.fail(this.#nowMs);
      this.#admitter.batch.remove([only]);
      hasLanded = await this.#commit(all);
    } finally {
      if (!hasLanded) for (const { observing } of chosen) observing?.abort();
    }
    if (hasLanded) continueInBackground(this.#context, chosen);
    return {
      keys: chosen.map(({ key }) => key),
      failures: hasLanded ? chosen.filter(({ outcome }) => outcome === "failed").length : 0,
      hadConflict: !hasLanded || chosen.some(({ outcome }) => outcome === "retried"),
    };
  }

  /** Those that the feed holds, unless the intake has read further: the cursor would then pass a change that no plan saw. */
  #recentChanges(): Change[] {
    const { feed, services } = this.#context;
    const held = services.store.isFar ? feed.heldAfter(this.#cursor.revision, Number.POSITIVE_INFINITY) : [];
    return (held.at(-1)?.revision ?? 0) >= this.#intake.revision ? held : [];
  }

  /** Plans and admits a few keys at a time, until the budget is spent. The rest stay open. */
  async #workInWaves(works: KeyWork[]): Promise<void> {
    const spent = this.#spent;
    const keys = works.map(({ key }) => key);
    const sizes = await weighSubjects(this.#admitter.read, this.#context.reconciler, keys);
    let waveSize = this.#pauses ? 1 : waveSizes.remote;
    let next = 0;
    while (next < works.length && !this.#isSpent() && spent.observed < budget.bytes && !this.#reads.isSpent) {
      const [start, fullAt, pausesBefore] = [next, spent.observed + bytesPerWave, spent.pauses];
      while (next < works.length && next - start < waveSize && spent.observed < fullAt) {
        spent.observed += sizes[next++] ?? 0;
      }
      const planned = await this.#withinBudget(await this.#observe(works.slice(start, next)));
      await this.#makeWay();
      for (const work of await conclude(this.#admitter, planned)) this.#lease(work);
      for (const { writes } of planned) spent.written += weighWrites(writes);
      await this.#makeWay();
      if (this.#pauses) waveSize = spent.pauses > pausesBefore ? 1 : Math.min(waveSize * 2, waveSizes.local);
      if (spent.pauses >= budget.pauses || this.#pauses?.isDue()) break;
    }
  }

  /** Yields the keys that are now planned. */
  async #observe(wave: KeyWork[]): Promise<KeyWork[]> {
    if (this.#context.reconciler.isForeign) {
      await Promise.all(wave.map((work) => this.#observeOrLease(work)));
      return wave.filter(isOpen);
    }
    const { callsOut } = this.#context.reconciler;
    for (const work of wave) if (callsOut && !hasRoomInBackground(this.#context, work)) this.#lease(work);
    const observed = await this.#reads.observe(wave.filter(isOpen), async () => {
      await this.#makeWay();
      return !this.#pauses?.isDue();
    });
    for (const work of observed) if (work.observing) this.#lease(work);
    return observed.filter(isOpen);
  }

  /** A user's `observe` may wait for another system. Its key is then leased, and the run goes on without it. */
  async #observeOrLease(work: KeyWork): Promise<void> {
    if (!hasRoomInBackground(this.#context, work)) return this.#lease(work);
    work.observing = (await untilOutside((onOutsideCall) => work.observe(this.#admitter, onOutsideCall))).pending;
    if (work.observing) this.#lease(work);
  }

  #lease(work: KeyWork): void {
    const { ids, clock } = this.#context.services;
    work.lease(ids.uid(), clock.now());
  }

  async #withinBudget(planned: KeyWork[]): Promise<KeyWork[]> {
    const plans = planned.map(({ plan }) => plan);
    const weights = await weighPlans(this.#admitter.read, plans);
    return planned.filter((work, at) => {
      const weight = weights[at] ?? 0;
      if (this.#isSpent()) return false;
      // A plan whose objects would not fit in memory together is made again, with half its slice.
      if (weight > budget.bytes && work.context.slice > 1) {
        work.tryAgain(2);
        return false;
      }
      this.#spent.writes += work.plan.writes?.length ?? 0;
      this.#spent.toLoad += weight;
      return true;
    });
  }

  #addLateCauses(writing: KeyWork[]): void {
    if (writing.length === 0) return;
    const { services, reconciler, feed } = this.#context;
    const late = lateCauses(services, reconciler, feed.heldAfter(this.#intake.revision, mostLateChanges));
    for (const work of writing) work.cause = joinCauses([work.cause, ...(late.get(work.key) ?? [])]);
  }

  #isSpent(): boolean {
    const { writes, toLoad, written } = this.#spent;
    return writes >= budget.writes || Math.max(written, toLoad) >= budget.bytes;
  }

  async #makeWay(): Promise<void> {
    if (!this.#pauses?.makeWay || !this.#pauses.isDue()) return;
    await this.#pauses.makeWay();
    this.#spent.pauses++;
    // Admission must not rest on what it read before the writes that a pause let in.
    this.#admitter.batch.context.read = admissionReader(this.#context.services);
  }

  /** Sends the batch, and after a conflict sends it again without the keys that lost. Yields whether it landed. */
  async #commit(works: KeyWork[]): Promise<boolean> {
    const { store } = this.#context.services;
    const { batch } = this.#admitter;
    const { name, version } = this.#cursor;
    const { revision, progress } = this.#intake;
    const ownsCursor = { cursor: name, version };
    for (let resends = 0; ; resends++) {
      const built = batch.build(`${name}:${version + 1}`);
      built.guards.push(ownsCursor);
      built.bookkeeping = [
        ...saveCursors([{ name, revision, progress }]),
        ...saveTimers(name, this.#timerWrites(works)),
      ];
      if (await store.tryCommit(built)) return true;
      if (resends === maxResends || !(await dropLosers(this.#admitter, works, ownsCursor))) return false;
    }
  }

  #timerWrites(works: KeyWork[]): TimerWrites {
    const dueMs = this.#nowMs;
    const timers: TimerWrites = { put: [], remove: [], hasten: [] };
    for (const work of works) {
      const { key, cause, timer, outcome } = work;
      const next = this.#withLastingCause(work);
      if (outcome === "open") timers.hasten.push({ key, cause, dueMs });
      else if (!equal(next, timer)) next ? timers.put.push(next) : timers.remove.push(key);
      for (const woken of work.wake) timers.hasten.push({ key: woken, cause, dueMs });
    }
    return timers;
  }

  /** A timer that a plan merely repeats keeps its cause: a CronJob's next Job does not follow from the end of the last. */
  #withLastingCause({ key, timer, nextTimer }: KeyWork): Timer | undefined {
    const isRepeated = nextTimer?.dueMs !== undefined && Math.ceil(nextTimer.dueMs) === timer?.dueMs;
    return isRepeated && !isWishForSubject(this.#intake.keys.get(key))
      ? { ...nextTimer, cause: timer.cause }
      : nextTimer;
  }
}
