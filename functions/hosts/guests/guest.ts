import { run, type Statement, together } from "../../../db/driver.ts";
import { cursorsQuery, saveCursors } from "../../../db/progress.ts";
import { newestTimeQuery } from "../../../db/pruning.ts";
import { sha256Hex } from "../../access/cryptography.ts";
import type { Connection } from "../../api/call.ts";
import type { Controls } from "../../api/controls/controls.ts";
import type { SavedFaults } from "../../api/controls/faults.ts";
import { maintenancePath } from "../../api/maintenance.ts";
import { resumedHeader } from "../../api/parked-watch.ts";
import { assembleCluster, type Cluster, type ClusterOptions } from "../../cluster.ts";
import { type GuestFailure, outsideWindow, pastOf } from "../../kinds/rowplane/guest-cluster.ts";
import { dropCredentials, dropHistory, takeOverSecrets } from "../../maintenance/fork.ts";
import { findPast, rewind } from "../../maintenance/rewind.ts";
import { systemClock, VirtualClock } from "../../model/clock.ts";
import { StatusError } from "../../model/errors.ts";
import { guestHost, guestPath } from "../../model/guests.ts";
import { randomIds } from "../../model/ids.ts";
import { messageOf } from "../../model/logger.ts";
import { type GuestId, type GuestRecord, saveGuestKey } from "../../reconcilers/guests/records.ts";
import { type Dial, NoRoute } from "../../registry/dial.ts";
import type { Services } from "../../registry/services.ts";
import type { Shares } from "../../registry/shares.ts";
import type { PassOptions, PassResult } from "../../runner/runner.ts";
import { GuestCondition, type GuestStorage } from "./condition.ts";
import { useStepHeader } from "./routing.ts";
import { type GuestSettings, settingsOf } from "./settings.ts";

/** What a host supplies for a guest that is awake. */
export interface GuestParts extends Pick<ClusterOptions, "ring" | "acceptTunnel"> {
  root: Services;
  record: GuestRecord;
  settings: GuestSettings;
  storage: GuestStorage;
  /** Damage that the host has found. */
  damage?: GuestFailure;
  /** Shared with the root and the other guests. */
  shares: Shares;
  /** It must connect only through the guest's own tunnels, unless `settings.callsOut`. */
  dial?: Dial;
  /** Has the watches that the host holds opened again, and yields how many there are. `head` is a new revision. */
  wakeWatches?(head?: number): number;
}

/** What a guest would forget as it sleeps. It is kept in its own database. */
interface Saved {
  /** Of the release and the settings for which its system objects were made. */
  stamp?: string;
  /** A virtual clock's time. */
  nowMs?: number;
  faults?: SavedFaults;
}

const savedCursor = "@guest";
/** A fork of a guest that is busy is ready without having settled. */
const mostPassesToMake = 12;
const resumeWithinMs = 2000;

export function savingGuest(saved: Saved): Statement[] {
  return saveCursors([{ name: savedCursor, revision: 0, progress: JSON.stringify(saved) }]);
}

/** All of a guest's users take one turn, and share one account of memory, since its administrator can make any number. */
export function flowOfGuest({ uid }: GuestId): string {
  return `guest ${uid}`;
}

/** Kubernetes writes whole seconds, so a virtual clock with a fraction would make deadlines seem a second off. */
function wholeSeconds(ms: number): number {
  return Math.ceil(ms / 1000) * 1000;
}

/** What a host reports when it could not make a guest's storage. */
export function failureToMake(error: unknown): GuestFailure {
  return error instanceof StatusError && error.reason === outsideWindow
    ? { reason: outsideWindow, message: `in its parent, ${error.message}` }
    : { reason: "NotMade", message: `its storage could not be made: ${messageOf(error)}` };
}

function confined(dial: Dial | undefined, callsOut: boolean): Dial {
  return async (request, destination) => {
    if (dial && (callsOut || destination.to !== "url")) return dial(request, destination);
    throw new NoRoute(
      "a guest cluster calls only its own nodes and pods, unless the root has --guests-call-out (GUESTS_CALL_OUT)",
    );
  };
}

