import { boundsQuery, changesAtQuery } from "../../../db/log-queries.ts";
import { VirtualClock } from "../../model/clock.ts";
import { parseDuration } from "../../model/duration.ts";
import type { Revision } from "../../model/history-replies.ts";
import type { Change } from "../../model/stored.ts";
import type { Services } from "../../registry/services.ts";
import type { PassOptions, PassResult, Runner } from "../../runner/runner.ts";
import { advance, StillBusy, settle } from "../../runner/settle.ts";
import { shownStates, stepOf } from "../../story/wording.ts";
import type { Failures } from "./failures.ts";
import { workLeft } from "./work-left.ts";

/** Few enough that a cluster which never settles says so within a test runner's usual five seconds. */
const maxPasses = 1000;

const changesShown = 4;

/** A timestamp has four digits for its year, and tokens and certificates end some years after the present. */
const lastYear = 9000;

export class Unsettled extends Error {
  /** Oldest first. */
  readonly lastChanges: Revision[];

  constructor(message: string, lastChanges: Revision[]) {
    super(message);
    this.lastChanges = lastChanges;
  }
}

/** A runner that a test drives beside the doorbell. They take turns, so that no key is observed twice for one change. */
export class Stepper {
  readonly #runner: Runner;
  readonly #services: Services;
  readonly #failures: Failures;
  #lastPass: Promise<unknown> = Promise.resolve();
  #lastAdvance: Promise<unknown> = Promise.resolve();
  #isStopped = false;

  constructor(runner: Runner, services: Services, failures: Failures) {
    this.#runner = runner;
    this.#services = services;
    this.#failures = failures;
  }

  pass(options?: PassOptions): Promise<PassResult> {
    return this.betweenPasses(() => this.#runner.pass(options));
  }

  isConcernedBy(changes: Change[]): boolean {
    return this.#runner.isConcernedBy(changes);
  }

  /** It throws what a user's reconciler has met since the last call, as `advance` does. */
  settle(options?: PassOptions): Promise<void> {
    return this.#reporting(settle({ pass: () => this.pass(options) }, maxPasses, this.#workLeft));
  }

  /** Calls that overlap add up. */
  async advance(duration: unknown, options?: PassOptions): Promise<void> {
    const { clock } = this.#services;
    const ms = typeof duration === "string" ? parseDuration(duration) : undefined;
    if (ms === undefined) throw new Error(`advance takes a duration such as "5m", not ${JSON.stringify(duration)}`);
    if (!(clock instanceof VirtualClock)) throw new Error("a cluster on the real clock cannot advance");
    const runner = { pass: () => this.pass(options) };
    const result = this.#lastAdvance.then(() => {
      if (clock.now() + ms >= Date.UTC(lastYear + 1, 0)) throw new Error(`the clock cannot pass the year ${lastYear}`);
      return advance(runner, clock, Math.round(ms), maxPasses, this.#workLeft);
    });
    this.#lastAdvance = result.catch(() => {});
    return this.#reporting(result);
  }

  async betweenPasses<Result>(work: () => Promise<Result>): Promise<Result> {
    if (this.#isStopped) throw new Error("the cluster is closed");
    const result = this.#lastPass.then(work);
    this.#lastPass = result.catch(() => {});
    return result;
  }

  /** Refuses further passes, and resolves once the last has ended. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    await this.#lastPass;
  }

  async #reporting(settling: Promise<unknown>): Promise<void> {
    try {
      await settling;
    } catch (error) {
      throw error instanceof StillBusy ? new Unsettled(error.message, await this.#lastChanges()) : error;
    }
    this.#failures.throwFirst();
  }

  async #lastChanges(): Promise<Revision[]> {
    const { store } = this.#services;
    const { head, floor } = await store.read(boundsQuery());
    const revisions = Array.from({ length: changesShown }, (_, at) => head - at).filter((each) => each > floor);
    const changes = await store.read(changesAtQuery(store.codec, revisions.reverse()));
    return changes.map((change) => ({ ...stepOf(change), ...shownStates(change) }));
  }

  readonly #workLeft = (): Promise<number> => this.betweenPasses(() => workLeft(this.#services));
}
