import type { Index } from "../kinds/derive.ts";
import { statusCell } from "../kinds/pod/columns.ts";
import type { Pod } from "../kinds/pod/pod.ts";
import { type Condition, findCondition, isTrue } from "../model/conditions.ts";
import { isRecord } from "../model/json.ts";
import { isDeleting, type KubeObject } from "../model/object.ts";
import type { State, Tone } from "../model/timeline-replies.ts";
import type { DaemonSet, Deployment } from "../schema/generated/apps-v1.ts";
import type { CronJob, Job } from "../schema/generated/batch-v1.ts";
import type { Endpoints, Node } from "../schema/generated/core-v1.ts";
import { reportedFault, staleGeneration } from "./diagnosis/conditions.ts";
import { crashLoopUntilMs, statusesOf } from "./diagnosis/containers.ts";

export interface StateFacts {
  state?: State;
  /** Until then a pod is between two crashes, however well its state looks. */
  crashLoopUntilMs?: number;
}

/** A tenant chooses the words of a custom resource's status, and every change repeats them. */
const longestWords = 40;

function state(tone: Tone, words: string): State {
  return `${tone}:${words.slice(0, longestWords)}`;
}

const onItsWay = /^(Pending|ContainerCreating|PodInitializing|SchedulingGated|Init:\d+\/\d+|)$/;

function podState(pod: Pod): State {
  const { status } = pod;
  const words = statusCell(pod);
  if (status.phase === "Succeeded") return "done:Completed";
  if (findCondition(status, "PodScheduled")?.reason === "Unschedulable") return "bad:Unschedulable";
  if (words === "Running") return isTrue(status, "Ready") ? "good:Running" : "busy:Not ready";
  return state(onItsWay.test(words) ? "busy" : "bad", words || "Pending");
}

function countState(ready: number, wanted: number, isBehind: boolean, status: { conditions?: Condition[] }): State {
  const words = `${ready}/${wanted} ready`;
  if (isTrue(status, "ReplicaFailure") || findCondition(status, "Progressing")?.status === "False")
    return `bad:${words}`;
  if (ready >= wanted && isBehind) return "busy:Updating";
  if (ready !== wanted) return `busy:${words}`;
  return wanted === 0 ? "done:Scaled to 0" : `good:${words}`;
}

/** Also of a ReplicaSet, a ReplicationController and a StatefulSet, whose counts have the same names. */
function replicasState({ kind, spec, status }: Deployment): State {
  const { replicas = 0, readyReplicas = 0, updatedReplicas = 0 } = status;
  const wanted = spec.replicas ?? 1;
  return countState(
    readyReplicas,
    wanted,
    replicas !== wanted || (kind === "Deployment" && updatedReplicas < wanted),
    status,
  );
}

function daemonSetState({ status }: DaemonSet): State {
  return countState(status.numberReady ?? 0, status.desiredNumberScheduled ?? 0, false, status);
}

function jobState({ spec, status }: Job): State {
  if (isTrue(status, "Complete")) return "done:Complete";
  if (isTrue(status, "Failed")) return "bad:Failed";
  return spec.suspend ? "done:Suspended" : "busy:Running";
}

function nodeState({ spec, status }: Node): State {
  if (!isTrue(status, "Ready")) return "bad:NotReady";
  const pressure = status.conditions?.find((each) => each.status === "True" && each.type.endsWith("Pressure"));
  if (pressure) return state("bad", pressure.type);
  return spec.unschedulable ? "busy:Cordoned" : "good:Ready";
}

const phaseTones: [RegExp, Tone][] = [
  [/^(Active|Available|Bound|Healthy|Ready|Running)$/i, "good"],
  [/^(Complete|Completed|Released|Succeeded)$/i, "done"],
  [/^(Degraded|Error|Failed|Lost)$/i, "bad"],
];
const readiness = ["Ready", "Available", "Established"];

/** By the conventions that most kinds follow. A custom resource's status may have any shape. */
function conventionalState(object: KubeObject): State | undefined {
  const { status } = object;
  if (!isRecord(status)) return undefined;
  if (staleGeneration(object) !== undefined) return "busy:Not observed";
  const conditions = Array.isArray(status.conditions) ? status.conditions.filter(isRecord) : [];
  const ready = conditions.find(({ type }) => readiness.includes(type as string));
  const fault = ready && ready.status !== "True" ? undefined : reportedFault(object);
  if (fault) return state("bad", fault.reason);
  if (ready?.status === "True") return state("good", ready.type as string);
  if (ready) {
    const words = (typeof ready.reason === "string" && ready.reason) || `Not ${(ready.type as string).toLowerCase()}`;
    return state(ready.status === "False" ? "bad" : "busy", words);
  }
  const { phase } = status;
  if (typeof phase !== "string" || !phase) return undefined;
  return state(phaseTones.find(([pattern]) => pattern.test(phase))?.[1] ?? "busy", phase);
}

const byKind = new Map<string, (object: never) => State | undefined>([
  ["v1 Pod", podState],
  ["v1 Node", nodeState],
  [
    "v1 Endpoints",
    ({ subsets }: Endpoints) => (subsets?.some(({ addresses }) => addresses) ? undefined : "busy:Empty"),
  ],
  ["v1 ReplicationController", replicasState],
  ["apps/v1 Deployment", replicasState],
  ["apps/v1 ReplicaSet", replicasState],
  ["apps/v1 StatefulSet", replicasState],
  ["apps/v1 DaemonSet", daemonSetState],
  ["batch/v1 Job", jobState],
  ["batch/v1 CronJob", ({ spec }: CronJob) => (spec.suspend ? "done:Suspended" : undefined)],
]);

/** How an object is doing, in a few words. */
export function stateOf(object: KubeObject): State | undefined {
  if (isDeleting(object)) return "busy:Terminating";
  return (byKind.get(`${object.apiVersion} ${object.kind}`) ?? conventionalState)(object as never);
}

function crashFacts(object: KubeObject): StateFacts | undefined {
  if (object.kind !== "Pod" || object.apiVersion !== "v1") return undefined;
  const untilMs = statusesOf(object as Pod).reduce((latest, each) => Math.max(latest, crashLoopUntilMs(each)), 0);
  return untilMs > 0 ? { crashLoopUntilMs: untilMs } : undefined;
}

/** Each change records the state too, so that a timeline is drawn without reading a body. */
export const stateIndex: Index<KubeObject, StateFacts> = {
  name: "state",
  version: 2,
  kinds: "*",
  facts: (object) => ({ state: stateOf(object), ...crashFacts(object) }),
};
