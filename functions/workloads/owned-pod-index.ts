import type { Index } from "../kinds/derive.ts";
import { deletionCostAnnotation } from "../kinds/pod/annotations.ts";
import { isFinished, type PodFacts, type PodSummary } from "../kinds/pod/facts.ts";
import { Pod } from "../kinds/pod/pod.ts";
import { canonicalJson, own } from "../model/json.ts";
import { memoized } from "../model/memoized.ts";
import { controllerOf, isDeleting, type Labels, type OwnerReference, type Summary } from "../model/object.ts";
import type { Tallies } from "../model/stored.ts";
import { type OwnerId, ownerId, sortable } from "../model/terms.ts";
import { isOrphan, orphanTerm } from "./adoption.ts";

/** What a pod's controller needs to know of it. */
export interface OwnershipFacts extends PodFacts {
  restarts?: number;
  deletionCost?: number;
  /** It failed before any of its containers had run for long. */
  failedAtOnce?: true;
}

export type OwnedPod = Summary<OwnershipFacts>;

const briefRunMs = 10_000;

function ranBriefly({ status }: Pod): boolean {
  return (status.containerStatuses ?? []).every(({ state: { terminated } }) => {
    const ranMs = Date.parse(terminated?.finishedAt ?? "") - Date.parse(terminated?.startedAt ?? "");
    return Number.isNaN(ranMs) || ranMs < briefRunMs;
  });
}

function ownershipFacts(pod: Pod): Partial<OwnershipFacts> {
  const { metadata, status } = pod;
  return {
    restarts: Math.max(0, ...(status.containerStatuses ?? []).map((each) => each.restartCount)) || undefined,
    deletionCost: Number(own(metadata.annotations, deletionCostAnnotation)) | 0 || undefined,
    failedAtOnce: (status.phase === "Failed" && ranBriefly(pod)) || undefined,
  };
}

/** Neither finished nor being deleted. */
export function isActive(pod: PodSummary): boolean {
  return !isFinished(pod.facts.phase) && !isDeleting(pod);
}

/**
 * A controller's pods: `active`, `ready` (of the active), `terminating` (not finished yet) and `failedAtOnce`.
 * A field that starts with "{" is a set of labels as JSON, and counts the active pods that have just those.
 */
export function ownedTally(controller: OwnerId): string {
  return `owned:${controller}`;
}

/** A controller's ready pods, by the `sortable` time at which they became so. */
export function readySinceTally(controller: OwnerId): string {
  return `ready-since:${controller}`;
}

/** Under this prefix lie a controller's active pods, the least valuable first. Not for DaemonSets and StatefulSets. */
export function activePrefix(controller: OwnerId): string {
  return `active:${controller}:`;
}

export const finishedOrphanTerm = "orphan-finished";

const phaseOrder = ["Pending", "Unknown", "Running"];

/** Sorts unbound before bound, then by phase, unready before ready, and by deletion cost. */
export function worthOf({ facts }: OwnedPod): string {
  const stage = [
    facts.node ? 1 : 0,
    Math.max(0, phaseOrder.indexOf(facts.phase)),
    facts.readySinceMs === undefined ? 0 : 1,
  ];
  return stage.join("") + ((facts.deletionCost ?? 0) + 2 ** 31).toString(36).padStart(7, "0");
}

function activeTerm(pod: PodSummary, controller: OwnerId): string {
  const sinceMs = pod.facts.readySinceMs ?? Date.parse(pod.metadata.creationTimestamp);
  return activePrefix(controller) + worthOf(pod) + sortable(2 ** 48 - sinceMs);
}

/** Labels that these controllers make different on each pod, and that would give each a tally row. */
export const identityLabelsByKind: ReadonlyMap<string, string[]> = new Map([
  ["Job", ["batch.kubernetes.io/job-completion-index"]],
  ["StatefulSet", ["statefulset.kubernetes.io/pod-name", "apps.kubernetes.io/pod-index"]],
]);

function sharedLabels({ metadata: { labels = {} } }: PodSummary, controller: OwnerReference): Labels {
  const identity = identityLabelsByKind.get(controller.kind);
  return identity ? Object.fromEntries(Object.entries(labels).filter(([key]) => !identity.includes(key))) : labels;
}

/** The pods of one template share their labels. */
const labelsField = memoized((labels: Labels) => canonicalJson(labels));

function countsOf(pod: OwnedPod, controller: OwnerReference): Tallies {
  const { phase, readySinceMs, failedAtOnce } = pod.facts;
  const id = ownerId(pod.metadata.namespace, controller.uid);
  const name = ownedTally(id);
  if (isDeleting(pod)) return { [name]: { terminating: isFinished(phase) ? 0 : 1 } };
  if (isFinished(phase)) return { [name]: { failedAtOnce: failedAtOnce ? 1 : 0 } };
  const active = { active: 1, [labelsField(sharedLabels(pod, controller))]: 1 };
  if (readySinceMs === undefined || controller.kind === "DaemonSet") return { [name]: active };
  return { [name]: { ...active, ready: 1 }, [readySinceTally(id)]: { [sortable(readySinceMs)]: 1 } };
}

export const ownershipIndex: Index<Pod, OwnershipFacts> = {
  name: "owned pods",
  kinds: [Pod],
  facts: ownershipFacts,

  terms(_pod, pod) {
    if (isOrphan(pod)) return isFinished(pod.facts.phase) ? [orphanTerm, finishedOrphanTerm] : [orphanTerm];
    const controller = controllerOf(pod);
    if (!controller || controller.kind === "StatefulSet" || controller.kind === "DaemonSet" || !isActive(pod))
      return [];
    return [activeTerm(pod, ownerId(pod.metadata.namespace, controller.uid))];
  },
  tallies(_pod, pod) {
    const controller = controllerOf(pod);
    return controller && countsOf(pod, controller);
  },
};
