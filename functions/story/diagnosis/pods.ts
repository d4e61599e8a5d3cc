import { ConfigMap } from "../../kinds/core/config-map.ts";
import { allContainers } from "../../kinds/pod/annotations.ts";
import { readySinceMs } from "../../kinds/pod/facts.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import { PersistentVolumeClaim } from "../../kinds/storage/persistent-volume-claim.ts";
import { findCondition, isTrue } from "../../model/conditions.ts";
import { environmentNeeds, mountsOf } from "../../reconcilers/simulated/needs.ts";
import { configError, readSupplies } from "../../reconcilers/simulated/supplies.ts";
import type { ContainerStatus } from "../../schema/generated/core-v1.ts";
import { unusableClaim } from "./claims.ts";
import { betweenCrashes, containerFault, containerName, logsOf, statusesOf } from "./containers.ts";
import {
  createdMs,
  type Examiner,
  type Inquiry,
  type Link,
  linkTo,
  msOf,
  patienceMs,
  type Verdict,
} from "./inquiry.ts";
import { lostNode } from "./nodes.ts";
import { unplaced } from "./scheduling.ts";
import { because, kubectl } from "./words.ts";

const mostNeeds = 200;

function startedMs(pod: Pod): number {
  return msOf(pod.status.startTime) || createdMs(pod);
}

function failure(pod: Pod, nowMs: number): Verdict {
  const { reason, message } = pod.status;
  const disruption = findCondition(pod.status, "DisruptionTarget");
  if (reason === "Evicted") {
    const next = "Raise its requests to what it uses, or relieve its node. Then delete the pod, which never restarts.";
    return { reason, problem: because("was evicted", message), next };
  }
  if (reason === "DeadlineExceeded") {
    return { reason, problem: because("has failed", message), next: "Raise its activeDeadlineSeconds." };
  }
  const next = "A failed pod never restarts. Remove the cause, and make it anew.";
  if (reason) return { reason, problem: because("has failed", message ?? reason), next };
  if (disruption?.status === "True") {
    return { reason: disruption.reason ?? "Disrupted", problem: because("was stopped", disruption.message), next };
  }
  const [fault] = statusesOf(pod).flatMap((status) => containerFault(pod, status, nowMs) ?? []);
  return fault ?? { reason: "Failed", problem: because("has failed", message), next };
}

/** The first ConfigMap, Secret or key that the pod needs and lacks. */
async function lackOf(pod: Pod, { read, sources }: Inquiry, use: "volume" | "variable"): Promise<Link | undefined> {
  const all =
    use === "volume" ? mountsOf(pod).flatMap(({ needs }) => needs) : allContainers(pod.spec).flatMap(environmentNeeds);
  const needs = all.filter(({ kind }) => kind !== PersistentVolumeClaim).slice(0, mostNeeds);
  const supplies = await readSupplies(read, pod, needs, sources.assumed);
  const [lack] = needs.flatMap((need) => supplies(need, use) ?? []);
  if (!lack) return undefined;
  const { kind, name } = lack.need;
  const otherwise = "or correct the pod's reference to it. The pod then starts by itself.";
  return linkTo(
    kind,
    pod.metadata.namespace,
    name,
    lack.key === undefined
      ? {
          reason: kind === ConfigMap ? "ConfigMapMissing" : "SecretMissing",
          problem: "does not exist",
          next: `Create the ${kind.kind} ${name}, ${otherwise}`,
        }
      : { reason: "KeyMissing", problem: `has no key ${lack.key}`, next: `Add the key ${lack.key}, ${otherwise}` },
  );
}

/** A kubelet tells of a volume or a sandbox that it cannot set up only in Events. */
async function notStarted(pod: Pod, inquiry: Inquiry): Promise<Verdict> {
  const [lack, claim, events] = await Promise.all([
    lackOf(pod, inquiry, "volume"),
    unusableClaim(pod, inquiry),
    inquiry.events(pod),
  ]);
  const warning = events.find(({ type, reason }) => type === "Warning" && reason !== "FailedScheduling");
  const cause = lack ?? claim;
  const next = `Read its Events: ${kubectl("describe", pod)}`;
  if (cause) return { reason: "FailedMount", problem: "cannot mount a volume", said: warning?.message, next, cause };
  const isTakenUp = statusesOf(pod).length > 0;
  if (warning) {
    const stuckFromMs = startedMs(pod) + patienceMs.controller;
    return { reason: warning.reason ?? "Starting", problem: "cannot start", said: warning.message, next, stuckFromMs };
  }
  return {
    reason: "Starting",
    problem: isTakenUp ? "is being started" : `has not been taken up by its node ${pod.spec.nodeName}`,
    next: isTakenUp ? `Wait, since a large image takes a while. ${next}` : "Check that the node's kubelet runs.",
    stuckFromMs: startedMs(pod) + patienceMs.start,
  };
}

