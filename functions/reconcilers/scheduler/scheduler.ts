import { TooHeavy } from "../../../db/read-budget.ts";
import { Namespace } from "../../kinds/core/namespace.ts";
import { Node } from "../../kinds/core/node.ts";
import { nodeFacts } from "../../kinds/node/facts.ts";
import { occupiesNode } from "../../kinds/pod/facts.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { PersistentVolume } from "../../kinds/storage/persistent-volume.ts";
import { PersistentVolumeClaim } from "../../kinds/storage/persistent-volume-claim.ts";
import { StorageClass } from "../../kinds/storage/storage-class.ts";
import { equal } from "../../model/json.ts";
import { fullSlice } from "../../runner/key-work.ts";
import { defineReconciler, type KeyContext, type Plan, type Refusal } from "../../runner/reconciler.ts";
import { type Keys, on, onChange } from "../../runner/triggers.ts";
import { type Backlog, type BacklogMemo, readBacklogs, type Turns, turnsAfter } from "./backlogs.ts";
import { nextPage, type Page } from "./page.ts";
import type { PlanReader } from "./plan-reader.ts";
import { queueOf, queuePrefix, schedulerName, unschedulableQueue } from "./pod-index.ts";
import { effectOf, nextSweepMs, retriesAfter } from "./retries.ts";
import { type Round, schedulePage, type Unplaced } from "./round.ts";
import { podWritesOf, reportFailure } from "./round-writes.ts";
import { isFull, releaseAt, withRefused } from "./set-aside.ts";
import { leftStale, sweptBy } from "./sweeps.ts";

/**
 * Pods compete for room, so all of them are one key. The exception is a namespace whose pods wait for a webhook: it is
 * handed over to the key `NAMESPACE/pods` until its backlog is empty, so that the others do not wait with it.
 */
const mainKey = "pods";
const keyOfBacklog = (namespace: string): string => `${namespace}/${mainKey}`;

/** For a change to what placement depends on, which costs nothing while no pod waits. */
const ifPodsWait: Keys = [
  { id: "waiting", find: async (read) => ((await read.filed(queuePrefix(), 1)).length > 0 ? [mainKey] : []) },
];

function keysOfPodChange(before: Pod | undefined, after: Pod | undefined): Keys {
  if (after && queueOf(after) === "new") return before && queueOf(before) === "new" ? [] : [mainKey];
  const [was, is] = [before, after].map((pod) =>
    pod && (occupiesNode(pod) || queueOf(pod) === unschedulableQueue) ? pod : undefined,
  );
  // The generation follows both the spec and the start of a deletion.
  const isAlike =
    was?.spec.nodeName === is?.spec.nodeName &&
    was?.status.nominatedNodeName === is?.status.nominatedNodeName &&
    was?.metadata.generation === is?.metadata.generation &&
    equal(was?.metadata.labels, is?.metadata.labels);
  return isAlike ? [] : ifPodsWait;
}

function keysOfNodeChange(before: Node | undefined, after: Node | undefined): Keys {
  const [was, is] = [before, after].map((node) => node && [node.metadata.labels, nodeFacts(node)]);
  return equal(was, is) ? [] : ifPodsWait;
}

interface Seen {
  backlogs: Backlog[];
  /** The namespaces with waiting pods that other keys serve. */
  others: string[];
  reader: PlanReader;
  page: Page;
  /** Absent if the page was too heavy. */
  round?: Round;
  /** The unplaced pods that keep their old messages for now. */
  stale: Set<Unplaced>;
  /** Each pod's writes. */
  podWrites: Round["reserved"];
}

interface Memo {
  windowStart?: string;
  backlogs?: BacklogMemo[];
  turns?: Turns;
  handedOver?: string[];
}

