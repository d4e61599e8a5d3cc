import type { Cursor } from "../../db/progress.ts";
import { messageOf } from "../model/logger.ts";
import { Reader } from "../registry/reader.ts";
import { type Intake, takeIn } from "./intake.ts";
import type { RunContext } from "./late-commits.ts";
import { untilOutside } from "./outside.ts";
import type { Reconciler } from "./reconciler.ts";
import { isOutage, mostKeysPerRun, type Pauses, Run } from "./run.ts";

/** What came of a reconciler's turn in a pass. */
export type Turn =
  | { ran: string[] }
  /** The changes through this revision gave it no key. */
  | { quietThrough: number }
  /** Its lookups are under way, and its next turn takes their result. */
  | { isLookingUp: true }
  /** It can do nothing until a job in the background ends, or until this time. */
  | { restsUntilMs: number | undefined };

interface TurnOptions {
  pauses: Pauses | undefined;
  /** A reconciler that has nothing but lookups to make may start them, and end its turn. */
  putsOffLookups: boolean;
}

const retryMs = 10_000;

/** One reconciler within a runner. What it holds in memory only saves work. */
export class Controller {
  readonly reconciler: Reconciler;
  /** How many keys have failed in its runs. */
  failures = 0;
  readonly #context: RunContext;
  /** The changes up to `through` gave no key to the cursor of this version. */
  #quiet: { version: number; through: number } | undefined;
  /**
   * Whether there was no object of its `idleWithout` kind, or with its `onlyWhileHeld` term, at this version of its cursor.
   * A new one yields a key, so no runner can pass it without raising the version.
   */
  #idleness: { version: number; isIdle: boolean } | undefined;
  /** The reconciler with only the triggers that matter then. */
  readonly #whileIdle: Reconciler;
  /** An intake whose lookups wait for another system. */
  #awaited: { version: number; outcome?: Promise<Intake> } | undefined;
  /** An intake whose lookups went on while the others had their turns. */
  #begun: { version: number; intake: Promise<Intake> } | undefined;
  /** Its last run met a conflict. The next does not pause, or a busy writer could starve it. */
  #wasOutrun = false;
  /** Falls while runs fail as a whole, until the key that is at fault runs alone and can back off by itself. */
  #keyLimit = mostKeysPerRun;
  /** Set while even that does not help. */
  #retryAtMs: number | undefined;

