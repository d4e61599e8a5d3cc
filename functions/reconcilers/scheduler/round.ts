import { Node } from "../../kinds/core/node.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import type { Amounts } from "../../model/amounts.ts";
import { addTo } from "../../model/amounts.ts";
import { equal } from "../../model/json.ts";
import type { Guard } from "../../model/stored.ts";
import { unchanged, type Write } from "../../runner/writes.ts";
import { nodesTally } from "../../workloads/node-counts.ts";
import { pinnedNodes } from "../../workloads/node-fit.ts";
import { lastingTermsOf } from "./affinity-terms.ts";
import { usageOf } from "./node-usage.ts";
import { type NodeInfo, NodeWindow, type Usage, use } from "./node-window.ts";
import { Peers } from "./peers.ts";
import type { PlanReader } from "./plan-reader.ts";
import { awaitedNodeOf, type PlacedPod } from "./pod-index.ts";
import { type Failure, Preemption } from "./preemption/preemption.ts";
import { priorityOf } from "./priority-index.ts";
import type { Likeness } from "./queue-index.ts";
import { type Evaluator, objectionTo, type Rule, type RuleContext, unavailable } from "./rule.ts";
import { roomRules, rules } from "./rule-order.ts";
import { fieldsFor } from "./rules/node-resources.ts";
import { bestOf, Search } from "./search.ts";
import { Storage } from "./storage.ts";

const smallestWindow = 100;

export interface Unplaced {
  pod: Pod;
  message: string;
  awaitsPeers?: boolean;
  nominatedNode?: string;
  /** It fits there, and has not failed. */
  onlyWaits?: boolean;
  /** The pods to delete there. */
  victims?: PlacedPod[];
  /** Pods that have this in common with it would fail too. */
  sharedBy?: Likeness;
}

/** What became of a page of pods. */
export interface Round {
  placed: { pod: Pod; node: string; usage: Amounts }[];
  unplaced: Unplaced[];
  /** What the rules reserved, and for whom. */
  reserved: { pod: Pod; writes: Write[] }[];
  guards: Guard[];
  /** Where the next window starts. */
  windowEnd: string;
  nodesRead: number;
  /** Its namespaces must rest after their sweep, so that its work is not done again at every change. */
  needsRest?: boolean;
}

/** The evaluators of the pods that no rule tells apart. */
interface PodGroup {
  evaluators: Evaluator[];
  /** How many of them, from the first, are those of `roomRules`. */
  roomCount: number;
  /** What became of the last such pod that fitted nowhere. It holds for the next in the same situation. */
  failure?: { situation: string; outcome: Unplaced };
}

/** A group for each pod. Equal inputs share an evaluator. */
function prepareRules(pods: Pod[], context: RuleContext): Promise<PodGroup[]> {
  const evaluators = new Map<string, Evaluator | Promise<Evaluator>>();
  const groups = new Map<string, Promise<PodGroup>>();
  // Neighbours in the queue are mostly alike, and comparing is faster than printing.
  let last: { inputs: unknown[]; ids: string[]; group: Promise<PodGroup> } | undefined;
  const groupFor = (pod: Pod): Promise<PodGroup> => {
    const inputs = rules.map((rule) => rule.input(pod));
    const ids = inputs.map((input, at) => {
      if (input === undefined) return "";
      if (last && equal(input, last.inputs[at])) return last.ids[at] as string;
      const id = `${at}${JSON.stringify(input)}`;
      if (!evaluators.has(id)) evaluators.set(id, (rules[at] as Rule).prepare(input, context));
      return id;
    });
    if (last && equal(ids, last.ids)) return last.group;
    const id = ids.join();
    const prepared = ids.map((each) => evaluators.get(each)).filter((each) => each !== undefined);
    const roomCount = ids.slice(0, roomRules.length).filter(Boolean).length;
    const group = groups.get(id) ?? Promise.all(prepared).then((all) => ({ evaluators: all, roomCount }));
    groups.set(id, group);
    last = { inputs, ids, group };
    return group;
  };
  return Promise.all(pods.map(groupFor));
}

function explain({ evaluators, tried, nodeCount }: Failure): string {
  const counts = new Map([["node(s) didn't satisfy plugin(s) [NodeAffinity]", nodeCount - tried.length]]);
  for (const nodeInfo of tried)
    for (const reason of objectionTo(nodeInfo, evaluators)?.reasons ?? []) addTo(counts, reason, 1);
  return unavailable(nodeCount, evaluators.find(({ refusal }) => refusal)?.refusal ?? counts);
}