/** A page that is too heavy is tried again in parts. A single pod that is too heavy is unschedulable. */
async function tryRound(reader: PlanReader, { pods, outOfTurn }: Page, windowStart = ""): Promise<Round | undefined> {
  try {
    const round = await schedulePage(reader, pods, outOfTurn, windowStart);
    reader.finish();
    return round;
  } catch (error) {
    if (!(error instanceof TooHeavy)) throw error;
    if (pods.length > 1) return undefined;
    const message = `the pod's rules are too costly to apply: ${error.why}`;
    const unplaced = pods.map((pod) => ({ pod, message }));
    return { placed: [], unplaced, reserved: [], guards: [], windowEnd: windowStart, nodesRead: 0, needsRest: true };
  }
}

function memoOf(backlogs: BacklogMemo[], windowStart: string | undefined, turns: Turns | undefined): Memo | undefined {
  const kept = backlogs.filter(({ retries, aside, pageSize }) => retries || aside || pageSize);
  if (kept.length === 0 && !windowStart && !turns) return undefined;
  const memos = kept.map(({ namespace, retries, aside, pageSize }) => ({ namespace, retries, aside, pageSize }));
  return { windowStart, turns, backlogs: memos };
}

function nextTurns({ parts }: Page, memo: Memo | undefined): Turns {
  return turnsAfter(memo?.turns, parts.at(-1)?.backlog.namespace ?? "");
}

/** Backlogs that shared the page get pages to themselves, and one that had it to itself gets smaller ones. */
function splitPage({ backlogs, page }: Seen, { memo, now }: KeyContext<Memo>): Plan<Memo> {
  const served = new Set(page.parts.map(({ backlog }) => backlog));
  const smaller = (backlog: Backlog): number =>
    backlog.pageSize ? Math.ceil(Math.min(backlog.pageSize, page.pods.length) / 8) : fullSlice;
  const next = backlogs.map((backlog) => (served.has(backlog) ? { ...backlog, pageSize: smaller(backlog) } : backlog));
  return { wakeAt: now, memo: memoOf(next, memo?.windowStart, nextTurns(page, memo)) };
}

/** The rest of the page is placed by a later plan, in which the refused pods take no room. */
function setAsideRefused(
  { backlogs, page, podWrites }: Seen,
  refusals: Refusal[],
  { memo, now }: KeyContext<Memo>,
): Plan<Memo> {
  const errors = new Map(refusals.map(({ write, error }) => [write, error.message]));
  const refused = new Map<Pod, string>();
  for (const { pod, writes } of podWrites) {
    const message = writes.map((write) => errors.get(write)).find((each) => each !== undefined);
    if (message !== undefined) refused.set(pod, message);
  }
  const next = backlogs.map((backlog) => {
    const pods = [...refused.keys()].filter(({ metadata }) => metadata.namespace === backlog.namespace);
    return pods.length > 0 ? { ...backlog, aside: withRefused(backlog.aside, pods, now) } : backlog;
  });
  return {
    writes: [...refused].flatMap(([pod, message]) => reportFailure(pod, "SchedulerError", message, now)),
    wakeAt: now,
    memo: memoOf(next, memo?.windowStart, nextTurns(page, memo)),
  };
}

/** The backlogs once the round has landed. Only whether they have a `firstNew` is still true of their pods. */
function backlogsAfter({ backlogs, reader, page, stale }: Seen, round: Round, now: number): Backlog[] {
  const effect = effectOf(round, reader.sawChange);
  const parts = new Map(page.parts.map((part) => [part.backlog, part]));
  const awaitsPeers = new Map<string | undefined, boolean>();
  for (const each of round.unplaced) {
    const { namespace } = each.pod.metadata;
    awaitsPeers.set(namespace, Boolean(awaitsPeers.get(namespace) || each.awaitsPeers));
  }
  return backlogs.map((backlog) => {
    const part = parts.get(backlog);
    const before =
      backlog.retries ?? (awaitsPeers.has(backlog.namespace) ? { checkedIn: reader.fingerprint } : undefined);
    const swept = part && sweptBy(part, round, stale, backlogs.length - 1);
    const retries =
      before &&
      retriesAfter(
        { ...before, awaitsPeers: before.awaitsPeers || awaitsPeers.get(backlog.namespace) },
        effect,
        swept,
        now,
      );
    if (!part) return { ...backlog, retries };
    const pageSize = backlog.pageSize && backlog.pageSize < fullSlice ? backlog.pageSize * 2 : undefined;
    return { ...backlog, retries, pageSize, firstNew: part.nextFresh && backlog.firstNew };
  });
}

