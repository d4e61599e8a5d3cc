import type { KeyedSummary } from "../../../db/object-queries.ts";
import { abridged } from "../../kinds/columns.ts";
import { Namespace } from "../../kinds/core/namespace.ts";
import { CustomResourceDefinition } from "../../kinds/custom/definition.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { claimFinalizer, volumeFinalizer } from "../../kinds/storage/facts.ts";
import type { PersistentVolume } from "../../kinds/storage/persistent-volume.ts";
import { PersistentVolumeClaim } from "../../kinds/storage/persistent-volume-claim.ts";
import { timestamp } from "../../model/clock.ts";
import { foregroundFinalizer, orphanFinalizer } from "../../model/finalizers.ts";
import { addressOf, keyRange } from "../../model/keys.ts";
import { isDeleting, type KubeObject } from "../../model/object.ts";
import type { Stored } from "../../model/stored.ts";
import { dependentsAfter, holdsBack } from "../../reconcilers/garbage/owners.ts";
import { ref, storageKey } from "../../registry/reader.ts";
import { usesClaimTerm } from "../../workloads/claim-users.ts";
import { type Examiner, type Inquiry, type Link, msOf, patienceMs, type Verdict } from "./inquiry.ts";
import { lostNode } from "./nodes.ts";
import { isRefusal, refused } from "./refusals.ts";
import { summariesRead } from "./troubled.ts";
import { kubectl, shellWord } from "./words.ts";

const definitionFinalizer = "customresourcecleanup.apiextensions.k8s.io";
const mostKinds = 300;

function overdueMs({ metadata }: KubeObject): number {
  return msOf(metadata.deletionTimestamp) + patienceMs.controller;
}

/** Why one of these objects is still there. Those with a finalizer are the likeliest to stay. */
async function holdout(found: KeyedSummary[], inquiry: Inquiry, stays: Verdict): Promise<Link | undefined> {
  const held = ({ summary }: KeyedSummary): number => Number(Boolean(summary.metadata.finalizers?.length));
  const leaving = found.filter(({ summary }) => isDeleting(summary)).sort((a, b) => held(b) - held(a));
  const [first] = found;
  if (leaving.length > 0 || !first) return inquiry.worstOf(leaving.map(({ key }) => key));
  const kind = await inquiry.read.kindAt(first.key);
  return kind && { ...stays, key: first.key, kind: kind.kind };
}

async function waitsFor(object: KubeObject, what: string, found: KeyedSummary[], inquiry: Inquiry): Promise<Verdict> {
  const advice = { reason: "DeletionWaits", stuckFromMs: overdueMs(object) };
  const next = "Delete it by hand, which shows whether a webhook or a policy refuses that.";
  const cause = await holdout(found, inquiry, { ...advice, problem: "has not been deleted yet", next });
  return {
    reason: advice.reason,
    problem: `is terminating, and waits for ${what}`,
    next: `Find out which of ${what} remain, and ask why.`,
    cause,
    stuckFromMs: cause ? undefined : advice.stuckFromMs,
  };
}

async function namespaceContents(namespace: Namespace, inquiry: Inquiry): Promise<Verdict | undefined> {
  const { metadata, spec, status } = namespace;
  const failure = status.conditions?.find(({ type, status }) => status === "True" && type.endsWith("Failure"));
  if (failure && isRefusal(failure.message ?? "")) {
    const refusal = await refused(
      { metadata: { ...metadata, namespace: metadata.name } },
      failure.message ?? "",
      inquiry,
    );
    const next = "Allow the deletion, or remove what refuses it.";
    const cause = refusal.cause && { ...refusal.cause, next };
    return { ...refusal, problem: `is terminating, and ${refusal.problem}`, next, cause };
  }
  const kinds = (await inquiry.read.kinds()).filter(({ namespaced, view }) => namespaced && !view).slice(0, mostKinds);
  const found = await Promise.all(
    kinds.map(({ resource }) => inquiry.read.find({ range: keyRange(resource, metadata.name), limit: 3 })),
  );
  if (found.flat().length > 0) return waitsFor(namespace, "its contents", found.flat(), inquiry);
  if (failure) {
    const next = "Repair or delete the APIService that does not answer: kubectl get apiservices";
    return { reason: failure.reason ?? failure.type, problem: `is terminating: ${failure.message}`, next };
  }
  if (!spec.finalizers?.length) return undefined;
  return {
    reason: "Finalizer",
    problem: `is terminating, and waits for the finalizer ${abridged(spec.finalizers, 3, ", ")} in its spec`,
    next: "Check the controller that should remove it, or remove it through the namespace's finalize subresource.",
    stuckFromMs: overdueMs(namespace),
  };
}

