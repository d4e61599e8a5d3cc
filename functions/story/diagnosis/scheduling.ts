import { abridged } from "../../kinds/columns.ts";
import { Node } from "../../kinds/core/node.ts";
import { isDown } from "../../kinds/node/facts.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import { findCondition } from "../../model/conditions.ts";
import { schedulerName } from "../../reconcilers/scheduler/pod-index.ts";
import { repellingTaint } from "../../workloads/node-fit.ts";
import { unusableClaim } from "./claims.ts";
import { createdMs, type Inquiry, type Link, linkTo, patienceMs, type Verdict } from "./inquiry.ts";
import { lostNode } from "./nodes.ts";
import { shellWord } from "./words.ts";

const nodesLookedAt = 100;
const ofClaims = /persistentvolume|persistent volume|\bpvc\b/i;
const ofNodeState = /untolerated taint|were unschedulable/;

/** By the scheduler's words. Those of its later filters come first, since they are about the nodes that came closest. */
const advice: [RegExp, (pod: Pod, found: string[]) => string][] = [
  [/no nodes available/, () => "Add a node: `rowplane join` for a machine, or `--nodes 1` for a simulated one."],
  [/resourceClaims/, () => "Remove the pod's resourceClaims, or name a scheduler that allocates devices."],
  [/anti-affinity/, () => "Add a node, run fewer replicas, or make the anti-affinity rule a preferred one."],
  [/pod affinity/, () => "Start the pods that its podAffinity names, or correct that rule."],
  [/topology spread/, () => "Label the nodes with its topologyKey, raise maxSkew, or use ScheduleAnyway."],
  [/ReadWriteOncePod/, () => "Delete the other pod that uses its claim."],
  [/node affinity[,.]|volume zone|volume node affinity/, () => "Add a node that can reach its volume."],
  [/available persistent volumes/, () => "Add a volume, or use a class, that a node which suits the pod can reach."],
  [ofClaims, () => "Get the pod's PersistentVolumeClaims made and bound."],
  [/Insufficient ([\w./-]*\w)/, (_, [, resource]) => `Lower its request for ${resource}, or add a node that has room.`],
  [/Too many pods/, () => "Add a node, or delete pods that are not needed."],
  [/free ports/, () => "Remove or change its hostPort, or add a node."],
  [/node affinity\/selector|NodeAffinity/, ({ spec }) => `Label a node ${wantedLabels(spec)}, or correct the pod.`],
  [/untolerated taint/, () => "Give the pod a toleration, or remove the nodes' taint."],
  [/were unschedulable/, () => "Uncordon a node, or add one."],
];

function wantedLabels({ nodeSelector = {} }: Pod["spec"]): string {
  const pairs = Object.entries(nodeSelector).map(([key, value]) => `${key}=${value}`);
  return pairs.length > 0 ? `with ${abridged(pairs, 4, ", ")}` : "to match its nodeAffinity";
}

function adviceFor(pod: Pod, message: string): string {
  for (const [pattern, next] of advice) {
    const found = pattern.exec(message);
    if (found) return next(pod, found);
  }
  return "Change what the message names, in the pod or in the nodes.";
}

/** The scheduler does not say which taint it met. This names one, if all nodes are out of service for the pod. */
async function closedNode({ spec }: Pod, inquiry: Inquiry): Promise<Link | undefined> {
  const nodes = await inquiry.read.summaries(Node, { limit: nodesLookedAt });
  const node = nodes.find(({ facts }) => isDown(facts)) ?? nodes[0];
  if (!node) return undefined;
  const { name } = node.metadata;
  if (isDown(node.facts)) return lostNode(inquiry, name);
  if (node.facts.unschedulable) {
    const next = `Add a node, or run: kubectl uncordon ${name}`;
    return linkTo(Node, undefined, name, { reason: "Unschedulable", problem: "is cordoned", next });
  }
  const taint = repellingTaint(node.facts.taints, spec.tolerations);
  if (!taint) return undefined;
  const text = `${taint.key}${taint.value ? `=${taint.value}` : ""}:${taint.effect}`;
  return linkTo(Node, undefined, name, {
    reason: "Unschedulable",
    problem: `has the taint ${text}, which the pod does not tolerate`,
    next: `Give the pod a toleration, or run: kubectl taint node ${name} ${shellWord(`${text}-`)}`,
  });
}

function isAllOfNodeState(message: string): boolean {
  return message.split(", ").every((part) => ofNodeState.test(part));
}

/** Why a pod has no node. */
export async function unplaced(pod: Pod, inquiry: Inquiry): Promise<Verdict> {
  const { spec, status } = pod;
  const stuckFromMs = createdMs(pod) + patienceMs.controller;
  if (spec.schedulingGates?.length) {
    const gates = spec.schedulingGates.map(({ name }) => name);
    return {
      reason: "SchedulingGated",
      problem: `is held back by the scheduling gate ${abridged(gates, 3, ", ")}`,
      next: "Check the controller that should remove the gate, or remove it from spec.schedulingGates.",
      stuckFromMs: createdMs(pod) + patienceMs.start,
    };
  }
  const scheduled = findCondition(status, "PodScheduled");
  if (scheduled?.status !== "False") {
    const problem = `waits for the scheduler ${spec.schedulerName}, which has not looked at it`;
    return spec.schedulerName === schedulerName
      ? { reason: "Pending", problem, next: "Wait, or see in `rowplane status` whether it lags.", stuckFromMs }
      : { reason: "OtherScheduler", problem, next: "Start that scheduler, or remove spec.schedulerName.", stuckFromMs };
  }
  const [message = ""] = (scheduled.message ?? "").split(" preemption: ");
  const verdict = { reason: scheduled.reason ?? "Unschedulable", problem: `cannot be scheduled: ${message}` };
  const next = adviceFor(pod, message);
  if (ofClaims.test(message)) return { ...verdict, next, cause: await unusableClaim(pod, inquiry) };
  if (status.nominatedNodeName) {
    const problem = `waits for pods of lower priority to leave the node ${status.nominatedNodeName}`;
    const waitedMs = createdMs(pod) + patienceMs.start;
    return { reason: "Preempting", problem, next: "Wait for their grace periods.", stuckFromMs: waitedMs };
  }
  return { ...verdict, next, cause: isAllOfNodeState(message) ? await closedNode(pod, inquiry) : undefined };
}
