import { Deployment } from "../../kinds/apps/deployment.ts";
import { ReplicaSet } from "../../kinds/apps/replica-set.ts";
import { specSelector } from "../../kinds/apps/workload-rules.ts";
import { isFinished } from "../../kinds/pod/facts.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { findCondition } from "../../model/conditions.ts";
import { clone } from "../../model/json.ts";
import { controllerOf, isDeleting } from "../../model/object.ts";
import { type Reader, ref } from "../../registry/reader.ts";
import {
  defineReconciler,
  type KeyContext,
  type Plan,
  type Reconciler,
  type Refusal,
} from "../../runner/reconciler.ts";
import { itself, type Keys, on, onChange } from "../../runner/triggers.ts";
import { recordEvent, updateStatus, type Write } from "../../runner/writes.ts";
import type { DeploymentStatus } from "../../schema/generated/apps-v1.ts";
import {
  claim,
  controllerKey,
  controllerOrPossibleOwners,
  dependentsOf,
  findOrphans,
  sortOut,
} from "../../workloads/adoption.ts";
import { exactlyOr } from "../../workloads/lookups.ts";
import { countPods } from "../../workloads/owned-pods.ts";
import { failureOf } from "../../workloads/pod-writes.ts";
import { onQuotaRoom } from "../../workloads/quota-room.ts";
import { currentAnnotations, revisionKey } from "./annotations.ts";
import { type Family, familyOf, hasCaughtUp, sizeOf } from "./family.ts";
import { createCurrentSet, nextSetIdentity, refreshCurrentSet, resize, trimOldSets } from "./set-writes.ts";
import { emptyOldSets, isResized, rollingStep, scalingStep } from "./sizes.ts";
import { deadlineOf, isComplete, noteCounts, notePause, noteProgress, noteRollout } from "./status.ts";

interface Seen {
  family: Family;
  /** Adoptions and releases. */
  ownerChanges: Write[];
  /** For the Recreate strategy: an old set has a pod that has not finished, or may yet make one. */
  oldPodsRemain: boolean;
  /** The set for the template is missing, and another has its name. */
  isNameTaken: boolean;
}

async function hasRunningPods(read: Reader, set: ReplicaSet): Promise<boolean> {
  const { active, terminating } = await countPods(read, set);
  return active + terminating > 0 || sizeOf(set) > 0 || !hasCaughtUp(set);
}

async function observe(read: Reader, key: string, { slice }: KeyContext<undefined>): Promise<Seen | undefined> {
  const deployment = await read.get(Deployment, key);
  if (!deployment) return undefined;
  const selector = specSelector(deployment);
  const [dependents, orphans, namesake] = await Promise.all([
    read.list(ReplicaSet, dependentsOf(deployment)),
    findOrphans(read, ReplicaSet, deployment, { selector, limit: slice }),
    read.exists(ReplicaSet, ref(deployment.metadata.namespace, nextSetIdentity(deployment).name)),
  ]);
  const { kept, strays } = sortOut(deployment, selector, dependents);
  const family = familyOf(deployment, kept);
  const running = await Promise.all(family.isRolling ? [] : family.old.map((set) => hasRunningPods(read, set)));
  const ownerChanges = claim(ReplicaSet, deployment, { orphans, strays });
  return { family, ownerChanges, oldPodsRemain: running.includes(true), isNameTaken: !family.current && namesake };
}

function writeStatus({ deployment, current, old }: Family, status: DeploymentStatus, hasSet = Boolean(current)): Write {
  const revision = hasSet ? currentAnnotations(deployment, old, current)[revisionKey] : undefined;
  return updateStatus(Deployment, deployment, (draft) => {
    draft.status = status;
    if (revision) draft.metadata.annotations = { ...draft.metadata.annotations, [revisionKey]: revision };
  });
}

