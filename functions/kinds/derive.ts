import { foregroundFinalizer, orphanFinalizer } from "../model/finalizers.ts";
import { hash32 } from "../model/hash.ts";
import { own, setOwn } from "../model/json.ts";
import { memoized } from "../model/memoized.ts";
import type { KubeObject, Summary } from "../model/object.ts";
import { isDeleting } from "../model/object.ts";
import type { IndexEntries, Tallies } from "../model/stored.ts";
import { largestTallyValue } from "../model/stored.ts";
import {
  awaitsDependentsTerm,
  fieldTerm,
  idOf,
  labelTerm,
  openTerm,
  ownerId,
  ownerTerm,
  uidTerm,
} from "../model/terms.ts";
import type { Kind, KindRef } from "./kind.ts";

/** Raise this when a release changes the entries that every object has, or a kind's own facts. */
const baseVersion = 2;

/** Its `revision` is the index version that rows have, or are being given as far as its `progress`. */
export const indexCursor = "@index";

/** What a reconciler, a route or a step needs to find objects by. It must follow from the object alone, not even the time. */
export interface Index<T extends KubeObject = KubeObject, Facts = unknown> {
  name: string;
  /** Raise it when a release changes what the index yields. Adding or removing one also rebuilds the stored rows. */
  version?: number;
  kinds: KindRef<T>[] | "*";
  /** Added to the summary's facts, beside the kind's own and those of other indexes. */
  facts?(object: T): Partial<Facts>;
  terms?(object: T, summary: Summary<Facts>): string[];
  /** What several indexes give to one field adds up. */
  tallies?(object: T, summary: Summary<Facts>, kind: KindRef): Tallies | undefined;
}

/** Lets a write require, through `openTerm`, that its parent of this kind is not being deleted. */
export function openIndex(kind: KindRef): Index {
  const terms = (parent: KubeObject): string[] => (isDeleting(parent) ? [] : [openTerm(parent.metadata.uid)]);
  return { name: `open ${kind.resource}`, kinds: [kind], terms };
}

/** With the kind's own facts only. */
export function summaryOf<T extends KubeObject, Facts>(kind: Kind<T, Facts>, object: T): Summary<Facts> {
  return { metadata: object.metadata, facts: kind.facts?.(object) as Facts };
}

function addTallies(sums: Tallies, given: Tallies | undefined): void {
  for (const name in given) {
    for (const field in given[name]) {
      const value = given[name][field];
      if (!value) continue;
      sums[name] ??= {};
      setOwn(sums[name], field, Math.min((own(sums[name], field) ?? 0) + value, largestTallyValue));
    }
  }
}

function commonTerms(kind: Kind, object: KubeObject): Set<string> {
  const { uid, labels, finalizers } = object.metadata;
  const terms = new Set<string>();
  for (const key in labels) terms.add(labelTerm(key, labels[key] as string));
  if (kind.resource !== "events" && !isDeleting(object)) terms.add(uidTerm(uid));
  if (isDeleting(object) && finalizers?.some((name) => name === orphanFinalizer || name === foregroundFinalizer)) {
    terms.add(awaitsDependentsTerm(idOf(object)));
  }
  for (const path in kind.fields) {
    const field = kind.fields[path];
    if (field?.indexed) terms.add(fieldTerm(path, field.of(object)));
  }
  return terms;
}

/** Derives what is stored beside an object's body. */
export class Indexer {
  /** Names this set of indexes. */
  readonly version: number;
  readonly #indexesOf: (kind: Kind) => Index[];

  constructor(indexes: Index[]) {
    const names = indexes.map(({ name, version = 1 }) => `${name} ${version}`).sort();
    // Every row repeats it, so it is kept short.
    this.version = 100_000 + (hash32([baseVersion, ...names].join()) % 900_000);
    this.#indexesOf = memoized((kind: Kind) =>
      indexes.filter(({ kinds }) => kinds === "*" || kinds.some(({ resource }) => resource === kind.resource)),
    );
  }

  /** Whether some rows may still have the entries of another version. Tallies and terms cannot be relied on then. */
  isStale(cursorOf: (name: string) => { revision: number; progress?: string }): boolean {
    const { revision, progress } = cursorOf(indexCursor);
    return revision !== this.version || progress !== undefined;
  }

  /** `kind` is the one that the object is stored as. */
  derive(kind: Kind, object: KubeObject): { summary: Summary; entries: IndexEntries } {
    const indexes = this.#indexesOf(kind);
    const summary = summaryOf(kind, object);
    // A kind's own facts may be a part of the object itself.
    const facts = Object.assign({}, summary.facts);
    for (const index of indexes) Object.assign(facts, index.facts?.(object));
    summary.facts = facts;
    const terms = commonTerms(kind, object);
    const tallies: Tallies = {};
    for (const index of indexes) {
      for (const term of index.terms?.(object, summary) ?? []) terms.add(term);
      addTallies(tallies, index.tallies?.(object, summary, kind));
    }
    // These come last, since `entriesThatFit` cuts the list short.
    const { namespace, ownerReferences = [] } = object.metadata;
    for (const owner of ownerReferences) terms.add(ownerTerm(ownerId(namespace, owner.uid)));
    const counted = Object.keys(tallies).length > 0 ? tallies : undefined;
    return { summary, entries: { version: this.version, terms: [...terms], tallies: counted } };
  }
}
