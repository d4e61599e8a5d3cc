import { sizesQuery } from "../../db/key-queries.ts";
import type { Admitted } from "../registry/batch.ts";
import { type Reader, refOf, storageKey } from "../registry/reader.ts";
import { type Plan, type Reconciler, subjectOf } from "./reconciler.ts";

/** How many bytes of bodies one run should handle. */
export const bytesPerRun = 4_000_000;

/** So few objects fit in memory whatever their size, and are not worth a query. */
const fewObjects = 8;

/** The length of each body, by storage key. Nothing if they are few. */
async function weighObjects(read: Reader, keys: string[]): Promise<Map<string, number>> {
  return keys.length > fewObjects ? read.query(`sizes ${keys}`, () => sizesQuery(keys)) : new Map();
}

/** Targets that a plan knows only by their summaries. Admission loads their bodies, all at once. */
function unreadTargets({ writes = [] }: Plan): string[] {
  const keys = writes.flatMap((write) =>
    (write.verb === "update" || write.verb === "delete") && !("apiVersion" in write.target)
      ? storageKey(write.kind, refOf(write.target))
      : [],
  );
  return [...new Set(keys)];
}

/** The index rows of labels and owners that a plan's deletions take with them. A single deletion cannot be made smaller. */
function termsDropped({ writes = [] }: Plan): number {
  const deleted = writes.flatMap((write) => (write.verb === "delete" ? write.target.metadata : []));
  const counts = deleted.map((each) => Object.keys(each.labels ?? {}).length + (each.ownerReferences?.length ?? 0));
  return counts.length < 2 ? 0 : counts.reduce((sum, count) => sum + count);
}

/** For each plan, how many bytes its admission will load, and what its deletions cost besides. */
export async function weighPlans(read: Reader, plans: Plan[]): Promise<number[]> {
  const targets = plans.map(unreadTargets);
  const sizes = await weighObjects(read, targets.flat());
  return plans.map((plan, at) =>
    (targets[at] ?? []).reduce((sum, key) => sum + (sizes.get(key) ?? 0), termsDropped(plan) * bytesPerTerm),
  );
}

/** For each key, the length of its subject's body, which `observe` is likely to load. */
export async function weighSubjects(read: Reader, reconciler: Reconciler, keys: string[]): Promise<number[]> {
  const subjects = keys.map((key) => subjectOf(reconciler, key)).map((named) => (named ? storageKey(...named) : ""));
  const sizes = await weighObjects(read, subjects.filter(Boolean));
  return subjects.map((key) => sizes.get(key) ?? 0);
}

/** An index row takes about as long to write as this many bytes of a body. */
const bytesPerTerm = 800;

export function weighWrites(writes: Admitted[]): number {
  let bytes = 0;
  for (const { row } of writes) {
    const { before, after } = row ?? {};
    // Entries as JSON take about 40 bytes for each term.
    const entries = Math.abs((after?.entriesText.length ?? 0) - (before?.entries.length ?? 0));
    bytes += (before?.stored.body.length ?? 0) + (after?.json.length ?? 0) + (entries / 40) * bytesPerTerm;
  }
  return bytes;
}
