import type { DaemonSet } from "../../kinds/apps/daemon-set.ts";
import type { Deployment } from "../../kinds/apps/deployment.ts";
import { ReplicaSet } from "../../kinds/apps/replica-set.ts";
import type { StatefulSet } from "../../kinds/apps/stateful-set.ts";
import type { ReplicationController } from "../../kinds/core/replication-controller.ts";
import { findCondition } from "../../model/conditions.ts";
import { keyOf } from "../../model/keys.ts";
import type { KubeObject } from "../../model/object.ts";
import { idOf, ownerTerm } from "../../model/terms.ts";
import { ownedTally } from "../../workloads/owned-pod-index.ts";
import { unobserved } from "./conditions.ts";
import {
  createdMs,
  type Examiner,
  type Inquiry,
  msOf,
  never,
  patienceMs,
  stuckFromMs,
  type Verdict,
} from "./inquiry.ts";
import { refused, standingRefusal } from "./refusals.ts";
import { failedPod, isUnwell, troubledPod } from "./troubled.ts";
import { counted, kubectl } from "./words.ts";

const setsRead = 200;
const backOffMs = 11 * 60_000;

interface Progress {
  wanted: number;
  available: number;
  updated: number;
  /** Pods of an earlier template. */
  old?: number;
}

function shortfall({ wanted, available, updated, old = 0 }: Progress): string | undefined {
  const pods = counted(wanted, "pod");
  const parts = [
    available < wanted && `${available} of ${pods} available`,
    (available < wanted ? old > 0 : updated < wanted) && `${updated} of ${pods} updated`,
    available >= wanted && updated >= wanted && old > 0 && `${counted(old, "old pod")} left`,
  ].filter(Boolean);
  return parts.length > 0 ? `has ${parts.join(" and ")}` : undefined;
}

/** With no cause in sight, the controller is at work, or its pods have yet to be ready for `minReadySeconds`. */
function underWay(owner: KubeObject, problem: string, cause: Verdict["cause"]): Verdict {
  const next = `Follow it with: ${kubectl("get", owner, "--watch")}`;
  return {
    reason: cause ? "Unavailable" : "Progressing",
    problem,
    next,
    cause,
    stuckFromMs: cause ? undefined : never,
  };
}

/** Just after an edit, what was wrong before it says more than that the controller has yet to see it. */
async function unlessIgnored(
  verdict: Verdict | undefined,
  object: KubeObject,
  inquiry: Inquiry,
  key: string,
): Promise<Verdict | undefined> {
  // A controller that is refused may not get to record the generation that it has seen.
  if (verdict?.stuckFromMs === 0) return verdict;
  const ignored = await unobserved(object, inquiry, key, 0);
  if (!ignored || !verdict || verdict.reason === "Progressing") return ignored ?? verdict;
  return stuckFromMs(ignored) <= inquiry.nowMs ? ignored : verdict;
}

/** Pods that fail at once, as when their node rejects them, leave a controller short while it backs off. */
async function podFault(set: KubeObject, isShort: boolean, inquiry: Inquiry): Promise<Verdict["cause"]> {
  const troubled = await troubledPod(set, inquiry);
  return troubled ?? (isShort ? failedPod(set, inquiry, inquiry.nowMs - backOffMs) : undefined);
}

function despite(problem: string, refusal: Verdict): Verdict {
  return { ...refusal, problem: `${problem}, and ${refusal.problem}` };
}

export const examineReplicas: Examiner<ReplicaSet | ReplicationController> = async (set, inquiry, key) => {
  const { replicas: wanted = 1 } = set.spec;
  const problem = shortfall({ wanted, available: set.status.availableReplicas ?? 0, updated: wanted });
  const failure = findCondition(set.status, "ReplicaFailure");
  if (failure?.status === "True") {
    return despite(problem ?? "has too many pods", await refused(set, failure.message ?? "", inquiry));
  }
  const cause = problem ? await podFault(set, set.status.replicas < wanted, inquiry) : undefined;
  return unlessIgnored(problem ? underWay(set, problem, cause) : undefined, set, inquiry, key);
};

/** Its troubled ReplicaSet, the newest first. When a new template fails, the old ones are well, or have no pods. */
async function troubledSet(deployment: Deployment, inquiry: Inquiry): Promise<Verdict["cause"]> {
  const { read } = inquiry;
  const selection = { namespace: deployment.metadata.namespace, terms: [ownerTerm(idOf(deployment))], limit: setsRead };
  const sets = (await read.summaries(ReplicaSet, selection)).toSorted((a, b) => createdMs(b) - createdMs(a));
  const unwell = sets.filter(isUnwell).map((set) => keyOf(ReplicaSet.resource, set));
  const cause = await inquiry.worstDependent(unwell);
  if (cause) return cause;
  // The strategy Recreate waits for the old pods to leave.
  const tallies = await Promise.all(sets.map((set) => read.tally(ownedTally(idOf(set)))));
  const leaving = sets.find((_, at) => tallies[at]?.has("terminating"));
  return leaving && troubledPod(leaving, inquiry);
}