  constructor(context: RunContext) {
    this.reconciler = context.reconciler;
    this.#context = context;
    const { triggers, idleWithout } = this.reconciler;
    this.#whileIdle = {
      ...this.reconciler,
      triggers: triggers.filter((each) => (idleWithout ? each.resource === idleWithout.resource : !each.onlyWhileHeld)),
    };
  }

  /** The reconciler, with the triggers that can yield a key as things stand. */
  get listening(): Reconciler {
    return this.#idleness?.isIdle ? this.#whileIdle : this.reconciler;
  }

  get isStuck(): boolean {
    return this.#retryAtMs !== undefined;
  }

  get isResting(): boolean {
    return this.isStuck || this.#awaited !== undefined;
  }

  /** Where its next intake starts. */
  position({ version, revision }: Cursor): number {
    return this.#quiet?.version === version ? Math.max(this.#quiet.through, revision) : revision;
  }

  /** Throws only if the store as a whole has failed. */
  async takeTurn(cursor: Cursor, head: number, options: TurnOptions): Promise<Turn> {
    const { clock, log } = this.#context.services;
    if (this.#retryAtMs !== undefined && clock.steady() < this.#retryAtMs) {
      return { restsUntilMs: clock.now() + this.#retryAtMs - clock.steady() };
    }
    try {
      const turn = await this.#work(cursor, head, options);
      this.#retryAtMs = undefined;
      return turn;
    } catch (error) {
      if (isOutage(error)) throw error;
      if (this.#keyLimit === 1) {
        this.#retryAtMs = clock.steady() + retryMs;
        log("error", "a reconciler is stuck", { reconciler: cursor.name, error: messageOf(error) });
      }
      this.#keyLimit = Math.ceil(this.#keyLimit / 4);
      return { ran: [] };
    }
  }

  async #work(cursor: Cursor, head: number, { pauses, putsOffLookups }: TurnOptions): Promise<Turn> {
    if (this.#idleness?.version !== cursor.version) this.#idleness = undefined;
    const isDue = cursor.nextDueMs !== undefined && cursor.nextDueMs <= this.#context.services.clock.now();
    const mayPutOff = putsOffLookups && !isDue && !this.reconciler.isForeign;
    const begun = this.#begun?.version === cursor.version && mayPutOff ? this.#begun.intake : undefined;
    this.#begun = undefined;
    const intake = await (begun ??
      (mayPutOff ? this.#intakeUnlessLookingUp(cursor, head) : this.#intake(cursor, head)));
    if (!intake) return mayPutOff ? { isLookingUp: true } : { restsUntilMs: undefined };
    if (!isDue && intake.keys.size === 0 && intake.progress === undefined && cursor.progress === undefined) {
      this.#quiet = { version: cursor.version, through: intake.revision };
      if (intake.hasLookedUp && !this.#idleness) await this.#checkIdleness(cursor);
      return { quietThrough: intake.revision };
    }
    this.#idleness = undefined;
    const own = pauses && this.#wasOutrun ? { isDue: () => pauses.isDue() } : pauses;
    const report = await new Run(this.#context, cursor, intake, own).run(this.#keyLimit);
    this.#wasOutrun = report.hadConflict;
    this.#keyLimit = Math.min(this.#keyLimit * 2, mostKeysPerRun);
    this.failures += report.failures;
    return { ran: report.keys };
  }

  async #checkIdleness({ version }: Cursor): Promise<void> {
    const { idleWithout, triggers } = this.reconciler;
    const term = triggers.find((each) => each.onlyWhileHeld)?.onlyWhileHeld;
    const { store, catalog } = this.#context.services;
    const read = new Reader(store, catalog);
    if (idleWithout) this.#idleness = { version, isIdle: (await read.refs(idleWithout, { limit: 1 })).length === 0 };
    else if (term) this.#idleness = { version, isIdle: !(await read.isHeld(term)) };
  }

  /** Most lookups find no key, so the pass does not wait for their round trip. It then yields nothing. */
  #intakeUnlessLookingUp(cursor: Cursor, head: number): Promise<Intake | undefined> {
    const { services, feed } = this.#context;
    const from = { ...cursor, revision: this.position(cursor) };
    return new Promise((resolve, reject) => {
      const putOff = (): void => {
        const all = Promise.all([intake, this.#idleness ?? this.#checkIdleness(cursor)]);
        this.#begun = { version: cursor.version, intake: all.then(([found]) => found) };
        // A failure shows at the next turn.
        this.#begun.intake.catch(() => {});
        resolve(undefined);
      };
      const intake = takeIn(services, feed, this.listening, from, head, () => {}, putOff);
      intake.then(resolve, reject);
    });
  }

  /** Yields nothing while a user's lookup waits for another system. */
  async #intake(cursor: Cursor, head: number): Promise<Intake | undefined> {
    const { services, reconciler, background, feed } = this.#context;
    const earlier = this.#awaited;
    if (earlier && !earlier.outcome) return undefined;
    this.#awaited = undefined;
    if (earlier?.version === cursor.version) return earlier.outcome;

    const from = { ...cursor, revision: this.position(cursor) };
    const { done, pending } = await untilOutside((on) => takeIn(services, feed, this.listening, from, head, on));
    if (!pending) return done;
    const awaited: { version: number; outcome?: Promise<Intake> } = { version: cursor.version };
    this.#awaited = awaited;
    const wait = async (): Promise<void> => {
      await pending.result.catch(() => {});
      awaited.outcome = pending.result;
    };
    const task = { reconciler: reconciler.name, namespace: "its triggers", key: "its triggers", weight: 1 };
    background.start({ ...task, run: wait, abort: pending.abort });
    return undefined;
  }
}
