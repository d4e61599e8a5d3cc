import { memoized } from "../../../model/memoized.ts";
import type { Guard } from "../../../model/stored.ts";
import { forbids, identityLabels, type PeerTerm, peerTermsOf } from "../affinity-terms.ts";
import { domainOf } from "../domain-sums.ts";
import { fingerprintTally } from "../fingerprint.ts";
import type { NodeInfo } from "../node-window.ts";
import { lightRule, type Peer, type Wanted } from "../peers.ts";
import { type PlanReader, stillAt } from "../plan-reader.ts";
import { type Evaluator, points, type Reservation, type Rule, scaled } from "../rule.ts";
import { AffinityCounts, type IncomingPod, noTerms } from "./affinity-counts.ts";

/** How many comparisons it takes to test the terms of one pod. */
const sizeOf = memoized((terms: PeerTerm[]) =>
  terms.reduce(
    (sum, { selector, namespaceSelector }) => sum + 1 + (selector?.length ?? 0) + (namespaceSelector?.length ?? 0),
    0,
  ),
);

/** A pod's preferences are compared with peers until they have taken this many comparisons. The rest do not sway it. */
const workOnPreferences = 1_000_000;

const fewNamespaces = 8;

class AffinityEvaluator implements Evaluator {
  readonly hasPreferences: boolean;
  readonly awaitsPeers: boolean;
  readonly #counts: AffinityCounts;
  readonly #guards: Guard[];
  readonly #reader: PlanReader;
  readonly #isOwnCompanion: boolean;
  #leftForPreferences = workOnPreferences;

  constructor(incoming: IncomingPod, counts: AffinityCounts, reader: PlanReader, guards: Guard[]) {
    this.#counts = counts;
    this.#reader = reader;
    this.#guards = guards;
    this.#isOwnCompanion = counts.isCompanion(incoming);
    this.hasPreferences = counts.preferred.length > 0;
    this.awaitsPeers = counts.needed.length > 0;
  }

  /** Some peers were not compared with its preferences. */
  get isSpent(): boolean {
    return this.#leftForPreferences <= 0;
  }

  countPod(peer: Peer, count: 1 | -1, preferred = noTerms): void {
    const { needed, antiAffinity } = this.#counts;
    this.#reader.spend(1 + sizeOf(needed) + sizeOf(antiAffinity) + sizeOf(preferred) + sizeOf(peer.terms ?? noTerms));
    this.#counts.count(peer, count, preferred);
  }

  addPod(peer: Peer): void {
    const preferred = this.isSpent ? noTerms : this.#counts.preferred;
    this.#leftForPreferences -= sizeOf(preferred);
    this.countPod(peer, 1, preferred);
  }

  dependsOnPods(nodeInfo: NodeInfo): boolean {
    return !this.awaitsPeers || this.#hasCompany(nodeInfo);
  }

  filter(nodeInfo: NodeInfo): string[] | undefined {
    const { avoided, forbiddenByOthers } = this.#counts;
    if (this.awaitsPeers && !this.#hasCompany(nodeInfo)) return ["node(s) didn't match pod affinity rules"];
    if (avoided.at(nodeInfo) > 0) return ["node(s) didn't match pod anti-affinity rules"];
    if (forbiddenByOthers.at(nodeInfo) > 0) return ["node(s) didn't satisfy existing pods anti-affinity rules"];
    return undefined;
  }

  score(nodeInfos: NodeInfo[]): number[] | undefined {
    const { rawScore } = this.#counts;
    if (rawScore.isUnused) return undefined;
    const rawScores = nodeInfos.map((nodeInfo) => rawScore.at(nodeInfo));
    const least = Math.min(...rawScores);
    return scaled(
      rawScores.map((each) => each - least),
      points.podAffinity,
    );
  }

  reserve(): Reservation {
    return { guards: this.#guards };
  }

  /** The first of a group of pods that want each other may go to any domain. */
  #hasCompany(nodeInfo: NodeInfo): boolean {
    const { companions, neededKeys } = this.#counts;
    const isFirst = companions.total === 0 && this.#isOwnCompanion;
    return neededKeys.every((topologyKey) => {
      const domain = domainOf(nodeInfo, topologyKey);
      return isFirst ? domain !== undefined : companions.in(topologyKey, domain) > 0;
    });
  }
}

function wantedBy({ selector, namespaces, namespaceSelector }: PeerTerm): Wanted[] {
  if (!selector) return [];
  // The selector of a term that lists very many namespaces is not worth a search in each.
  return namespaceSelector || namespaces.length > fewNamespaces
    ? [{ selector, namespace: undefined }]
    : namespaces.map((namespace) => ({ selector, namespace }));
}

/** The pods of a StatefulSet differ in labels, but have the same counts unless some pod's terms ask for those. */
function countsIdOf({ namespace, labels = {}, terms }: IncomingPod, { peerTerms }: PlanReader): string {
  const isPersonal = peerTerms.has("personal");
  const telling = Object.entries(labels).filter(([key]) => isPersonal || !identityLabels.has(key));
  return JSON.stringify(["affinity", namespace, isPersonal, telling, terms]);
}

/** Affinity and anti-affinity: the pod's own terms, and the terms of bound pods that select it. */
export const podAffinity: Rule<IncomingPod> = {
  input: (pod) => ({ namespace: pod.metadata.namespace, labels: pod.metadata.labels, terms: peerTermsOf(pod) ?? [] }),
  async prepare(incoming, { peers, reader }) {
    const { terms } = incoming;
    const counting = peers.counts({
      id: countsIdOf(incoming, reader),
      find: () =>
        Promise.all([
          peers.holders().then((found) => [found]),
          peers.matching(terms.filter(forbids).flatMap(wantedBy)),
          peers.matching(terms.filter((term) => !forbids(term)).flatMap(wantedBy)),
        ]).then(([holders, avoided, others]) => ({ guarded: avoided, unguarded: [...holders, ...others] })),
      countAll(found) {
        const counts = new AffinityCounts(incoming, peers.namespaceLabels);
        const counter = new AffinityEvaluator(incoming, counts, reader, []);
        for (const peer of found) counter.addPod(peer);
        // The labels of other pods' namespaces are not at hand while the log is followed.
        const asksForLabels = terms.some(({ namespaceSelector }) => namespaceSelector?.length);
        return { counts, canFollow: sizeOf(terms) <= lightRule && !counter.isSpent && !asksForLabels };
      },
    });
    const [{ counts, guards: own }] = await Promise.all([counting, peers.readOwnNamespaces()]);
    const guards = [...own, ...peers.guardsAgainstHolders(incoming.namespace)];
    // A new label on a node or a namespace can bring two pods into conflict, too.
    if (counts.antiAffinity.length > 0 || counts.threats > 0)
      guards.push(...["nodes", "namespaces"].map((field) => stillAt(fingerprintTally, reader.marks, field)));
    return new AffinityEvaluator(incoming, new AffinityCounts(incoming, peers.namespaceLabels, counts), reader, guards);
  },
};