async function notReady(pod: Pod, status: ContainerStatus, inquiry: Inquiry): Promise<Verdict> {
  const container = allContainers(pod.spec).find(({ name }) => name === status.name);
  const probe = status.started === false && container?.startupProbe ? "startupProbe" : "readinessProbe";
  const { initialDelaySeconds = 0, periodSeconds = 0, failureThreshold = 0 } = container?.[probe] ?? {};
  const allowedSeconds = initialDelaySeconds + (probe === "startupProbe" ? periodSeconds * failureThreshold : 0);
  const sinceMs = msOf(findCondition(pod.status, "Ready")?.lastTransitionTime) || startedMs(pod);
  const event = (await inquiry.events(pod)).find(({ reason }) => reason === "Unhealthy");
  return {
    reason: "NotReady",
    problem: `runs, but its ${containerName(pod, status)} ${container?.[probe] ? `has not passed its ${probe}` : "is not ready"}`,
    said: event?.message,
    next: `Check the ${probe}'s port and path, and the program's log: ${logsOf(pod, status)}`,
    stuckFromMs: sinceMs + allowedSeconds * 1000 + patienceMs.readiness,
  };
}

function initializing(pod: Pod): Verdict | undefined {
  if (isTrue(pod.status, "Initialized")) return undefined;
  const status = pod.status.initContainerStatuses?.findLast(({ state }) => state.running);
  return (
    status && {
      reason: "Initializing",
      problem: `waits for its ${containerName(pod, status)}, which still runs`,
      next: `See what that waits for: ${logsOf(pod, status)}`,
      stuckFromMs: startedMs(pod) + patienceMs.start,
    }
  );
}

function gated(pod: Pod): Verdict | undefined {
  const gate = pod.spec.readinessGates?.find(({ conditionType }) => !isTrue(pod.status, conditionType))?.conditionType;
  if (gate === undefined) return undefined;
  return {
    reason: "ReadinessGate",
    problem: because(`waits for its readiness gate ${gate}`, findCondition(pod.status, gate)?.message),
    next: `Check the controller that should set the pod's condition ${gate} to True.`,
    stuckFromMs: startedMs(pod) + patienceMs.readiness,
  };
}

function readyForNow(pod: Pod, nowMs: number): Verdict | undefined {
  const [crash] = statusesOf(pod).flatMap((status) => betweenCrashes(pod, status, nowMs) ?? []);
  return crash && { ...crash, problem: `is ready for now, but ${crash.problem}` };
}

export const examinePod: Examiner<Pod> = async (pod, inquiry) => {
  const { nodeName } = pod.spec;
  if (pod.status.phase === "Succeeded") return undefined;
  if (pod.status.phase === "Failed") return failure(pod, inquiry.nowMs);
  if (!nodeName) return unplaced(pod, inquiry);
  const node = await lostNode(inquiry, nodeName);
  const isReady = readySinceMs(pod) !== undefined;
  if (isReady && !node) return readyForNow(pod, inquiry.nowMs);
  const onNode = {
    reason: "NotReady",
    problem: `${isReady ? "was last seen ready" : "is not ready"} on the node ${nodeName}`,
    next: `Ask whoever runs the cluster about the node ${nodeName}.`,
  };
  if (node) return { ...onNode, cause: node };

  const statuses = statusesOf(pod);
  const [fault] = statuses.flatMap((status) => containerFault(pod, status, inquiry.nowMs) ?? []);
  if (fault?.reason === configError) return { ...fault, cause: await lackOf(pod, inquiry, "variable") };
  const held = fault ?? initializing(pod);
  if (held) return held;
  const unready = statuses.find(({ ready, state }) => !ready && state.running);
  if (unready) return notReady(pod, unready, inquiry);
  if (pod.status.phase === "Pending" || statuses.some(({ state }) => state.waiting)) return notStarted(pod, inquiry);
  const ready = findCondition(pod.status, "Ready");
  const stuckFromMs = (msOf(ready?.lastTransitionTime) || startedMs(pod)) + patienceMs.readiness;
  // A Job's pod whose first container has finished is unready for the rest of its life.
  if (pod.spec.restartPolicy !== "Always" && statuses.some(({ state }) => state.terminated)) return undefined;
  return gated(pod) ?? { ...onNode, said: ready?.message, stuckFromMs };
};
