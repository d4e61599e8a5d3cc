import { Node } from "../../kinds/core/node.ts";
import { isDown, isSimulated } from "../../kinds/node/facts.ts";
import { findCondition } from "../../model/conditions.ts";
import { createdMs, type Examiner, type Inquiry, type Link, linkTo, patienceMs, type Verdict } from "./inquiry.ts";
import { because, conditionText, kubectl } from "./words.ts";

const pressures = new Map([
  ["MemoryPressure", "Free memory on the machine, or give its pods memory limits."],
  ["DiskPressure", "Free disk space on the machine."],
  ["PIDPressure", "Find the pod that starts too many processes."],
  ["NetworkUnavailable", "Check the machine's network plugin."],
]);

function outage(node: Node): Verdict | undefined {
  const ready = findCondition(node.status, "Ready");
  if (ready?.status === "True") return undefined;
  const revive = isSimulated(node) ? "Set its Ready condition to True" : "Check the machine and its kubelet's log";
  const state = ready?.status === "Unknown" ? "has stopped reporting" : "is not ready";
  return {
    reason: "NodeNotReady",
    problem: ready ? because(state, ready.message ?? ready.reason) : "has never reported",
    next: `${revive}. If the machine is gone for good: ${kubectl("delete", node)}`,
    stuckFromMs: ready ? 0 : createdMs(node) + patienceMs.readiness,
  };
}

export const examineNode: Examiner<Node> = async (node) => {
  const pressure = node.status.conditions?.find(({ type, status }) => status === "True" && pressures.has(type));
  const next = pressures.get(pressure?.type ?? "") ?? "";
  return outage(node) ?? (pressure && { reason: pressure.type, problem: conditionText(pressure), next });
};

/** A node that is gone or down, and so does nothing for its pods. */
export async function lostNode({ read }: Inquiry, name: string): Promise<Link | undefined> {
  const summary = await read.summary(Node, name);
  if (summary && !isDown(summary.facts)) return undefined;
  const node = await read.get(Node, name);
  const next = "Join a node of that name, or delete the pod and correct its spec.nodeName.";
  const verdict = node ? outage(node) : { reason: "NodeMissing", problem: "does not exist", next };
  return verdict && linkTo(Node, undefined, name, verdict);
}
