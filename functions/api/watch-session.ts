import { Unavailable } from "../../db/failures.ts";
import { internalError, StatusError } from "../model/errors.ts";
import { stringifyJson } from "../model/json.ts";
import { messageOf } from "../model/logger.ts";
import { partLength } from "../model/text-size.ts";
import { conversionOf } from "../registry/conversion/converter.ts";
import { storeErrorOf } from "../registry/read-batcher.ts";
import { Reader } from "../registry/reader.ts";
import type { Scope } from "../registry/scope.ts";
import { readSnapshot } from "../registry/snapshot.ts";
import { Watch, type WatchEvent } from "../registry/watch.ts";
import { Assurance } from "./assurance.ts";
import type { Call } from "./call.ts";
import { convertedEvents, convertedPages } from "./converted.ts";
import { type Delivery, deliver } from "./delivery.ts";
import type { ListOptions } from "./list-options-schema.ts";
import { checkSameNamespace } from "./namespace-reach.ts";
import { inTurns, type Pages } from "./pages.ts";
import { markOf, parkableHeader } from "./parked-watch.ts";
import type { Presenter } from "./presentation.ts";

/** How soon a lost right ends a watch, and how late lost news is made up for. */
const checkEveryMs = 10_000;
const bookmarkEveryMs = 60_000;
/** With the wait for the next check, this stays under the 30 seconds after which the most impatient proxies cut. */
const longestSilenceMs = 15_000;
/** Also the end of a watch whose client went away unnoticed. */
const defaultTimeoutSeconds = 3600;

/** JSON allows it before the next event. An empty line would not do: Python's client yields it as an event. */
const signOfLife = " ";

function line(type: string, object: string): string {
  return `{"type":"${type}","object":${object}}\n`;
}

/** Where a watch begins. */
export interface WatchStart {
  revision: number;
  /** The objects at that revision are sent first, as additions. */
  sendsState: boolean;
}

/**
 * One client's watch, from its first line to its end. Events are made only as fast as the client takes them. It is no
 * generator, since one that waits would keep the last objects that it sent.
 */
