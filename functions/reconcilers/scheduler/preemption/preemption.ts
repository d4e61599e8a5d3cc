import type { Pod } from "../../../kinds/pod/pod.ts";
import { addTo } from "../../../model/amounts.ts";
import { isDeleting } from "../../../model/object.ts";
import type { NodeInfo } from "../node-window.ts";
import type { PlacedPod } from "../pod-index.ts";
import { priorityOf, victimsTally } from "../priority-index.ts";
import { type Evaluator, objectionTo, type RuleContext, unavailable } from "../rule.ts";
import { Occupants, podCountOf } from "./occupants.ts";
import { type Candidate, leastHarmful, reasonsWithout, selectVictims } from "./victims.ts";

/** A pod that fits nowhere. */
export interface Failure {
  pod: Pod;
  evaluators: Evaluator[];
  /** Every node, or those that the pod names. */
  tried: NodeInfo[];
  nodeCount: number;
}

export interface Attempt {
  /** Where the pod is to wait. */
  nodeInfo?: NodeInfo;
  /** The pods to delete there, without those that are going already. */
  victims?: PlacedPod[];
  /** Why nothing is preempted, in upstream's words. */
  remark?: string;
  /** It could have taken no pod away, whatever its affinities. */
  isFutile?: boolean;
}

/** Victims are compared on this many nodes, as upstream, but on fewer once those hold this many pods. */
const sample = { nodes: 100, pods: 2000 };
/** In comparisons. A victim takes three writes. */
const workPerVictim = 2000;

const noVictims = "No preemption victims found for incoming pod";

/** Makes room for the pods of one page, which come to it by falling priority. */
export class Preemption {
  /** A pod had to preempt again on its nominated node. That may never end, if a controller names the node for its pods. */
  hasRepeated = false;
  readonly #context: RuleContext;
  readonly #nominees: Pod[];
  readonly #occupants: Occupants;
  /** By UID. They keep their room until they are gone, so later pods may choose them again. */
  readonly #doomed = new Set<string>();
  /** The highest priority for which pods have been preempted on each node. Nominees below it look for a node anew. */
  readonly #claimedBy = new Map<NodeInfo, number>();
  #leaving: Promise<ReadonlyMap<string, number>[]> | undefined;

  constructor(context: RuleContext, page: Pod[]) {
    this.#context = context;
    this.#nominees = page.filter(({ status }) => status.nominatedNodeName);
    this.#occupants = new Occupants(context);
  }

  /** The node for which a pod of the page is still nominated. */
  nominationOf(pod: Pod): NodeInfo | undefined {
    const nodeInfo = this.#context.window.nodeInfo(pod.status.nominatedNodeName ?? "");
    return nodeInfo && priorityOf(pod) >= (this.#claimedBy.get(nodeInfo) ?? priorityOf(pod)) ? nodeInfo : undefined;
  }

  async attempt({ pod, evaluators, tried, nodeCount }: Failure): Promise<Attempt> {
    if (pod.spec.preemptionPolicy === "Never")
      return { remark: "not eligible due to preemptionPolicy=Never.", isFutile: true };
    const priority = priorityOf(pod);
    const contested = tried.filter((nodeInfo) => objectionTo(nodeInfo, evaluators)?.by.dependsOnPods?.(nodeInfo));
    const nominated = contested.find((nodeInfo) => nodeInfo === this.nominationOf(pod));
    if (nominated && (await this.#hasVictimsLeft(pod))) {
      return { nodeInfo: nominated, remark: "not eligible due to a terminating pod on the nominated node." };
    }

    const reasons = new Map([["Preemption is not helpful for scheduling", nodeCount - contested.length]]);
    // The nominated node goes first, so that the pod does not move to one that is merely as good.
    const nodeInfos = nominated ? [nominated, ...contested.filter((each) => each !== nominated)] : contested;
    const best = leastHarmful(await this.#candidates(priority, evaluators, nodeInfos, reasons));
    const isFutile = (reasons.get(noVictims) ?? 0) === contested.length;
    if (!best) return { remark: unavailable(nodeCount, reasons), isFutile };

    const victims = best.victims.filter((victim) => !isDeleting(victim) && !this.#doomed.has(victim.metadata.uid));
    this.#context.reader.spend(victims.length * workPerVictim);
    for (const { metadata } of victims) this.#doomed.add(metadata.uid);
    this.hasRepeated ||= best.nodeInfo === nominated && victims.length > 0;
    if (!this.#claimedBy.has(best.nodeInfo)) this.#claimedBy.set(best.nodeInfo, priority);
    return { nodeInfo: best.nodeInfo, victims };
  }

  async #hasVictimsLeft(pod: Pod): Promise<boolean> {
    const names = this.#nominees.map(({ status }) => victimsTally(status.nominatedNodeName ?? ""));
    this.#leaving ??= this.#context.reader.read((read) => read.tallies(names));
    const byPriority = (await this.#leaving)[this.#nominees.indexOf(pod)];
    return [...(byPriority?.keys() ?? [])].some((priority) => Number(priority) < priorityOf(pod));
  }

  /** Pods are read only for nodes on which tallies show that it helps. If there are none, `reasons` counts why. */
  async #candidates(
    priority: number,
    evaluators: Evaluator[],
    nodeInfos: NodeInfo[],
    reasons: Map<string, number>,
  ): Promise<Candidate[]> {
    const occupants = this.#occupants;
    const lower = await occupants.allBelow(priority, nodeInfos);
    let next = 0;
    while (next < nodeInfos.length) {
      const promising: NodeInfo[] = [];
      for (let pods = 0; next < nodeInfos.length && promising.length < sample.nodes && pods < sample.pods; next++) {
        const [nodeInfo, gone] = [nodeInfos[next] as NodeInfo, lower[next]];
        const against = gone ? reasonsWithout(nodeInfo, evaluators, gone) : [noVictims];
        for (const reason of against ?? []) addTo(reasons, reason, 1);
        if (against) continue;
        promising.push(nodeInfo);
        pods += podCountOf(nodeInfo);
      }
      await occupants.include(promising);
      const candidates = promising.flatMap((nodeInfo) => {
        const pods = occupants.eachBelow(priority, nodeInfo);
        this.#context.reader.spend((pods?.size ?? 0) * evaluators.length);
        const candidate = pods && selectVictims(nodeInfo, evaluators, pods, occupants.budgets);
        if (!candidate) addTo(reasons, pods ? noVictims : "node(s) had too many or too large pods to choose from", 1);
        return candidate ?? [];
      });
      if (candidates.length > 0) return candidates;
    }
    return [];
  }
}