/** A guest while it is awake, on either host. */
export class Guest {
  readonly cluster: Cluster;
  readonly condition: GuestCondition;
  /** What the last pass found. Absent if that failed. */
  lastPass: PassResult | undefined;
  readonly #parts: GuestParts;
  readonly #controls: Controls;
  readonly #stamp: string;
  #madeFor: string | undefined;
  /** The means to park each open watch. */
  readonly #watches = new Set<() => void>();
  #answering = 0;
  /** The saves that wait or run, and whether the last of them still waits. */
  readonly #saving = new Set<Promise<unknown>>();
  #willSave = false;
  #isClosed = false;

  static async open(parts: GuestParts): Promise<Guest> {
    const [cursorOf, newestMs] = await run(parts.storage.driver, together(cursorsQuery(), newestTimeQuery()));
    return new Guest(parts, JSON.parse(cursorOf(savedCursor).progress ?? "{}"), newestMs);
  }

  private constructor(parts: GuestParts, saved: Saved, newestMs: number) {
    const { root, record, settings, storage, damage, shares, ring, acceptTunnel } = parts;
    const { spec } = record.object;
    const own = settingsOf(record, spec, settings);
    const startMs = wholeSeconds(Math.max(saved.nowMs ?? Date.now(), newestMs));
    this.#parts = parts;
    this.#stamp = sha256Hex(JSON.stringify([settings.release, own]));
    this.#madeFor = saved.stamp;
    this.condition = new GuestCondition(root, record, storage, settings.maxBytes, damage);
    this.cluster = assembleCluster({
      driver: this.condition.driver,
      clock: spec.clock === "Virtual" ? new VirtualClock(startMs) : systemClock,
      ids: randomIds,
      log: (level, message, fields) =>
        root.log(level, message, { guest: `${record.namespace}/${record.name}`, ...fields }),
      secrets: record.secrets,
      isGuest: true,
      saveClusterKey: (clusterKey) => saveGuestKey(root, record.uid, clusterKey),
      settings: own,
      history: {
        maxBytes: settings.maxBytes / 8,
        ceilingBytes: Math.max(settings.maxBytes / 4, 16e6),
        ...settings.story,
      },
      fullness: this.condition.fullness,
      shares: { open: (_user, takeTurn) => shares.open(flowOfGuest(record), takeTurn) },
      controls: { saved: saved.faults, forgetsRights: true, onHit: () => this.#saveSoon() },
      dial: confined(parts.dial, settings.callsOut),
      ring,
      acceptTunnel,
    });
    this.#controls = this.cluster.controls as Controls;
  }

  /** Gives it what a new release or new settings bring. Call it before the first request. */
  async upkeep(): Promise<void> {
    if (this.#madeFor === this.#stamp) return;
    await this.#bootstrap().catch((error) => {
      // Its size limit, a policy or a webhook has refused, and only a guest that serves can be rid of those.
      if (!(error instanceof StatusError) || error.code === 503) throw error;
      const why = "a system object was refused, and is tried again when the guest next wakes";
      this.cluster.services.log("warn", why, { error: messageOf(error) });
    });
  }

  /** Makes a new cluster of storage that is empty, or that is a copy of the parent's. Nothing may be served meanwhile. */
  async make(parent: GuestRecord | undefined, pause: () => unknown): Promise<void> {
    const { services, keyring } = this.cluster;
    async function between(): Promise<boolean> {
      await pause();
      return true;
    }
    const settle = async (): Promise<void> => {
      for (let passes = 0; passes < mostPassesToMake; passes++) {
        if ((await this.pass({ between, savesCursors: true })).settled) return;
      }
    };
    this.#controls.faults.clear();
    if (parent) {
      await takeOverSecrets(services, keyring, parent.secrets.clusterKey, pause);
      await this.#goBack(pause);
      await dropCredentials(services, pause);
    }
    await this.#bootstrap();
    if (parent) await dropHistory(services, parent.name, settle, pause);
    await settle();
  }

  readonly pass = async (options?: PassOptions): Promise<PassResult> => {
    try {
      this.lastPass = await this.#controls.stepper.pass(options);
      return this.lastPass;
    } catch (error) {
      this.lastPass = undefined;
      throw error;
    }
  };

