import { together } from "../../db/driver.ts";
import { historyCursor } from "../../db/floor.ts";
import { checkFormat, isRestoring } from "../../db/format.ts";
import { boundsQuery } from "../../db/log-queries.ts";
import { stuckReconcilersQuery } from "../../db/metric-queries.ts";
import { type Cursor, cursorsQuery } from "../../db/progress.ts";
import { indexCursor } from "../kinds/derive.ts";
import type { Change } from "../model/stored.ts";
import type { Feed } from "../registry/feed.ts";
import type { HistoryLimits } from "../registry/log-ledger.ts";
import type { Services } from "../registry/services.ts";
import { Background } from "./background.ts";
import { ClockSteps } from "./clock-steps.ts";
import { Controller } from "./controller.ts";
import { keysFor } from "./intake.ts";
import { type Lag, lagOf } from "./lag.ts";
import { type HistoryState, needsPruning, oldestQuery, prune, pruneDueMs } from "./pruner.ts";
import type { Reconciler } from "./reconciler.ts";
import { rebuildSlice } from "./reindex.ts";
import type { Pauses } from "./run.ts";

export interface PassResult {
  /** No reconciler has a due timer or an unread change that concerns it. */
  settled: boolean;
  /** When a settled cluster next has work, if ever. */
  nextDueMs?: number;
  /** The same without housekeeping, for which a cluster that sleeps is not woken. */
  nextWorkMs?: number;
  /** The keys that were planned, as `reconciler key`. */
  busy: string[];
  /** Set while keys wait for another system, such as a webhook. It resolves when one is done: pass again then. */
  waiting?: Promise<void>;
}

export interface PassOptions {
  /** Called after each run. It may wait, to let requests in. `false` ends the pass, and the next one goes on from there. */
  between?(): boolean | Promise<boolean>;
  pauses?: Pauses;
  /** Stores how far the quiet reconcilers have read, for a runner that is about to leave memory. */
  savesCursors?: boolean;
}

export interface RunnerHealth {
  /** Passes keep failing, or one does not end. */
  isHalted: boolean;
  /** The reconcilers that fail as a whole, or that have a key which waits too long for another system. */
  stuck: string[];
}

/** Where a reconciler stands as a pass begins. */
interface PassEntry {
  controller: Controller;
  cursor: Cursor;
  position: number;
}

/** As many changes as one read brings. */
const smallLag = 1000;
const mostCatchUpPasses = 4;
const haltedAfter = { failedPasses: 3, silentMs: 60_000 };

function earliest(times: (number | undefined)[]): number | undefined {
  const known = times.filter((time) => time !== undefined);
  return known.length > 0 ? Math.min(...known) : undefined;
}

/** Gives each reconciler its turns. What it holds in memory only saves work: any number of runners may share a store. */
export class Runner {
  readonly reconcilers: Reconciler[];
  readonly #services: Services;
  readonly #feed: Feed;
  readonly #history: HistoryLimits;
  readonly #background: Background;
  readonly #controllers: Controller[];
  readonly #clockSteps: ClockSteps;
  #failedPasses = 0;
  /** When the pass that is under way last finished a turn, in real time. */
  #lastTurnMs: number | undefined;
  #firstTurn = 0;
  /**
   * Wishes go down the list of reconcilers, and statuses come back up. Where each run takes round trips, a pass that has
   * had work is therefore followed by one in the other direction.
   */
  #goesBack = false;
  #catchUpPasses = 0;
  #unmeasuredBytes = 0;
  #unconcerning = 0;
  #hasPruneTimer = false;

  constructor(services: Services, feed: Feed, reconcilers: Reconciler[], history: HistoryLimits) {
    this.#services = services;
    this.#feed = feed;
    this.reconcilers = reconcilers;
    this.#history = history;
    const background = new Background(services.log);
    this.#background = background;
    this.#controllers = reconcilers.map((reconciler) => new Controller({ services, reconciler, background, feed }));
    this.#clockSteps = new ClockSteps(services);
  }

