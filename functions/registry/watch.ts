import { logQuery } from "../../db/log-queries.ts";
import type { Store } from "../../db/store.ts";
import { expired, revisionTooNew } from "../model/errors.ts";
import type { Change, Stored } from "../model/stored.ts";
import type { Follower, News, Tail } from "./feed.ts";
import type { Scope } from "./scope.ts";

export interface WatchEvent {
  type: "ADDED" | "MODIFIED" | "DELETED";
  stored: Stored;
  /** The revision to show: for `DELETED`, newer than the object's own. */
  revision: number;
}

/** Every event up to `through` has now been given out, so `through` can be a bookmark. */
export interface WatchBatch {
  events: WatchEvent[];
  through: number;
}

const maxQueuedBytes = 4_000_000;
const pageSize = 500;

/** An object that enters the scope is added, and one that leaves it is deleted as it last was inside. */
function eventsOf(scope: Scope, changes: Change[], after: number): WatchEvent[] {
  const events: WatchEvent[] = [];
  for (const { revision, before, after: now } of changes) {
    if (revision <= after) continue;
    const wasIn = before !== undefined && scope.contains(before);
    if (now && scope.contains(now)) events.push({ type: wasIn ? "MODIFIED" : "ADDED", stored: now, revision });
    else if (wasIn) events.push({ type: "DELETED", stored: before, revision });
  }
  return events;
}

/** The changes after a revision, filtered: ordered, complete and each once, or else a 410. */
export class Watch implements Follower {
  readonly onlyKey: string | undefined;
  readonly #store: Store;
  readonly #scope: Scope;
  #queue: WatchEvent[] = [];
  #queuedBytes = 0;
  /** Events up to here are queued or given out. */
  #through: number;
  /** The newest revision that news has spoken of. */
  #heard = 0;
  #mustRead = true;
  #ended = false;
  #wake: (() => void) | undefined;
  #unfollow: (() => void) | undefined;
  readonly #onEnd: (() => void) | undefined;

  constructor(store: Store, scope: Scope, after: number, onEnd?: () => void) {
    this.#onEnd = onEnd;
    this.#store = store;
    this.#scope = scope;
    this.onlyKey = scope.onlyKey;
    this.#through = after;
  }

  /** Call before the first `next`. */
  async follow(tail: Tail): Promise<void> {
    this.#unfollow = await tail.follow(this.#scope.kind.resource, this);
    if (this.#ended) this.#unfollow();
  }

  hear({ after, through, changes }: News): void {
    this.#heard = Math.max(this.#heard, through);
    if (this.#mustRead || through <= this.#through) return;
    if (after > this.#through || this.#queuedBytes > maxQueuedBytes) {
      this.poll();
      return;
    }
    for (const event of eventsOf(this.#scope, changes, this.#through)) {
      this.#queue.push(event);
      this.#queuedBytes += event.stored.body.length;
    }
    this.#through = through;
    if (this.#queue.length > 0) this.#wake?.();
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

  /** Waits for events. Yields nothing once the watch has ended. */
  async next(): Promise<WatchBatch | undefined> {
    while (!this.#ended) {
      if (this.#queue.length > 0) {
        const events = this.#queue;
        this.#queue = [];
        this.#queuedBytes = 0;
        return { events, through: this.#through };
      }
      if (this.#mustRead) return this.#readLog();
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
      });
    }
    return undefined;
  }

  async #readLog(): Promise<WatchBatch> {
    const from = this.#through;
    const heard = this.#heard;
    const page = await this.#store.read(logQuery(this.#store.codec, from, this.#scope.filter.range, pageSize));
    if (from < page.floor) throw expired(`too old resource version: ${from} (${page.floor})`);
    if (from > page.head) throw revisionTooNew(from, page.head);
    if (heard > page.head) throw expired(`the database went back from revision ${heard} to ${page.head}`);
    this.#through = page.through;
    this.#mustRead = page.through < Math.max(page.head, this.#heard);
    return { events: eventsOf(this.#scope, page.changes, from), through: page.through };
  }
}
