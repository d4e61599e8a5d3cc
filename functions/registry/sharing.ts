import type { Store } from "../../db/store.ts";
import { CommitBatcher } from "./commit-batcher.ts";
import { ReadBatcher } from "./read-batcher.ts";
import { Turns } from "./turns.ts";

/** What concurrent requests have in common, on a host where one may wait for another. It only saves work. */
export interface Sharing {
  reads: ReadBatcher;
  commits: CommitBatcher;
  /** Where a writer that has lost a race waits. */
  turns: Turns;
}

export function createSharing(store: Store): Sharing {
  return { reads: new ReadBatcher(store), commits: new CommitBatcher(store), turns: new Turns() };
}