export class WatchSession {
  readonly #call: Call;
  readonly #scope: Scope;
  readonly #options: ListOptions;
  readonly #presenter: Presenter;
  readonly #start: WatchStart;
  readonly #watch: Watch;
  readonly #assurance: Assurance;
  /** This and the other times are steady ones. */
  readonly #deadlineMs: number;
  #bookmarkDueMs: number;
  #sentMs: number;
  #delivery: Delivery | undefined;
  /** What is left of the initial state. Once that is sent, a client that goes on from its last event misses nothing. */
  #state: Pages | undefined;
  /** What is to be sent next, the first last. */
  #unsent: (WatchEvent | string)[] = [];
  /** Every event up to here is sent or among the unsent. */
  #through: number;
  #cancelTimer: (() => void) | undefined;
  #onEnd: (() => void) | undefined;
  #onUnparkable: (() => void) | undefined;
  #parking: "wanted" | "done" | undefined;
  #hasEnded = false;
  #hasSaidLast = false;
  #hasSentChange = false;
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
    this.#through = start.revision;
    this.#sentMs = clock.steady();
    this.#deadlineMs = this.#sentMs + (options.timeoutSeconds || defaultTimeoutSeconds) * 1000;
    this.#bookmarkDueMs = this.#sentMs + bookmarkEveryMs;
    this.#assurance = new Assurance(call, scope);
    this.#watch = new Watch(store, scope, call.share, start.revision, () => {
      this.#hasEnded = true;
      this.#cancelTimer?.();
      this.#onEnd?.();
      this.#onUnparkable?.();
      this.#delivery?.hurry();
      call.request.signal.removeEventListener("abort", this.#end);
    });
  }

  async open(): Promise<Response> {
    const { request, services, connection } = this.#call;
    const { revision, sendsState } = this.#start;
    if (sendsState) {
      const pages = await inTurns(this.#call, () => readSnapshot(services.store, this.#scope, { revision }));
      this.#state = convertedPages(this.#call, this.#scope, pages);
    }
    await this.#watch.follow(this.#assurance.tail);
    this.#delivery = deliver(this.#call, {
      next: () => this.#nextPart(),
      isWaiting: () => this.#unsent.length === 0 && !this.#state && this.#watch.isCaughtUp,
      cancel: this.#end,
    });
    if (request.signal.aborted) this.#end();
    else request.signal.addEventListener("abort", this.#end);
    if (!this.#hasEnded) this.#onEnd = this.#call.onWatch?.((error) => (error ? this.#fail(error) : this.#end()));
    this.#scheduleCheck();
    const { response } = this.#delivery;
    if (!connection.onParkable) return response;
    if (!this.#hasEnded) this.#onUnparkable = connection.onParkable(this.#park);
    response.headers.set(parkableHeader, "true");
    return response;
  }

  readonly #park = (): void => {
    this.#parking = "wanted";
    this.#watch.poll();
  };

  readonly #end = (): void => this.#watch.end();

  /** Clients list everything again after most errors, so a passing lack of the store or of memory only ends the watch. */
  #fail(thrown: unknown): void {
    const error = storeErrorOf(thrown);
    const isPassing = error instanceof Unavailable || (error instanceof StatusError && error.code === 429);
    if (!isPassing || this.#state) this.#failure = error;
    this.#end();
  }

  #scheduleCheck(): void {
    if (this.#hasEnded) return;
    const { clock } = this.#call.services;
    const delayMs = Math.max(0, Math.min(checkEveryMs, this.#deadlineMs - clock.steady()));
    this.#cancelTimer = clock.after(delayMs, () => void this.#check().catch((error) => this.#fail(error)));
  }

  /** Runs whether or not the client reads. */
  async #check(): Promise<void> {
    const { kind, services, connection, share, reauthorize } = this.#call;
    const { store, catalog, clock } = services;
    if (clock.steady() >= this.#deadlineMs || connection.isSpent?.()) return this.#end();
    this.#scheduleCheck();
    // A database that is slow to answer must not be asked more and more.
    if (this.#isChecking) return;
    this.#isChecking = true;
    await share.idleTurn();
    const doubts = this.#assurance.takeDoubts();
    if (doubts.right) {
      await reauthorize();
      // A client whose definition has changed resumes under the new one.
      const served = await catalog.byPlural(new Reader(store, catalog), kind.apiVersion, kind.plural);
      if (served !== kind) return this.#end();
    }
    this.#isChecking = false;
    if (doubts.log) this.#watch.poll();
    else this.#watch.nudge();
  }

  async #nextPart(): Promise<string | undefined> {
    while (this.#unsent.length === 0) {
      if (this.#hasSaidLast) return undefined;
      const more = await this.#more().catch((error) => {
        this.#fail(error);
        this.#state = undefined;
        return [];
      });
      this.#unsent = more.reverse();
    }
    let part = "";
    while (part.length < partLength && this.#unsent.length > 0) {
      const next = this.#unsent.pop() as WatchEvent | string;
      part += typeof next === "string" ? next : line(next.type, this.#presenter.stored(next.stored, next.revision));
    }
    this.#sentMs = this.#call.services.clock.steady();
    return part;
  }

  async #more(): Promise<(WatchEvent | string)[]> {
    // The state goes on past a timeout: a client that resumed from its middle would never see the rest.
    if (this.#state && !this.#failure) return this.#moreState(this.#state);
    const { kind, connection, services } = this.#call;
    if (connection.isSpent?.()) this.#end();
    const batch = await this.#watch.next();
    if (!batch) return this.#last();
    const { through } = batch;
    const events = conversionOf(kind) ? await convertedEvents(this.#call, this.#scope, batch.events) : batch.events;
    // An earlier namespace's objects would be in the first events, and a later one's would begin with an addition.
    if (events.some(({ type }) => type === "ADDED" || !this.#hasSentChange)) {
      await checkSameNamespace(this.#call, this.#start.revision);
      this.#hasSentChange = true;
    }
    this.#through = through;
    if (this.#parking && events.length === 0 && this.#watch.isCaughtUp) {
      await this.#call.reauthorize();
      this.#parking = this.#hasEnded ? undefined : "done";
      this.#end();
      return [];
    }
    if (events.length > 0) this.#parking = undefined;
    const nowMs = services.clock.steady();
    if (nowMs >= this.#bookmarkDueMs) {
      this.#bookmarkDueMs = nowMs + bookmarkEveryMs;
      if (this.#options.allowWatchBookmarks) return [...events, this.#bookmark()];
    }
    if (events.length > 0 || nowMs - this.#sentMs < longestSilenceMs) return events;
    return [this.#signOfLife()];
  }

  #signOfLife(): string {
    return this.#options.allowWatchBookmarks ? this.#bookmark() : signOfLife;
  }

  #mark(): string {
    const {
      connection: { expiresMs },
      services: { clock },
    } = this.#call;
    const times = { endsInMs: this.#deadlineMs - clock.steady(), expiresInMs: expiresMs && expiresMs - clock.now() };
    return markOf({ revision: this.#through, ...times, signOfLife: this.#signOfLife() });
  }

  async #moreState(state: Pages): Promise<(WatchEvent | string)[]> {
    const { value: page } = await state.next();
    if (page) return page.items.splice(0).map((stored) => ({ type: "ADDED", stored, revision: stored.revision }));
    this.#state = undefined;
    const { sendInitialEvents, allowWatchBookmarks } = this.#options;
    return sendInitialEvents && allowWatchBookmarks ? [this.#bookmark({ "k8s.io/initial-events-end": "true" })] : [];
  }

  #last(): string[] {
    this.#hasSaidLast = true;
    if (this.#failure) return [line("ERROR", stringifyJson(this.#asStatusError(this.#failure).toStatus()))];
    if (this.#parking === "done") return [this.#mark()];
    // The client resumes from here, and not from its last event, which may be long out of the history.
    return this.#options.allowWatchBookmarks ? [this.#bookmark()] : [];
  }

  #bookmark(annotations?: Record<string, string>): string {
    return line("BOOKMARK", this.#presenter.bookmark(this.#through, annotations));
  }

  #asStatusError(error: unknown): StatusError {
    if (error instanceof StatusError) return error;
    this.#call.services.log("error", "a watch failed", { error: messageOf(error) });
    return internalError(messageOf(error));
  }
}
