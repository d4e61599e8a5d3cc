import { clearInterval, setInterval } from "node:timers";
import type { Connection } from "../../../api/call.ts";
import { type GuestReport, pastOf } from "../../../kinds/rowplane/guest-cluster.ts";
import { systemClock, timestamp } from "../../../model/clock.ts";
import { guestIn } from "../../../model/guests.ts";
import { messageOf } from "../../../model/logger.ts";
import type { GuestHost } from "../../../reconcilers/guests/guests.ts";
import { type GuestId, type GuestRecord, readGuest, reportOn } from "../../../reconcilers/guests/records.ts";
import { Reader } from "../../../registry/reader.ts";
import type { Services } from "../../../registry/services.ts";
import type { Shares, TakeTurn } from "../../../registry/shares.ts";
import { failureToMake, flowOfGuest, Guest } from "../../guests/guest.ts";
import { holdingWatches } from "../../guests/held-watch.ts";
import { noSuchGuest, serveGuest } from "../../guests/routing.ts";
import { type GuestSettings, guestAccess } from "../../guests/settings.ts";
import { AwakeGuest } from "./awake.ts";
import { type GuestFile, GuestFiles } from "./files.ts";
import { HeldWatches } from "./held-watches.ts";

export interface PoolParts {
  folder: string;
  settings: GuestSettings;
  root(): Services;
  shares: Shares;
  takeTurn: TakeTurn;
}

/** A guest sleeps after this long without a request or a change, or sooner if many are awake. */
export const idle = { ms: 5000, crowd: 32, crowdedMs: 50, checkEveryMs: 100 };
const wakingAtOnce = 16;
/** One that works for longer than this after its timer no longer keeps others from waking. */
const longestWakingMs = 5000;
const retryOpeningMs = 300_000;

/** Runs each piece of work after the one before it with the same name. */
function queues(): <Result>(name: string, work: () => Promise<Result>) => Promise<Result> {
  const lasts = new Map<string, Promise<unknown>>();
  return (name, work) => {
    const result = (lasts.get(name) ?? Promise.resolve()).then(work);
    const last: Promise<unknown> = result.catch(() => {}).then(() => lasts.get(name) === last && lasts.delete(name));
    lasts.set(name, last);
    return result;
  };
}

/** The guests of a Node process. One that sleeps is a file, and at most a due time and some held watches. */
export class GuestPool implements GuestHost {
  readonly addresses: string;
  readonly accessTo: GuestHost["accessTo"];
  readonly #parts: PoolParts;
  readonly #files: GuestFiles;
  readonly #awake = new Map<string, AwakeGuest>();
  /** Those that are being made, woken for a timer or put to sleep. */
  readonly #busy = new Map<string, Promise<unknown>>();
  readonly #held = new HeldWatches();
  /** A guest's file is opened and closed in order, under its UID. Guests' runs take turns, so many weigh as one. */
  readonly #inOrder = queues();
  #ticker: NodeJS.Timeout | undefined;
  #cancelTimer: (() => void) | undefined;
  #waking = 0;
  #isStopped = false;

  constructor(parts: PoolParts) {
    this.#parts = parts;
    this.#files = new GuestFiles(parts.folder, parts.settings.maxBytes);
    ({ addresses: this.addresses, accessTo: this.accessTo } = guestAccess(parts.settings));
  }

