import { allContainers } from "../../kinds/pod/annotations.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import type { ContainerStateTerminated, ContainerStatus } from "../../schema/generated/core-v1.ts";
import { msOf, type Verdict } from "./inquiry.ts";
import { because, counted, kubectl, shellWord } from "./words.ts";

const ordinaryWaits = new Set(["ContainerCreating", "PodInitializing"]);

const imageAdvice = new Map([
  ["ErrImagePull", "Check the image's name and tag, and the pod's imagePullSecrets."],
  ["ImagePullBackOff", "Check the image's name and tag, and the pod's imagePullSecrets."],
  ["InvalidImageName", "Correct the image's name."],
  ["ErrImageNeverPull", "Load the image onto the node, or change imagePullPolicy."],
]);

/**
 * A container that is between two crashes has restarted at least this often, and has not outlasted its last run by
 * `runMs`. A kubelet forgets its back-off after a run of `soundRunMs`.
 */
const crashLoop = { restarts: 2, runMs: 120_000, soundRunMs: 600_000 };

export function statusesOf({ status }: Pod): ContainerStatus[] {
  return [...(status.initContainerStatuses ?? []), ...(status.containerStatuses ?? [])];
}

function isInit({ spec }: Pod, { name }: ContainerStatus): boolean {
  return Boolean(spec.initContainers?.some((each) => each.name === name));
}

export function containerName(pod: Pod, status: ContainerStatus): string {
  return `${isInit(pod, status) ? "init " : ""}container ${status.name}`;
}

export function logsOf(pod: Pod, { name }: ContainerStatus, ...flags: string[]): string {
  return kubectl("logs", pod, "-c", shellWord(name), ...flags);
}

function ending(pod: Pod, status: ContainerStatus, end: ContainerStateTerminated | undefined): Verdict {
  const { restartCount, state } = status;
  const container = allContainers(pod.spec).find(({ name }) => name === status.name);
  const isLoop = restartCount > 0 || !state.terminated;
  const lead = isLoop ? `keeps crashing (${counted(restartCount, "restart")})` : "has failed";
  const subject = `${lead}: its ${containerName(pod, status)}`;
  if (end?.reason === "OOMKilled") {
    const limit = container?.resources.limits?.memory;
    return {
      reason: "OOMKilled",
      problem: `${subject} ran out of memory${limit ? ` at its limit of ${limit}` : ""}`,
      next: `${limit ? "Raise its memory limit" : "Give it a memory request"}, or make the program use less.`,
    };
  }
  const logs = logsOf(pod, status, ...(state.terminated ? [] : ["--previous"]));
  const wasKilled = container?.livenessProbe && [137, 143].includes(end?.exitCode ?? 0);
  const hint = wasKilled ? "Its livenessProbe may have failed. " : "";
  return {
    reason: isLoop ? "CrashLoopBackOff" : "ContainerFailed",
    problem: because(`${subject} ${end ? `exited with code ${end.exitCode}` : "exits"}`, end?.message),
    next:
      end?.exitCode === 0
        ? "Its command ends, but the pod restarts it. Keep the program in the foreground, or use a Job."
        : `${hint}Read its log: ${logs}`,
  };
}

/** Until when a running container is expected to crash again. That is 0 for one which is in no loop. */
export function crashLoopUntilMs({ state, lastState, restartCount, ready }: ContainerStatus): number {
  const end = lastState?.terminated;
  if (!end || !state?.running || restartCount < crashLoop.restarts) return 0;
  const lastRunMs = msOf(end.startedAt) ? msOf(end.finishedAt) - msOf(end.startedAt) : Number.POSITIVE_INFINITY;
  const wasSound = lastRunMs >= crashLoop.soundRunMs;
  if (wasSound && ready) return 0;
  const startedMs = msOf(state.running.startedAt);
  return startedMs ? startedMs + (wasSound ? 0 : lastRunMs) + crashLoop.runMs : Number.MAX_SAFE_INTEGER;
}

/** A running container, ready or not, that will probably crash again. */
export function betweenCrashes(pod: Pod, status: ContainerStatus, nowMs: number): Verdict | undefined {
  return nowMs < crashLoopUntilMs(status) ? ending(pod, status, status.lastState.terminated) : undefined;
}

/** What a kubelet's report shows to be wrong with one container. */
export function containerFault(pod: Pod, status: ContainerStatus, nowMs: number): Verdict | undefined {
  const { state, lastState, restartCount } = status;
  const { reason = "ContainerCreating", message } = state.waiting ?? {};
  if (reason === "CrashLoopBackOff") return ending(pod, status, lastState.terminated);
  const advice = imageAdvice.get(reason);
  if (advice) {
    const image = allContainers(pod.spec).find(({ name }) => name === status.name)?.image;
    const problem = `cannot get the image ${image} for its ${containerName(pod, status)}`;
    return { reason, problem, said: message, next: advice };
  }
  if (!ordinaryWaits.has(reason)) {
    const next = "Correct what the message names, in the pod's spec or on its node.";
    return { reason, problem: `cannot start its ${containerName(pod, status)}`, said: message, next };
  }
  if (state.terminated) {
    const restarts = pod.spec.restartPolicy === "Always" && !isInit(pod, status) && restartCount > 0;
    return state.terminated.exitCode !== 0 || restarts ? ending(pod, status, state.terminated) : undefined;
  }
  return betweenCrashes(pod, status, nowMs);
}
