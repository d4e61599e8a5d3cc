import { findCondition, isTrue } from "../../model/conditions.ts";
import { isDeleting } from "../../model/object.ts";
import type { ContainerStateTerminated, ContainerStatus, Pod } from "../../schema/generated/core-v1.ts";
import { ageColumn, since } from "../columns.ts";
import type { Column } from "../kind.ts";
import { isFinished } from "./facts.ts";
import { sidecarNames } from "./resources.ts";

const none = "<none>";

interface Progress {
  /** The init containers that no longer hold the pod up. */
  passed: ContainerStatus[];
  /** The one that does. */
  blocking?: ContainerStatus;
  /** The main containers, once their turn has come. */
  main?: ContainerStatus[];
}

function progressOf(pod: Pod): Progress {
  const { initContainerStatuses: init = [], containerStatuses: main = [] } = pod.status;
  const sidecars = sidecarNames(pod.spec);
  const at = init.findIndex(
    (each) => each.state.terminated?.exitCode !== 0 && !(each.started && sidecars.has(each.name)),
  );
  if (at < 0) return { passed: init, main };
  return { passed: init.slice(0, at), blocking: init[at], main: isTrue(pod.status, "Initialized") ? main : undefined };
}

function endReason({ reason, signal, exitCode }: ContainerStateTerminated): string {
  return reason ?? (signal ? `Signal:${signal}` : `ExitCode:${exitCode}`);
}

function stopReason({ state }: ContainerStatus): string | undefined {
  return state.waiting?.reason ?? (state.terminated && endReason(state.terminated));
}

function isServing(container: ContainerStatus): boolean {
  return container.ready && container.state.running !== undefined && !stopReason(container);
}

function podReason(pod: Pod, { passed, blocking }: Progress): string {
  const { spec, status } = pod;
  if (!blocking) {
    const isGated = findCondition(status, "PodScheduled")?.reason === "SchedulingGated";
    return isGated ? "SchedulingGated" : (status.reason ?? status.phase ?? "");
  }
  const { terminated, waiting } = blocking.state;
  if (terminated) return `Init:${endReason(terminated)}`;
  if (waiting?.reason && waiting.reason !== "PodInitializing") return `Init:${waiting.reason}`;
  return `Init:${passed.length}/${spec.initContainers?.length ?? 0}`;
}

export function statusCell(pod: Pod): string {
  if (isDeleting(pod) && pod.status.reason === "NodeLost") return "Unknown";
  if (isDeleting(pod) && !isFinished(pod.status.phase)) return "Terminating";
  const progress = progressOf(pod);
  const { main = [] } = progress;
  const reason = main.map(stopReason).find(Boolean) ?? podReason(pod, progress);
  if (reason !== "Completed" || !main.some(isServing)) return reason;
  return isTrue(pod.status, "Ready") ? "Running" : "NotReady";
}

function readyCell(pod: Pod): string {
  const { passed, main = [] } = progressOf(pod);
  const sidecars = passed.filter(({ ready, state }) => ready && state.terminated?.exitCode !== 0);
  const total = pod.spec.containers.length + sidecarNames(pod.spec).size;
  return `${sidecars.length + main.filter(isServing).length}/${total}`;
}

/** Plain init containers count only until the pod is initialized. */
function restartsCell(pod: Pod, nowMs: number): string {
  const { passed, blocking, main } = progressOf(pod);
  const init = blocking ? [...passed, blocking] : passed;
  const sidecars = sidecarNames(pod.spec);
  const counted = main ? [...init.filter((each) => sidecars.has(each.name)), ...main] : init;
  const restarts = counted.reduce((sum, { restartCount }) => sum + restartCount, 0);
  const ends = counted.map(({ lastState }) => lastState.terminated?.finishedAt ?? "");
  const latest = ends.sort().at(-1);
  return restarts && latest ? `${restarts} (${since(latest, nowMs)} ago)` : String(restarts);
}

function gatesCell({ spec: { readinessGates }, status }: Pod): string {
  if (!readinessGates) return none;
  return `${readinessGates.filter(({ conditionType }) => isTrue(status, conditionType)).length}/${readinessGates.length}`;
}

export const podColumns: Column<Pod>[] = [
  { name: "Ready", cell: readyCell },
  { name: "Status", cell: statusCell },
  { name: "Restarts", cell: restartsCell },
  ageColumn,
  { name: "IP", priority: 1, cell: ({ status }) => status.podIP ?? none },
  { name: "Node", priority: 1, cell: ({ spec }) => spec.nodeName ?? none },
  { name: "Nominated Node", priority: 1, cell: ({ status }) => status.nominatedNodeName ?? none },
  { name: "Readiness Gates", priority: 1, cell: gatesCell },
];
