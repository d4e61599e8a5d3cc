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

/** Fewer pods than this are read anew each time. */
export const largeGroup = 32;
const mostEntries = 32;
/** A row stands for about 100 bytes of memory. */
export const mostRows = 150_000;
/** A name spells out a tenant's selectors, which its value holds once more. */
const charactersPerRow = 20;

/** A map that forgets its oldest entries once they are too many or too large together. It keeps the newest of any size. */
export class Recent<Value> extends Map<string, Value> {
  readonly #rowsOf: (value: Value) => number;

  constructor(rowsOf: (value: Value) => number) {
    super();
    this.#rowsOf = rowsOf;
  }

  override set(name: string, value: Value): this {
    this.delete(name);
    super.set(name, value);
    this.trim();
    return this;
  }

  /** Call it after values have grown. */
  trim(): void {
    const weigh = (name: string, value: Value): number => name.length / charactersPerRow + this.#rowsOf(value);
    let rows = 0;
    for (const [name, value] of this) rows += weigh(name, value);
    for (const [name, value] of this) {
      if (this.size === 1 || (this.size <= mostEntries && rows <= mostRows)) return;
      rows -= weigh(name, value);
      this.delete(name);
    }
  }
}

/** Keeps values in memory between plans, for each database. Any of them may be lost at any time. */
export class LogCache<Value extends Following> {
  readonly #rowsOf: (value: Value) => number;
  readonly #byDatabase = new WeakMap<object, Recent<Cached<Value>>>();

  /** `rowsOf` tells how much memory a value takes. */
  constructor(rowsOf: (value: Value) => number = ({ rows }) => rows) {
    this.#rowsOf = rowsOf;
  }

  /** The caller has it to itself, and loses it unless it calls `keep`. It must not be used before `caughtUp`. */
  take(read: Reader, name: string): Cached<Value> | undefined {
    const entries = this.#byDatabase.get(read.database);
    const cached = entries?.get(name);
    entries?.delete(name);
    return cached;
  }

  keep(read: Reader, name: string, cached: Cached<Value>): void {
    const entries = this.#byDatabase.get(read.database) ?? new Recent(({ value }) => this.#rowsOf(value));
    this.#byDatabase.set(read.database, entries);
    entries.set(name, cached);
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
