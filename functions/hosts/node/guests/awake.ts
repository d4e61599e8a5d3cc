import { copyDatabase } from "../../../../db/sqlite-copy.ts";
import { systemClock } from "../../../model/clock.ts";
import type { GuestRecord } from "../../../reconcilers/guests/records.ts";
import type { PassOptions, PassResult } from "../../../runner/runner.ts";
import { flowOfGuest, Guest, type GuestParts } from "../../guests/guest.ts";
import { nodeDial } from "../dial.ts";
import { Doorbell } from "../doorbell.ts";
import { Tunnels } from "../tunnels.ts";
import type { GuestFile } from "./files.ts";

export interface Surroundings extends Pick<GuestParts, "root" | "settings" | "shares" | "wakeWatches"> {
  /** Resolves once its reconcilers may run, with the function that lets the next guest's. */
  takeRun(): Promise<() => void>;
  /** Makes a crash wake the guest. It is called before the first write. */
  markDue(): void;
}

/** A timer that is due sooner than this keeps a guest awake. */
const worthSleepingMs = 10_000;
const retryFailedMs = 300_000;

function damageIn({ object }: GuestRecord, { database }: GuestFile): GuestParts["damage"] {
  const { failure } = object.status ?? {};
  return failure?.reason === "Damaged" && database.pragma("quick_check(1)", { simple: true }) !== "ok"
    ? failure
    : undefined;
}

/** A guest whose file is open, with its doorbell and its nodes' tunnels. */
export class AwakeGuest {
  readonly record: GuestRecord;
  readonly file: GuestFile;
  /** When it last had a request or a change, by `performance.now`. */
  activeMs = performance.now();
  /** Until it has, its doorbell knows of no timer. */
  hasWorked = false;
  isBeingCopied = false;
  /** Its writes wait for this. */
  #copying: Promise<unknown> | undefined;
  readonly #writing = new Set<Promise<unknown>>();
  #endRun: (() => void) | undefined;
  #hasWritten = false;
  #guest!: Guest;
  #doorbell!: Doorbell;
  readonly #tunnels = new Tunnels();

  static async open(record: GuestRecord, file: GuestFile, around: Surroundings): Promise<AwakeGuest> {
    const awake = new AwakeGuest(record, file);
    await awake.#start(around);
    return awake;
  }

  private constructor(record: GuestRecord, file: GuestFile) {
    this.record = record;
    this.file = file;
  }

  get guest(): Guest {
    return this.#guest;
  }

  get isQuiet(): boolean {
    return this.#guest.isQuiet && !this.isBeingCopied && this.#tunnels.isEmpty;
  }

  work(): Promise<void> {
    this.hasWorked = true;
    return this.#doorbell.wake();
  }

  /** Does its housekeeping and parks its watches. Unless it has work soon, it yields when it must wake again. */
  async prepareToSleep(): Promise<{ dueMs: number | undefined } | undefined> {
    const guest = this.#guest;
    await this.work();
    const dueMs = guest.lastPass ? guest.dueMs : Date.now() + retryFailedMs;
    if (dueMs !== undefined && dueMs - Date.now() < worthSleepingMs) return undefined;
    // Its reconcilers would otherwise read the same changes again each time that it wakes.
    if (guest.lastPass && this.#hasWritten) await guest.pass({ savesCursors: true });
    await guest.condition.settle();
    guest.parkWatches();
    for (let waits = 0; !guest.isIdle && waits < 20; waits++) await systemClock.pause(5);
    return { dueMs };
  }

  /** For a fork, one at a time. The guest serves reads meanwhile, and its writes wait. */
  async copyTo(path: string, keepsWindow: boolean, pause: () => unknown): Promise<void> {
    this.isBeingCopied = true;
    this.#guest.condition.noteUse();
    try {
      // The fork's reconcilers can then go on from here, and need not look at every object.
      await this.#guest.pass({ savesCursors: true });
      const copied = Promise.all(this.#writing).then(() => copyDatabase(this.file.database, path, keepsWindow, pause));
      this.#copying = copied
        .catch(() => {})
        .then(() => {
          this.#copying = undefined;
        });
      // Its reconcilers are about to wait for the copy, and other guests' need not.
      this.#endRun?.();
      await copied;
    } finally {
      this.isBeingCopied = false;
    }
  }

  async close(): Promise<void> {
    this.#tunnels.close();
    await this.#doorbell.stop();
    await this.#guest.close();
    this.file.database.close();
  }

  /** Guests take turns run by run, so that a small one need not wait for a large one's whole pass. */
  async #passInTurns(takeRun: Surroundings["takeRun"], { between, pauses }: PassOptions = {}): Promise<PassResult> {
    const take = async (): Promise<void> => {
      this.#endRun = await takeRun();
      if (this.#copying) this.#endRun();
    };
    const inBetween = async (): Promise<boolean> => {
      this.#endRun?.();
      const goesOn = await between?.();
      await take();
      return goesOn !== false;
    };
    await take();
    return this.#guest.pass({ between: inBetween, pauses }).finally(() => this.#endRun?.());
  }

  async #start({ takeRun, markDue, ...parts }: Surroundings): Promise<void> {
    const { record, file } = this;
    const tunnels = this.#tunnels;
    // It never shows the root's client certificate, which the root's kubelets would accept.
    const direct = parts.settings.callsOut ? { allowsLoopback: false } : undefined;
    const write: GuestFile["driver"]["write"] = async (statements) => {
      while (this.#copying) await this.#copying;
      if (!this.#hasWritten) markDue();
      this.#hasWritten = true;
      const written = file.driver.write(statements);
      const settled: Promise<unknown> = written.catch(() => {}).then(() => this.#writing.delete(settled));
      this.#writing.add(settled);
      return written;
    };
    const guest: Guest = await Guest.open({
      ...parts,
      record,
      storage: { ...file, driver: { ...file.driver, write } },
      damage: damageIn(record, file),
      dial: nodeDial({ cluster: () => guest.cluster, tunnels, direct }),
      acceptTunnel: (joining) => tunnels.accept(joining, flowOfGuest(record)),
      ring: (changes) => {
        this.activeMs = performance.now();
        this.#doorbell.ring(changes);
        parts.wakeWatches?.(changes.at(-1)?.revision);
      },
    });
    const { runner, services } = guest.cluster;
    const pass = (options?: PassOptions): Promise<PassResult> => this.#passInTurns(takeRun, options);
    this.#guest = guest;
    this.#doorbell = new Doorbell(
      { pass, isConcernedBy: (changes) => runner.isConcernedBy(changes) },
      services.clock,
      services.log,
    );
    await guest.upkeep().catch(async (error) => {
      await this.close();
      throw error;
    });
  }
}
