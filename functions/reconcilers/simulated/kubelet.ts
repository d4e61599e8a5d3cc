import { isSimulated, Node, type NodeSummary } from "../../kinds/core/node.ts";
import { isDown, nodeFacts } from "../../kinds/node/facts.ts";
import { isFinished } from "../../kinds/pod/facts.ts";
import { simulatedIpTerm } from "../../kinds/pod/placement-index.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { hasExitAnnotation } from "../../kinds/pod/simulated-exit.ts";
import { equal } from "../../model/json.ts";
import { isDeleting } from "../../model/object.ts";
import type { Change } from "../../model/stored.ts";
import { refOf } from "../../registry/reader.ts";
import { reconcilerUser } from "../../runner/key-work.ts";
import { defineReconciler, type Keys, onChange, type Reconciler } from "../../runner/reconciler.ts";
import { recordEvent, remove, type Write } from "../../runner/writes.ts";
import type { PodStatus } from "../../schema/generated/core-v1.ts";
import { updatePodState } from "../../workloads/pod-writes.ts";
import { everyPodOn, ifNode } from "../nodes/node-pods.ts";
import { freePodIp } from "./pod-ips.ts";
import { advancePod, deadlineExceeded } from "./pod-life.ts";

const name = "simulated-kubelet";

interface Seen {
  pod: Pod;
  node: NodeSummary;
  /** An address for a pod that needs one. */
  freeIp?: string;
}

/** A simulated node that a user has marked as down does nothing, as a dead one would. */
function isWorking(node: NodeSummary | undefined): node is NodeSummary {
  return node !== undefined && isSimulated(node) && !isDown(node.facts);
}

/** Its own writes need no answer: each plan sets the timer for the next. */
function keysOfPodChange({ before, after, actor }: Change): Keys {
  const pod = (after ?? before)?.object as Pod;
  if (!pod.spec.nodeName || actor === reconcilerUser(name).username) return [];
  if (after) return [ifNode(pod.spec.nodeName, isWorking, refOf(pod))];
  const mayHaveTimer = !isFinished(pod.status.phase) && (hasExitAnnotation(pod) || pod.spec.activeDeadlineSeconds);
  return mayHaveTimer ? [refOf(pod)] : [];
}

function keysOfNodeChange(before: Node | undefined, after: Node | undefined): Keys {
  const [was, is] = [before, after].map((node) => {
    const facts = node && isSimulated(node) ? nodeFacts(node) : undefined;
    return facts && [isDown(facts), facts.internalIp];
  });
  return after && !equal(was, is) ? [everyPodOn(after.metadata.name)] : [];
}

function report(pod: Pod, status: PodStatus): Write {
  return updatePodState(pod, "status", (draft) => {
    draft.status = status;
  });
}

/** Does for the pods of simulated nodes what a kubelet would, without running anything. */
export const simulatedKubelet: Reconciler<Seen | undefined, undefined> = defineReconciler<Seen | undefined>({
  name,
  component: "kubelet",
  subject: Pod,
  triggers: [{ resource: Pod.resource, keys: keysOfPodChange }, onChange(Node, keysOfNodeChange)],
  async observe(read, key) {
    const pod = await read.get(Pod, key);
    const node = pod?.spec.nodeName ? await read.summary(Node, pod.spec.nodeName) : undefined;
    if (!pod || !isWorking(node)) return undefined;
    const hasStarted = pod.status.podIP && pod.status.containerStatuses;
    if (hasStarted || pod.spec.hostNetwork || isDeleting(pod) || isFinished(pod.status.phase)) return { pod, node };
    return { pod, node, freeIp: await freePodIp(read, node, pod.metadata.uid) };
  },
  plan(seen, { now }) {
    if (!seen) return {};
    const { pod, node, freeIp } = seen;
    const removal = isDeleting(pod) ? [remove(Pod, pod, { gracePeriodSeconds: 0 })] : [];
    // Only a pod that a finalizer keeps has a last status that anyone can read.
    if (isFinished(pod.status.phase) || (isDeleting(pod) && !pod.metadata.finalizers)) return { writes: removal };

    const hostIp = node.facts.internalIp;
    const { status, wakeAt } = advancePod(pod, { hostIp, podIp: pod.spec.hostNetwork ? hostIp : freeIp }, now);
    const writes = [report(pod, status), ...removal];
    if (status.reason === deadlineExceeded.reason && isFinished(status.phase)) {
      writes.push(recordEvent(Pod, pod, { type: "Normal", ...deadlineExceeded }));
    }
    return { writes, wakeAt, guards: freeIp ? [{ unheld: simulatedIpTerm(freeIp) }] : [] };
  },
});