  /** Whether these changes call for a pass. It reads nothing. */
  isConcernedBy(changes: Change[]): boolean {
    for (const { before } of changes) this.#unmeasuredBytes += before?.body.length ?? 0;
    this.#unconcerning += changes.length;
    if (!this.#hasPruneTimer || this.#unconcerning >= Math.min(500, this.#history.maxChanges)) return true;
    if (this.#mustMeasure()) return true;
    const { log } = this.#services;
    return changes.some((change) =>
      this.#controllers.some(({ listening }) => keysFor(listening, change, log).length > 0),
    );
  }

  /** Runs each reconciler that has work once, then prunes. Call it again until it reports `settled`. */
  async pass(options: PassOptions = {}): Promise<PassResult> {
    const background = this.#background;
    const { ended } = background;
    this.#lastTurnMs = performance.now();
    try {
      const result = await this.#takeTurns(options);
      this.#failedPasses = 0;
      return { ...result, settled: result.settled && ended === background.ended, waiting: background.next() };
    } catch (error) {
      this.#failedPasses++;
      throw error;
    } finally {
      this.#lastTurnMs = undefined;
    }
  }

  /** Gives up what waits for another system. Call it after the last pass. */
  stop(): void {
    this.#background.stop();
  }

  /** Naming the stuck reconcilers reads every timer. */
  async health(namesStuck: boolean): Promise<RunnerHealth> {
    const silentMs = performance.now() - (this.#lastTurnMs ?? Number.POSITIVE_INFINITY);
    const isHalted = this.#failedPasses >= haltedAfter.failedPasses || silentMs >= haltedAfter.silentMs;
    if (!namesStuck) return { isHalted, stuck: [] };
    const recorded = await this.#services.store.read(stuckReconcilersQuery());
    const names = new Set([...recorded, ...this.#background.stuckReconcilers()]);
    const stuck = this.#controllers.filter(({ isStuck, reconciler }) => isStuck || names.has(reconciler.name));
    return { isHalted, stuck: stuck.map(({ reconciler }) => reconciler.name) };
  }

  /** How far behind each reconciler is, and how many keys have failed in this runner's runs. */
  async report(): Promise<(Lag & { name: string; failures: number })[]> {
    const [cursorOf, bounds] = await this.#services.store.read(together(cursorsQuery(), boundsQuery()));
    await this.#feed.catchUp(bounds.head);
    const reports = [];
    for (const controller of this.#controllers) {
      const { reconciler, failures } = controller;
      const cursor = cursorOf(reconciler.name);
      const from = { ...cursor, revision: controller.position(cursor) };
      reports.push({
        name: cursor.name,
        ...(await lagOf(this.#services, this.#feed, reconciler, from, bounds)),
        failures,
      });
    }
    return reports;
  }

  async #takeTurns({ between, pauses, savesCursors }: PassOptions): Promise<PassResult> {
    const services = this.#services;
    const { store, clock } = services;
    this.#unconcerning = 0;
    await this.#clockSteps.follow();
    const [cursorOf, bounds, oldest] = await store.read(together(cursorsQuery(), boundsQuery(), oldestQuery()));
    checkFormat(cursorOf);
    await this.#feed.catchUp(bounds.head);
    if (isRestoring(cursorOf)) return { settled: true, busy: [] };
    if (services.indexer.isStale(cursorOf)) {
      await rebuildSlice(services, cursorOf(indexCursor));
      await between?.();
      return { settled: false, busy: [] };
    }
    const all = (this.#goesBack ? this.#controllers.toReversed() : this.#controllers).map((controller) => {
      const cursor = cursorOf(controller.reconciler.name);
      return { controller, cursor, position: controller.position(cursor) };
    });
    // One read from the furthest cursor spares the others theirs.
    const furthest = Math.min(bounds.head, ...all.map(({ position }) => position));
    if (furthest < bounds.head) await this.#feed.changesAfter(Math.max(furthest, bounds.head - smallLag), smallLag);

    const laggards = this.#laggardsToFavour(all, bounds.head);
    const result: PassResult = { settled: !laggards, busy: [] };
    const carried: HistoryState["carried"] = [];
    const state = { ...bounds, own: cursorOf(historyCursor), oldest, carried };
    // Pruning carries the quiet cursors along, so it must know which they are.
    const putsOffLookups = store.isFar && !needsPruning(this.#history, state, clock.now());
    const dueTimes: Record<"work" | "housekeeping", (number | undefined)[]> = { work: [], housekeeping: [] };
    for (const entry of [...all.slice(this.#firstTurn), ...all.slice(0, this.#firstTurn)]) {
      const { controller, cursor } = entry;
      if (laggards && !laggards.includes(entry)) continue;
      const turn = await controller.takeTurn(cursor, bounds.head, { pauses, putsOffLookups });
      this.#lastTurnMs = performance.now();
      dueTimes[controller.reconciler.isHousekeeping ? "housekeeping" : "work"].push(
        "restsUntilMs" in turn ? turn.restsUntilMs : cursor.nextDueMs,
      );
      if ("quietThrough" in turn) {
        if (turn.quietThrough > cursor.revision)
          carried.push({ ...cursor, revision: turn.quietThrough, stored: cursor.revision });
        if (turn.quietThrough < bounds.head) result.settled = false;
      } else if ("ran" in turn) {
        result.settled = false;
        result.busy.push(...turn.ran.map((key) => `${cursor.name} ${key}`));
      } else if ("isLookingUp" in turn) result.settled = false;
      if (("ran" in turn || pauses?.isDue()) && (await between?.()) === false) {
        this.#firstTurn = all.indexOf(entry) + 1;
        return { ...result, settled: false };
      }
    }
    this.#firstTurn = 0;
    this.#goesBack = store.isFar && !this.#goesBack && result.busy.length > 0;

    if (needsPruning(this.#history, state, clock.now()) || this.#mustMeasure()) {
      this.#unmeasuredBytes = 0;
      this.#feed.tellProgress();
      await prune(services, this.#history, state);
      result.settled = false;
    } else if (savesCursors && result.settled && carried.length > 0) await prune(services, this.#history, state);
    const pruneDue = pruneDueMs(this.#history, state, clock.now());
    this.#hasPruneTimer = pruneDue !== undefined;
    const nextWorkMs = earliest(dueTimes.work);
    return { ...result, nextWorkMs, nextDueMs: earliest([nextWorkMs, pruneDue, ...dueTimes.housekeeping]) };
  }

  #mustMeasure(): boolean {
    return this.#unmeasuredBytes > this.#history.maxBytes / 20;
  }

  /**
   * Busy reconcilers write more in a pass than one page of the log, so a reconciler that must read it from SQL would
   * fall ever further behind. Those that do get a few passes to themselves.
   */
  #laggardsToFavour(all: PassEntry[], head: number): PassEntry[] | undefined {
    const laggards = all.filter(
      ({ controller, cursor, position }) =>
        !controller.isResting &&
        cursor.progress === undefined &&
        head - position > smallLag &&
        !this.#feed.reachesBackTo(position),
    );
    const areFavoured = laggards.length > 0 && laggards.length < all.length && this.#catchUpPasses < mostCatchUpPasses;
    this.#catchUpPasses = areFavoured ? this.#catchUpPasses + 1 : 0;
    return areFavoured ? laggards : undefined;
  }
}
