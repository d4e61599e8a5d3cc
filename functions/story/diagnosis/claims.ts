import type { Pod } from "../../kinds/pod/pod.ts";
import { volumeClaimsOf } from "../../kinds/pod/references.ts";
import { type ClaimSummary, claimFacts } from "../../kinds/storage/facts.ts";
import { PersistentVolume } from "../../kinds/storage/persistent-volume.ts";
import { PersistentVolumeClaim } from "../../kinds/storage/persistent-volume-claim.ts";
import { isBuiltIntoUpstream, noProvisioner, StorageClass } from "../../kinds/storage/storage-class.ts";
import { keyOf } from "../../model/keys.ts";
import { isDeleting } from "../../model/object.ts";
import { namespaceQueuePrefix, unschedulableQueue } from "../../reconcilers/scheduler/pod-index.ts";
import { ref } from "../../registry/reader.ts";
import { freeVolumePages, isReservedFor, mismatchOf, suits } from "../../workloads/volume-fit.ts";
import {
  createdMs,
  type Examiner,
  type Inquiry,
  type Link,
  linkTo,
  never,
  patienceMs,
  stuckFromMs,
} from "./inquiry.ts";
import { standingRefusal } from "./refusals.ts";
import { because } from "./words.ts";

const mostClaims = 32;
const mostUnplaced = 20;

async function namedVolume(claim: ClaimSummary, name: string, { read }: Inquiry): Promise<Link | undefined> {
  const volume = await read.summary(PersistentVolume, name);
  const link = (reason: string, problem: string, next: string): Link =>
    linkTo(PersistentVolume, undefined, name, { reason, problem, next });
  const anew = "make the claim anew with another volumeName.";
  if (!volume) return link("VolumeMissing", "does not exist", `Create that volume, or ${anew}`);
  if (volume.facts.claimRef && !isReservedFor(volume, claim)) {
    return link(
      "VolumeTaken",
      "belongs to another claim",
      `If that is gone, clear the volume's claimRef. Else ${anew}`,
    );
  }
  const mismatch = mismatchOf(volume, claim);
  return mismatch
    ? link("VolumeMismatch", `does not suit it: ${mismatch}`, `Correct the volume, or ${anew}`)
    : undefined;
}

/** A free volume of the claim's class, if none of them will do. */
async function nearestVolume(claim: ClaimSummary, { read }: Inquiry): Promise<Link | "suits" | undefined> {
  const { value: free = [] } = await freeVolumePages(read, claim.facts.className, 0).next();
  const volumes: Parameters<typeof suits>[0][] = free;
  if (volumes.some((volume) => suits(volume, claim))) return "suits";
  const largest = volumes.at(-1);
  if (!largest) return undefined;
  return linkTo(PersistentVolume, undefined, largest.metadata.name, {
    reason: "NoMatchingVolume",
    problem: `is free, but does not suit it: ${mismatchOf(largest, claim) ?? "the claim's selector does not match"}`,
    next: "Create a PersistentVolume with the claim's class, size and access modes, or ask for less.",
  });
}

async function classFault(claim: ClaimSummary, inquiry: Inquiry): Promise<Link | undefined> {
  const { className, selectedNode } = claim.facts;
  const link = (reason: string, problem: string, next: string, more?: Partial<Link>): Link =>
    linkTo(StorageClass, undefined, className, { reason, problem, next, ...more });
  const found = await inquiry.read.summary(StorageClass, className);
  const volume = await nearestVolume(claim, inquiry);
  const cause = volume === "suits" ? undefined : volume;
  if (!found) {
    const next = "Create that class, or make the claim anew with one from: kubectl get storageclass";
    return link("StorageClassMissing", "does not exist", next, { cause });
  }
  const { provisioner, waitsForConsumer } = found.facts;
  if (provisioner === noProvisioner && volume !== "suits") {
    const next = "Create a PersistentVolume with the claim's class, size and access modes.";
    return link("NoMatchingVolume", "has no provisioner, and no free volume that suits the claim", next, { cause });
  }
  if (waitsForConsumer && selectedNode === undefined) {
    const next = "Start a pod that uses the claim. If there is one, ask why that has no node.";
    const problem = "binds a claim only once a pod that uses it is scheduled";
    return link("WaitForFirstConsumer", problem, next, { stuckFromMs: never });
  }
  const isAbsent = isBuiltIntoUpstream(provisioner);
  return link(
    "NoProvisioner",
    `names the provisioner ${provisioner}, which ${isAbsent ? "Rowplane does not have" : "has made no volume"}`,
    isAbsent ? "Use a class with a CSI provisioner." : "Check that the provisioner runs, and read its log.",
    { stuckFromMs: isAbsent ? 0 : createdMs(claim) + patienceMs.controller },
  );
}

