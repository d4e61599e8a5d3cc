import { Namespace } from "../../kinds/core/namespace.ts";
import { Node } from "../../kinds/core/node.ts";
import { nodeFacts } from "../../kinds/node/facts.ts";
import { bindTo } from "../../kinds/pod/binding.ts";
import { occupiesNode, queueOf, queuePrefix, schedulerName } from "../../kinds/pod/placement-index.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { PersistentVolume } from "../../kinds/storage/persistent-volume.ts";
import { PersistentVolumeClaim } from "../../kinds/storage/persistent-volume-claim.ts";
import { StorageClass } from "../../kinds/storage/storage-class.ts";
import { findCondition, setCondition } from "../../model/conditions.ts";
import { equal } from "../../model/json.ts";
import { refOf } from "../../registry/reader.ts";
import {
  defineReconciler,
  type Keys,
  on,
  onChange,
  type Plan,
  type Reconciler,
  type Refusal,
} from "../../runner/reconciler.ts";
import { recordEvent, updateStatus, type Write } from "../../runner/writes.ts";
import { updatePodState } from "../../workloads/pod-writes.ts";
import { nextPage, nextTurnMs, type Page, type Parking, parkingAfter } from "./queue.ts";
import { playRound, type Round } from "./round.ts";
import { asOf, isFull, releaseAt, type SetAside, withRefused } from "./set-aside.ts";

/** Pods compete for room, so all of them are one key. */
const onlyKey = "pods";

/** For a change to the surroundings, which costs nothing while no pod waits. */
const ifPodsWait: Keys = [
  { id: "waiting", find: async (read) => ((await read.scan(Pod, queuePrefix(), 1)).length > 0 ? [onlyKey] : []) },
];

function keysOfPodChange(before: Pod | undefined, after: Pod | undefined): Keys {
  if (after && queueOf(after) === "new") return before && queueOf(before) === "new" ? [] : [onlyKey];
  const [was, is] = [before, after].map((pod) =>
    pod && (occupiesNode(pod) || queueOf(pod) === "parked") ? pod : undefined,
  );
  // The generation follows both the spec and the start of a deletion.
  const isAlike =
    was?.spec.nodeName === is?.spec.nodeName &&
    was?.metadata.generation === is?.metadata.generation &&
    equal(was?.metadata.labels, is?.metadata.labels);
  return isAlike ? [] : ifPodsWait;
}

function keysOfNodeChange(before: Node | undefined, after: Node | undefined): Keys {
  const [was, is] = [before, after].map((node) => node && [node.metadata.labels, nodeFacts(node)]);
  return equal(was, is) ? [] : ifPodsWait;
}

function nominate(pod: Pod, node: string | undefined): Write[] {
  if (pod.status.nominatedNodeName === node) return [];
  return [
    updateStatus(Pod, pod, ({ status }) => {
      status.nominatedNodeName = node;
    }),
  ];
}

function bind(pod: Pod, node: string, now: number): Write[] {
  const message = `Successfully assigned ${refOf(pod)} to ${node}`;
  return [
    ...nominate(pod, undefined),
    updatePodState(pod, "binding", bindTo(node, now)),
    recordEvent(Pod, pod, { type: "Normal", reason: "Scheduled", message }),
  ];
}

/** Says nothing that the pod already says. */
function reportFailure(pod: Pod, reason: string, message: string, now: number): Write[] {
  const observedGeneration = pod.metadata.generation;
  const known = findCondition(pod.status, "PodScheduled");
  if (known?.message === message && known.reason === reason && known.observedGeneration === observedGeneration)
    return [];
  return [
    updateStatus(Pod, pod, ({ status }) => {
      status.observedGeneration = observedGeneration;
      setCondition(status, { type: "PodScheduled", status: "False", reason, message, observedGeneration }, now);
    }),
    recordEvent(Pod, pod, { type: "Warning", reason: "FailedScheduling", message }),
  ];
}

/** A pod that only waits at its node has not failed, and gets no Event. */
function park({ pod, message, nominatedNode }: Round["unplaced"][number], now: number): Write[] {
  const report = reportFailure(pod, "Unschedulable", message, now);
  return [...nominate(pod, nominatedNode), ...report.filter(({ verb }) => !nominatedNode || verb !== "event")];
}

interface Seen {
  page: Page;
  round: Round;
  aside?: SetAside;
}

interface Memo {
  windowStart?: string;
  parking?: Parking;
  aside?: SetAside;
}

/** The rest of the page is placed by the next plan, in which the refused pods take no room. */
function setAsideRefused(shares: Round["reserved"], refusals: Refusal[], memo: Memo, now: number): Plan<Memo> {
  const errors = new Map(refusals.map(({ write, error }) => [write, error.message]));
  const refused = new Map<Pod, string>();
  for (const { pod, writes } of shares) {
    const message = writes.map((write) => errors.get(write)).find((each) => each !== undefined);
    if (message !== undefined) refused.set(pod, message);
  }
  const aside = withRefused(memo.aside, [...refused.keys()], now);
  return {
    writes: [...refused].flatMap(([pod, message]) => reportFailure(pod, "SchedulerError", message, now)),
    wakeAt: isFull(aside) ? releaseAt(aside) : now,
    memo: { ...memo, parking: memo.parking && { ...memo.parking, checkedIn: undefined }, aside },
  };
}

export const scheduler: Reconciler<Seen, Memo> = defineReconciler<Seen, Memo>({
  name: "scheduler",
  component: schedulerName,
  triggers: [
    onChange(Pod, keysOfPodChange),
    onChange(Node, keysOfNodeChange),
    onChange(Namespace, (before, after) => (equal(before?.metadata.labels, after?.metadata.labels) ? [] : ifPodsWait)),
    on(PersistentVolumeClaim, () => ifPodsWait),
    on(PersistentVolume, () => ifPodsWait),
    on(StorageClass, () => ifPodsWait),
  ],
  // Which nodes must be read depends on where earlier pods of the page went, so the choices are made here.
  async observe(read, _key, { memo, slice, now }) {
    const aside = asOf(memo?.aside, now);
    // Sweeps have passed over the parked pods among those that are now released.
    const parking = releaseAt(memo?.aside) <= now ? { ...memo?.parking, checkedIn: undefined } : memo?.parking;
    const page = await nextPage(read, parking ?? {}, new Set(aside?.marks), slice, now);
    return { page, round: await playRound(page.lookout, page.pods, memo?.windowStart ?? ""), aside };
  },
  plan({ page, round, aside }, { now, memo }) {
    const parking = parkingAfter(page, round, now);
    const windowStart = round.windowEnd || undefined;
    const shares = [
      ...round.reserved,
      ...round.placed.map(({ pod, node }) => ({ pod, writes: bind(pod, node, now) })),
      ...round.unplaced.map((each) => ({ pod: each.pod, writes: park(each, now) })),
    ];
    return {
      writes: shares.flatMap(({ writes }) => writes),
      guards: round.guards,
      wakeAt: Math.min(nextTurnMs(page, parking, now) ?? Number.POSITIVE_INFINITY, releaseAt(aside)),
      memo: parking || windowStart || aside ? { windowStart, parking, aside } : undefined,
      instead: (refusals) => setAsideRefused(shares, refusals, { ...memo, aside }, now),
    };
  },
});
