import { internalError, StatusError } from "../model/errors.ts";
import { stringifyJson } from "../model/json.ts";
import { messageOf } from "../model/logger.ts";
import { inParts } from "../model/text-size.ts";
import { Reader } from "../registry/reader.ts";
import type { Scope } from "../registry/scope.ts";
import { readSnapshot } from "../registry/snapshot.ts";
import { Watch, type WatchEvent } from "../registry/watch.ts";
import type { Call } from "./call.ts";
import type { ListOptions } from "./list-options-schema.ts";
import type { Presenter } from "./presentation.ts";
import { streamed } from "./responses.ts";

/** How soon a lost right ends a watch, and how late lost news is made up for. */
const checkEveryMs = 10_000;
const bookmarkEveryMs = 60_000;
/** Also the end of a watch whose client went away unnoticed. */
const defaultTimeoutSeconds = 3600;

function line(type: string, object: string): string {
  return `{"type":"${type}","object":${object}}\n`;
}

/** Where a watch begins. */
export interface WatchStart {
  revision: number;
  /** The objects at that revision are sent first, as additions. */
  sendsState: boolean;
}

/** One client's watch, from its first line to its end. Events are made only as fast as the client takes them. */
export class WatchSession {
  readonly #call: Call;
  readonly #scope: Scope;
  readonly #options: ListOptions;
  readonly #presenter: Presenter;
  readonly #start: WatchStart;
  readonly #watch: Watch;
  readonly #deadlineMs: number;
  #bookmarkDueMs: number;
  #cancelTimer: (() => void) | undefined;
  #hasEnded = false;
  #isChecking = false;
  /** Why it ended, if the client must be told. */
  #failure: unknown;

  constructor(call: Call, scope: Scope, options: ListOptions, presenter: Presenter, start: WatchStart) {
    const { store, clock } = call.services;
    this.#call = call;
    this.#scope = scope;
    this.#options = options;
    this.#presenter = presenter;
    this.#start = start;
    this.#deadlineMs = clock.now() + (options.timeoutSeconds || defaultTimeoutSeconds) * 1000;
    this.#bookmarkDueMs = clock.now() + bookmarkEveryMs;
    this.#watch = new Watch(store, scope, start.revision, () => {
      this.#hasEnded = true;
      this.#cancelTimer?.();
      call.request.signal.removeEventListener("abort", this.#end);
    });
  }

  async open(): Promise<Response> {
    const { request, tail } = this.#call;
    await this.#watch.follow(tail);
    if (request.signal.aborted) this.#end();
    else request.signal.addEventListener("abort", this.#end);
    this.#scheduleCheck();
    return streamed(this.#lines(), this.#end);
  }

  readonly #end = (): void => this.#watch.end();

  #scheduleCheck(): void {
    if (this.#hasEnded) return;
    const { clock } = this.#call.services;
    const delayMs = Math.max(0, Math.min(checkEveryMs, this.#deadlineMs - clock.now()));
    this.#cancelTimer = clock.after(delayMs, () => {
      this.#check().catch((error) => {
        this.#failure = error;
        this.#end();
      });
    });
  }

  /** Runs whether or not the client reads. */
  async #check(): Promise<void> {
    const { kind, services, connection, reauthorize } = this.#call;
    const { store, catalog, clock } = services;
    if (clock.now() >= this.#deadlineMs || connection.isSpent?.()) return this.#end();
    this.#scheduleCheck();
    // A database that is slow to answer must not be asked more and more.
    if (this.#isChecking) return;
    this.#isChecking = true;
    await reauthorize();
    // A client whose definition has changed resumes under the new one.
    const served = await catalog.byPlural(new Reader(store, catalog), kind.apiVersion, kind.plural);
    this.#isChecking = false;
    if (served !== kind) this.#end();
    else if (!connection.tailCatchesUp || clock.now() >= this.#bookmarkDueMs) this.#watch.poll();
  }

  async *#lines(): AsyncGenerator<string> {
    try {
      if (this.#start.sendsState) yield* this.#state();
      yield* this.#changes();
    } catch (error) {
      this.#failure = error;
    } finally {
      this.#end();
    }
    if (this.#failure) yield line("ERROR", stringifyJson(this.#asStatusError(this.#failure).toStatus()));
  }

  /** Goes on past a timeout: a client that resumed from the middle of the state would never see the rest. */
  async *#state(): AsyncGenerator<string> {
    const { revision } = this.#start;
    for await (const { items } of readSnapshot(this.#call.services.store, this.#scope, { revision })) {
      if (this.#failure) return;
      yield* inParts(items, (stored) => line("ADDED", this.#presenter.stored(stored)));
    }
    if (this.#options.sendInitialEvents && this.#options.allowWatchBookmarks) {
      yield line("BOOKMARK", this.#presenter.bookmark(revision, { "k8s.io/initial-events-end": "true" }));
    }
  }

  async *#changes(): AsyncGenerator<string> {
    const { connection, services } = this.#call;
    const lineOf = ({ type, stored, revision }: WatchEvent): string =>
      line(type, this.#presenter.stored(stored, revision));
    let through = this.#start.revision;
    for (let batch = await this.#watch.next(); batch; batch = await this.#watch.next()) {
      ({ through } = batch);
      for (const part of inParts(batch.events, lineOf)) yield part;
      const bookmark = services.clock.now() >= this.#bookmarkDueMs && this.#bookmark(through);
      if (bookmark) yield bookmark;
      if (connection.isSpent?.()) break;
    }
    // The client resumes from here, and not from its last event, which may be long out of the history.
    const last = this.#failure ? "" : this.#bookmark(through);
    if (last) yield last;
  }

  #bookmark(revision: number): string {
    this.#bookmarkDueMs = this.#call.services.clock.now() + bookmarkEveryMs;
    return this.#options.allowWatchBookmarks ? line("BOOKMARK", this.#presenter.bookmark(revision)) : "";
  }

  #asStatusError(error: unknown): StatusError {
    if (error instanceof StatusError) return error;
    this.#call.services.log("error", "a watch failed", { error: messageOf(error) });
    return internalError(messageOf(error));
  }
}