  /** From now on, guests wake when they are due. */
  start(): void {
    if (this.#files.isUsed) this.#wakeDue();
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#cancelTimer?.();
    // Work on a guest that never settles ends only when that is closed.
    await Promise.all([...this.#awake].map(([uid, { isBeingCopied }]) => isBeingCopied || this.#close(uid)));
    await Promise.all(this.#busy.values());
    await Promise.all([...this.#awake.keys()].map((uid) => this.#close(uid)));
    this.#held.wakeAll();
    this.#files.close();
  }

  /** Yields nothing for a request that is the root's own. */
  fetch(request: Request, connection: Connection = {}): Promise<Response> | undefined {
    const named = guestIn(request.url, this.#parts.settings.domain);
    return named && serveGuest(this.#parts.root(), named, request, (id, sent) => this.#fetch(id, sent, connection));
  }

  #fetch(id: GuestId, request: Request, connection: Connection): Promise<Response> {
    const link = {
      fetch: (sent: Request) => this.#using(id, ({ guest }) => guest.fetch(sent, connection)),
      changeAfter: (revision: number, signal: AbortSignal) => this.#held.changeAfter(id.uid, revision, signal),
    };
    return holdingWatches(request, link, () => this.#held.open(id.uid, this.#parts.shares));
  }

  make(record: GuestRecord, parent: GuestRecord | undefined): void {
    // A restore asks for storage that may exist. That needs only the report, even while the guest is busy falling asleep.
    if (this.#awake.has(record.uid) && this.#files.has(record.uid)) {
      // The root asks again if the report is lost.
      this.#make(record, parent).catch(() => {});
      return;
    }
    // One namespace's guests are made one after another, so that another's need not wait for all of them.
    this.#beside(record.uid, () => this.#inOrder(`making in ${record.namespace}`, () => this.#make(record, parent)));
  }

  async remove(uid: string): Promise<boolean> {
    if (this.#awake.get(uid)?.isBeingCopied) return false;
    if (this.#busy.has(uid)) {
      if (this.#awake.has(uid)) await this.#close(uid);
      return false;
    }
    await this.#close(uid, () => this.#files.remove(uid));
    if (this.#files.isUsed) this.#files.dueTimes.remove(uid);
    this.#held.wake(uid);
    return true;
  }

  async #make(record: GuestRecord, parent: GuestRecord | undefined): Promise<void> {
    const { settings, shares, takeTurn } = this.#parts;
    const root = this.#parts.root();
    if (this.#isStopped) return;
    const report: GuestReport = { failure: undefined };
    const pause = (): Promise<void> => takeTurn(`guests of ${record.namespace}`);
    let original = parent;
    const copyOf = (from: GuestRecord) => (path: string) =>
      this.#using(from, async (source) => {
        await source.copyTo(path, pastOf(record.object.spec) !== undefined, pause);
        // Its key may have been rotated while the fork waited for its turn.
        original = { ...from, secrets: { ...from.secrets, clusterKey: source.guest.cluster.keyring.text } };
      });
    const fill = async (storage: GuestFile): Promise<void> => {
      const guest = await Guest.open({ root, record, settings, storage, shares });
      await guest.make(original, pause).finally(() => guest.close());
      report.sizeBytes = storage.usedBytes();
      this.#files.dueTimes.set(record, guest.dueMs);
    };
    try {
      if (!this.#files.has(record.uid)) await this.#files.make(record.uid, parent && copyOf(parent), fill);
      report.madeTime = timestamp(root.clock.now());
    } catch (error) {
      report.failure = failureToMake(error);
    }
    await reportOn(root, record, report);
  }

  /** `use` starts while the guest is sure to be awake. */
  async #using<Result>(id: GuestId, use: (awake: AwakeGuest) => Promise<Result>): Promise<Result> {
    let awake = this.#awake.get(id.uid);
    for (; !awake; awake = this.#awake.get(id.uid)) await this.#inOrder(id.uid, () => this.#wake(id));
    awake.activeMs = performance.now();
    return use(awake);
  }

  async #wake(id: GuestId): Promise<void> {
    const { settings, shares, takeTurn } = this.#parts;
    if (this.#awake.has(id.uid)) return;
    await takeTurn(flowOfGuest(id));
    if (this.#isStopped) throw new Error("the root is stopping");
    const root = this.#parts.root();
    const record = await readGuest(new Reader(root.store, root.catalog), id);
    if (!record || record.object.metadata.deletionTimestamp) throw noSuchGuest(id);
    let file: GuestFile | undefined;
    try {
      file = this.#files.open(id.uid);
      const awake = await AwakeGuest.open(record, file, {
        ...{ root, settings, shares },
        takeRun: () => new Promise((begin) => void this.#inOrder("runs", () => new Promise<void>(begin))),
        markDue: () => this.#files.dueTimes.set(id, 0),
        wakeWatches: (revision) => this.#held.wake(id.uid, revision),
      });
      this.#awake.set(id.uid, awake);
    } catch (error) {
      file?.database.close();
      const failure = { reason: "Damaged", message: `its database cannot be opened: ${messageOf(error)}` };
      await reportOn(root, id, { failure });
      throw new Error(failure.message);
    }
    this.#ticker ??= setInterval(() => this.#tick(), idle.checkEveryMs);
  }

  #close(uid: string, afterwards?: () => unknown): Promise<void> {
    const closing = this.#awake.get(uid);
    this.#awake.delete(uid);
    return this.#inOrder(uid, async () => {
      // It may have been waking.
      const late = this.#awake.get(uid);
      this.#awake.delete(uid);
      await Promise.all([closing?.close(), late?.close()]);
      if (this.#awake.size === 0) this.#ticker = void clearInterval(this.#ticker);
      await afterwards?.();
    });
  }

  #tick(): void {
    let excess = this.#awake.size - idle.crowd;
    for (const [uid, awake] of this.#awake) {
      const idleMs = excess > 0 ? idle.crowdedMs : idle.ms;
      if (!awake.hasWorked) void awake.work();
      else if (performance.now() - awake.activeMs >= idleMs && awake.isQuiet) {
        this.#beside(uid, () => this.#tryToSleep(awake));
        excess--;
      }
    }
  }

  async #tryToSleep(awake: AwakeGuest): Promise<void> {
    const { record, activeMs, guest } = awake;
    const ready = await awake.prepareToSleep().catch(() => undefined);
    // Closing a file holds the thread, and many guests may be about to sleep.
    await this.#parts.takeTurn(flowOfGuest(record));
    if (ready && awake.activeMs === activeMs && awake.isQuiet && guest.isIdle) {
      return this.#close(record.uid, () => this.#files.dueTimes.set(record, ready.dueMs));
    }
    // One that has work soon, or a watch whose client does not read, is not asked again at once, however many are awake.
    if (!ready) awake.activeMs = performance.now() + idle.ms;
    else if (awake.activeMs === activeMs) awake.activeMs = performance.now() + idle.ms / 5;
  }

  /** Runs work on a guest that nobody waits for, unless there is some already. */
  #beside(uid: string, work: () => Promise<unknown>): void {
    if (this.#busy.has(uid) || this.#isStopped) return;
    const done = work()
      .catch((error) =>
        this.#parts.root().log("error", "a guest could not be served", { uid, error: messageOf(error) }),
      )
      .then(() => {
        this.#busy.delete(uid);
        this.#wakeDue();
      });
    this.#busy.set(uid, done);
  }

  #wakeDue(): void {
    this.#cancelTimer?.();
    if (this.#isStopped) return;
    try {
      this.#wakeEarliest();
    } catch (error) {
      this.#parts.root().log("error", "guests/due.sqlite could not be read", { error: messageOf(error) });
      this.#cancelTimer = systemClock.after(retryOpeningMs, () => this.#wakeDue());
    }
  }

  #wakeEarliest(): void {
    const { dueTimes } = this.#files;
    const isAsleep = ({ uid }: GuestId): boolean => !this.#awake.has(uid) && !this.#busy.has(uid);
    for (const { atMs, ...id } of dueTimes.earliest(this.#awake.size + this.#busy.size + wakingAtOnce)) {
      if (!isAsleep(id)) continue;
      if (atMs > Date.now()) {
        this.#cancelTimer = systemClock.after(atMs - Date.now(), () => this.#wakeDue());
        return;
      }
      if (this.#waking >= wakingAtOnce) return;
      this.#waking++;
      const briefly = (awake: AwakeGuest): Promise<void> =>
        new Promise((resolve) => {
          const cancel = systemClock.after(longestWakingMs, resolve);
          void awake.work().then(cancel).then(resolve);
        });
      const work = this.#using(id, briefly).catch(() => dueTimes.set(id, Date.now() + retryOpeningMs));
      this.#beside(id.uid, () => work.finally(() => this.#waking--));
    }
  }
}
