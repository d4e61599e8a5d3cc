import type { DaemonSet } from "../../kinds/apps/daemon-set.ts";
import type { Deployment } from "../../kinds/apps/deployment.ts";
import { ReplicaSet } from "../../kinds/apps/replica-set.ts";
import type { StatefulSet } from "../../kinds/apps/stateful-set.ts";
import type { ReplicationController } from "../../kinds/core/replication-controller.ts";
import { findCondition } from "../../model/conditions.ts";
import { keyRange } from "../../model/keys.ts";
import type { KubeObject } from "../../model/object.ts";
import { idOf, ownerTerm } from "../../model/terms.ts";
import { ownedTally } from "../../workloads/owned-pod-index.ts";
import { unobserved } from "./conditions.ts";
import { createdMs, type Examiner, type Inquiry, msOf, never, patienceMs, type Verdict } from "./inquiry.ts";
import { refused, standingRefusal } from "./refusals.ts";
import { troubledPod, worstFirst } from "./troubled.ts";
import { counted, kubectl } from "./words.ts";

const setsRead = 200;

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
  const ignored = await unobserved(set, inquiry, key, 0);
  return ignored ?? (problem ? underWay(set, problem, await troubledPod(set, inquiry)) : undefined);
};

/** Its troubled ReplicaSet. When a new template fails, the old ones are well, or have no pods. */
async function troubledSet(deployment: Deployment, inquiry: Inquiry): Promise<Verdict["cause"]> {
  const terms = [ownerTerm(idOf(deployment))];
  const { namespace } = deployment.metadata;
  const sets = await inquiry.read.find({ range: keyRange(ReplicaSet.resource, namespace), terms, limit: setsRead });
  const tallies = await Promise.all(sets.map(({ summary }) => inquiry.read.tally(ownedTally(idOf(summary)))));
  const newestFirst = sets.toSorted((a, b) => createdMs(b.summary) - createdMs(a.summary));
  const withPods = newestFirst.filter((set) => tallies[sets.indexOf(set)]?.has("active"));
  const keys = [...worstFirst(sets).slice(0, 2), ...[...withPods, ...newestFirst].map(({ key }) => key)];
  const byAge = [...new Set(keys)].slice(0, 4);
  const ordered = newestFirst.map(({ key }) => key).filter((key) => byAge.includes(key));
  const cause = await inquiry.worstDependent(ordered, ordered.length);
  if (cause) return cause;
  const leaving = sets.find((_, at) => tallies[at]?.has("terminating"));
  return leaving && troubledPod(leaving.summary, inquiry);
}

export const examineDeployment: Examiner<Deployment> = async (deployment, inquiry, key) => {
  const { spec, status } = deployment;
  const { replicas = 0, updatedReplicas: updated = 0, availableReplicas: available = 0 } = status;
  const wanted = spec.replicas ?? 1;
  const progressing = findCondition(status, "Progressing");
  const problem = shortfall({ wanted, available, updated, old: replicas - updated });
  if (progressing?.reason === "ReplicaSetCreateError") {
    return despite(problem ?? "needs a new ReplicaSet", await refused(deployment, progressing.message ?? "", inquiry));
  }
  const ignored = await unobserved(deployment, inquiry, key, 0);
  if (ignored || !problem) return ignored;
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
    troubledPod(set, inquiry),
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
  const verdict = await podByPod(set, progress, hold, inquiry);
  return verdict?.reason === "Progressing" ? ((await unobserved(set, inquiry, key, 0)) ?? verdict) : verdict;
};

export const examineDaemonSet: Examiner<DaemonSet> = async (set, inquiry, key) => {
  const { desiredNumberScheduled: wanted, currentNumberScheduled: existing } = set.status;
  const { numberAvailable: available = 0, updatedNumberScheduled: updated = 0 } = set.status;
  const hold = set.spec.updateStrategy.type === "OnDelete" ? onDelete : undefined;
  const verdict = await podByPod(set, { wanted, existing, available, updated, old: existing - updated }, hold, inquiry);
  const ignored = verdict ? undefined : await unobserved(set, inquiry, key, 0);
  if (verdict || ignored || wanted > 0) return verdict ?? ignored;
  return {
    reason: "NoMatchingNode",
    problem: "runs on no node",
    next: "Add a node, or check its nodeSelector, affinity and tolerations against the nodes.",
    stuckFromMs: never,
  };
};
