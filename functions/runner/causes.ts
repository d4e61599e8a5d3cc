import { type Causes, joinCauses } from "../model/causes.ts";
import { equal } from "../model/json.ts";
import type { Change } from "../model/stored.ts";
import { storageKey } from "../registry/reader.ts";
import { type Reconciler, reconcilerUser, subjectOf } from "./reconciler.ts";

/** What a change that named a key may have led to the key's writes. The weightier it is, the likelier. */
export interface Lead {
  cause: Causes | undefined;
  weight: number;
}

/** A report, such as a new status, is less likely to be what a reconciler acts on than a wish is. */
const weights = { ownReport: 0, noteOnSubject: 1, report: 2, ownWish: 3, wish: 4, arrivalOrEnd: 5, wishForSubject: 6 };

function keepsItsWishes({ before, after }: Change): boolean {
  const [was, is] = [before?.object.metadata, after?.object.metadata];
  return (
    is?.generation !== undefined && was?.generation === is.generation && was.deletionTimestamp === is.deletionTimestamp
  );
}

function isWish(change: Change): boolean {
  return !keepsItsWishes(change) || !equal(change.before?.object.metadata.labels, change.after?.object.metadata.labels);
}

function weightOf(change: Change, isSubject: boolean): number {
  const [was, is] = [change.before?.object, change.after?.object];
  if (isSubject && keepsItsWishes(change) && equal(was?.status, is?.status)) return weights.noteOnSubject;
  if (!isWish(change)) return weights.report;
  if (isSubject) return weights.wishForSubject;
  const stays = was && is && was.metadata.deletionTimestamp === is.metadata.deletionTimestamp;
  return stays ? weights.wish : weights.arrivalOrEnd;
}

/**
 * A reconciler's own write brings it back to unfinished work, which keeps the cause that it had. The exception is a
 * deletion by one without a subject, such as the garbage collector: that is a step of a cascade.
 */
export function leadIn(reconciler: Reconciler, change: Change, key?: string): Lead {
  if (change.actor === reconcilerUser(reconciler.name).username && (change.after || reconciler.subject)) {
    return { cause: change.cause, weight: isWish(change) ? weights.ownWish : weights.ownReport };
  }
  const subject = key === undefined ? undefined : subjectOf(reconciler, key);
  const isSubject = subject?.[0].resource === change.resource && storageKey(...subject) === change.key;
  return { cause: change.revision || undefined, weight: weightOf(change, isSubject) };
}

export function isWishForSubject(lead: Lead | undefined): boolean {
  return lead?.weight === weights.wishForSubject;
}

/** Among equals the first is the likeliest, but for wishes for the key's own object, where the latest is. */
export function joinLeads(leads: Lead[]): Lead {
  if (leads.length === 1) return leads[0] as Lead;
  const ranked = [...leads.filter(isWishForSubject).reverse(), ...leads.filter((lead) => !isWishForSubject(lead))];
  ranked.sort((a, b) => b.weight - a.weight);
  const { weight } = ranked[0] as Lead;
  // What led to its own last report has been acted on.
  const open = ranked.filter((lead) => lead.weight > weights.ownReport || lead.weight === weight);
  return { cause: joinCauses(open.map(({ cause }) => cause)), weight };
}
