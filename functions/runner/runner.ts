import { checkFormat, isRestoring } from "../../db/closure.ts";
import { together } from "../../db/driver.ts";
import { boundsQuery } from "../../db/log-queries.ts";
import { type Cursor, cursorsQuery } from "../../db/progress.ts";
import { oldestEntriesQuery } from "../../db/pruning.ts";
import type { Change } from "../model/stored.ts";
import type { Feed } from "../registry/feed.ts";
import type { Services } from "../registry/services.ts";
import { type HistoryLimits, type HistoryState, historyCursor, needsPruning, prune, pruneDueMs } from "./history.ts";
import { keysFor, takeIn } from "./intake.ts";
import { type Lag, lagOf } from "./lag.ts";
import { LateCommits } from "./late-commits.ts";
import type { Reconciler } from "./reconciler.ts";
import { indexCursor, isIndexStale, rebuildSlice } from "./reindex.ts";
import { type Pause, run } from "./run.ts";

export interface PassResult {
  /** No reconciler has a due timer or an unread change that concerns it. */
  settled: boolean;
  /** When a settled cluster next has work, if ever. */
  nextDueMs?: number;
  /** The keys that were planned, as `reconciler key`. */
  busy: string[];
  /** Set while keys wait for another system, such as a webhook. It resolves when one is done: pass again then. */
  waiting?: Promise<void>;
}

export interface PassOptions {
  /** Called after each run. It may wait, to let requests in. `false` ends the pass, and the next one goes on from there. */
  between?(): boolean | Promise<boolean>;
  /** Called between the stages of a run. It may wait too, at the risk of conflicts with what it lets in. */
  pause?: Pause;
}

/** As many changes as one read brings. */
const smallLag = 1000;
const mostCatchUpPasses = 4;

/** Gives each reconciler its turns. What it holds in memory only saves work: any number of runners may share a store. */
export class Runner {
  readonly reconcilers: Reconciler[];
  readonly #services: Services;
  readonly #feed: Feed;
  readonly #history: HistoryLimits;
  /** By reconciler: the changes up to `through` gave no key to its cursor of this version. */
  readonly #quiet = new Map<string, { version: number; through: number }>();
  readonly #late = new LateCommits();
  readonly #failures = new Map<string, number>();
  /** Reconcilers whose last run met a conflict. Their next does not pause, or a busy writer could starve them. */
  readonly #outrun = new Set<string>();
  #firstTurn = 0;
  #catchUpPasses = 0;
  #unmeasuredBytes = 0;
  #unconcerning = 0;
  #hasPruneTimer = false;

  constructor(services: Services, feed: Feed, reconcilers: Reconciler[], history: HistoryLimits) {
    this.#services = services;
    this.#feed = feed;
    this.reconcilers = reconcilers;
    this.#history = history;
  }