  /** When it must be awake again, by the last pass. Housekeeping waits, and a virtual clock does not move by itself. */
  get dueMs(): number | undefined {
    const { settled, waiting, nextWorkMs } = this.lastPass ?? {};
    if (!settled || waiting) return Date.now();
    return this.cluster.services.clock instanceof VirtualClock ? undefined : nextWorkMs;
  }

  /** It has no request but watches. */
  get isQuiet(): boolean {
    const { shares, record } = this.#parts;
    return this.#answering === 0 && shares.countOf(flowOfGuest(record)) <= this.#watches.size;
  }

  /** It has no request at all, and so may be closed. */
  get isIdle(): boolean {
    return this.isQuiet && this.#watches.size === 0 && this.#saving.size === 0;
  }

  /** Of the watches that are open here, and not held by the host. */
  get watchCount(): number {
    return this.#watches.size;
  }

  /** Each watch that has nothing left to send ends soon, with the mark for its host. */
  parkWatches(): void {
    for (const park of this.#watches) park();
  }

  async fetch(request: Request, given: Connection = {}): Promise<Response> {
    const { hostname, pathname } = new URL(request.url);
    const { record, settings } = this.#parts;
    // A nightly backup must not keep a guest from being deleted as idle. During a restore its size means nothing.
    const isBackup = pathname.startsWith(`${maintenancePath}/backup/`);
    const isCopying = isBackup || pathname.startsWith(`${maintenancePath}/restore/`);
    const isControl = !isBackup && request.method !== "GET" && pathname.startsWith(maintenancePath);
    let isKnown = false;
    const connection: Connection = {
      ...given,
      // The root's authority vouches for nobody here.
      certifiedUser: undefined,
      basePath: hostname === guestHost(record, settings.domain) ? undefined : guestPath(record),
      onCaller() {
        isKnown = true;
      },
      onParkable: (park) => {
        this.#watches.add(park);
        return () => this.#watches.delete(park);
      },
      resumeWatches: () => this.#resumeWatches(),
    };
    this.#answering++;
    try {
      const response = await this.cluster.fetch(request, connection);
      if (isKnown && !isCopying && !request.headers.has(resumedHeader))
        this.condition.noteUse(Number(request.headers.get(useStepHeader)));
      if (isKnown && isControl) await this.#save().catch(this.#reportUnsaved);
      return response;
    } finally {
      this.#answering--;
    }
  }

  /** Ends its watches, and resolves once no pass and no save runs. */
  async close(): Promise<void> {
    this.#isClosed = true;
    this.cluster.feed.close();
    await this.#controls.stepper.stop();
    this.cluster.runner.stop();
    await Promise.all(this.#saving);
  }

  async #goBack(pause: () => unknown): Promise<void> {
    const { services } = this.cluster;
    const wanted = pastOf(this.#parts.record.object.spec);
    if (!wanted) return;
    const past = await findPast(services, wanted);
    await rewind(services, past, pause);
    if (services.clock instanceof VirtualClock) services.clock.set(wholeSeconds(past.atMs));
  }

  async #bootstrap(): Promise<void> {
    await this.cluster.bootstrap();
    this.#madeFor = this.#stamp;
    await this.#save();
  }

  async #resumeWatches(): Promise<void> {
    const wanted = this.#watches.size + (this.#parts.wakeWatches?.() ?? 0);
    for (let waitedMs = 0; this.#watches.size < wanted && waitedMs < resumeWithinMs; waitedMs += 10)
      await systemClock.pause(10);
  }

  #save(): Promise<void> {
    const { store, clock } = this.cluster.services;
    const nowMs = clock instanceof VirtualClock ? clock.now() : undefined;
    const saved: Saved = { stamp: this.#madeFor, nowMs, faults: this.#controls.faults.saved() };
    return store.maintain(savingGuest(saved));
  }

  #saveSoon(): void {
    if (this.#willSave || this.#isClosed) return;
    this.#willSave = true;
    const saving = systemClock.pause(100).then(async () => {
      this.#willSave = false;
      // A host that removes a guest takes no more writes.
      await this.#save().catch((error) => this.#isClosed || this.#reportUnsaved(error));
      this.#saving.delete(saving);
    });
    this.#saving.add(saving);
  }

  readonly #reportUnsaved = (error: unknown): void =>
    this.cluster.services.log("warn", "the guest's clock and faults could not be saved", { error: messageOf(error) });
}
