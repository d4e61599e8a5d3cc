import type { NodeSummary } from "../../../kinds/node/facts.ts";
import { memoized } from "../../../model/memoized.ts";
import { type Identified, isDeleting } from "../../../model/object.ts";
import { matches, type Selector, selectorOf } from "../../../model/selectors.ts";
import type { TopologySpreadConstraint } from "../../../schema/generated/core-v1.ts";
import { type NodeConstraints, repellingTaint, selectsNode, sizeOfConstraints } from "../../../workloads/node-fit.ts";
import type { PeerCounts, Resident } from "../cluster-cache.ts";
import { DomainSums, domainOf } from "../domain-sums.ts";
import type { NodeInfo } from "../node-window.ts";
import { lightRule, type Peer } from "../peers.ts";
import { points, type Rule, type RuleContext } from "../rule.ts";

interface Spreading extends NodeConstraints {
  namespace?: string;
  constraints: TopologySpreadConstraint[];
  /** For each constraint, whether it selects the pod itself. */
  selectsItself: boolean[];
}

/** Which nodes one constraint counts. They must have the keys of all constraints of its kind. */
interface Topology extends NodeConstraints {
  topologyKey: string;
  requiredKeys: string[];
  mindsTaints: boolean;
}

function topologyOf(pod: Spreading, constraint: TopologySpreadConstraint): Topology {
  const { topologyKey, whenUnsatisfiable, nodeAffinityPolicy, nodeTaintsPolicy } = constraint;
  const alike = pod.constraints.filter((each) => each.whenUnsatisfiable === whenUnsatisfiable);
  const { nodeSelector, affinity } = nodeAffinityPolicy === "Ignore" ? ({} as NodeConstraints) : pod;
  const mindsTaints = nodeTaintsPolicy === "Honor";
  const tolerations = mindsTaints ? pod.tolerations : undefined;
  const requiredKeys = alike.map((each) => each.topologyKey);
  return { topologyKey, requiredKeys, nodeSelector, affinity, mindsTaints, tolerations };
}

function includes(topology: Topology, node: NodeSummary): boolean {
  return (
    topology.requiredKeys.every((key) => domainOf({ node }, key) !== undefined) &&
    selectsNode(topology, node) &&
    !(topology.mindsTaints && repellingTaint(node.facts.taints, topology.tolerations))
  );
}

/** The pods that one constraint selects, in each domain of its topology. */
class SpreadCounts implements PeerCounts {
  readonly sums = new DomainSums();
  readonly mindsTaints: boolean;
  readonly #topologyKey: string;
  readonly #namespace: string | undefined;
  readonly #selector: Selector;
  readonly #includes: (node: NodeSummary) => boolean;

  constructor(topology: Topology, namespace: string | undefined, selector: Selector) {
    this.mindsTaints = topology.mindsTaints;
    this.#topologyKey = topology.topologyKey;
    this.#namespace = namespace;
    this.#selector = selector;
    this.#includes = memoized((node: NodeSummary) => includes(topology, node));
  }

