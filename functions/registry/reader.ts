import { type Query, together } from "../../db/driver.ts";
import type { Filter } from "../../db/filter.ts";
import {
  existQuery,
  type Filed,
  filedQuery,
  holderKeysQuery,
  keysQuery,
  type Sized,
  termsUnderQuery,
} from "../../db/key-queries.ts";
import { boundsQuery, logQuery } from "../../db/log-queries.ts";
import {
  heldQuery,
  holdersQuery,
  type KeyedSummary,
  objectsAtQuery,
  objectsQuery,
  scanQuery,
  summariesAtQuery,
  summariesQuery,
  type TermPosition,
} from "../../db/object-queries.ts";
import { type Position, positionsQuery } from "../../db/progress.ts";
import type { ReadBudget } from "../../db/read-budget.ts";
import type { Current } from "../../db/rows.ts";
import type { Store } from "../../db/store.ts";
import { talliesQuery } from "../../db/tally-queries.ts";
import type { Kind, KindRef } from "../kinds/kind.ts";
import { addressOf, everyKey, type KeyRange, keyRange } from "../model/keys.ts";
import type { Identified, KubeObject, Summary } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import type { Catalog } from "./catalog.ts";
import { type Caller, type Converter, conversionOf } from "./conversion/converter.ts";
import { ReadBatcher, type Reads, RememberedReads } from "./read-batcher.ts";

export { ReadFailure } from "./read-batcher.ts";

/** An object's name within its kind: `namespace/name`, or `name` for a cluster-wide one. */
export function ref(namespace: string | undefined, name: string): string {
  return namespace ? `${namespace}/${name}` : name;
}

export function refOf({ metadata }: Identified): string {
  return ref(metadata.namespace, metadata.name);
}

/** The storage key of the object that a ref names. */
export function storageKey({ resource, namespaced }: KindRef, name: string): string {
  return namespaced ? `${resource}/${name}` : `${resource}//${name}`;
}

/** The ref of the object with this storage key. */
export function refAt(key: string): string {
  const { namespace, name } = addressOf(key);
  return ref(namespace, name);
}

export interface Selection extends Omit<Filter, "range" | "limit"> {
  namespace?: string;
  /** Start after this ref. */
  after?: string;
  /** Without one, all matches are read: leave it out only where they are few by nature. */
  limit?: number;
}

/** For each resource. */
const bytesOfLog = 4_000_000;
const unlimited = 2 ** 31 - 1;

function filterOf(kind: KindRef, { namespace, after, limit = unlimited, selector, terms, without }: Selection): Filter {
  const range = keyRange(kind.resource, kind.namespaced ? namespace : undefined);
  if (after) range.after = storageKey(kind, after);
  return { range, selector, terms, without, limit };
}

interface ReaderOptions {
  /** A repeated read is answered from memory. Otherwise that holds only within one batch. */
  remembers?: boolean;
  /** One that other readers use too. */
  batcher?: Reads;
}

/**
 * Indexed reads for reconcilers and admission steps. Reads that start together, as in one `Promise.all`,
 * travel in one batch and see one snapshot. Results are shared: never change them.
 */
export class Reader {
  readonly #store: Store;
  readonly #catalog: Catalog;
  readonly #batcher: Reads;
  #seen = new Map<string, Current | undefined>();
  #assumed = new Map<string, { current: Current; summary: Summary }>();

  constructor(store: Store, catalog: Catalog, { remembers, batcher = new ReadBatcher(store) }: ReaderOptions = {}) {
    this.#store = store;
    this.#catalog = catalog;
    this.#batcher = remembers ? new RememberedReads(batcher) : batcher;
  }

