import { simulatedRuntime } from "../../kinds/pod/placement-index.ts";
import type { Exit } from "../../kinds/pod/simulated-exit.ts";
import { waitMs } from "../../model/back-off.ts";
import { timestamp } from "../../model/clock.ts";
import type { Identified } from "../../model/object.ts";
import type { Container, ContainerStateTerminated, ContainerStatus } from "../../schema/generated/core-v1.ts";

const backOff = { firstMs: 10_000, longestMs: 300_000 };
/** A container that ran this long is restarted without delay. */
const stableRunMs = 600_000;
/** What a process that SIGTERM ends exits with. */
export const terminatedCode = 143;

/** What a simulated container is to do. */
export interface Script {
  pod: Identified;
  container: Container;
  /** Without one, it runs until it is stopped. */
  exit: Exit | undefined;
  restartPolicy: string | undefined;
}

export function waitingStatus({ name, image = "" }: Container): ContainerStatus {
  const state = { waiting: { reason: "PodInitializing" } };
  return { name, image, imageID: "", ready: false, started: false, restartCount: 0, state, lastState: {} };
}

/** How its latest run ended, unless it is running. */
function endOf({ state, lastState }: ContainerStatus): ContainerStateTerminated | undefined {
  return state.running ? undefined : (state.terminated ?? lastState.terminated);
}

export function hasEndedForGood({ state: { terminated } }: ContainerStatus, { restartPolicy }: Script): boolean {
  if (!terminated || restartPolicy === "Always") return false;
  return restartPolicy === "Never" || terminated.exitCode === 0;
}

function started({ pod, container }: Script, known: ContainerStatus, now: number): ContainerStatus {
  const { name, image = "" } = container;
  const terminated = endOf(known);
  const restartCount = known.restartCount + Number(terminated !== undefined);
  return {
    name,
    image,
    imageID: simulatedRuntime + image,
    ready: true,
    started: true,
    restartCount,
    containerID: `${simulatedRuntime}${pod.metadata.uid}-${name}-${restartCount}`,
    state: { running: { startedAt: timestamp(now) } },
    lastState: terminated ? { terminated } : {},
  };
}

/** The container once nothing of it runs or waits to run again. */
export function ended(status: ContainerStatus, exitCode: number, now: number): ContainerStatus {
  const { state, lastState, containerID } = status;
  if (!state.running)
    return state.waiting && lastState.terminated ? { ...status, state: lastState, lastState: {} } : status;
  const reason = exitCode === 0 ? "Completed" : "Error";
  const terminated = { exitCode, reason, startedAt: state.running.startedAt, finishedAt: timestamp(now), containerID };
  return { ...status, ready: false, started: false, state: { terminated } };
}

function timeOf(text: string | null | undefined): number {
  return Date.parse(text ?? "") || 0;
}

/** The first restart is immediate. */
function backOffMs(restartCount: number, { startedAt, finishedAt }: ContainerStateTerminated): number {
  if (restartCount === 0 || timeOf(finishedAt) - timeOf(startedAt) >= stableRunMs) return 0;
  return waitMs(backOff, restartCount);
}

/** When `step` will next change the status, if ever. */
export function nextStepMs(script: Script, status: ContainerStatus): number | undefined {
  const { running, terminated } = status.state;
  if (running) return script.exit && timeOf(running.startedAt) + script.exit.afterMs;
  if (terminated) return hasEndedForGood(status, script) ? undefined : 0;
  const end = endOf(status);
  return end ? timeOf(end.finishedAt) + backOffMs(status.restartCount, end) : 0;
}

/** Takes at most one step, so that a watcher sees each state. */
export function step(script: Script, status: ContainerStatus, now: number): ContainerStatus {
  const { pod, container, exit } = script;
  const { running, terminated } = status.state;
  if (running && status.image !== container.image) return started(script, ended(status, terminatedCode, now), now);
  if (now < (nextStepMs(script, status) ?? Number.POSITIVE_INFINITY)) return status;
  if (running) return ended(status, exit?.code ?? 0, now);
  const delayMs = terminated ? backOffMs(status.restartCount, terminated) : 0;
  if (delayMs === 0) return started(script, status, now);
  const { name, namespace, uid } = pod.metadata;
  const message = `back-off ${delayMs / 1000}s restarting failed container=${container.name} pod=${name}_${namespace}(${uid})`;
  return { ...status, state: { waiting: { reason: "CrashLoopBackOff", message } }, lastState: { terminated } };
}
