import { TooHeavy } from "../../../db/read-budget.ts";
import type { Guard } from "../../model/stored.ts";
import { caughtUp, LogCache } from "../../registry/log-cache.ts";
import type { Reader } from "../../registry/reader.ts";
import { ClusterCache } from "./cluster-cache.ts";
import { fingerprintTally } from "./fingerprint.ts";
import { peerTermsTally } from "./pod-index.ts";
import { type Priorities, readPriorities } from "./priority-index.ts";

type Tally = ReadonlyMap<string, number>;

function fingerprintOf(marks: Tally): number {
  return [...marks.values()].reduce((sum, mark) => sum + mark, 0);
}

/** Holds if a tally's field is still as it was read. */
export function stillAt(name: string, tally: Tally, field: string): Guard {
  const value = tally.get(field) ?? 0;
  return { tally: name, field, min: value, max: value };
}

/** In comparisons, such as of one requirement with one object's labels. It is about a tenth of a second. */
const workPerPlan = 3_000_000;

/** A statement of its own costs as much as this many comparisons. */
export const workPerStatement = 4000;

const caches = new LogCache<ClusterCache>();

/** What a plan reads first, all as of one revision. */
interface Start {
  head: number;
  marks: Tally;
  priorities: Priorities;
  peerTerms: Tally;
  cache: ClusterCache;
  cacheTallies: Map<string, Tally>;
}

/** Reads for one plan, and notices if the fingerprint changes between its batches. It also counts the plan's work. */
export class PlanReader {
  readonly #reader: Reader;
  readonly #head: number;
  /** The fingerprint's fields. Like the members that follow, they are as the plan's first batch found them. */
  readonly marks: Tally;
  readonly fingerprint: number;
  /** The priorities in use. */
  readonly priorities: Priorities;
  /** The fields of `peerTermsTally`. */
  readonly peerTerms: Tally;
  readonly cache: ClusterCache;
  /** The tallies that guard the counts in the cache. */
  readonly cacheTallies: Map<string, Tally>;
  sawChange = false;
  #work = 0;

  static async start(read: Reader): Promise<PlanReader> {
    const cached = caches.take(read, "");
    const names = cached?.value.tallyNames ?? [];
    const [head, marks, priorities, peerTerms, tallies] = await Promise.all([
      read.head(),
      read.tally(fingerprintTally),
      readPriorities(read),
      read.tally(peerTermsTally),
      Promise.all(names.map(async (name) => [name, await read.tally(name)] as const)),
    ]);
    const cache = (cached && (await caughtUp(read, cached, head))) ?? new ClusterCache();
    return new PlanReader(read, { head, marks, priorities, peerTerms, cache, cacheTallies: new Map(tallies) });
  }

  constructor(reader: Reader, start: Start) {
    this.#reader = reader;
    this.#head = start.head;
    this.marks = start.marks;
    this.fingerprint = fingerprintOf(start.marks);
    this.priorities = start.priorities;
    this.peerTerms = start.peerTerms;
    this.cache = start.cache;
    this.cacheTallies = start.cacheTallies;
  }

  /** Leaves the cache to the next plan. No read may be under way, since its result would come too late for the cache. */
  finish(): void {
    if (this.cache.hasNodes) caches.keep(this.#reader, "", { value: this.cache, revision: this.#head });
  }

  /** Call it before work that grows with what a pod asks for. It throws when the plan has done enough. */
  spend(comparisons: number): void {
    this.#work += comparisons;
    if (this.#work > workPerPlan) throw new TooHeavy(`it takes more than ${workPerPlan} comparisons`);
  }

  /** `reading` must start all of its reads at once. */
  async read<Result>(reading: (read: Reader) => Promise<Result>): Promise<Result> {
    const [result, marks] = await Promise.all([reading(this.#reader), this.#reader.tally(fingerprintTally)]);
    this.sawChange ||= fingerprintOf(marks) !== this.fingerprint;
    return result;
  }
}
