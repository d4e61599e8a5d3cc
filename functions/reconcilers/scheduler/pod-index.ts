import type { Index } from "../../kinds/derive.ts";
import { isFinished, occupiesNode, type PodFacts } from "../../kinds/pod/facts.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import type { Amounts } from "../../model/amounts.ts";
import { findCondition } from "../../model/conditions.ts";
import { type Identified, isDeleting, type Summary } from "../../model/object.ts";
import type { Tallies } from "../../model/stored.ts";
import { forbids, isPersonal, lastingTermsOf, type PeerTerm, peerIndexTerms, reachOf } from "./affinity-terms.ts";
import { fingerprintTally, markOf } from "./fingerprint.ts";
import { usageFields, usageOf, usageTally } from "./node-usage.ts";

export const schedulerName = "default-scheduler";

/** Holds the pods that were found unschedulable with their present spec. The text is that of stored terms. */
export const unschedulableQueue = "parked";
export type Queue = "new" | typeof unschedulableQueue;

/** What the scheduler needs to know of a pod. */
export interface PlacementFacts extends PodFacts {
  priority?: number;
  queue?: Queue;
  /** What it uses of its node. Present, like `peerTerms`, only while the pod occupies a node. */
  claims?: Amounts;
  peerTerms?: PeerTerm[];
  /** When its node started it. Of two victims, the one that has run longer is spared. */
  startedMs?: number;
}

export type PlacedPod = Summary<PlacementFacts>;

/** The queue in which a pod waits for the built-in scheduler, if it does. */
export function queueOf(pod: Pod): Queue | undefined {
  const { metadata, spec, status } = pod;
  if (spec.nodeName || spec.schedulingGates || spec.schedulerName !== schedulerName) return undefined;
  if (isDeleting(pod) || isFinished(status.phase)) return undefined;
  const scheduled = findCondition(status, "PodScheduled");
  return scheduled?.reason === "Unschedulable" && scheduled.observedGeneration === metadata.generation
    ? unschedulableQueue
    : "new";
}

function placementFacts(pod: Pod): Partial<PlacementFacts> {
  const priority = pod.spec.priority || undefined;
  if (!occupiesNode(pod)) return { priority, queue: queueOf(pod) };
  const startedMs = Date.parse(pod.status.startTime ?? "") || undefined;
  return { priority, claims: usageOf(pod.spec), peerTerms: lastingTermsOf(pod), startedMs };
}

/** The namespace and a colon follow. Without a queue, it covers both. */
export function queuePrefix(queue?: Queue): string {
  return queue ? `queue:${queue}:` : "queue:";
}

/** Terms under this prefix sort by falling priority, and then by age. `queueIndex` makes them. */
export function namespaceQueuePrefix(queue: Queue, namespace: string | undefined): string {
  return `${queuePrefix(queue)}${namespace}:`;
}

/** What a term of a queue says of its pod. */
export function parseQueueTerm(term: string): { namespace: string; priority: number; createdAt: string } {
  const [, , namespace = "", rank = "", ...time] = term.split(":");
  return { namespace, priority: 2 ** 31 - Number.parseInt(rank, 36), createdAt: time.join(":") };
}

/** The node at which an unschedulable pod waits, for its volumes or for its victims to go. Its room there is kept. */
export function awaitedNodeOf(pod: Pod): string | undefined {
  return pod.status.nominatedNodeName && queueOf(pod) === unschedulableQueue ? pod.status.nominatedNodeName : undefined;
}

/** Held by the pods that wait at a node. */
export const nominatedTerm = "nominated";

/** Its field `pods` is one namespace's share of the fingerprint. */
export function neighboursTally(namespace: string | undefined): string {
  return `neighbours:${namespace}`;
}

/** Over bound pods with affinity terms. Its field `holders` counts them, and `personal` those with a term that `isPersonal`. */
export const peerTermsTally = "peer-terms";

/** The field that marks those of them that keep away the pods of a namespace, or of any. */
export function forbiddingField(reach: string): string {
  return `forbidding:${reach}`;
}

interface Whereabouts {
  node?: string;
  claims?: Amounts;
  awaitedNode?: string;
}

/** What a bound or unschedulable pod adds to the fingerprint. */
export function podMark(pod: Identified, { node, claims, awaitedNode }: Whereabouts = {}): number {
  return markOf(pod.metadata.uid, pod.metadata.labels, isDeleting(pod), node, claims, awaitedNode);
}

export const placementIndex: Index<Pod, PlacementFacts> = {
  name: "pod placement",
  version: 3,
  kinds: [Pod],
  facts: placementFacts,

  terms: ({ metadata }, { facts: { peerTerms } }) => (peerTerms ? peerIndexTerms(peerTerms, metadata.namespace) : []),
  tallies(body, pod) {
    const { queue, node, claims, peerTerms } = pod.facts;
    if (!claims && queue !== unschedulableQueue) return undefined;
    const marked = { pods: podMark(pod, { node, claims, awaitedNode: awaitedNodeOf(body) }) };
    const tallies: Tallies = { [fingerprintTally]: marked };
    if (!node || !claims) return tallies;
    tallies[usageTally(node)] = usageFields(claims);
    tallies[neighboursTally(pod.metadata.namespace)] = marked;
    if (peerTerms) {
      const mark = markOf(pod.metadata.uid);
      const reaches = peerTerms.filter(forbids).map((term) => reachOf(term, pod.metadata.namespace));
      tallies[peerTermsTally] = {
        holders: 1,
        personal: Number(peerTerms.some(isPersonal)),
        ...Object.fromEntries(reaches.map((reach) => [forbiddingField(reach), mark])),
      };
    }
    return tallies;
  },
};