async function podShutdown(pod: Pod, inquiry: Inquiry): Promise<Verdict | undefined> {
  const { deletionTimestamp, deletionGracePeriodSeconds } = pod.metadata;
  const { nodeName } = pod.spec;
  if (!nodeName || !deletionGracePeriodSeconds) return undefined;
  const cause = await lostNode(inquiry, nodeName);
  const endMs = msOf(deletionTimestamp);
  if (!cause && inquiry.nowMs <= endMs) {
    return {
      reason: "GracePeriod",
      problem: `is terminating, and has until ${timestamp(endMs)} to stop`,
      next: "Wait. A program that exits on SIGTERM leaves sooner.",
      stuckFromMs: overdueMs(pod),
    };
  }
  return {
    reason: "KubeletSilent",
    problem: `is terminating, and waits for the node ${nodeName} to confirm that it has stopped`,
    next: `Check that node. Only if the pod is surely not running: ${kubectl("delete", pod, "--force")}`,
    cause,
    stuckFromMs: cause ? undefined : overdueMs(pod),
  };
}

async function protectedUse(object: KubeObject, users: KeyedSummary[], inquiry: Inquiry): Promise<Verdict | undefined> {
  if (users.length === 0) return undefined;
  const isClaim = object.kind === PersistentVolumeClaim.kind;
  const [used, user, finalizer] = isClaim ? ["claim", "pod", claimFinalizer] : ["volume", "claim", volumeFinalizer];
  const advice = { reason: "InUse", next: `Delete the ${user} that uses the ${used}.` };
  const cause = await holdout(users, inquiry, {
    ...advice,
    problem: `still uses the ${used}`,
    stuckFromMs: overdueMs(object),
  });
  return {
    ...advice,
    problem: `is terminating, and the finalizer ${finalizer} keeps it while a ${user} uses it`,
    cause,
  };
}

/** What one of the cluster's own finalizers waits for. */
async function ownFinalizer(object: KubeObject, name: string, inquiry: Inquiry): Promise<Verdict | undefined> {
  const { read } = inquiry;
  const { metadata } = object;
  if (name === foregroundFinalizer || name === orphanFinalizer) {
    const dependents = await dependentsAfter(read, metadata, "", summariesRead);
    const blocking = dependents.filter(({ summary }) => summary.metadata.ownerReferences?.some(holdsBack(object)));
    const { cause, ...verdict } = await waitsFor(object, "its dependents", blocking, inquiry);
    return { ...verdict, problem: `${verdict.problem} (${name})`, cause: cause && { ...cause, isDependent: true } };
  }
  if (name === claimFinalizer) {
    const terms = [usesClaimTerm(metadata.namespace, metadata.name)];
    return protectedUse(object, await read.find({ terms, limit: summariesRead }), inquiry);
  }
  const claim = name === volumeFinalizer ? (object as Partial<PersistentVolume>).spec?.claimRef : undefined;
  if (typeof claim?.name === "string") {
    const key = storageKey(PersistentVolumeClaim, ref(claim.namespace, claim.name));
    const summary = await read.summaryAt(key);
    return protectedUse(object, summary ? [{ key, summary }] : [], inquiry);
  }
  if (name !== definitionFinalizer || object.kind !== CustomResourceDefinition.kind) return undefined;
  const objects = await read.find({ range: keyRange(metadata.name), limit: summariesRead });
  return waitsFor(object, "its objects", objects, inquiry);
}

const ownFinalizers = [foregroundFinalizer, orphanFinalizer, claimFinalizer, volumeFinalizer, definitionFinalizer];

async function finalizer(object: KubeObject, name: string, { sources }: Inquiry, key: string): Promise<Verdict> {
  const { finalizers = [] } = object.metadata;
  const path = `/metadata/finalizers/${finalizers.indexOf(name)}`;
  const patch = JSON.stringify([
    { op: "test", path, value: name },
    { op: "remove", path },
  ]);
  const has = (stored: Stored | undefined): boolean => Boolean(stored?.object.metadata.finalizers?.includes(name));
  const others = finalizers.filter((each) => each !== name);
  return {
    reason: "Finalizer",
    problem: `is terminating, and waits for the finalizer ${name}${others.length > 0 ? ` (and for ${abridged(others, 3, ", ")})` : ""}`,
    next: `Check that the controller which added it runs. To skip its cleanup: ${kubectl("patch", object, "--type json -p", shellWord(patch))}`,
    since: await sources.lastChange?.(key, ({ before, after }) => has(after) && !has(before)),
    stuckFromMs: overdueMs(object),
  };
}

export const examineDeletion: Examiner = async (object, inquiry, key) => {
  const { resource } = addressOf(key);
  const { finalizers = [] } = object.metadata;
  const first =
    (resource === Pod.resource && (await podShutdown(object as Pod, inquiry))) ||
    (resource === Namespace.resource && (await namespaceContents(object as Namespace, inquiry)));
  if (first) return first;
  for (const name of ownFinalizers.filter((each) => finalizers.includes(each))) {
    const verdict = await ownFinalizer(object, name, inquiry);
    if (verdict) return verdict;
  }
  const name = finalizers.find((each) => !ownFinalizers.includes(each)) ?? finalizers[0];
  if (name !== undefined) return finalizer(object, name, inquiry, key);
  return { reason: "DeletionWaits", problem: "is terminating", next: "Wait.", stuckFromMs: overdueMs(object) };
};
