import { Pod } from "../kinds/pod/pod.ts";
import { revisionsOf, unlistedOf } from "../model/causes.ts";
import type { Chain, Link } from "../model/history-replies.ts";
import type { Change } from "../model/stored.ts";
import { queueOf } from "../reconcilers/scheduler/pod-index.ts";
import { scheduler } from "../reconcilers/scheduler/scheduler.ts";
import { reconcilerUser } from "../runner/reconciler.ts";
import { beginsDeletion, endsDeletion, isByReconciler, isStatusOnly } from "./changes.ts";
import { inferCause, type Sources } from "./inference.ts";
import type { Trail } from "./trail.ts";

/** What led to a change. */
export interface Reasons {
  basis: Link["basis"];
  /** The likeliest first. */
  revisions: number[];
  /** How many more are possible, which the log does not name. */
  unlisted: number;
}

/** Why nothing leads to a change. */
export type Origin = Chain["origin"];

export function endOf(trail: Trail): Origin {
  return trail.isSpent ? "limit" : "pruned";
}

function only(basis: Link["basis"], revision: number): Reasons {
  return { basis, revisions: [revision], unlisted: 0 };
}

/** The scheduler has one key for all pods, so the causes that it records may concern other pods of the same batch. */
function isFirstSchedulingAttempt({ actor, resource, before }: Change): boolean {
  const isScheduler = actor === reconcilerUser(scheduler.name).username && resource === Pod.resource;
  return isScheduler && before !== undefined && queueOf(before.object as Pod) === "new";
}

/** The causes as the log has them, or as they are inferred. For a reconciler's write it mostly reads nothing. */
export async function reasonsFor(sources: Sources, change: Change): Promise<Reasons | Origin> {
  const { trail } = sources;
  if (endsDeletion(change)) {
    const start = await trail.latest(change, beginsDeletion);
    return start ? only("recorded", start.revision) : endOf(trail);
  }
  if (isFirstSchedulingAttempt(change)) return only("recorded", change.before?.revision ?? 0);
  const revisions = revisionsOf(change.cause);
  if (revisions.length > 0)
    return { basis: revisions.length > 1 ? "possible" : "recorded", revisions, unlisted: unlistedOf(change.cause) };
  if (isByReconciler(change)) return "unrecorded";
  const inferred = await inferCause(sources, change);
  return inferred ? only("inferred", inferred.revision) : trail.isSpent ? "limit" : "request";
}

/** Whether `later` came about through `earlier` alone. */
async function followsFrom(sources: Sources, later: number, earlier: number): Promise<boolean> {
  let revision = later;
  while (revision > earlier) {
    const change = await sources.trail.at(revision);
    const reasons = change && (await reasonsFor(sources, change));
    if (typeof reasons !== "object") return false;
    if (reasons.revisions.includes(earlier)) return true;
    revision = reasons.revisions[0] as number;
  }
  return false;
}

/**
 * Possible causes that lie on one path are no rivals. A status sums up all that has happened, so it follows from the
 * last of them. Any other write is owed to the first, whose work it continues.
 */
export async function narrowed(sources: Sources, change: Change, reasons: Reasons): Promise<Reasons> {
  const [first, ...others] = reasons.revisions;
  let likeliest = first as number;
  const rivals: number[] = [];
  for (const other of others.sort((a, b) => a - b)) {
    const [earlier, later] = [Math.min(other, likeliest), Math.max(other, likeliest)];
    if (!(await followsFrom(sources, later, earlier))) rivals.push(other);
    else if (isStatusOnly(change)) likeliest = later;
  }
  const isCertain = reasons.basis === "possible" && rivals.length + reasons.unlisted === 0;
  return { ...reasons, basis: isCertain ? "recorded" : reasons.basis, revisions: [likeliest, ...rivals] };
}
