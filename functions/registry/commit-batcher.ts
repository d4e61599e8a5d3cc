import type { Batch, RowWrite } from "../../db/commit-statements.ts";
import type { BatchGuard } from "../../db/guards.ts";
import { Conflict, type Store } from "../../db/store.ts";
import { untilGathered } from "../model/gather.ts";
import type { Change } from "../model/stored.ts";

interface Waiting {
  batch: Batch;
  resolve(changes: Change[] | Promise<Change[]>): void;
  reject(error: unknown): void;
}

/**
 * A batch tests all of its guards before its first write. So one can join others only if their writes cannot touch
 * what it rests on, which is known of guards on a single object.
 */
function canFollow({ writes, guards, bookkeeping }: Batch, written: Set<string>): boolean {
  const isUntouched = (each: RowWrite | BatchGuard): boolean => "key" in each && !written.has(each.key);
  return !bookkeeping && writes.every(isUntouched) && guards.every(isUntouched);
}

/** Sends the commits that start together as one batch, with the same result as if each had gone alone. */
export class CommitBatcher {
  readonly #store: Store;
  #waiting: Waiting[] = [];

  constructor(store: Store) {
    this.#store = store;
  }

  commit(batch: Batch): Promise<Change[]> {
    return new Promise((resolve, reject) => {
      if (this.#waiting.push({ batch, resolve, reject }) === 1) void this.#flush();
    });
  }

  async #flush(): Promise<void> {
    await untilGathered(() => this.#waiting.length);
    const joined: Waiting[] = [];
    const apart: Waiting[] = [];
    const written = new Set<string>();
    for (const each of this.#waiting.splice(0)) {
      const joins = canFollow(each.batch, written);
      (joins ? joined : apart).push(each);
      if (joins) for (const { key } of each.batch.writes) written.add(key);
    }
    if (joined.length > 1) void this.#sendJoined(joined);
    else this.#sendEach(joined);
    this.#sendEach(apart);
  }

  #sendEach(all: Waiting[]): void {
    for (const { batch, resolve } of all) resolve(this.#store.commit(batch));
  }

  async #sendJoined(all: Waiting[]): Promise<void> {
    const writes: RowWrite[] = [];
    const guards: BatchGuard[] = [];
    for (const { batch } of all) {
      for (const { key, before, after, cause } of batch.writes)
        writes.push({ key, before, after, cause, origin: batch });
      guards.push(...batch.guards);
    }
    try {
      const changes = await this.#store.commit({ id: "", atMs: 0, actor: "", writes, guards });
      let end = 0;
      for (const { batch, resolve } of all) {
        end += batch.writes.length;
        resolve(changes.slice(end - batch.writes.length, end));
      }
    } catch (error) {
      // Nothing was written, and only sending each alone shows whose conflict it was.
      if (error instanceof Conflict) this.#sendEach(all);
      else for (const { reject } of all) reject(error);
    }
  }
}
