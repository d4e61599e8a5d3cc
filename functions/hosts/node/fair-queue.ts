import { heartbeatPrefix } from "../../api/flows.ts";
import { untilIdle } from "./time-sharer.ts";

/** How long requests may work before the event loop turns. One stretch of work may take longer. */
const sliceMs = 5;
/** How long the event loop may turn between two slices, if it has that much to do. */
const longestBreakMs = 20;
/** Users whose use differs by less take turns in one round, which saves sorting them for each. */
const roundMs = 1;
/** A heartbeat goes before everyone who has not been waiting for this long. */
const headStartMs = 1000;
/** Light stretches of one user start together. They then share their reads, their commit and the processor's caches. */
const mostTogether = 32;

interface Flow {
  /** The time that it has had the thread, counted from where the others stood when it came. */
  usedMs: number;
  /** After a long stretch it lets other requests take their several turns of the event loop, until this time. */
  restsUntilMs: number;
  waiting: { start(): void; isLight: boolean }[];
}

/** Resolves once every promise that can go on without I/O has done so. */
function afterMicrotasks(): Promise<void> {
  return new Promise((resolve) => queueMicrotask(() => process.nextTick(resolve)));
}

/** Gives the thread to the user who has had it least, one stretch of work at a time. */
export class FairQueue {
  readonly #flows = new Map<string, Flow>();
  /** What the flow that was served last had used. */
  #levelMs = 0;
  #waiting = 0;
  #isServing = false;
  #running: { flow: Flow; sinceMs: number } | undefined;

  readonly takeTurn = (name: string, isLight = false): Promise<void> =>
    new Promise((start) => {
      const isHeartbeat = name.startsWith(heartbeatPrefix);
      const leastMs = this.#levelMs - (isHeartbeat ? headStartMs : 0);
      const flow = this.#flows.get(name) ?? { usedMs: leastMs, restsUntilMs: 0, waiting: [] };
      this.#flows.set(name, flow);
      flow.waiting.push({ start, isLight });
      this.#waiting++;
      if (!this.#isServing) void this.#serve();
      // A user who has had next to nothing need not wait behind whatever else the event loop has lined up. A light
      // stretch does wait, for those that arrive with it.
      const isOwed = flow.waiting.length === 1 && flow.usedMs <= this.#levelMs + roundMs;
      const running = this.#running;
      const isFree =
        !running || (running.flow === flow && isHeartbeat && performance.now() - running.sinceMs < sliceMs);
      if (isOwed && isFree && !isLight) void this.#run(flow);
    });

  async #serve(): Promise<void> {
    this.#isServing = true;
    for (let isBacklogged = false; this.#waiting > 0; isBacklogged = true) {
      // Each turn of the event loop accepts only one connection, so a backlog must leave room for many turns.
      const mayRest = await untilIdle(isBacklogged ? longestBreakMs : 0);
      const startMs = performance.now();
      for (let round = this.#nextRound(mayRest); round.length > 0; round = this.#nextRound(true)) {
        for (const flow of round) {
          if (performance.now() - startMs >= sliceMs) break;
          this.#levelMs = Math.max(this.#levelMs, flow.usedMs);
          await this.#run(flow);
        }
        if (performance.now() - startMs >= sliceMs) break;
      }
    }
    for (const [name, { restsUntilMs }] of this.#flows) if (restsUntilMs <= performance.now()) this.#flows.delete(name);
    this.#isServing = false;
  }

  #nextRound(mayRest: boolean): Flow[] {
    const nowMs = performance.now();
    const ready: Flow[] = [];
    for (const [name, flow] of this.#flows) {
      if (flow.waiting.length > 0) {
        if (!mayRest || flow.restsUntilMs <= nowMs) ready.push(flow);
      } else if (flow.usedMs <= this.#levelMs) this.#flows.delete(name);
    }
    const leastMs = ready.sort((a, b) => a.usedMs - b.usedMs)[0]?.usedMs ?? 0;
    return ready.filter(({ usedMs }) => usedMs <= leastMs + roundMs);
  }

  async #run(flow: Flow): Promise<void> {
    const startMs = performance.now();
    this.#running ??= { flow, sinceMs: startMs };
    let count = 1;
    while (count < mostTogether && flow.waiting[0]?.isLight && flow.waiting[count]?.isLight) count++;
    this.#waiting -= count;
    for (const { start } of flow.waiting.splice(0, count)) start();
    await afterMicrotasks();
    this.#running = undefined;
    const endMs = performance.now();
    flow.usedMs += endMs - startMs;
    if (endMs - startMs > sliceMs) flow.restsUntilMs = 2 * endMs - startMs;
  }
}
