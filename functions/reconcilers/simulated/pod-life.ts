import type { Pod } from "../../kinds/pod/pod.ts";
import { isSidecar } from "../../kinds/pod/resources.ts";
import { annotatedExit, type Exit } from "../../kinds/pod/simulated-exit.ts";
import { timestamp } from "../../model/clock.ts";
import { extended } from "../../model/json.ts";
import { controllerOf, isDeleting } from "../../model/object.ts";
import type { Container, ContainerStatus, PodStatus } from "../../schema/generated/core-v1.ts";
import { deriveConditions } from "./conditions.ts";
import { ended, hasEndedForGood, nextStepMs, type Script, step, terminatedCode, waitingStatus } from "./containers.ts";

export const deadlineExceeded = {
  reason: "DeadlineExceeded",
  message: "Pod was active on the node longer than the specified deadline",
};

const succeedsAtOnce: Exit = { code: 0, afterMs: 0 };

/** A container's script, and how far it has got. */
interface Run {
  script: Script;
  status: ContainerStatus;
}

function runsOf(
  pod: Pod,
  containers: Container[] = [],
  statuses: ContainerStatus[] = [],
  usual: (container: Container) => Pick<Script, "exit" | "restartPolicy">,
): Run[] {
  return containers.map((container) => {
    const { exit, restartPolicy } = usual(container);
    return {
      script: { pod, container, restartPolicy, exit: annotatedExit(pod, container.name) ?? exit },
      status: statuses.find(({ name }) => name === container.name) ?? waitingStatus(container),
    };
  });
}

function initRuns(pod: Pod): Run[] {
  const restartPolicy = pod.spec.restartPolicy === "Never" ? "Never" : "OnFailure";
  return runsOf(pod, pod.spec.initContainers, pod.status.initContainerStatuses, (container) =>
    isSidecar(container) ? { exit: undefined, restartPolicy: "Always" } : { exit: succeedsAtOnce, restartPolicy },
  );
}

function mainRuns(pod: Pod): Run[] {
  const controller = controllerOf(pod);
  const exit = controller?.kind === "Job" && controller.apiVersion === "batch/v1" ? succeedsAtOnce : undefined;
  const { containers, restartPolicy } = pod.spec;
  return runsOf(pod, containers, pod.status.containerStatuses, () => ({ exit, restartPolicy }));
}

function ephemeralRuns(pod: Pod): Run[] {
  const usual = { exit: undefined, restartPolicy: "Never" };
  return runsOf(pod, pod.spec.ephemeralContainers, pod.status.ephemeralContainerStatuses, () => usual);
}

function hasSucceeded({ status }: Run): boolean {
  return status.state.terminated?.exitCode === 0;
}

function isOver({ status, script }: Run): boolean {
  return hasEndedForGood(status, script);
}

/** Steps the init containers in order, and returns those that have had their turn. */
function initialize(runs: Run[], now: number): { reached: Run[]; isInitialized: boolean } {
  for (const [at, run] of runs.entries()) {
    run.status = step(run.script, run.status, now);
    if (isSidecar(run.script.container)) continue;
    // One that nobody has scripted is not worth a write of its own.
    if (run.script.exit === succeedsAtOnce) run.status = step(run.script, run.status, now);
    run.status = { ...run.status, ready: hasSucceeded(run) };
    if (!hasSucceeded(run)) return { reached: runs.slice(0, at + 1), isInitialized: false };
  }
  return { reached: runs, isInitialized: true };
}

function phaseOf(init: Run[], main: Run[], isInitialized: boolean): string {
  if (!isInitialized) return init.some((run) => isOver(run) && !hasSucceeded(run)) ? "Failed" : "Pending";
  if (!main.every(isOver)) return "Running";
  return main.every(hasSucceeded) ? "Succeeded" : "Failed";
}

function statusesOf(runs: Run[]): ContainerStatus[] | undefined {
  if (runs.length === 0) return undefined;
  return runs.map(({ status, script: { container } }) =>
    status.state.running ? { ...status, resources: container.resources } : status,
  );
}

export interface Addresses {
  hostIp: string | undefined;
  podIp: string | undefined;
}

/** The next status of a pod that has not finished, and when the one after that is due. */
export function advancePod(
  pod: Pod,
  { hostIp, podIp }: Addresses,
  now: number,
): { status: PodStatus; wakeAt?: number } {
  const startTime = pod.status.startTime ?? timestamp(now);
  const deadlineMs = Date.parse(startTime) + (pod.spec.activeDeadlineSeconds ?? Number.POSITIVE_INFINITY) * 1000;
  const isCutShort = isDeleting(pod) || now >= deadlineMs;
  const [init, main, ephemeral] = [initRuns(pod), mainRuns(pod), ephemeralRuns(pod)];

  const { reached, isInitialized } = isCutShort
    ? { reached: [], isInitialized: main.some(({ status }) => status.containerID) }
    : initialize(init, now);
  const stepped = isInitialized && !isCutShort ? [...main, ...ephemeral] : [];
  for (const run of stepped) run.status = step(run.script, run.status, now);
  const phase = isCutShort ? "Failed" : phaseOf(init, main, isInitialized);
  const isLive = phase === "Pending" || phase === "Running";
  if (!isLive) for (const run of [...init, ...main, ...ephemeral]) run.status = ended(run.status, terminatedCode, now);

  const status: PodStatus = extended(pod.status, {
    phase,
    startTime,
    observedGeneration: pod.metadata.generation,
    initContainerStatuses: statusesOf(init),
    containerStatuses: statusesOf(main),
    ephemeralContainerStatuses: statusesOf(ephemeral),
  });
  if (now >= deadlineMs) Object.assign(status, deadlineExceeded);
  if (hostIp) Object.assign(status, { hostIP: hostIp, hostIPs: [{ ip: hostIp }] });
  if (podIp && podIp !== pod.status.podIP) Object.assign(status, { podIP: podIp, podIPs: [{ ip: podIp }] });
  deriveConditions({ ...pod, status }, isInitialized, now);
  const dueTimes = [...reached, ...stepped].flatMap((run) => nextStepMs(run.script, run.status) ?? []);
  return { status, wakeAt: isLive ? Math.max(now, Math.min(deadlineMs, ...dueTimes)) : undefined };
}
