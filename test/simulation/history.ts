import type { Change } from "../../functions/model/stored.ts";

/** A write that a user sent. Without a `status`, its process died before the reply. */
export interface Sent {
  what: string;
  /** For a request that would show if it were applied twice: the text that it adds. */
  token?: string;
  status?: number;
  /** The object in the reply. */
  reply?: { metadata?: { uid?: string; resourceVersion?: string } };
}

/** One connection of a watcher. */
export interface Watched {
  resource: string;
  /** The one label that it selects, if any. */
  label?: [key: string, value: string];
  after: number;
  events: { type: string; revision: number; uid?: string }[];
  /** The log's floor when it was told 410. */
  goneAtFloor?: number;
  /** It was still open when all was quiet at this revision, and so must have seen everything up to there. */
  completeThrough?: number;
}

/** One list in pages. Its items are names with their revisions. */
export interface Paged {
  resource: string;
  revision: number;
  items: string[];
  isComplete?: boolean;
}

/** All that one run did. The checkers read nothing else. */
export interface History {
  /** The objects that the run started with. */
  initial: Map<string, unknown>;
  /** Every change, taken as it landed, and so beyond the reach of pruning. */
  changes: Change[];
  requests: Sent[];
  watches: Watched[];
  lists: Paged[];
  /** The log as faults stopped. */
  log: { floor: number; revisions: number[] };
  /** The rows at the end. */
  tables: { objects: unknown[][]; terms: unknown[][]; tallies: unknown[][] };
  /** The objects once faults had stopped and the cluster had settled, by key. */
  settled: Map<string, unknown>;
  /** Batches written on a day after Events had expired and history was pruned, and whether a timer remained. */
  silence: { batches: number; nextDueMs?: number };
  /** Lines logged at level `error` that no injected fault explains. */
  errors: unknown[];
  faults: number;
}
