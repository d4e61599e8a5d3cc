import type { Causes } from "../functions/model/causes.ts";
import { addressOf } from "../functions/model/keys.ts";
import type { KubeObject, Summary } from "../functions/model/object.ts";
import type { IndexEntries, Stored } from "../functions/model/stored.ts";

/** An object as it stands, with what a write must know to replace it. */
export interface Current {
  stored: Stored;
  entries: string;
}

export function decodeEntries(entries: string): IndexEntries {
  return JSON.parse(entries);
}

/** Leaves out what the row's other columns say. */
export function encodeSummary({ metadata, facts }: Summary): string {
  const { uid, creationTimestamp, generation, deletionTimestamp, labels, ownerReferences, finalizers } = metadata;
  return JSON.stringify({
    metadata: { uid, creationTimestamp, generation, deletionTimestamp, labels, ownerReferences, finalizers },
    facts,
  });
}

export function decodeSummary(key: string, revision: number, text: string): Summary {
  const summary: Summary = JSON.parse(text);
  const { namespace, name } = addressOf(key);
  summary.metadata.name = name;
  if (namespace) summary.metadata.namespace = namespace;
  summary.metadata.resourceVersion = String(revision);
  return summary;
}

/** Between the limit on a write and what D1 holds: a full row can be marked as deleted, or get longer index entries. */
export const maxGrownRowBytes = 1_994_000;

const utf8 = new TextEncoder();
const bytesOf = (text: string): number => utf8.encode(text).length;

/**
 * A row that an earlier release filled may have no room for this release's entries. It then goes without its last
 * terms, or if need be without its tallies, and stays readable and deletable.
 */
export function entriesThatFit(entries: IndexEntries, body: string, summary: string): IndexEntries {
  const row = body + summary + JSON.stringify(entries);
  let excess = row.length * 3 > maxGrownRowBytes ? bytesOf(row) - maxGrownRowBytes : 0;
  if (excess <= 0) return entries;
  const terms = [...entries.terms];
  while (excess > 0 && terms.length > 0) excess -= bytesOf(JSON.stringify(terms.pop())) + 1;
  if (excess <= 0) return { ...entries, terms };
  return entries.tallies
    ? entriesThatFit({ version: entries.version, terms: entries.terms }, body, summary)
    : { ...entries, terms };
}

/** An object's next row. */
export interface NextRow {
  object: KubeObject;
  json: string;
  /** `json` in its stored format. */
  body: string;
  summary: string;
  /** The `state` fact of the summary. */
  state?: string;
  entries: IndexEntries;
  /** `entries` as JSON. */
  entriesText: string;
}

/** Replaces `before` with `after`, provided that `before` is still current. */
export interface RowWrite {
  key: string;
  before?: Current;
  after?: NextRow;
  cause?: Causes;
  /** In place of the batch's. */
  origin?: Origin;
}

/** Which commit a change belongs to. */
export interface Origin {
  id: string;
  atMs: number;
  actor: string;
  manager?: string;
}

/** For the columns `cause` and `other_causes`. The second holds the unlisted count, and then the revisions. */
export function causeColumns(cause: Causes | undefined): [number | null, string | null] {
  if (typeof cause !== "object") return [cause ?? null, null];
  return [cause.likeliest, JSON.stringify([cause.unlisted, ...cause.others])];
}

export function causesFrom(cause: unknown, otherCauses: unknown): Causes | undefined {
  if (otherCauses === null) return (cause as number | null) ?? undefined;
  const [unlisted, ...others] = JSON.parse(otherCauses as string);
  return { likeliest: cause as number, others, unlisted };
}
