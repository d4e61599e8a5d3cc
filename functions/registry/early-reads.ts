import { ifAtMost } from "../../db/read-budget.ts";
import type { Clock } from "../model/clock.ts";
import type { Make, Reads } from "./read-batcher.ts";

/** For each statement. Whoever causes these reads may turn out to have no right to them. */
export const mostEarlyBytes = 100_000;
/** A client that sends its body slowly must not be admitted by the rules of some time ago. */
const freshMs = 1000;

/**
 * Saves round trips to a database that is far away. A read that will probably be needed starts in `early`, and its
 * answer is kept for the first who asks here. One that was too large, or is old by then, is made again.
 */
export class EarlyReads implements Reads {
  readonly #source: Reads;
  readonly #clock: Clock;
  readonly #kept = new Map<string, { answer: Promise<unknown>; untilMs: number }>();

  constructor(source: Reads, clock: Clock) {
    this.#source = source;
    this.#clock = clock;
  }

  readonly early: Reads = {
    among: (groupId, name, make) => {
      const answer = this.#source.among(`early ${groupId}`, name, (names) => ifAtMost(make(names), mostEarlyBytes));
      this.#kept.set(`${groupId}\n${name}`, { answer, untilMs: this.#clock.steady() + freshMs });
      return answer;
    },
  };

  among<Result>(groupId: string, name: string, make: Make<Result>): Promise<Result> {
    const read = (): Promise<Result> => this.#source.among(groupId, name, make);
    const id = `${groupId}\n${name}`;
    const kept = this.#kept.get(id);
    this.#kept.delete(id);
    return kept && this.#clock.steady() < kept.untilMs ? (kept.answer as Promise<Result>).catch(read) : read();
  }
}