/** When a backlog has work that no change will announce. */
function dueMs({ firstNew, retries, aside }: Backlog, now: number): number {
  if (isFull(aside)) return releaseAt(aside);
  return Math.min(firstNew === undefined ? nextSweepMs(retries, now) : now, releaseAt(aside));
}

function planPage(seen: Seen, context: KeyContext<Memo>): Plan<Memo> {
  const { page, round, podWrites } = seen;
  const { now, memo } = context;
  if (!round) return splitPage(seen, context);
  const backlogs = backlogsAfter(seen, round, now);
  const wakeAt = backlogs.reduce(
    (earliest, backlog) => Math.min(earliest, dueMs(backlog, now)),
    Number.POSITIVE_INFINITY,
  );
  return {
    writes: podWrites.flatMap(({ writes }) => writes),
    guards: round.guards,
    wakeAt,
    memo: memoOf(backlogs, round.windowEnd || undefined, wakeAt <= now ? nextTurns(page, memo) : undefined),
  };
}

/** Every change comes to the main key, which passes it on to the keys of these namespaces. */
function handingOver(plan: Plan<Memo>, handedOver: string[]): Plan<Memo> {
  if (handedOver.length === 0) return plan;
  return { ...plan, wake: handedOver.map(keyOfBacklog), memo: { ...plan.memo, handedOver } };
}

export const scheduler = defineReconciler<Seen, Memo>({
  name: "scheduler",
  component: schedulerName,
  manager: "kube-scheduler",
  triggers: [
    onChange(Pod, keysOfPodChange),
    onChange(Node, keysOfNodeChange),
    onChange(Namespace, (before, after) => (equal(before?.metadata.labels, after?.metadata.labels) ? [] : ifPodsWait)),
    on(PersistentVolumeClaim, () => ifPodsWait),
    on(PersistentVolume, () => ifPodsWait),
    on(StorageClass, () => ifPodsWait),
  ],
  // Which nodes must be read depends on where earlier pods of the page went, so the choices are made here.
  async observe(read, key, context) {
    const { memo, now } = context;
    const handedOver = new Set(memo?.handedOver);
    const isServed = (namespace: string): boolean =>
      key === mainKey ? !handedOver.has(namespace) : key === keyOfBacklog(namespace);
    const found = await readBacklogs(read, memo?.backlogs ?? [], now, isServed);
    const { reader, backlogs } = found;
    const page = await nextPage(reader, backlogs, memo?.turns, context);
    const round = await tryRound(reader, page, memo?.windowStart);
    if (!round) return { ...found, page, stale: new Set(), podWrites: [] };
    const stale = leftStale(page, round);
    const unplaced = round.unplaced.filter((each) => !stale.has(each));
    return { ...found, page, round, stale, podWrites: podWritesOf({ ...round, unplaced }, now) };
  },
  plan(seen, context) {
    const plan = planPage(seen, context);
    if (context.key === mainKey) return handingOver(plan, seen.others);
    // Once its backlog is empty, the main key takes the namespace back.
    if (seen.backlogs.length === 0) return { wake: [mainKey] };
    return plan.writes?.length ? { ...plan, wakeAt: context.now } : plan;
  },
  onRefusal: (seen, { all }, context) =>
    handingOver(setAsideRefused(seen, all, context), context.key === mainKey ? seen.others : []),
  insteadOfWaiting({ podWrites, others }, held, { key, memo, now }) {
    if (key !== mainKey) return undefined;
    const podOf = new Map(podWrites.flatMap(({ pod, writes }) => writes.map((write) => [write, pod] as const)));
    // A write that is not in `podWrites` reports a refusal on its pod.
    const pods = held.flatMap((write) => podOf.get(write) ?? ("target" in write ? write.target : []));
    const waiting = pods.map(({ metadata }) => metadata.namespace ?? "");
    return handingOver({ wakeAt: now, memo }, [...new Set([...others, ...waiting])]);
  },
});
