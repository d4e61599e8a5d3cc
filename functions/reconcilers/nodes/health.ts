import { Node } from "../../kinds/core/node.ts";
import { isDown, isSimulated, type NodeSummary, nodeFacts } from "../../kinds/node/facts.ts";
import { completeSimulatedNode, silenceReasons } from "../../kinds/node/simulated.ts";
import { type PodSummary, readySinceMs } from "../../kinds/pod/facts.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { findCondition, setCondition } from "../../model/conditions.ts";
import { clone, equal } from "../../model/json.ts";
import { type Reader, refOf } from "../../registry/reader.ts";
import { defineReconciler, type KeyContext, type Plan } from "../../runner/reconciler.ts";
import { type Keys, type Lookup, onChange } from "../../runner/triggers.ts";
import { independently, recordEvent, unchanged, update, updateStatus, type Write } from "../../runner/writes.ts";
import { downTerm, nodesTally } from "../../workloads/node-counts.ts";
import {
  checkGroup,
  type GroupMemo,
  groupOf,
  groupPrefix,
  isListenedTo,
  type Signs,
  signsInGroup,
  signsOf,
} from "./heartbeat.ts";
import { everyPodOn, ifNode } from "./node-pods.ts";
import { taintsFor } from "./taints.ts";

/**
 * A key is a node's name, or one of these prefixes and more:
 * - `groupPrefix` and a number checks the heartbeats of a group of nodes. It writes nothing, so that no node can fail it.
 * - `ofSilence`, a node's last sign of life, a colon and its name marks that node, unless it has been heard since.
 * - `ofPod` and a ref is for a pod that may be ready on a node that is down. Each pod has its own, so that one whose
 *   status cannot be written keeps no other namespace's pod ready.
 */
const [ofSilence, ofPod] = ["silence:", "pod:"];

const nodeIn = (key: string): string => key.slice(key.lastIndexOf(":") + 1);

interface Seen {
  group?: Signs[];
  node?: Node;
  isSilent?: boolean;
  /** Only for a node that is down. */
  areMostDown?: boolean;
  stranded?: { pod: PodSummary; on: NodeSummary };
}

/** Whether they evict depends on how many they are. */
const everyDownNode: Lookup = {
  id: "down",
  find: async (read) => (await read.summaries(Node, { terms: [downTerm] })).map(({ metadata }) => metadata.name),
};

/** Leaves out the heartbeat, which the timer reads. */
function gistOf(node: Node | undefined): unknown {
  if (!node || isSimulated(node)) return node;
  return [node.spec, node.status.conditions?.map(({ type, status }) => [type, status])];
}

function keysOfNodeChange(before: Node | undefined, after: Node | undefined): Keys {
  const name = (after ?? before)?.metadata.name;
  if (!name || equal(gistOf(before), gistOf(after))) return [];
  const [wasDown, isNowDown] = [before, after].map((node) => node && isDown(nodeFacts(node)));
  const keys = [before, after].some((node) => node && isListenedTo(node)) ? [name, groupOf(name)] : [name];
  if (wasDown === isNowDown) return keys;
  return isNowDown ? [...keys, everyDownNode, everyPodOn(name, ofPod)] : [...keys, everyDownNode];
}

function keysOfPodChange(before: Pod | undefined, after: Pod | undefined): Keys {
  const nodeName = after?.spec.nodeName;
  if (!nodeName || readySinceMs(after) === undefined || (before && readySinceMs(before) !== undefined)) return [];
  return [ifNode(nodeName, (node) => node !== undefined && isDown(node.facts), ofPod + refOf(after))];
}

function markSilent({ metadata, status }: Node, now: number): void {
  for (const type of ["Ready", "MemoryPressure", "DiskPressure", "PIDPressure"]) {
    const known = findCondition(status, type);
    const report = known
      ? { ...known, reason: silenceReasons.stopped, message: "Kubelet stopped posting node status." }
      : {
          reason: silenceReasons.neverStarted,
          message: "Kubelet never posted node status.",
          lastHeartbeatTime: metadata.creationTimestamp,
        };
    setCondition(status, { ...report, type, status: "Unknown" }, now);
  }
}

