import { pageQuery } from "../../db/object-queries.ts";
import type { Cursor } from "../../db/progress.ts";
import { addressOf, compareKeys, everyKey, type KeyRange, keyRange } from "../model/keys.ts";
import { messageOf } from "../model/logger.ts";
import type { Change } from "../model/stored.ts";
import type { Feed } from "../registry/feed.ts";
import { Reader, ReadFailure } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import { joinLeads, type Lead, leadIn } from "./causes.ts";
import type { OnOutsideCall } from "./outside.ts";
import { type Reconciler, reconcilerUser } from "./reconciler.ts";
import type { Keys, Lookup } from "./triggers.ts";

/** What a run takes on, and where its cursor stands once that is committed. */
export interface Intake extends Pick<Cursor, "revision" | "progress"> {
  keys: Map<string, Lead>;
  /** Finding them took a read. */
  hasLookedUp?: boolean;
}

const changesPerRun = 2000;
const relistRows = 500;
const relistBytes = 4_000_000;

/** A trigger that throws on one object must not stop the cursor. */
export function keysFor({ name, triggers, onFailure }: Reconciler, change: Change, log: Services["log"]): Keys {
  let keys: Keys = [];
  for (const trigger of triggers) {
    if (trigger.resource !== undefined && trigger.resource !== change.resource) continue;
    try {
      const found = trigger.keys(change);
      keys = keys.length === 0 ? found : keys.concat(found);
    } catch (error) {
      log("error", "a trigger failed", { reconciler: name, object: change.key, error: messageOf(error) });
      onFailure?.(error);
    }
  }
  return keys;
}

async function keysOfChanges(
  services: Services,
  reconciler: Reconciler,
  changes: Change[],
  onOutsideCall: OnOutsideCall,
  onOnlyLookups?: () => void,
): Promise<Pick<Intake, "keys" | "hasLookedUp">> {
  const leads = new Map<string, Lead[]>();
  /** With the weightiest change that asked for each. */
  const lookups = new Map<string, { lookup: Lookup; change: Change; weight: number; all: Lead[] }>();
  const add = (key: string, ...more: Lead[]): void => {
    if (!leads.get(key)?.push(...more)) leads.set(key, more);
  };
  const addLookup = (lookup: Lookup, change: Change): void => {
    const lead = leadIn(reconciler, change);
    const { weight = -1, all = [] } = lookups.get(lookup.id) ?? {};
    all.push(lead);
    if (lead.weight > weight) lookups.set(lookup.id, { lookup, change, weight: lead.weight, all });
  };
  for (const change of changes) {
    for (const found of keysFor(reconciler, change, services.log)) {
      if (typeof found === "string") add(found, leadIn(reconciler, change, found));
      else addLookup(found, change);
    }
  }
  if (leads.size === 0 && lookups.size > 0) onOnlyLookups?.();
  const read = new Reader(services.store, services.catalog);
  await Promise.all(
    [...lookups.values()].map(async ({ lookup, change, all }) => {
      const joined = joinLeads(all);
      try {
        for (const key of await lookup.find(read, onOutsideCall)) add(key, leadIn(reconciler, change, key), joined);
      } catch (error) {
        if (error instanceof ReadFailure) throw error;
        services.log("error", "a lookup failed", { reconciler: reconciler.name, error: messageOf(error) });
        reconciler.onFailure?.(error);
      }
    }),
  );
  const keys = new Map([...leads].map(([key, all]) => [key, joinLeads(all)]));
  return { keys, hasLookedUp: lookups.size > 0 };
}

function rangesOf({ triggers }: Reconciler): KeyRange[] {
  const ranges = triggers.map(({ resource }) => (resource === undefined ? everyKey : keyRange(resource)));
  return ranges.includes(everyKey) ? [everyKey] : ranges.sort((a, b) => compareKeys(a.after, b.after));
}

/** Shows the next page of stored objects to the triggers as creations, which also finds keys that are only referred to. */
async function relist(
  services: Services,
  reconciler: Reconciler,
  revision: number,
  after: string,
  onOutsideCall: OnOutsideCall,
): Promise<Intake> {
  const range = rangesOf(reconciler).find(({ before }) => compareKeys(after, before) < 0);
  if (!range) return { keys: new Map(), revision };
  const rest = { after: compareKeys(after, range.after) > 0 ? after : range.after, before: range.before };
  const { store } = services;
  const { items, cutAt } = await store.read(pageQuery(store.codec, { range: rest, limit: relistRows }, relistBytes));
  const creations = items.map(
    (stored): Change => ({
      revision: 0,
      key: stored.key,
      resource: addressOf(stored.key).resource,
      atMs: 0,
      actor: "",
      after: stored,
    }),
  );
  return {
    ...(await keysOfChanges(services, reconciler, creations, onOutsideCall)),
    revision,
    progress: cutAt ?? range.before,
  };
}

/**
 * Reads on from a cursor. One that pruning has overtaken moves to `head`, and relists. `onOnlyLookups` is told if it
 * takes a read to find out whether there is any key.
 */
export async function takeIn(
  services: Services,
  feed: Feed,
  reconciler: Reconciler,
  { revision, progress }: Pick<Cursor, "revision" | "progress">,
  head: number,
  onOutsideCall: OnOutsideCall,
  onOnlyLookups?: () => void,
): Promise<Intake> {
  if (progress !== undefined) return relist(services, reconciler, revision, progress, onOutsideCall);
  const { changes, through, floor } = await feed.changesAfter(revision, changesPerRun);
  if (revision < floor) return relist(services, reconciler, head, "", onOutsideCall);
  return { ...(await keysOfChanges(services, reconciler, changes, onOutsideCall, onOnlyLookups)), revision: through };
}

/** A plan reads current state, so it may also act on changes that landed after its intake. These are their revisions by key. */
export function lateCauses(services: Services, reconciler: Reconciler, late: Change[]): Map<string, number[]> {
  const byKey = new Map<string, number[]>();
  for (const change of late) {
    if (change.actor === reconcilerUser(reconciler.name).username) continue;
    for (const key of keysFor(reconciler, change, services.log)) {
      if (typeof key === "string" && !byKey.get(key)?.push(change.revision)) byKey.set(key, [change.revision]);
    }
  }
  return byKey;
}