const rollout: Examiner<Deployment> = async (deployment, inquiry, key) => {
  const { spec, status } = deployment;
  const { replicas = 0, updatedReplicas: updated = 0, availableReplicas: available = 0 } = status;
  const wanted = spec.replicas ?? 1;
  const progressing = findCondition(status, "Progressing");
  const problem = shortfall({ wanted, available, updated, old: replicas - updated });
  if (progressing?.reason === "ReplicaSetCreateError") {
    return despite(problem ?? "needs a new ReplicaSet", await refused(deployment, progressing.message ?? "", inquiry));
  }
  if (!problem) return undefined;
  if (spec.paused && updated < wanted) {
    return {
      reason: "Paused",
      problem: `is paused, and ${problem}`,
      next: `Resume it: ${kubectl("rollout resume", deployment)}`,
      since: await inquiry.sources.lastChange?.(key, ({ before }) => !(before?.object as Deployment)?.spec.paused),
      stuckFromMs: msOf(progressing?.lastTransitionTime) + patienceMs.start,
    };
  }
  const cause = await troubledSet(deployment, inquiry);
  const refusal = cause ? undefined : await standingRefusal(deployment, inquiry, "FailedReconcile");
  if (refusal) return despite(problem, refusal);
  if (progressing?.reason !== "ProgressDeadlineExceeded") return underWay(deployment, problem, cause);
  return {
    reason: progressing.reason,
    problem: `${problem}, and is past its progress deadline`,
    next: `Look at its pods, or go back: ${kubectl("rollout undo", deployment)}`,
    cause,
    stuckFromMs: 0,
  };
};

export const examineDeployment: Examiner<Deployment> = async (deployment, inquiry, key) =>
  unlessIgnored(await rollout(deployment, inquiry, key), deployment, inquiry, key);

/** `hold` says what keeps the controller from updating pods by itself. */
async function podByPod(
  set: StatefulSet | DaemonSet,
  progress: Progress & { existing: number },
  hold: Pick<Verdict, "reason" | "problem" | "next"> | undefined,
  inquiry: Inquiry,
): Promise<Verdict | undefined> {
  const problem = shortfall(progress);
  if (!problem) return undefined;
  const [cause, refusal] = await Promise.all([
    podFault(set, progress.existing < progress.wanted, inquiry),
    standingRefusal(set, inquiry, "FailedCreate", "FailedDelete"),
  ]);
  if (refusal && (!cause || progress.existing < progress.wanted)) return despite(problem, refusal);
  if (cause || !hold || progress.available < progress.wanted) return underWay(set, problem, cause);
  return { ...hold, problem: `${problem}: ${hold.problem}`, stuckFromMs: never };
}

const onDelete = {
  reason: "OnDelete",
  problem: "its update strategy is OnDelete",
  next: "Delete each old pod, and it comes back with the new template.",
};

export const examineStatefulSet: Examiner<StatefulSet> = async (set, inquiry, key) => {
  const { replicas: wanted = 1, updateStrategy } = set.spec;
  const { replicas: existing, availableReplicas: available, updatedReplicas: updated = 0 } = set.status;
  const partition = updateStrategy.rollingUpdate?.partition;
  const partitioned = {
    reason: "Partitioned",
    problem: `its partition keeps the pods below ordinal ${partition} as they are`,
    next: "Lower spec.updateStrategy.rollingUpdate.partition.",
  };
  const hold = updateStrategy.type === "OnDelete" ? onDelete : partition ? partitioned : undefined;
  const progress = { wanted, existing, available, updated, old: existing - Math.min(updated, wanted) };
  return unlessIgnored(await podByPod(set, progress, hold, inquiry), set, inquiry, key);
};

export const examineDaemonSet: Examiner<DaemonSet> = async (set, inquiry, key) => {
  const { desiredNumberScheduled: wanted, currentNumberScheduled: existing } = set.status;
  const { numberAvailable: available = 0, updatedNumberScheduled: updated = 0 } = set.status;
  const hold = set.spec.updateStrategy.type === "OnDelete" ? onDelete : undefined;
  const progress = { wanted, existing, available, updated, old: existing - updated };
  const verdict = await unlessIgnored(await podByPod(set, progress, hold, inquiry), set, inquiry, key);
  if (verdict || wanted > 0) return verdict;
  return {
    reason: "NoMatchingNode",
    problem: "runs on no node",
    next: "Add a node, or check its nodeSelector, affinity and tolerations against the nodes.",
    stuckFromMs: never,
  };
};
