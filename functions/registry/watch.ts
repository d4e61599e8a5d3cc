import { logQuery } from "../../db/log-queries.ts";
import type { Store } from "../../db/store.ts";
import { expired, revisionTooNew } from "../model/errors.ts";
import type { Change, Stored } from "../model/stored.ts";
import { bytesOfChange } from "../model/stored.ts";
import type { Follower, News, Tail } from "./feed.ts";
import type { Scope } from "./scope.ts";
import type { Share } from "./shares.ts";

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED";
  stored: Stored;
  /** For `MODIFIED`, the earlier state, if the scope has tests that are still to be made. */
  before?: Stored;
  /** The revision to show: for `DELETED`, newer than the object's own. */
  revision: number;
}

/** Every event up to `through` has now been given out, so `through` can be a bookmark. */
export interface WatchBatch {
  events: WatchEvent[];
  through: number;
}

const maxQueuedBytes = 4_000_000;
const lightBytes = 16_000;
const page = { rows: 500, bytes: 1_000_000 };
/** News is heard in the writer's time, so what takes more tests than this is left for the watcher's own turn. */
const mostTestsAtOnce = 64;

/** An object that enters the scope is added, and one that leaves it is deleted as it last was inside. */
function eventsOf(scope: Scope, changes: Change[]): WatchEvent[] {
  const events: WatchEvent[] = [];
  for (const { revision, before, after: now } of changes) {
    const wasIn = before !== undefined && scope.contains(before);
    const untested = wasIn && scope.passesConverted ? before : undefined;
    if (now && scope.contains(now))
      events.push({ type: wasIn ? "MODIFIED" : "ADDED", stored: now, before: untested, revision });
    else if (wasIn) events.push({ type: "DELETED", stored: before, revision });
  }
  return events;
}

function bytesOf({ events }: Pick<WatchBatch, "events">): number {
  return events.reduce((sum, { stored, before }) => sum + stored.body.length + (before?.body.length ?? 0), 0);
}

/** The changes after a revision, filtered: ordered, complete and each once, or else a 410. */
export class Watch implements Follower {
  readonly #store: Store;
  readonly #scope: Scope;
  readonly #share: Share;
  /** Changes that may concern it. */
  #queue: Change[] = [];
  #queuedBytes = 0;
  /** Of the batch that the client is still being sent. It is absent while `next` runs. */
  #givenBytes: number | undefined = 0;
  /** Events up to here are given out. */
  #given: number;
  /** Changes up to here are queued or given out. */
  #through: number;
  /** The newest revision that news has spoken of. */
  #heard = 0;
  #mustRead = true;
  #wasNudged = false;
  #ended = false;
  #wake: (() => void) | undefined;
  #unfollow: (() => void) | undefined;
  readonly #onEnd: (() => void) | undefined;

  constructor(store: Store, scope: Scope, share: Share, after: number, onEnd?: () => void) {
    this.#onEnd = onEnd;
    this.#store = store;
    this.#scope = scope;
    this.#share = share;
    this.#given = after;
    this.#through = after;
  }

  /** Call before the first `next`. */
  async follow(tail: Tail): Promise<void> {
    this.#unfollow = await tail.follow(this.#scope.topic, this);
    if (this.#ended) this.#unfollow();
  }

  hear({ after, through, changes }: News): void {
    this.#heard = Math.max(this.#heard, through);
    if (this.#mustRead || through <= this.#through) return;
    if (after > this.#through || this.#queuedBytes > maxQueuedBytes) {
      this.poll();
      return;
    }
    const scope = this.#scope;
    const isTested = changes.length * scope.tests <= mostTestsAtOnce;
    const mayConcern = (state: Stored | undefined): boolean =>
      state !== undefined && (isTested ? scope.contains(state) : scope.spans(state.key));
    for (const change of changes) {
      if (change.revision <= this.#through || !(mayConcern(change.after) || mayConcern(change.before))) continue;
      this.#queue.push(change);
      this.#queuedBytes += bytesOfChange(change);
    }
    this.#through = through;
    if (this.#queue.length === 0) return;
    // The queue shares its objects with the feed, but that of a client which is behind may outlast them there.
    if (this.#givenBytes === undefined || this.#share.tryHold(this.#givenBytes + this.#queuedBytes)) this.#wake?.();
    else this.#dropQueue();
  }

  /** It has given out all that it knows of. */
  get isCaughtUp(): boolean {
    return !this.#mustRead && this.#queue.length === 0;
  }

  /** Makes `next` return, even with no events. */
  nudge(): void {
    this.#wasNudged = true;
    this.#wake?.();
  }

  /** Makes `next` read the log and return, even with no events. This also makes up for lost news. */
  poll(): void {
    this.#mustRead = true;
    this.#wake?.();
  }

  end(): void {
    if (this.#ended) return;
    this.#ended = true;
    this.#queue = [];
    this.#unfollow?.();
    this.#onEnd?.();
    this.#wake?.();
  }

  /** Waits for events, once those of the last call have been sent. Yields nothing once the watch has ended. */
  async next(): Promise<WatchBatch | undefined> {
    this.#givenBytes = undefined;
    this.#share.hold(0);
    while (!this.#ended) {
      if (this.#queue.length === 0 && !this.#mustRead && !this.#wasNudged) {
        await new Promise<void>((resolve) => {
          this.#wake = resolve;
        });
        const wasLight = this.#isLight;
        await this.#share.turn(wasLight);
        // More news may have come during the wait.
        if (wasLight && !this.#isLight) await this.#share.turn();
        continue;
      }
      const batch = this.#queue.length > 0 || !this.#mustRead ? this.#takeQueue() : await this.#readLog();
      if (!batch) continue;
      this.#wasNudged = false;
      this.#given = batch.through;
      this.#givenBytes = bytesOf(batch);
      return batch;
    }
    return undefined;
  }

  /** Such watches of one user take their turn together, which spares a change with many watchers most of the turns. */
  get #isLight(): boolean {
    return (
      !this.#mustRead && this.#queuedBytes <= lightBytes && this.#queue.length * this.#scope.tests <= mostTestsAtOnce
    );
  }

  /** What was queued is read from the log instead. */
  #dropQueue(): void {
    this.#queue = [];
    this.#queuedBytes = 0;
    this.#through = this.#given;
    this.#mustRead = true;
  }

  #takeQueue(): WatchBatch | undefined {
    const batch = { events: eventsOf(this.#scope, this.#queue), through: this.#through };
    if (!this.#share.tryHold(bytesOf(batch))) return void this.#dropQueue();
    this.#queue = [];
    this.#queuedBytes = 0;
    return batch;
  }

  async #readLog(): Promise<WatchBatch> {
    const from = this.#through;
    const read = async (): Promise<WatchBatch & { head: number }> => {
      const heard = this.#heard;
      const query = logQuery(this.#store.codec, from, this.#scope.filter.range, page.rows, page.bytes);
      const { changes, through, head, floor } = await this.#store.read(query);
      if (from < floor) throw expired(`too old resource version: ${from} (${floor})`);
      if (from > head) throw revisionTooNew(from, head);
      if (heard > head) throw expired(`the database went back from revision ${heard} to ${head}`);
      return { events: eventsOf(this.#scope, changes), through, head };
    };
    const { events, through, head } = await this.#share.holding(read, bytesOf);
    this.#through = through;
    this.#mustRead = through < Math.max(head, this.#heard);
    // Pages with nothing to send must not follow each other in one stretch.
    if (this.#mustRead && events.length === 0) await this.#share.turn();
    return { events, through };
  }
}
