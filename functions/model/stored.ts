import type { Causes } from "./causes.ts";
import { extended, parseJson, stringifyJson } from "./json.ts";
import type { KubeObject } from "./object.ts";

/** Counters by tally name and field. Values are whole numbers. */
export type Tallies = Record<string, Record<string, number>>;

/** The most that one object adds to a field. Sums then stay exact in JavaScript, and within 64 bits in SQL. */
export const largestTallyValue = 2 ** 36;

/** What one object adds to the indexes. Its row remembers this, so that any release can take it out again. */
export interface IndexEntries {
  version: number;
  terms: string[];
  tallies?: Tallies;
}

const metadataOpening = '"metadata":{';

/** An object's body: `kind`, `apiVersion` and `metadata` first, and no `resourceVersion`. */
export function serializeBody({ kind, apiVersion, metadata, ...rest }: KubeObject): string {
  return stringifyJson({ kind, apiVersion, metadata: extended(metadata, { resourceVersion: undefined }), ...rest });
}

/** One revision of one object. Its `object` is shared between readers: clone it before changing it. */
export class Stored<T extends KubeObject = KubeObject> {
  readonly key: string;
  readonly revision: number;
  /** As `serializeBody` wrote it. */
  readonly body: string;
  #object: T | undefined;

  constructor(key: string, revision: number, body: string, object?: T) {
    this.key = key;
    this.revision = revision;
    this.body = body;
    this.#object = object;
  }

  get object(): T {
    this.#object ??= parseJson(this.json()) as T;
    return this.#object;
  }

  /** The object as JSON, without parsing it. `head` replaces the text before `"metadata"`. */
  json(revision: number = this.revision, head?: string): string {
    const at = this.body.indexOf(metadataOpening);
    const rest = this.body.slice(at + metadataOpening.length);
    return `${head ?? this.body.slice(0, at)}${metadataOpening}"resourceVersion":"${revision}",${rest}`;
  }
}

/** One row of the log. `before` is absent for a creation, and `after` for a deletion. */
export interface Change<T extends KubeObject = KubeObject> {
  revision: number;
  key: string;
  resource: string;
  atMs: number;
  /** A user's name, or `system:reconciler:NAME`. */
  actor: string;
  /** A request's field manager, or else the program in its user agent. */
  manager?: string;
  cause?: Causes;
  before?: Stored<T>;
  after?: Stored<T>;
}

/** The length of its two bodies. */
export function bytesOfChange({ before, after }: Change): number {
  return (before?.body.length ?? 0) + (after?.body.length ?? 0);
}

/** A condition that must hold when a batch commits. */
export type Guard =
  /** The object is at this revision; 0 means that it is absent. */
  | { key: string; revision: number }
  /** The object holds this index term. */
  | { key: string; holds: string }
  /** No object holds this index term. */
  | { unheld: string }
  /** A tally's field lies within these bounds; a missing one is 0. */
  | { tally: string; field: string; min: number; max: number }
  /** A tally's field has this value. Unlike the writes under `tally`, those under this guard may share a batch. */
  | { steady: string; field: string; value: number }
  /**
   * For a tally whose fields are JSON objects, and whose values count them: the total of their member `amount`, or
   * their number without one, is at most `max`. It skips those whose `group` is left out, and the amounts of those whose
   * `untilMs` is before `atMs`.
   */
  | { shapes: string; amount?: string; leftOut: string[]; atMs: number; max: number };
