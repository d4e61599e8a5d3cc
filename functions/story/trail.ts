import { changeQuery, creationQuery, keyHistoryQuery } from "../../db/log-queries.ts";
import type { Store } from "../../db/store.ts";
import { keyOutlinesQuery } from "../../db/story-queries.ts";
import type { Change } from "../model/stored.ts";

/** What one request may read. It fits a Worker's invocation, with room to authorize each step. */
const budget = { queries: 400, bytes: 64_000_000 };
const pageBytes = 4_000_000;
const searchPageSize = 50;

/** One request's reads of the log, going back in time. */
export class Trail {
  readonly #store: Store;
  #queries = 0;
  #bytes = 0;

  constructor(store: Store) {
    this.#store = store;
  }

  /** `at` and `latest` then find nothing. */
  get isSpent(): boolean {
    return this.#queries >= budget.queries || this.#bytes >= budget.bytes;
  }

  async at(revision: number): Promise<Change | undefined> {
    if (this.isSpent) return undefined;
    const change = await this.#store.read(changeQuery(this.#store.codec, revision));
    this.#queries++;
    this.#bytes += (change?.before?.body.length ?? 0) + (change?.after?.body.length ?? 0);
    return change;
  }

  /** A key's changes before a revision, newest first. Large ones make a shorter page. */
  async page(key: string, before: number, limit: number): Promise<Change[]> {
    let count = 0;
    let bytes = 0;
    for (const { bytes: size } of await this.#store.read(keyOutlinesQuery(key, "before", before, limit))) {
      if (bytes >= pageBytes) break;
      bytes += size;
      count++;
    }
    this.#queries += 2;
    this.#bytes += bytes;
    return this.#store.read(keyHistoryQuery(this.#store.codec, key, before, count));
  }

  /** The newest change to the same key that passes the test, starting with `from` itself. */
  async latest(from: Change, passes: (change: Change) => boolean): Promise<Change | undefined> {
    let page = [from];
    for (let oldest = page.at(-1); oldest; oldest = page.at(-1)) {
      const found = page.find(passes);
      if (found || this.isSpent) return found;
      page = await this.page(from.key, oldest.revision, searchPageSize);
    }
    return undefined;
  }

  /** The change that created the object which `change` concerns. */
  async creationOf({ key, revision }: Change): Promise<Change | undefined> {
    const created = (await this.#store.read(creationQuery(key, 0, revision))).revision;
    return created === undefined ? undefined : this.at(created);
  }
}
