import { Pod } from "../kinds/pod/pod.ts";
import { revisionsOf } from "../model/causes.ts";
import type { Chain } from "../model/history-replies.ts";
import { equal } from "../model/json.ts";
import { isDeleting, type KubeObject } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import { queueOf } from "../reconcilers/scheduler/pod-index.ts";
import { scheduler } from "../reconcilers/scheduler/scheduler.ts";
import { reconcilerUser } from "../runner/reconciler.ts";
import type { Trail } from "./trail.ts";
import { beginsDeletion } from "./wording.ts";

/** The next change back, or why there is none. */
type Earlier = Change | Chain["origin"];

function orEnd(trail: Trail, found: Change | undefined): Earlier {
  return found ?? (trail.isSpent ? "limit" : "pruned");
}

function isByReconciler({ actor }: Change): boolean {
  return actor.startsWith(reconcilerUser("").username);
}

function withoutStatus({ status, metadata, ...rest }: KubeObject): object {
  const { managedFields, resourceVersion, ...wanted } = metadata;
  return { ...rest, metadata: wanted };
}

function isStatusOnly({ before, after }: Change): boolean {
  return Boolean(before && after && equal(withoutStatus(before.object), withoutStatus(after.object)));
}

/** Leaves out the status, and what reconcilers note on an object without changing its generation. */
function isEdit(change: Change): boolean {
  const [was, is] = [change.before, change.after].map((stored) => stored?.object.metadata.generation);
  return !isStatusOnly(change) && !(isByReconciler(change) && was !== undefined && was === is);
}

function endsDeletion({ before, after }: Change): boolean {
  return Boolean(!after && before && isDeleting(before.object));
}

/** The scheduler has one key for all pods, so the cause that it records may concern another pod of the same batch. */
function isFirstSchedulingAttempt({ actor, resource, before }: Change): boolean {
  const isScheduler = actor === reconcilerUser(scheduler.name).username && resource === Pod.resource;
  return isScheduler && before !== undefined && queueOf(before.object as Pod) === "new";
}

/** The log names a cause only for reconcilers. What a kubelet or an operator reports follows from the object itself. */
async function causeOf(trail: Trail, change: Change): Promise<Earlier> {
  if (endsDeletion(change)) return orEnd(trail, await trail.latest(change, beginsDeletion));
  if (isFirstSchedulingAttempt(change)) return orEnd(trail, await trail.at(change.before?.revision ?? 0));
  if (change.cause !== undefined) return orEnd(trail, await trail.at(revisionsOf(change.cause)[0] as number));
  if (isByReconciler(change)) return "unrecorded";
  if (!change.actor.startsWith("system:") || !isStatusOnly(change)) return "request";
  return orEnd(trail, await trail.latest(change, (each) => !isStatusOnly(each)));
}

/** Visits a change and then each of its causes, going back. Yields why that ended. */
export async function followCauses(
  trail: Trail,
  start: Earlier,
  visit: (change: Change) => Promise<void>,
): Promise<Chain["origin"]> {
  let next = start;
  for (; typeof next !== "string"; next = await causeOf(trail, next)) await visit(next);
  return next;
}

/** What is worth explaining about an object whose newest kept change is `last`. */
export async function turningPoints(trail: Trail, last: Change | undefined): Promise<[Chain["explains"], Earlier][]> {
  if (!last) return [["creation", "pruned"]];
  const points: [Chain["explains"], Earlier][] = [["creation", orEnd(trail, await trail.creationOf(last))]];
  if (!last.after) return [...points, ["deletion", last]];
  if (isDeleting(last.after.object)) {
    return [...points, ["deletion", orEnd(trail, await trail.latest(last, beginsDeletion))]];
  }
  const edit = await trail.latest(last, isEdit);
  return edit?.before ? [...points, ["change", edit]] : points;
}
