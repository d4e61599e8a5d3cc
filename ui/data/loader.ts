import { messageOf } from "../../functions/model/logger.ts";
import { noProblems } from "../../functions/model/status-replies.ts";
import type { Source } from "./source.ts";
import { Story } from "./story.ts";

export const limits = {
  /** Writes in the first page, which is small so that it comes soon. */
  firstPage: 1000,
  /** Writes that are loaded without being asked for. */
  atFirst: 120_000,
  /** Writes that each request for more brings. */
  onDemand: 50_000,
  /** Past this many writes, those farthest from the view are dropped. */
  writes: 250_000,
  objects: 50_000,
};

const pollMs = { busy: 1000, idle: 3000 };
const pollsUntilIdle = 30;
const statusMs = { busy: 3000, idle: 20_000 };

export interface Wanted {
  namespace: string;
  /** Loading starts at this revision, and goes both ways. It starts at the newest unless given. */
  from?: number;
  /** The revision that the user looks at, or nothing for the newest. */
  focus(): number | undefined;
  onChange(): void;
  /** A running cluster has given its status anew, so other answers about the present may be out of date too. */
  onStatus(): void;
}

const sleep = (ms: number): Promise<void> => new Promise((resolve) => setTimeout(resolve, ms));

/** Fills a story, newest first, and then keeps it up with the cluster. */
export class Loader {
  readonly story = new Story();
  status = noProblems;
  /** The first page has come. */
  hasBegun = false;
  hasAllObjects = true;
  /** The newest writes were dropped to make room, so the story has stopped following. */
  isBehind = false;
  /** By what was being fetched. Each is tried again until it works. */
  readonly failures = new Map<string, string>();

  readonly #source: Source;
  readonly #wanted: Wanted;
  #before: number | undefined;
  #after = 0;
  #olderQuota = limits.atFirst;
  #isLoadingObjects = true;
  #isStopped = false;

  constructor(source: Source, wanted: Wanted) {
    this.#source = source;
    this.#wanted = wanted;
    if (source.saved) this.#olderQuota = Number.MAX_SAFE_INTEGER;
    else if (wanted.from !== undefined) this.#before = wanted.from + 1;
    void this.#loadOlder();
  }

  get hasOlder(): boolean {
    return this.#before !== undefined;
  }

  get isLoading(): boolean {
    return !this.hasBegun || this.#isLoadingObjects || (this.hasOlder && this.#olderQuota > 0);
  }

  /** It is loaded, or comes with the next poll. */
  covers(revision: number): boolean {
    return this.hasBegun && revision >= (this.#before ?? 0) && (!this.isBehind || revision <= this.#after);
  }

  stop(): void {
    this.#isStopped = true;
  }

  wantOlder(): void {
    if (!this.hasOlder || this.#olderQuota > 0) return;
    this.#olderQuota = limits.onDemand;
    this.#wanted.onChange();
    void this.#loadOlder();
  }

  wantNewer(): void {
    this.isBehind = false;
    this.#wanted.onChange();
  }

  /** Yields nothing once the loader is stopped. */
  async #persist<Reply>(what: string, ask: () => Promise<Reply>): Promise<Reply | undefined> {
    for (let tries = 0; !this.#isStopped; tries++) {
      try {
        const reply = await ask();
        if (this.failures.delete(what)) this.#wanted.onChange();
        return this.#isStopped ? undefined : reply;
      } catch (error) {
        this.failures.set(what, messageOf(error));
        this.#wanted.onChange();
        await sleep(Math.min(500 * 2 ** tries, 10_000));
      }
    }
    return undefined;
  }

  async #loadOlder(): Promise<void> {
    const { namespace, onChange } = this.#wanted;
    do {
      const [before, limit] = [this.#before, this.hasBegun ? this.#olderQuota : limits.firstPage];
      const page = await this.#persist("older", () => this.#source.timeline({ namespace, before, limit }));
      if (!page) return;
      // A trim has moved this end meanwhile.
      if (before !== this.#before) continue;
      this.story.add(page, "older");
      this.#before = page.next;
      this.#olderQuota -= page.marks.length;
      if (!this.hasBegun) {
        this.hasBegun = true;
        this.#after = Math.min(page.head, (before ?? Number.POSITIVE_INFINITY) - 1);
        if (!this.#source.saved) void this.#follow();
        void this.#loadObjects();
        void this.#watchStatus();
      }
      this.#makeRoom();
      onChange();
    } while (this.hasOlder && this.#olderQuota > 0);
  }

  async #loadObjects(): Promise<void> {
    const { namespace, onChange } = this.#wanted;
    let next: string | undefined;
    for (let count = 0; this.#isLoadingObjects; onChange()) {
      const page = await this.#persist("objects", () => this.#source.present({ namespace, continue: next }));
      if (!page) return;
      this.story.addPresent(page.lanes);
      count += page.lanes.length;
      next = page.continue;
      this.hasAllObjects = !next || count < limits.objects;
      this.#isLoadingObjects = Boolean(next) && this.hasAllObjects;
    }
  }

  async #follow(): Promise<void> {
    const { namespace, onChange } = this.#wanted;
    for (let quietPolls = 0; !this.#isStopped; ) {
      if (this.isBehind || document.hidden) {
        await sleep(200);
        continue;
      }
      const after = this.#after;
      const page = await this.#persist("newer", () => this.#source.timeline({ namespace, after }));
      if (!page || after !== this.#after) continue;
      this.#after = page.next ?? Math.max(after, page.head);
      quietPolls = page.marks.length > 0 ? 0 : quietPolls + 1;
      if (page.marks.length > 0) {
        this.story.add(page, "newer");
        this.#makeRoom();
        onChange();
      }
      if (page.next === undefined) await sleep(quietPolls < pollsUntilIdle ? pollMs.busy : pollMs.idle);
    }
  }

  /** Time alone can make an object stuck, so a quiet cluster is asked too, but less often. */
  async #watchStatus(): Promise<void> {
    const { namespace, onChange, onStatus } = this.#wanted;
    for (;;) {
      const newest = this.story.writes.at(-1);
      let askedMs = 0;
      const status = await this.#persist("status", () => {
        askedMs = Date.now();
        return this.#source.status({ namespace });
      });
      if (!status) return;
      this.status = status;
      onChange();
      if (this.#source.saved) return;
      onStatus();
      const isQuiet = (): boolean => this.story.writes.at(-1) === newest && Date.now() - askedMs < statusMs.idle;
      // The search for problems may take a tenth of a large cluster's time at most.
      await sleep(Math.max(statusMs.busy, (Date.now() - askedMs) * 10));
      while (!this.#isStopped && (document.hidden || isQuiet())) await sleep(pollMs.busy);
    }
  }

  #makeRoom(): void {
    const { story } = this;
    if (story.writes.length <= limits.writes) return;
    const middle = story.writes[story.writes.length >>> 1]?.revision ?? 0;
    const dropsNewer = (this.#wanted.focus() ?? middle) < middle;
    story.trim(limits.writes - limits.onDemand, dropsNewer ? "newer" : "older");
    if (dropsNewer) {
      this.isBehind = true;
      this.#after = story.writes.at(-1)?.revision ?? 0;
    } else {
      this.#before = story.writes[0]?.revision;
      this.#olderQuota = 0;
    }
  }
}