  /** Whether these changes call for a pass. It reads nothing. */
  isConcernedBy(changes: Change[]): boolean {
    for (const { before } of changes) this.#unmeasuredBytes += before?.body.length ?? 0;
    this.#unconcerning += changes.length;
    const { maxChanges, maxBytes } = this.#history;
    if (!this.#hasPruneTimer || this.#unconcerning >= Math.min(500, maxChanges)) return true;
    if (this.#unmeasuredBytes > maxBytes / 20) return true;
    const { log } = this.#services;
    return changes.some((change) => this.reconcilers.some((reconciler) => keysFor(reconciler, change, log).length > 0));
  }

  /** Runs each reconciler that has work once, then prunes. Call it again until it reports `settled`. */
  async pass(options: PassOptions = {}): Promise<PassResult> {
    const ended = this.#late.ended;
    const result = await this.#takeTurns(options);
    return { ...result, settled: result.settled && ended === this.#late.ended, waiting: this.#late.next() };
  }

  /** How far behind each reconciler is, and how many keys have failed in this runner's runs. */
  async report(): Promise<(Lag & { name: string; failures: number })[]> {
    const [cursorOf, bounds] = await this.#services.store.read(together(cursorsQuery(), boundsQuery()));
    await this.#feed.catchUp(bounds.head);
    const reports = [];
    for (const reconciler of this.reconcilers) {
      const { name } = reconciler;
      const cursor = { ...cursorOf(name), revision: this.#position(cursorOf(name)) };
      const lag = await lagOf(this.#services, this.#feed, reconciler, cursor, bounds);
      reports.push({ name, ...lag, failures: this.#failures.get(name) ?? 0 });
    }
    return reports;
  }

  async #takeTurns({ between, pause }: PassOptions): Promise<PassResult> {
    const services = this.#services;
    const { store, clock } = services;
    this.#unconcerning = 0;
    const [cursorOf, bounds, [oldest]] = await store.read(
      together(cursorsQuery(), boundsQuery(), oldestEntriesQuery(1)),
    );
    checkFormat(cursorOf);
    await this.#feed.catchUp(bounds.head);
    if (isRestoring(cursorOf)) return { settled: true, busy: [] };
    if (isIndexStale(cursorOf(indexCursor))) {
      await rebuildSlice(services, cursorOf(indexCursor));
      await between?.();
      return { settled: false, busy: [] };
    }
    const cursors = this.reconcilers.map(({ name }) => cursorOf(name));
    // One read from the furthest cursor spares the others theirs.
    const furthest = Math.min(bounds.head, ...cursors.map((cursor) => this.#position(cursor)));
    if (furthest < bounds.head) await this.#feed.changesAfter(Math.max(furthest, bounds.head - smallLag), smallLag);

    const laggards = this.#laggardsToFavour(cursors, bounds.head);
    const result: PassResult = { settled: !laggards, busy: [] };
    const carried: HistoryState["carried"] = [];
    for (let turn = 0; turn < cursors.length; turn++) {
      const at = (this.#firstTurn + turn) % cursors.length;
      const [reconciler, cursor] = [this.reconcilers[at] as Reconciler, cursors[at] as Cursor];
      if (laggards && !laggards.includes(cursor)) continue;
      const from = this.#position(cursor);
      const intake = await takeIn(services, this.#feed, reconciler, { ...cursor, revision: from }, bounds.head);
      const isDue = cursor.nextDueMs !== undefined && cursor.nextDueMs <= clock.now();
      if (!isDue && intake.keys.size === 0 && intake.progress === undefined && cursor.progress === undefined) {
        this.#quiet.set(cursor.name, { version: cursor.version, through: intake.revision });
        if (intake.revision > cursor.revision) carried.push({ ...cursor, revision: intake.revision });
        if (intake.revision < bounds.head) result.settled = false;
        continue;
      }
      const ownPause = this.#outrun.delete(cursor.name) ? undefined : pause;
      const { keys, failures, hadConflict, late } = await run(services, reconciler, cursor, intake, ownPause);
      if (hadConflict) this.#outrun.add(cursor.name);
      this.#failures.set(cursor.name, (this.#failures.get(cursor.name) ?? 0) + failures);
      this.#late.add(late);
      result.settled = false;
      result.busy.push(...keys.map((key) => `${reconciler.name} ${key}`));
      if ((await between?.()) === false) {
        this.#firstTurn = at + 1;
        return result;
      }
    }
    this.#firstTurn = 0;

    const state = { ...bounds, own: cursorOf(historyCursor), oldest, carried, unmeasuredBytes: this.#unmeasuredBytes };
    if (needsPruning(this.#history, state, clock.now()) || this.#unmeasuredBytes > this.#history.maxBytes / 20) {
      this.#unmeasuredBytes = 0;
      this.#feed.tellProgress();
      await prune(services, this.#history, state);
      result.settled = false;
    }
    const pruneDue = pruneDueMs(this.#history, state);
    this.#hasPruneTimer = pruneDue !== undefined;
    const dueTimes = [pruneDue, ...cursors.map(({ nextDueMs }) => nextDueMs)].filter((due) => due !== undefined);
    return { ...result, nextDueMs: dueTimes.length > 0 ? Math.min(...dueTimes) : undefined };
  }

  /**
   * Busy reconcilers write more in a pass than one page of the log, so a reconciler that must read it from SQL would
   * fall ever further behind. Those that do get a few passes to themselves.
   */
  #laggardsToFavour(cursors: Cursor[], head: number): Cursor[] | undefined {
    const laggards = cursors.filter((cursor) => {
      const at = this.#position(cursor);
      return cursor.progress === undefined && head - at > smallLag && !this.#feed.reachesBackTo(at);
    });
    const areFavoured =
      laggards.length > 0 && laggards.length < cursors.length && this.#catchUpPasses < mostCatchUpPasses;
    this.#catchUpPasses = areFavoured ? this.#catchUpPasses + 1 : 0;
    return areFavoured ? laggards : undefined;
  }

  #position({ name, version, revision }: Cursor): number {
    const quiet = this.#quiet.get(name);
    return quiet?.version === version ? Math.max(quiet.through, revision) : revision;
  }
}
