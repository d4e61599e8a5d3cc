import type { Query } from "../../db/driver.ts";
import { changesAtQuery, creationQuery } from "../../db/log-queries.ts";
import type { Store } from "../../db/store.ts";
import { keyOutlinesQuery, type Outline } from "../../db/story-queries.ts";
import type { Change } from "../model/stored.ts";
import { bytesOfChange } from "../model/stored.ts";
import type { Share } from "../registry/shares.ts";

/** What one request may read. It fits a Worker's invocation, with room to authorize each step. */
const budget = { queries: 400, bytes: 64_000_000 };
/** Of one read of bodies, and of those that are kept for another look. */
export const pageBytes = 4_000_000;
const searchPageSize = 50;

/** The first ones, whose bodies fit a page. */
export function pageOf(outlines: Outline[]): Outline[] {
  let bytes = 0;
  return outlines.filter((outline) => {
    bytes += outline.bytes;
    return bytes - outline.bytes < pageBytes;
  });
}

/** One request's reads of the log, story and window alike. It takes a turn before each. */
export class Trail {
  readonly #store: Store;
  readonly #share: Share | undefined;
  readonly #recent = new Map<number, Change>();
  #recentBytes = 0;
  #queries = 0;
  #bytes = 0;

  constructor(store: Store, share?: Share) {
    this.#store = store;
    this.#share = share;
  }

  /** `at` and `latest` then find nothing new. */
  get isSpent(): boolean {
    return this.#queries >= budget.queries || this.#bytes >= budget.bytes;
  }

  /** Any query that loads no body. */
  async read<Result>(query: Query<Result>): Promise<Result> {
    this.#queries++;
    await this.#share?.turn();
    return this.#store.read(query);
  }

  async at(revision: number): Promise<Change | undefined> {
    return this.#recent.get(revision) ?? (this.isSpent ? undefined : (await this.#changesAt([revision]))[0]);
  }

  /** These changes with their bodies, in the same order, but for any that was pruned meanwhile. */
  async load(outlines: Outline[]): Promise<Change[]> {
    if (outlines.length === 0) return [];
    // Parsed, a body takes about three times its length.
    await this.#share?.reserve(3 * outlines.reduce((sum, { bytes }) => sum + bytes, this.#recentBytes));
    return this.#changesAt(outlines.map(({ revision }) => revision));
  }

  /** A key's changes before a revision, newest first. Large ones make a shorter page. */
  async page(key: string, before: number, limit: number): Promise<Change[]> {
    return this.load(pageOf(await this.read(keyOutlinesQuery(key, "before", before, limit))));
  }

  /** The newest change to the same key that passes the test, starting with `from` itself. */
  async latest(from: Change, passes: (change: Change) => boolean): Promise<Change | undefined> {
    return passes(from) ? from : this.latestBefore(from.key, from.revision, passes);
  }

  /** What is sought is mostly near, so the pages start small. */
  async latestBefore(key: string, revision: number, passes: (change: Change) => boolean): Promise<Change | undefined> {
    for (let [before, limit] = [revision, 5]; !this.isSpent; limit = searchPageSize) {
      const page = await this.page(key, before, limit);
      const [found, oldest] = [page.find(passes), page.at(-1)];
      if (found || !oldest) return found;
      before = oldest.revision;
    }
    return undefined;
  }

  /** The change that created the object which `change` concerns. */
  async creationOf({ key, revision }: Change): Promise<Change | undefined> {
    const created = (await this.read(creationQuery(key, 0, revision))).revision;
    return created === undefined ? undefined : this.at(created);
  }

  async #changesAt(revisions: number[]): Promise<Change[]> {
    const changes = await this.read(changesAtQuery(this.#store.codec, revisions));
    if (this.#recentBytes > pageBytes) {
      this.#recent.clear();
      this.#recentBytes = 0;
    }
    for (const change of changes) {
      const bytes = bytesOfChange(change);
      this.#recent.set(change.revision, change);
      this.#recentBytes += bytes;
      this.#bytes += bytes;
    }
    return changes;
  }
}
