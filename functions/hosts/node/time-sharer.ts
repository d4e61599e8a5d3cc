import { setImmediate as nextTurn } from "node:timers/promises";

/** A turn of the event loop that is over sooner than this had nothing to do. */
const idleTurnMs = 0.05;
const longestStretchMs = 10;

/** Divides the thread between reconcilers and requests. The store answers reads at once, so nothing else would. */
export class TimeSharer {
  #resumedMs = performance.now();

  /**
   * Lets the event loop turn until it is idle, since a request takes several turns and a stream one for each part.
   * Requests get at most as long as the reconcilers have just had.
   */
  async makeWay(): Promise<void> {
    const endMs = 2 * performance.now() - this.#resumedMs;
    let turnMs: number;
    do {
      const startMs = performance.now();
      await nextTurn();
      this.#resumedMs = performance.now();
      turnMs = this.#resumedMs - startMs;
    } while (turnMs > idleTurnMs && this.#resumedMs < endMs);
  }

  /** Makes way only after a long stretch of work. */
  readonly pause = (): Promise<void> | undefined =>
    performance.now() - this.#resumedMs > longestStretchMs ? this.makeWay() : undefined;
}