/** Places pods one after another, each in sight of those before it. It reads nodes only as it needs them. */
export async function schedulePage(
  reader: PlanReader,
  pods: Pod[],
  outOfTurn: Set<Pod> | undefined,
  windowStart: string,
): Promise<Round> {
  const window = new NodeWindow(reader, windowStart, Math.max(smallestWindow, pods.length), fieldsFor(pods));
  const context = { reader, window, peers: new Peers(reader, window, pods), storage: new Storage(reader) };
  const pins = pods.map(({ spec }) => pinnedNodes(spec));
  const [groups, nodes] = await Promise.all([
    prepareRules(pods, context),
    reader.read((read) => read.tally(nodesTally)),
    window.include(pods.flatMap(({ status }, at) => [pins[at] ?? [], status.nominatedNodeName ?? []].flat())),
    pins.includes(undefined) && window.widen(),
  ]);
  const listeners = [...new Set(groups.flatMap(({ evaluators }) => evaluators))].filter(
    (evaluator) => evaluator.addPod,
  );
  const search = new Search(window, Math.min(Math.max(pods.length, 10), smallestWindow / 2));
  const preemption = new Preemption(context, pods);
  const round: Pick<Round, "placed" | "unplaced" | "reserved"> = { placed: [], unplaced: [], reserved: [] };
  const guards = new Set<Guard>();
  /** Rises whenever a pod takes room or gives it up. */
  let moves = 0;

  function takeRoom(pod: Pod, nodeInfo: NodeInfo, usage: Usage, isNominated?: boolean): void {
    moves++;
    use(nodeInfo, usage);
    const peer = {
      metadata: pod.metadata,
      nodeInfo,
      terms: lastingTermsOf(pod),
      priority: priorityOf(pod),
      isNominated,
    };
    for (const evaluator of listeners) evaluator.addPod?.(peer);
  }

  function place(pod: Pod, nodeInfo: NodeInfo, evaluators: Evaluator[]): void {
    if (nodeInfo.placed++ === 0) guards.add(unchanged(Node, nodeInfo.node));
    const usage = usageOf(pod.spec);
    const amounts = Object.entries(usage);
    for (const [field, amount] of amounts) addTo(nodeInfo.added, field, amount);
    takeRoom(pod, nodeInfo, amounts);
    let awaited: string | undefined;
    for (const evaluator of evaluators) {
      const reservation = evaluator.reserve?.(pod, nodeInfo);
      awaited ??= reservation?.awaits;
      if (reservation?.writes) round.reserved.push({ pod, writes: reservation.writes });
      for (const guard of reservation?.guards ?? []) guards.add(guard);
    }
    const node = nodeInfo.node.metadata.name;
    if (!awaited) round.placed.push({ pod, node, usage });
    else round.unplaced.push({ pod, message: `waiting for ${awaited}`, nominatedNode: node, onlyWaits: true });
  }

  async function fail(failure: Failure, ofRoom: Evaluator[]): Promise<Unplaced> {
    const { pod, evaluators, tried, nodeCount } = failure;
    if (nodeCount === 0) return { pod, message: "no nodes available to schedule pods", sharedBy: "room" };
    reader.spend(tried.length * evaluators.length);
    const explanation = explain(failure);
    const { nodeInfo, victims, remark, isFutile } = await preemption.attempt(failure);
    if (nodeInfo) takeRoom(pod, nodeInfo, Object.entries(usageOf(pod.spec)), true);
    if (nodeInfo && victims) guards.add(unchanged(Node, nodeInfo.node));
    const message = remark ? `${explanation} preemption: ${remark}` : explanation;
    const awaitsPeers = evaluators.some((evaluator) => evaluator.awaitsPeers);
    if (nodeInfo) return { pod, message, awaitsPeers, nominatedNode: nodeInfo.node.metadata.name, victims };
    const lacksRoom = isFutile && tried.length > 0 && tried.every((each) => objectionTo(each, ofRoom));
    return { pod, message, awaitsPeers, sharedBy: lacksRoom ? "room" : "rules" };
  }

  for (const [at, pod] of pods.entries()) {
    const group = groups[at] as PodGroup;
    const { evaluators } = group;
    const isRefused = evaluators.some(({ refusal }) => refusal);
    window.keepRoomFrom(priorityOf(pod));
    const awaited = window.nodeInfo(awaitedNodeOf(pod) ?? "");
    if (awaited) {
      use(awaited, Object.entries(usageOf(pod.spec)), -1);
      moves++;
    }
    const nominated = isRefused ? undefined : preemption.nominationOf(pod);
    if (nominated && !objectionTo(nominated, evaluators)) {
      place(pod, nominated, evaluators);
      continue;
    }
    if (nominated && outOfTurn?.has(pod)) {
      takeRoom(pod, nominated, Object.entries(usageOf(pod.spec)), true);
      continue;
    }
    const situation = `${moves} ${priorityOf(pod)} ${pod.spec.preemptionPolicy}`;
    if (!nominated && group.failure?.situation === situation) {
      round.unplaced.push({ ...group.failure.outcome, pod });
      continue;
    }
    const pinned = isRefused ? [] : pins[at]?.flatMap((name) => window.nodeInfo(name) ?? []);
    const fitting = pinned?.filter((each) => !objectionTo(each, evaluators)) ?? (await search.fitting(evaluators));
    const nodeInfo = bestOf(fitting, evaluators);
    if (nodeInfo) {
      place(pod, nodeInfo, evaluators);
      continue;
    }
    const nodeCount = pinned ? (nodes.get("all") ?? 0) : window.nodeInfos.length;
    const tried = pinned ?? window.nodeInfos;
    const outcome = await fail({ pod, evaluators, tried, nodeCount }, evaluators.slice(0, group.roomCount));
    group.failure = { situation, outcome };
    round.unplaced.push(outcome);
  }
  return {
    ...round,
    guards: [...guards],
    windowEnd: window.end,
    nodesRead: window.nodeInfos.length,
    needsRest: preemption.hasRepeated,
  };
}
