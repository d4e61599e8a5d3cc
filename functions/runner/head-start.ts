// What spares a small run its round trips to a store that is far away.
import { decodeSummary, encodeSummary } from "../../db/rows.ts";
import { addressOf } from "../model/keys.ts";
import type { Change } from "../model/stored.ts";
import { storageKey } from "../registry/reader.ts";
import type { Admitter } from "./admit-writes.ts";
import type { KeyWork } from "./key-work.ts";
import { subjectOf } from "./reconciler.ts";

/** A larger run has its round trips for many keys at once. */
const mostKeys = 8;
const mostBytes = 100_000;

/**
 * Takes each key's subject from `recent`, the end of the log, and starts the reads that a write of its status needs.
 * If the subject has changed since, the batch's guard on it fails, and the change brings the key back.
 */
export function giveHeadStart(
  { services, reconciler, read, batch }: Admitter,
  works: KeyWork[],
  recent: Change[],
): void {
  const { store, catalog, indexer, pipeline } = services;
  if (!store.isFar || reconciler.isForeign || works.length > mostKeys) return;
  for (const work of works) {
    const subject = subjectOf(reconciler, work.key);
    const kind = subject && catalog.builtInAt(subject[0].apiVersion, subject[0].plural);
    if (!kind || kind.view) continue;
    const key = storageKey(...subject);
    const { namespace } = addressOf(key);
    pipeline.readAhead(batch.context.read, { kind, namespace }, { verb: "update", subresource: "status" });
    // A key that has met a conflict has a timer, and so does not meet the same one again.
    const stored = work.timer ? undefined : recent.findLast((change) => change.key === key)?.after;
    if (!stored || stored.body.length > mostBytes) continue;
    const { summary, entries } = indexer.derive(kind, stored.object);
    read.assume(
      { stored, entries: JSON.stringify(entries) },
      decodeSummary(key, stored.revision, encodeSummary(summary)),
    );
  }
}