  /** As upstream, an empty selector counts no pod. */
  concerns(pod: Identified): boolean {
    const { namespace, labels } = pod.metadata;
    if (namespace !== this.#namespace || this.#selector.length === 0 || isDeleting(pod)) return false;
    return matches(this.#selector, labels);
  }

  isCounted(pod: Resident): boolean {
    return this.concerns(pod) && this.#includes(pod.nodeInfo.node);
  }

  count(pod: Resident, count: 1 | -1): void {
    if (this.isCounted(pod)) this.sums.add(this.#topologyKey, pod.nodeInfo, count);
  }
}

/** One constraint's counts as a plan changes them. */
class DomainCounter {
  readonly constraint: TopologySpreadConstraint;
  readonly domains: string[];
  readonly #counts: SpreadCounts;
  readonly #sums: DomainSums;
  readonly #ownShare: number;
  /** The smallest count, and how many domains have it. It must be found anew when none has. */
  #least = { count: 0, domains: 0 };

  constructor(constraint: TopologySpreadConstraint, domains: string[], counts: SpreadCounts, selectsItself: boolean) {
    this.constraint = constraint;
    this.domains = domains;
    this.#counts = counts;
    this.#sums = new DomainSums(counts.sums);
    this.#ownShare = Number(selectsItself);
  }

  /** Another counter, without the pods that this one has been shown. */
  anew(): DomainCounter {
    return new DomainCounter(this.constraint, this.domains, this.#counts, this.#ownShare > 0);
  }

  countIn(domain: string | undefined): number {
    return this.#sums.in(this.constraint.topologyKey, domain);
  }

  countPod(peer: Peer, count: 1 | -1): void {
    if (!this.#counts.isCounted(peer)) return;
    const { topologyKey } = this.constraint;
    const before = this.countIn(domainOf(peer.nodeInfo, topologyKey));
    this.#sums.add(topologyKey, peer.nodeInfo, count);
    const least = this.#least;
    if (least.domains === 0) return;
    if (before + count < least.count) this.#least = { count: before + count, domains: 1 };
    else if (before + count === least.count) least.domains++;
    else if (before === least.count) least.domains--;
  }

  /** How far the pod would put this domain above the emptiest one. */
  skewIn(domain: string): number {
    const isShort = this.domains.length < (this.constraint.minDomains ?? 1);
    return this.countIn(domain) + this.#ownShare - (isShort ? 0 : this.#leastCount());
  }

  #leastCount(): number {
    if (this.#least.domains > 0) return this.#least.count;
    const counts = this.domains.map((domain) => this.countIn(domain));
    const least = counts.reduce((a, b) => Math.min(a, b));
    this.#least = { count: least, domains: counts.filter((count) => count === least).length };
    return least;
  }
}

function selectorIn({ labelSelector }: TopologySpreadConstraint): Selector {
  return labelSelector ? selectorOf(labelSelector) : [];
}

async function counterFor(pod: Spreading, at: number, { window, peers, reader }: RuleContext): Promise<DomainCounter> {
  const { namespace } = pod;
  const constraint = pod.constraints[at] as TopologySpreadConstraint;
  const [topology, selector] = [topologyOf(pod, constraint), selectorIn(constraint)];
  const workPerNode = sizeOfConstraints(topology) + topology.requiredKeys.length;
  const [domains, { counts }] = await Promise.all([
    window.ofAllNodes(JSON.stringify(topology), workPerNode, (nodes) => {
      const included = nodes.filter((node) => includes(topology, node));
      return [...new Set(included.map((node) => domainOf({ node }, topology.topologyKey) as string))];
    }),
    peers.counts({
      id: JSON.stringify(["spread", namespace, selector, topology]),
      find: async () => ({
        guarded: [],
        unguarded: await peers.matching(selector.length > 0 ? [{ selector, namespace }] : []),
      }),
      countAll(found) {
        const counts = new SpreadCounts(topology, namespace, selector);
        reader.spend(found.length * (1 + selector.length));
        for (const peer of found) counts.count(peer, 1);
        return { counts, canFollow: workPerNode + selector.length <= lightRule };
      },
    }),
  ]);
  return new DomainCounter(constraint, domains, counts, pod.selectsItself[at] ?? false);
}

const unspread = ["node(s) didn't match pod topology spread constraints"];
const unlabelled = [`${unspread} (missing required label)`];

function reasonsAgainst(counters: DomainCounter[], nodeInfo: NodeInfo): string[] | undefined {
  for (const counter of counters) {
    const domain = domainOf(nodeInfo, counter.constraint.topologyKey);
    if (domain === undefined) return unlabelled;
    if (counter.skewIn(domain) > counter.constraint.maxSkew) return unspread;
  }
  return undefined;
}

/** A pod weighs more where there are many domains to choose from, and less where much skew is allowed. */
function crowding(counters: DomainCounter[], nodeInfo: NodeInfo): number | undefined {
  let sum = 0;
  for (const counter of counters) {
    const domain = domainOf(nodeInfo, counter.constraint.topologyKey);
    if (domain === undefined) return undefined;
    sum += counter.countIn(domain) * Math.log(counter.domains.length + 2) + counter.constraint.maxSkew - 1;
  }
  return sum;
}

/** The least crowded node gets full points, and one outside the topology gets none. */
function scoresOf(counters: DomainCounter[], nodeInfos: NodeInfo[]): number[] {
  const crowds = nodeInfos.map((nodeInfo) => crowding(counters, nodeInfo));
  const least = Math.min(...crowds.filter((crowd) => crowd !== undefined));
  const most = Math.max(1, ...crowds.filter((crowd) => crowd !== undefined));
  return crowds.map((crowd) => (crowd === undefined ? 0 : (1 - (crowd - least) / most) * points.spread));
}

/** Printing a part of a topology takes as long as this many comparisons. */
const workPerPart = 10;

export const topologySpread: Rule<Spreading> = {
  input({ metadata: { namespace, labels }, spec }) {
    const { topologySpreadConstraints: constraints, nodeSelector, affinity, tolerations } = spec;
    if (!constraints) return undefined;
    const selectsItself = constraints.map((each) => Boolean(each.labelSelector && matches(selectorIn(each), labels)));
    const ofNodes = { nodeSelector, affinity: affinity?.nodeAffinity && { nodeAffinity: affinity.nodeAffinity } };
    return { namespace, constraints, selectsItself, ...ofNodes, tolerations };
  },

  async prepare(pod, context) {
    const { reader } = context;
    // Each constraint's topology repeats the keys and the node affinity.
    reader.spend(pod.constraints.length * (pod.constraints.length + sizeOfConstraints(pod)) * workPerPart);
    const counters = await Promise.all(pod.constraints.map((_, at) => counterFor(pod, at, context)));
    const [hard = [], soft = []] = ["DoNotSchedule", "ScheduleAnyway"].map((policy) =>
      counters.filter(({ constraint }) => constraint.whenUnsatisfiable === policy),
    );
    const size = pod.constraints.reduce((sum, constraint) => sum + 1 + selectorIn(constraint).length, 0);
    // A nominated pod may never come. So, as upstream, a hard constraint must hold both with such pods and without.
    const withoutNominees = hard.map((counter) => counter.anew());
    const bothWays = [...hard, ...withoutNominees];
    let enforced = hard;
    const countPod = (peer: Peer, count: 1 | -1): void => {
      reader.spend(size);
      for (const counter of counters) counter.countPod(peer, count);
      if (peer.isNominated) enforced = bothWays;
      else for (const counter of withoutNominees) counter.countPod(peer, count);
    };
    return {
      hasPreferences: soft.length > 0,
      awaitsPeers: hard.length > 0,
      filter: (nodeInfo) => reasonsAgainst(enforced, nodeInfo),
      score: (nodeInfos) => (soft.length > 0 ? scoresOf(soft, nodeInfos) : undefined),
      dependsOnPods: (nodeInfo) => reasonsAgainst(enforced, nodeInfo) !== unlabelled,
      countPod,
      addPod: (peer) => countPod(peer, 1),
    };
  },
};
