// How a sweep that is not thorough stays short, however many pods are unschedulable.

import { findCondition } from "../../model/conditions.ts";
import { refAt, refOf } from "../../registry/reader.ts";
import type { Page, PagePart } from "./page.ts";
import { queueOf, unschedulableQueue } from "./pod-index.ts";
import { pastLikes } from "./queue-index.ts";
import { longestRestMs, type Swept } from "./retries.ts";
import type { Round, Unplaced } from "./round.ts";

/** If a page would change more messages than this, they wait. Otherwise each new node would rewrite every pod. */
const fewMessages = 10;
/** Trying a node takes this share of the time that it takes to read a pod. */
const effortPerNode = 0.1;

function isOnlyReworded({ pod, message, nominatedNode }: Unplaced): boolean {
  if (queueOf(pod) !== unschedulableQueue || nominatedNode || pod.status.nominatedNodeName) return false;
  return findCondition(pod.status, "PodScheduled")?.message !== message;
}

/** The pods whose new messages are left to a thorough sweep. */
export function leftStale({ parts }: Page, { unplaced }: Round): Set<Unplaced> {
  const quick = parts.filter(({ backlog: { retries } }) => retries?.sweep && !retries.sweep.isThorough);
  const namespaces = new Set<string | undefined>(quick.map(({ backlog }) => backlog.namespace));
  const reworded = unplaced.filter((each) => namespaces.has(each.pod.metadata.namespace) && isOnlyReworded(each));
  return new Set(reworded.length > fewMessages ? reworded : []);
}

/** How far a backlog's part of a page takes its sweep. `rivals` is the number of other backlogs. */
export function sweptBy(part: PagePart, round: Round, stale: Set<Unplaced>, rivals: number): Swept | undefined {
  const { backlog, unschedulable, nextUnschedulable: next } = part;
  const sweep = backlog.retries?.sweep;
  if (!sweep) return undefined;
  const last = unschedulable.at(-1);
  const failure = last && round.unplaced.find(({ pod }) => refOf(pod) === refAt(last.key));
  const likeness = sweep.isThorough || failure?.pod.status.nominatedNodeName ? undefined : failure?.sharedBy;
  const past = last && likeness && pastLikes(last.term, likeness);
  const leap = past && next && next.term < past.term ? past : undefined;
  return {
    through: leap ?? (last ? { term: last.term, key: last.key } : sweep.after),
    isLast: !next,
    // With many backlogs, each one's sweep is a small part of the work that a change causes.
    effort: round.needsRest
      ? longestRestMs
      : unschedulable.length + Math.ceil(round.nodesRead * effortPerNode) + rivals,
    isStale: leap !== undefined || [...stale].some(({ pod }) => pod.metadata.namespace === backlog.namespace),
  };
}