/** A pod that uses the claim, among the first of its namespace that fit no node. */
async function unplacedUser({ metadata }: ClaimSummary, inquiry: Inquiry): Promise<Link | undefined> {
  const parked = await inquiry.read.filed(namespaceQueuePrefix(unschedulableQueue, metadata.namespace), mostUnplaced);
  const pods = await Promise.all(parked.map(({ key }) => inquiry.read.current(key)));
  const user = pods.find((pod) => pod && volumeClaimsOf(pod.stored.object as Pod).includes(metadata.name));
  return user && inquiry.examine(user.stored.key);
}

export const examineClaim: Examiner<PersistentVolumeClaim> = async (object, inquiry) => {
  const claim = { metadata: object.metadata, facts: claimFacts(object) };
  const { phase, volumeName, className } = claim.facts;
  if (phase === "Bound") return undefined;
  const cause = volumeName ? await namedVolume(claim, volumeName, inquiry) : undefined;
  if (phase === "Lost") {
    const next = "Restore the volume, or delete the claim and make it anew.";
    return { reason: "ClaimLost", problem: `has lost its volume ${volumeName ?? ""}`, next, cause };
  }
  const [event] = await inquiry.events(object);
  const unbound = {
    reason: "Unbound",
    problem: event?.type === "Warning" ? because("is not bound", event.message) : "is not bound",
    said: event?.type === "Warning" ? undefined : event?.message,
    next: `Ask whoever runs the cluster about the ${volumeName ? `volume ${volumeName}` : `class ${className}`}.`,
  };
  if (volumeName) return { ...unbound, cause, stuckFromMs: cause ? 0 : createdMs(claim) + patienceMs.controller };
  if (className) {
    const cause = await classFault(claim, inquiry);
    const consumer = cause?.reason === "WaitForFirstConsumer" ? await unplacedUser(claim, inquiry) : undefined;
    return { ...unbound, cause: consumer ?? cause };
  }
  const volume = await nearestVolume(claim, inquiry);
  return {
    reason: "NoStorageClass",
    problem: "is not bound: it has no storage class, and waits for a volume without one",
    next: "Make the claim anew with a storageClassName, mark a class as the default, or create a volume for it.",
    cause: volume === "suits" ? undefined : volume,
  };
};

export const examineVolume: Examiner<PersistentVolume> = async ({ status }) =>
  status.phase === "Failed"
    ? {
        reason: "VolumeFailed",
        problem: because("could not be reclaimed", status.message),
        next: "Clean up its storage by hand, and delete it.",
      }
    : undefined;

/** A claim of the pod that is missing, unbound or on its way out. */
export async function unusableClaim(pod: Pod, inquiry: Inquiry): Promise<Link | undefined> {
  const { namespace } = pod.metadata;
  const names = volumeClaimsOf(pod).slice(0, mostClaims);
  const claims = await Promise.all(
    names.map((name) => inquiry.read.summary(PersistentVolumeClaim, ref(namespace, name))),
  );
  const missing = names.find((_, at) => !claims[at]);
  if (missing !== undefined) {
    const refusal = await standingRefusal(pod, inquiry, "FailedBinding");
    const next = `Create the PersistentVolumeClaim ${missing}, or correct the pod's claimName.`;
    const verdict = refusal
      ? { ...refusal, problem: `does not exist, since the pod ${refusal.problem}` }
      : { reason: "ClaimMissing", problem: "does not exist", next };
    return linkTo(PersistentVolumeClaim, namespace, missing, verdict);
  }
  const unusable = claims.flatMap((claim) =>
    claim && (claim.facts.phase !== "Bound" || isDeleting(claim)) ? claim : [],
  );
  const link = await inquiry.worstOf(unusable.map((claim) => keyOf(PersistentVolumeClaim.resource, claim)));
  // A claim that waits for this pod is no reason for the pod to wait.
  return link && stuckFromMs(link) !== never ? link : undefined;
}
