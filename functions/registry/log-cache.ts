import type { Change } from "../model/stored.ts";
import type { Reader } from "./reader.ts";

/** Something that was computed from stored objects, and that can be kept true from their changes. */
export interface Following {
  /** The resources whose changes it must be shown. */
  readonly resources: string[];
  /** About how many rows it would take to compute it anew. */
  readonly rows: number;
  follow(change: Change): void;
}

/** A value, and the revision as of which it is true. */
export interface Cached<Value> {
  value: Value;
  revision: number;
}

/** Adds an entry, and forgets the oldest one if there are too many. */
export function keepRecent<Value>(entries: Map<string, Value>, most: number, name: string, value: Value): void {
  entries.delete(name);
  entries.set(name, value);
  const [oldest = ""] = entries.keys();
  if (entries.size > most) entries.delete(oldest);
}

/** Keeps values in memory between plans, for each database. Any of them may be lost at any time. */
export class LogCache<Value extends Following> {
  readonly #most: number;
  readonly #byDatabase = new WeakMap<object, Map<string, Cached<Value>>>();

  constructor(most: number) {
    this.#most = most;
  }

  /** The caller has it to itself, and loses it unless it calls `keep`. It must not be used before `caughtUp`. */
  take(read: Reader, name: string): Cached<Value> | undefined {
    const entries = this.#byDatabase.get(read.database);
    const cached = entries?.get(name);
    entries?.delete(name);
    return cached;
  }

  keep(read: Reader, name: string, cached: Cached<Value>): void {
    const entries = this.#byDatabase.get(read.database) ?? new Map();
    this.#byDatabase.set(read.database, entries);
    keepRecent(entries, this.#most, name, cached);
  }
}

/** The value as of `head`. There is none if the log has a gap, or if computing it anew would read less. */
export async function caughtUp<Value extends Following>(
  read: Reader,
  { value, revision }: Cached<Value>,
  head: number,
): Promise<Value | undefined> {
  const changes = await read.changesBetween(revision, head, value.resources, value.rows);
  for (const change of changes ?? []) value.follow(change);
  return changes && value;
}