function markNotReady(pod: PodSummary, now: number): Write[] {
  return [
    updateStatus(Pod, pod, ({ status }) => {
      setCondition(status, { ...findCondition(status, "Ready"), type: "Ready", status: "False" }, now);
    }),
    recordEvent(Pod, pod, { type: "Warning", reason: "NodeNotReady", message: "Node is not ready" }),
  ];
}

async function observePod(read: Reader, name: string): Promise<Seen> {
  const pod = await read.summary(Pod, name);
  const on = pod?.facts.node && pod.facts.readySinceMs !== undefined && (await read.summary(Node, pod.facts.node));
  return on && isDown(on.facts) ? { stranded: { pod, on } } : {};
}

async function isStillSilent(read: Reader, key: string): Promise<boolean> {
  const node = await read.summary(Node, nodeIn(key));
  return node !== undefined && key === silenceKey(await signsOf(read, node));
}

function silenceKey({ sign, name }: Signs): string {
  return `${ofSilence}${sign}:${name}`;
}

function planGroup(nodes: Signs[], context: KeyContext<GroupMemo>): Plan<GroupMemo> {
  if (nodes.length === 0) return {};
  const { memo, silent } = checkGroup(nodes, context);
  return { memo, wakeAt: memo.nextCheckMs, wake: silent.map(silenceKey) };
}

function become(node: Node, wanted: Node): Write[] {
  return [
    update(Node, node, (draft) => {
      draft.metadata.labels = wanted.metadata.labels;
      draft.spec.taints = wanted.spec.taints;
    }),
    updateStatus(Node, node, (draft) => {
      draft.status = wanted.status;
    }),
  ];
}

/** Notices silent nodes, keeps taints in step with conditions, and completes simulated nodes. */
export const nodeHealth = defineReconciler<Seen, GroupMemo>({
  name: "node-health",
  component: "node-controller",
  subject(key) {
    if (key.startsWith(groupPrefix)) return undefined;
    return key.startsWith(ofPod) ? [Pod, key.slice(ofPod.length)] : [Node, nodeIn(key)];
  },
  followsTimeAlone: (key) => key.startsWith(groupPrefix),
  triggers: [onChange(Node, keysOfNodeChange), onChange(Pod, keysOfPodChange)],
  async observe(read, key) {
    if (key.startsWith(groupPrefix)) return { group: await signsInGroup(read, key) };
    if (key.startsWith(ofPod)) return observePod(read, key.slice(ofPod.length));
    const [node, isSilent] = await Promise.all([
      read.get(Node, nodeIn(key)),
      key.startsWith(ofSilence) && isStillSilent(read, key),
    ]);
    if (!node || !isDown(nodeFacts(node))) return { node, isSilent };
    const nodes = await read.tally(nodesTally);
    return { node, isSilent, areMostDown: (nodes.get("down") ?? 0) * 2 > (nodes.get("all") ?? 0) };
  },
  plan({ group, node, isSilent, areMostDown, stranded }, context) {
    const { now } = context;
    if (group) return planGroup(group, context);
    if (stranded) return { writes: markNotReady(stranded.pod, now), guards: [unchanged(Node, stranded.on)] };
    if (!node) return {};
    const wanted = clone(node);
    const writes: Write[] = [];
    const ready = findCondition(node.status, "Ready")?.status;
    if (isSimulated(node)) completeSimulatedNode(wanted, now);
    else if (isSilent) {
      markSilent(wanted, now);
      const message = `Node ${node.metadata.name} status is now: NodeNotReady`;
      if (ready === "True") writes.push(recordEvent(Node, node, { type: "Normal", reason: "NodeNotReady", message }));
    }
    // A node that this plan finds silent evicts from the next plan on, which counts the others that fell with it.
    wanted.spec.taints = taintsFor(wanted, areMostDown === false, now);
    return { writes: independently([...writes, ...become(node, wanted)]) };
  },
});
