// Each namespace's pods wait in a backlog of their own, and the backlogs take turns.
// So no flood holds up another namespace.

import { type Filed, firstTermsQuery } from "../../../db/key-queries.ts";
import type { Reader } from "../../registry/reader.ts";
import { fullSlice } from "../../runner/key-work.ts";
import type { KeyContext } from "../../runner/reconciler.ts";
import { PlanReader } from "./plan-reader.ts";
import { namespaceQueuePrefix, parseQueueTerm, type Queue, queuePrefix, unschedulableQueue } from "./pod-index.ts";
import { type Retries, retriesNow } from "./retries.ts";
import { asOf, isFull, markOfPod, releaseAt, type SetAside } from "./set-aside.ts";

/** What the scheduler remembers of a namespace's waiting pods. */
export interface BacklogMemo {
  namespace: string;
  /** Present while some of them are unschedulable. */
  retries?: Retries;
  aside?: SetAside;
  /** Set after a page with its pods was too heavy: it then gets pages to itself, of this many pods. */
  pageSize?: number;
}

export interface Backlog extends BacklogMemo {
  /** The priority of the first new pod that is not set aside, if there is one. */
  firstNew?: number;
  /** The same for the unschedulable pods, while a sweep is under way. */
  firstUnschedulable?: number;
}

/** The first pods in one of a backlog's queues, without those that are set aside. */
export async function readQueue(
  read: Reader,
  { namespace, aside, retries }: BacklogMemo,
  queue: Queue,
  count: number,
): Promise<Filed[]> {
  const marks = new Set(aside?.marks);
  const after = queue === unschedulableQueue ? retries?.sweep?.after : undefined;
  const entries = await read.filed(namespaceQueuePrefix(queue, namespace), count + marks.size, after);
  return entries.filter(({ key, term }) => !marks.has(markOfPod(key, parseQueueTerm(term).createdAt))).slice(0, count);
}

/** By namespace, the priority of its first pod in a queue. */
async function firstPriorities(read: Reader, queue: Queue): Promise<Map<string, number>> {
  const terms = await read.query(`firsts ${queue}`, () => firstTermsQuery(queuePrefix(queue)));
  return new Map(terms.map(parseQueueTerm).map(({ namespace, priority }) => [namespace, priority]));
}

/** The backlogs that one key serves, by name, the namespaces of the others, and the reader for the rest of the plan. */
export async function readBacklogs(
  read: Reader,
  memos: BacklogMemo[],
  now: number,
  isServed: (namespace: string) => boolean,
): Promise<{ backlogs: Backlog[]; others: string[]; reader: PlanReader }> {
  const [reader, fresh, unschedulable] = await Promise.all([
    PlanReader.start(read),
    firstPriorities(read, "new"),
    firstPriorities(read, unschedulableQueue),
  ]);
  const known = new Map(memos.map((memo) => [memo.namespace, memo]));
  async function backlogOf(namespace: string): Promise<Backlog> {
    const memo = known.get(namespace);
    // Sweeps have passed over the unschedulable pods among those that are now released.
    const before = releaseAt(memo?.aside) <= now ? { ...memo?.retries, checkedIn: undefined } : memo?.retries;
    const retries = unschedulable.has(namespace) ? retriesNow(before ?? {}, reader.fingerprint, now) : undefined;
    const backlog = { namespace, retries, aside: asOf(memo?.aside, now), pageSize: memo?.pageSize };
    if (isFull(backlog.aside)) return backlog;
    const after = retries?.sweep?.after;
    const firstUnschedulable =
      retries?.sweep && (after ? parseQueueTerm(after.term).priority : unschedulable.get(namespace));
    const hasNew = fresh.has(namespace) && (!backlog.aside || (await readQueue(read, backlog, "new", 1)).length > 0);
    return { ...backlog, firstNew: hasNew ? fresh.get(namespace) : undefined, firstUnschedulable };
  }
  const namespaces = [...new Set([...fresh.keys(), ...unschedulable.keys()])].sort();
  const backlogs = await Promise.all(namespaces.filter(isServed).map(backlogOf));
  return { backlogs, others: namespaces.filter((namespace) => !isServed(namespace)), reader };
}

/** The priority of the pod that is next in the backlog. Minus infinity if the backlog has no work. */
function priorityOf({
  firstNew = Number.NEGATIVE_INFINITY,
  firstUnschedulable = Number.NEGATIVE_INFINITY,
}: Backlog): number {
  return Math.max(firstNew, firstUnschedulable);
}

/** Where the backlogs stand in taking turns. It is kept only while one page is not enough for them. */
export interface Turns {
  pages: number;
  /** The namespace that was served last by a page that went by priority, and by one that did not. */
  last: [byPriority: string, regardless: string];
}

/** Anyone can give a pod a high priority, so every fourth page pays no heed to those of different namespaces. */
export function heedsPriority(turns: Turns | undefined): boolean {
  return (turns?.pages ?? 0) % 4 !== 3;
}

export function turnsAfter(turns: Turns | undefined, served: string): Turns {
  const [byPriority, regardless] = turns?.last ?? ["", ""];
  return { pages: (turns?.pages ?? 0) + 1, last: heedsPriority(turns) ? [served, regardless] : [byPriority, served] };
}

/** Each takes a statement or two. */
const mostBacklogsPerPage = 32;

/** The backlogs that share the next page. */
export function nextBacklogs(backlogs: Backlog[], turns: Turns | undefined, { slice, ids }: KeyContext): Backlog[] {
  const waiting = backlogs.filter((backlog) => Number.isFinite(priorityOf(backlog)));
  const last = turns?.last[heedsPriority(turns) ? 0 : 1] ?? "";
  // A plan that met a conflict left no memo. If it were repeated, a namespace that keeps changing its pods could stop all.
  const firstAfter = waiting.findIndex(({ namespace }) => namespace > last);
  const start = slice < fullSlice ? ids.below(waiting.length) : Math.max(0, firstAfter);
  const ordered = [...waiting.slice(start), ...waiting.slice(0, start)];
  if (heedsPriority(turns) && slice > 1) ordered.sort((a, b) => priorityOf(b) - priorityOf(a));
  const alone = ordered.findIndex(({ pageSize }) => pageSize !== undefined);
  return ordered.slice(0, Math.min(mostBacklogsPerPage, slice, alone < 0 ? ordered.length : Math.max(alone, 1)));
}
