import { setImmediate } from "node:timers";
import { setTimeout as delay } from "node:timers/promises";
import type { Clock } from "../../model/clock.ts";
import { type Logger, messageOf } from "../../model/logger.ts";
import type { Change } from "../../model/stored.ts";
import type { Runner } from "../../runner/runner.ts";
import { retryDelayMs } from "../retry-delay.ts";
import { TimeSharer, untilIdle } from "./time-sharer.ts";

/** A burst of commits holds an idle doorbell back for at most this long. */
const longestBurstMs = 200;

/** Runs passes after commits that concern a reconciler, and when a timer is due. In between it does nothing. */
export class Doorbell {
  readonly #runner: Pick<Runner, "pass" | "isConcernedBy">;
  readonly #clock: Clock;
  readonly #log: Logger;
  readonly #lullMs: number;
  /** While it waits for a lull: how many commits the burst has had. */
  #burst = 0;
  #working: Promise<void> | undefined;
  #wasRung = false;
  #isStopped = false;
  #failures = 0;
  #cancelTimer: (() => void) | undefined;

  /** With `lullMs`, it waits until commits have paused for that long, so that the objects of one apply share a pass. */
  constructor(runner: Pick<Runner, "pass" | "isConcernedBy">, clock: Clock, log: Logger, lullMs = 0) {
    this.#lullMs = lullMs;
    this.#runner = runner;
    this.#clock = clock;
    this.#log = log;
  }

  /** Call it after each commit. An idle doorbell lets the reply and the watches go first. */
  ring(changes: Change[]): void {
    const answer = (): void => {
      if (this.#isStopped || !this.#runner.isConcernedBy(changes)) return;
      if (this.#working || this.#lullMs === 0) void this.wake();
      else if (++this.#burst === 1) void this.#wakeInLull();
    };
    if (this.#working) answer();
    else setImmediate(answer);
  }

  /** Resolves once the cluster has settled or a pass has failed. It never rejects. */
  wake(): Promise<void> {
    this.#wasRung = true;
    this.#working ??= this.#work();
    return this.#working;
  }

  /** Resolves once the run in progress has committed. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#working;
    this.#cancelTimer?.();
  }

  async #wakeInLull(): Promise<void> {
    const endMs = performance.now() + longestBurstMs;
    for (let seen = 0; seen < this.#burst && performance.now() < endMs; ) {
      seen = this.#burst;
      await delay(this.#lullMs, undefined, { ref: false });
      // A slow request may have used up the wait, and be about to commit.
      await untilIdle(this.#lullMs);
    }
    this.#burst = 0;
    if (!this.#isStopped) await this.wake();
  }

  async #work(): Promise<void> {
    this.#cancelTimer?.();
    const dueMs = await this.#passUntilSettled().catch((error) => {
      this.#log("error", "the reconcilers could not run, and will try again", { error: messageOf(error) });
      this.#wasRung = false;
      return this.#clock.now() + retryDelayMs(++this.#failures);
    });
    this.#working = undefined;
    if (this.#isStopped) return;
    if (this.#wasRung) return this.wake();
    if (dueMs !== undefined) this.#cancelTimer = this.#clock.after(dueMs - this.#clock.now(), () => void this.wake());
  }

  /** Yields when the next timer is due. */
  async #passUntilSettled(): Promise<number | undefined> {
    const sharer = new TimeSharer();
    const between = async (): Promise<boolean> => {
      await sharer.makeWay();
      return !this.#isStopped;
    };
    while (await between()) {
      this.#wasRung = false;
      const { settled, nextDueMs, busy, waiting } = await this.#runner.pass({ between, pauses: sharer });
      this.#failures = 0;
      if (busy.length > 0) this.#log("debug", "reconciled", { keys: busy.length, first: busy[0] });
      if (!settled) continue;
      void waiting?.then(() => this.wake());
      return nextDueMs;
    }
    return undefined;
  }
}