function startRollout({ family, isNameTaken }: Seen, status: DeploymentStatus, now: number): Write[] {
  if (isNameTaken) return [writeStatus(family, { ...status, collisionCount: (status.collisionCount ?? 0) + 1 })];
  const message = `Created new replica set "${nextSetIdentity(family.deployment).name}"`;
  noteProgress(family, status, { status: "True", reason: "NewReplicaSetCreated", message }, now);
  return [...createCurrentSet(family), writeStatus(family, status, true)];
}

/** One step. What it writes to a ReplicaSet brings the key back for the next. */
function plan(seen: Seen | undefined, { now }: KeyContext<undefined>): Plan<undefined> {
  if (!seen) return {};
  const { family, ownerChanges, oldPodsRemain } = seen;
  if (ownerChanges.length > 0) return { writes: ownerChanges };
  const { deployment, current } = family;
  const status = clone(deployment.status);
  if (isDeleting(deployment)) {
    noteCounts(family, status, now);
    return { writes: [writeStatus(family, status)] };
  }

  notePause(family, status, now);
  const writes = refreshCurrentSet(family);
  if (current && !findCondition(status, "Progressing")) {
    const message = `Found new replica set "${current.metadata.name}"`;
    noteProgress(family, status, { status: "True", reason: "FoundNewReplicaSet", message }, now);
  }
  if (deployment.spec.paused || isResized(family)) {
    const scaling = resize(family, scalingStep(family));
    noteCounts(family, status, now);
    const trimming = deployment.spec.paused && scaling.length === 0 ? trimOldSets(family) : [];
    return { writes: [...writes, ...scaling, ...trimming, writeStatus(family, status)] };
  }

  if (oldPodsRemain) writes.push(...resize(family, emptyOldSets(family)));
  else if (current) writes.push(...resize(family, rollingStep(family, current)));
  else return { writes: startRollout(seen, status, now) };
  noteCounts(family, status, now);
  noteRollout(family, status, now);
  if (isComplete(family, status)) writes.push(...trimOldSets(family));
  return { writes: [...writes, writeStatus(family, status)], wakeAt: deadlineOf(family, status) };
}

function onRefusal(seen: Seen | undefined, refusal: Refusal, { now }: KeyContext<undefined>): Plan<undefined> {
  const failure = seen && failureOf(Deployment, seen.family.deployment, refusal);
  if (!seen || !failure) return {};
  if (refusal.write.verb !== "create") return { writes: [failure.event] };
  const { family } = seen;
  const { deployment } = family;
  const reason = "ReplicaSetCreateError";
  const message = `Failed to create new replica set "${nextSetIdentity(deployment).name}": ${failure.message}`;
  const status = clone(deployment.status);
  noteProgress(family, status, { status: "False", reason, message }, now);
  return {
    writes: [recordEvent(Deployment, deployment, { type: "Warning", reason, message }), writeStatus(family, status)],
  };
}

/** A Recreate waits for terminating pods, of which a ReplicaSet's status says nothing. */
function onPodEnd(before: Pod | undefined, after: Pod | undefined): Keys {
  if (!before || !isDeleting(before) || isFinished(before.status.phase)) return [];
  if (after && !isFinished(after.status.phase) && controllerOf(after)) return [];
  const recreatingOwner = async (read: Reader, setKey: string): Promise<string[]> => {
    const set = await read.summary(ReplicaSet, setKey);
    const [key] = set ? controllerKey(Deployment, set) : [];
    return key && (await read.get(Deployment, key))?.spec.strategy.type === "Recreate" ? [key] : [];
  };
  return controllerKey(ReplicaSet, before).map((id) => ({
    id,
    find: (read) =>
      exactlyOr(
        read,
        (within) => recreatingOwner(within, id),
        () => read.refs(Deployment, { namespace: before.metadata.namespace }),
      ),
  }));
}

export const deployments: Reconciler = defineReconciler({
  name: "deployments",
  component: "deployment-controller",
  subject: Deployment,
  triggers: [
    on(Deployment, itself),
    on(ReplicaSet, controllerOrPossibleOwners(Deployment)),
    onChange(Pod, onPodEnd),
    onQuotaRoom("deployments"),
  ],
  observe,
  plan,
  onRefusal,
});