  /** A reader with batches of its own, which fail with `TooHeavy` once they would exceed the budget. */
  within(budget: ReadBudget): Reader {
    const bounded = new Reader(this.#store, this.#catalog, { batcher: new ReadBatcher(this.#store, budget) });
    bounded.#seen = this.#seen;
    bounded.#assumed = this.#assumed;
    return bounded;
  }

  /** Reads of this one object by its name are answered from memory. Whatever follows from them must be guarded on it. */
  assume(current: Current, summary: Summary): void {
    this.#assumed.set(current.stored.key, { current, summary });
  }

  /** The same for all readers of one database. */
  get database(): object {
    return this.#store;
  }

  get converter(): Converter {
    return this.#catalog.converter;
  }

  /** A custom kind may need its conversion webhook. In a reconciler's run, `caller` must then hear of the wait. */
  async get<T extends KubeObject>(kind: KindRef<T>, name: string, caller: Caller = {}): Promise<T | undefined> {
    const [current, served] = await Promise.all([this.current(storageKey(kind, name)), this.kindOf(kind)]);
    return current && (this.#inVersion(caller, served, current) as T | Promise<T>);
  }

  summary<Facts>(kind: KindRef<KubeObject, Facts>, name: string): Promise<Summary<Facts> | undefined> {
    return this.summaryAt(storageKey(kind, name)) as Promise<Summary<Facts> | undefined>;
  }

  summaryAt(key: string): Promise<Summary | undefined> {
    const assumed = this.#assumed.get(key);
    return assumed ? Promise.resolve(assumed.summary) : this.#batcher.among("summary", key, summariesAtQuery);
  }

  async list<T extends KubeObject>(kind: KindRef<T>, selection: Selection = {}, caller: Caller = {}): Promise<T[]> {
    const filter = filterOf(kind, selection);
    const [rows, served] = await Promise.all([
      this.query(`list ${JSON.stringify(filter)}`, () => objectsQuery(this.#store.codec, filter)),
      this.kindOf(kind),
    ]);
    const objects = rows.map((row) => this.#inVersion(caller, served, this.#note(row)));
    return (served && conversionOf(served) ? await Promise.all(objects) : objects) as T[];
  }

  /** Like `list`, for a built-in kind. Only what `pick` makes of each object stays in memory. */
  async picked<T extends KubeObject, Part>(
    kind: KindRef<T>,
    selection: Selection,
    pick: (object: T) => Part,
  ): Promise<Part[]> {
    const filter = filterOf(kind, selection);
    const rows = await this.query(`list ${JSON.stringify(filter)}`, () => objectsQuery(this.#store.codec, filter));
    return rows.map((row) => pick(this.#store.recognize(row).stored.object as T));
  }

  async summaries<Facts>(kind: KindRef<KubeObject, Facts>, selection: Selection = {}): Promise<Summary<Facts>[]> {
    return (await this.find(filterOf(kind, selection))).map(({ summary }) => summary as Summary<Facts>);
  }

  /** Summaries of any kind, with their storage keys. */
  find(given: Omit<Filter, "range"> & Partial<Filter>): Promise<KeyedSummary[]> {
    const filter = { range: everyKey, ...given };
    return this.query(`find ${JSON.stringify(filter)}`, () => summariesQuery(filter));
  }

  /** Like `summaries`, with only the storage keys and the lengths of the bodies. */
  sized(kind: KindRef, selection: Selection = {}): Promise<Sized[]> {
    const filter = filterOf(kind, selection);
    return this.query(`sized ${JSON.stringify(filter)}`, () => keysQuery(filter));
  }

  /** Like `summaries`, with only the refs. */
  async refs(kind: KindRef, selection: Selection = {}): Promise<string[]> {
    return (await this.sized(kind, selection)).map(({ key }) => refAt(key));
  }

  /** The storage keys of a term's holders. Many such reads share one statement, and equal ones their result. */
  keysHolding(term: string, range: KeyRange = everyKey): Promise<string[]> {
    return this.#batcher.among(`keys after ${range.after}`, term, (wanted) => holderKeysQuery(range, wanted));
  }

  /** Like `scan`, without the summaries. */
  filed(prefix: string, limit: number, after?: TermPosition): Promise<Filed[]> {
    return this.query(`filed ${JSON.stringify([prefix, limit, after])}`, () => filedQuery(prefix, limit, after));
  }

  /** The distinct terms that start with `prefix`. Many such reads share one statement. */
  termsUnder(prefix: string): Promise<string[]> {
    return this.#batcher.among("terms", prefix, termsUnderQuery);
  }

  /** Objects under the terms that start with `prefix`, by term and then by key. `_kind` types the result. */
  scan<Facts>(
    _kind: KindRef<KubeObject, Facts>,
    prefix: string,
    limit: number,
    after?: TermPosition,
  ): Promise<(TermPosition & { summary: Summary<Facts> })[]> {
    const id = `scan ${JSON.stringify([prefix, limit, after])}`;
    return this.query(id, () => scanQuery(prefix, limit, after) as Query<never>);
  }

  /** A tally's fields. One that is zero is missing. */
  tally(name: string): Promise<ReadonlyMap<string, number>> {
    return this.#batcher.among("tally", name, talliesQuery);
  }

  tallies(names: string[]): Promise<ReadonlyMap<string, number>[]> {
    return this.query(`tallies ${JSON.stringify(names)}`, () => talliesQuery(names));
  }

  /** Where a cursor stands. Many such reads share one statement. */
  cursor(name: string): Promise<Position> {
    return this.#batcher.among("cursor", name, positionsQuery);
  }

  /** The newest revision. */
  async head(): Promise<number> {
    return (await this.query("bounds", boundsQuery)).head;
  }

  /**
   * The changes to some resources after one revision and up to another, in order. It yields nothing if the log no longer
   * has them all, or if it would have to read more than `most` revisions, or very large objects.
   */
  async changesBetween(
    after: number,
    through: number,
    resources: string[],
    most: number,
  ): Promise<Change[] | undefined> {
    if (through < after) return undefined;
    const held = this.#store.heldChanges(after, through);
    const gapEnd = through - held.length;
    if (gapEnd - after > most) return undefined;
    const pages = await Promise.all(
      (gapEnd > after ? resources : []).map((resource) =>
        this.query(`log ${resource} ${after} ${gapEnd}`, () =>
          logQuery(this.#store.codec, after, keyRange(resource), gapEnd - after, bytesOfLog),
        ),
      ),
    );
    if (pages.some((page) => page.floor > after || page.through < gapEnd)) return undefined;
    const read = pages.flatMap(({ changes }) => changes.filter(({ revision }) => revision <= gapEnd));
    read.sort((a, b) => a.revision - b.revision);
    return [...read, ...held.filter(({ resource }) => resources.includes(resource))];
  }

  async exists(kind: KindRef, name: string): Promise<boolean> {
    return this.#batcher.among("exists", storageKey(kind, name), existQuery);
  }

  /** Whether any object holds the term. */
  isHeld(term: string): Promise<boolean> {
    return this.#batcher.among("held", term, heldQuery);
  }

  /** For a term with few holders, all of `_kind`. Many such reads share one statement. */
  holders<Facts>(_kind: KindRef<KubeObject, Facts>, term: string): Promise<Summary<Facts>[]> {
    return this.#batcher.among("holders", term, holdersQuery) as Promise<Summary<Facts>[]>;
  }

  /** Every kind, with views and with the unserved kind that each definition's objects are stored as. */
  kinds(): Promise<Kind[]> {
    return this.#catalog.all(this);
  }

  /** The kind that a reference names, if it is served. */
  kindOf(kind: KindRef): Kind | Promise<Kind | undefined> {
    return "schema" in kind ? (kind as Kind) : this.#catalog.byPlural(this, kind.apiVersion, kind.plural);
  }

  kindNamed(apiVersion: string, kind: string): Promise<Kind | undefined> {
    return this.#catalog.byKind(this, apiVersion, kind);
  }

  /** The kind that the object with this storage key is stored as. */
  kindAt(key: string): Promise<Kind | undefined> {
    return this.#catalog.byResource(this, addressOf(key).resource);
  }

  async current(key: string): Promise<Current | undefined> {
    const current =
      this.#assumed.get(key)?.current ??
      (await this.#batcher.among("object", key, (keys) => objectsAtQuery(this.#store.codec, keys)));
    if (current) return this.#note(current);
    this.#seen.set(key, undefined);
    return undefined;
  }

  /** The row as this reader last saw it, which is read now if it never did. */
  lastSeen(key: string): Current | undefined | Promise<Current | undefined> {
    return this.#seen.has(key) ? this.#seen.get(key) : this.current(key);
  }

  /** Adds any query to the next batch. Equal ids must mean equal queries. */
  query<Result>(id: string, make: () => Query<Result>): Promise<Result> {
    return this.#batcher.among(id, "", () => together(make()));
  }

  #inVersion(caller: Caller, kind: Kind | undefined, { stored }: Current): KubeObject | Promise<KubeObject> {
    return kind ? this.converter.fromStored(caller, kind, stored.object) : stored.object;
  }

  #note(row: Current): Current {
    const current = this.#store.recognize(row);
    this.#seen.set(row.stored.key, current);
    return current;
  }
}
