import { type LogPage, logQuery } from "../../db/log-queries.ts";
import type { Store } from "../../db/store.ts";
import { everyKey, type KeyRange } from "../model/keys.ts";
import type { Change } from "../model/stored.ts";
import { bytesOfChange } from "../model/stored.ts";
import { byTopic } from "./topics.ts";

/** One topic's changes after one revision, up to another. A follower that is further back has missed some. */
export interface News {
  after: number;
  through: number;
  changes: Change[];
}

export interface Follower {
  /** For a tail that vouches: it calls `doubt` when an object with one of these keys may have changed. */
  grounds?: string[];
  doubt?(): void;
  hear(news: News): void;
  /** No more news will come. */
  end(): void;
}

/** Tells watches of changes promptly. It may lose news: a watch fills the gap from SQL. */
export interface Tail {
  /** Yields a function that stops following. */
  follow(topic: string, follower: Follower): (() => void) | Promise<() => void>;
  /** Whether it leaves out nothing of this range and these grounds, and shows that by news at least once a minute. */
  vouchesFor?(range: KeyRange, grounds: string[]): boolean;
}

const maxBytes = 12_000_000;
const pageSize = 1000;
/** Followers of a quiet topic hear of progress this often, so that another process's pruning does not overtake them. */
const progressEvery = 1000;

/** Even a small object takes a few kilobytes once it is parsed. */
function weight(change: Change): number {
  return 2000 + bytesOfChange(change);
}

/** The one reader of the log's end. It keeps the newest changes, without gaps, for watches and reconcilers to share. */
export class Feed implements Tail {
  readonly #store: () => Store;
  /** By topic. */
  readonly #followers = new Map<string, { told: number; all: Set<Follower> }>();
  #changes: Change[] = [];
  #bytes = 0;
  /** The newest revision that it has seen. */
  #head: number | undefined;
  #toldEveryone = 0;
  /** The last page that came from SQL, until the next `catchUp`. Readers that are behind mostly stand together. */
  #older: { after: number; limit: number; page: LogPage } | undefined;

  constructor(store: () => Store) {
    this.#store = store;
  }

  follow(topic: string, follower: Follower): () => void {
    const group = this.#followers.get(topic) ?? { told: this.#head ?? 0, all: new Set() };
    this.#followers.set(topic, group);
    group.all.add(follower);
    return () => {
      if (group.all.delete(follower) && group.all.size === 0) this.#followers.delete(topic);
    };
  }

  /** Takes consecutive changes. If they do not join those that it has, it starts over from them. */
  publish(changes: Change[]): void {
    const fresh = changes.filter(({ revision }) => revision > (this.#head ?? 0));
    const [first] = fresh;
    if (!first) return;
    if (first.revision - 1 !== this.#head) this.#restartAt(first.revision - 1);
    this.#head = first.revision + fresh.length - 1;
    for (const change of fresh) {
      this.#changes.push(change);
      this.#bytes += weight(change);
    }
    this.#trim();
    for (const [topic, its] of byTopic(fresh, (each) => this.#followers.has(each))) this.#tell(topic, its);
    if (this.#head - this.#toldEveryone >= progressEvery) {
      this.#toldEveryone = this.#head;
      this.tellProgress();
    }
  }

  /** Reads what others have committed, up to a known revision. A feed that has seen nothing starts at `from`. */
  async catchUp(head: number, from: number = head): Promise<void> {
    this.#older = undefined;
    if (this.#head === undefined) this.#restartAt(from);
    if (head - (this.#head ?? 0) > 5 * pageSize) this.#restartAt(head);
    while (this.#head !== undefined && this.#head < head) {
      const page = await this.#read(this.#head, pageSize);
      if (page.changes.length === 0) return;
      this.publish(page.changes);
    }
  }

  /** Changes of every resource after a revision: from memory if it reaches back that far, or else from SQL. */
  async changesAfter(revision: number, limit: number): Promise<Omit<LogPage, "head">> {
    if (this.reachesBackTo(revision)) {
      const changes = this.heldAfter(revision, limit);
      return { changes, through: revision + changes.length, floor: this.#start() };
    }
    const rows = Math.min(limit, pageSize);
    if (this.#older?.after === revision && this.#older.limit === rows) return this.#older.page;
    const page = await this.#read(revision, rows);
    this.#older = { after: revision, limit: rows, page };
    const older = page.changes.filter((change) => change.revision <= this.#start());
    if (older.at(-1)?.revision === this.#start() && older[0]?.revision === this.#start() - older.length + 1) {
      this.#changes.unshift(...older);
      for (const change of older) this.#bytes += weight(change);
      this.#trim();
    }
    return page;
  }

  /** Whether `changesAfter` would answer from memory. */
  reachesBackTo(revision: number): boolean {
    return revision >= this.#start();
  }

  /** Only from memory, and so not always from right after the revision. */
  heldAfter(revision: number, limit: number): Change[] {
    const at = Math.max(0, revision - this.#start());
    return this.#changes.slice(at, at + limit);
  }

  /** Only from memory. */
  changeAt(revision: number): Change | undefined {
    return revision > this.#start() ? this.#changes[revision - this.#start() - 1] : undefined;
  }

  /** Brings the followers of quiet topics up to date. Call it before pruning, which would overtake them. */
  tellProgress(): void {
    for (const [topic, { told }] of this.#followers) if (told !== this.#head) this.#tell(topic, []);
  }

  /** Ends every follower, as at shutdown. */
  close(): void {
    for (const { all } of [...this.#followers.values()]) for (const follower of [...all]) follower.end();
  }

  #read(after: number, limit: number): Promise<LogPage> {
    const store = this.#store();
    return store.read(logQuery(store.codec, after, everyKey, limit));
  }

  #start(): number {
    return (this.#head ?? Number.POSITIVE_INFINITY) - this.#changes.length;
  }

  #restartAt(revision: number): void {
    this.#changes = [];
    this.#bytes = 0;
    this.#head = revision;
    for (const [topic, group] of this.#followers) {
      group.told = revision;
      this.#tell(topic, []);
    }
  }

  #tell(topic: string, changes: Change[]): void {
    const group = this.#followers.get(topic);
    if (!group || this.#head === undefined) return;
    const news = { after: group.told, through: this.#head, changes };
    group.told = this.#head;
    for (const follower of group.all) follower.hear(news);
  }

  #trim(): void {
    if (this.#bytes <= maxBytes) return;
    let dropped = 0;
    for (const change of this.#changes) {
      if (this.#bytes <= maxBytes * 0.9) break;
      this.#bytes -= weight(change);
      dropped++;
    }
    this.#changes = this.#changes.slice(dropped);
  }
}
