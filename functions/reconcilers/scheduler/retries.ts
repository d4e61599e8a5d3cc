import type { TermPosition } from "../../../db/object-queries.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import { awaitedNodeOf, podMark, queueOf, unschedulableQueue } from "./pod-index.ts";
import type { Round } from "./round.ts";

/** Where things stand with a namespace's unschedulable pods. A sweep tries each of them again, some in each plan. */
export interface Retries {
  /** The fingerprint of the cluster in which they do not fit. Without one, a sweep is owed. */
  checkedIn?: number;
  /**
   * Set while a sweep is under way. `effort` measures the pods and nodes that it has read. Unless it is thorough, it passes
   * over pods that are like one that has just failed, and leaves their messages as they are if many would change.
   */
  sweep?: { after?: TermPosition; effort: number; isThorough?: boolean };
  /** Since when some of their messages may be out of date. A thorough sweep will correct them. */
  staleSinceMs?: number;
  /** Some of them might fit once another pod is bound. */
  awaitsPeers?: boolean;
  /** No sweep starts before this time. */
  restUntilMs?: number;
}

/** How far a page takes a sweep. */
export interface Swept {
  through: TermPosition | undefined;
  isLast: boolean;
  effort: number;
  /** It passed over pods, or left their messages as they were. */
  isStale: boolean;
}

/** As often as upstream tries an unschedulable pod again if nothing that could help it happens. */
const longestStaleMs = 300_000;

function correctionAt({ staleSinceMs }: Retries, now: number): number {
  if (staleSinceMs === undefined) return Number.POSITIVE_INFINITY;
  // A later time was noted before the clock stepped back.
  return staleSinceMs > now ? now : staleSinceMs + longestStaleMs;
}

/** A sweep that took more effort than this is followed by a rest, of a millisecond for each unit. */
const slightEffort = 500;
export const longestRestMs = 10_000;

/** As a plan starts, for a namespace that has unschedulable pods. */
export function retriesNow(retries: Retries, fingerprint: number, now: number): Retries {
  if (!retries.sweep && correctionAt(retries, now) <= now)
    return { checkedIn: fingerprint, sweep: { effort: 0, isThorough: true } };
  if (retries.checkedIn === fingerprint) return retries;
  const restMs = (retries.restUntilMs ?? 0) - now;
  // A longer rest began before the clock stepped back.
  const mayStart = !retries.sweep && (restMs <= 0 || restMs > longestRestMs);
  if (!mayStart) return { ...retries, checkedIn: undefined };
  return { checkedIn: fingerprint, staleSinceMs: retries.staleSinceMs, sweep: { effort: 0 } };
}

/** What one plan has done to the fingerprint. */
export interface Effect {
  /** By how much those of its own writes that make room for nobody will move the fingerprint. */
  ownChange: number;
  /** Others changed the cluster while it read them. */
  sawChange: boolean;
  hasPlaced: boolean;
}

export function effectOf({ placed, unplaced }: Round, sawChange: boolean): Effect {
  let ownChange = 0;
  function add(pod: Pod, node: string | undefined, mark: number): void {
    const awaitedNode = awaitedNodeOf(pod);
    // The room that was kept for it is now free for others.
    if (awaitedNode && awaitedNode !== node) return;
    ownChange += mark - (queueOf(pod) === unschedulableQueue ? podMark(pod, { awaitedNode }) : 0);
  }
  for (const { pod, node, usage } of placed) add(pod, node, podMark(pod, { node, claims: usage }));
  for (const { pod, nominatedNode } of unplaced) add(pod, nominatedNode, podMark(pod, { awaitedNode: nominatedNode }));
  return { ownChange, sawChange, hasPlaced: placed.length > 0 };
}

export function retriesAfter(retries: Retries, effect: Effect, swept: Swept | undefined, now: number): Retries {
  const { awaitsPeers } = retries;
  const isOutdated = effect.sawChange || (awaitsPeers && effect.hasPlaced);
  const checkedIn = isOutdated || retries.checkedIn === undefined ? undefined : retries.checkedIn + effect.ownChange;
  if (!swept) return { ...retries, checkedIn };
  const effort = (retries.sweep?.effort ?? 0) + swept.effort;
  const staleSinceMs = retries.staleSinceMs ?? (swept.isStale ? now : undefined);
  if (!swept.isLast)
    return { checkedIn, awaitsPeers, staleSinceMs, sweep: { ...retries.sweep, after: swept.through, effort } };
  return {
    checkedIn,
    awaitsPeers,
    staleSinceMs,
    restUntilMs: effort > slightEffort ? now + Math.min(effort, longestRestMs) : undefined,
  };
}

/** When there is work for the unschedulable pods that no change will announce. */
export function nextSweepMs(retries: Retries | undefined, now: number): number {
  if (!retries) return Number.POSITIVE_INFINITY;
  if (retries.sweep) return now;
  const owedAt = retries.checkedIn === undefined ? (retries.restUntilMs ?? now) : Number.POSITIVE_INFINITY;
  return Math.max(now, Math.min(owedAt, correctionAt(retries, now)));
}
