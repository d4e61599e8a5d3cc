import type { Labels } from "../../../model/object.ts";
import { lists, matches } from "../../../model/selectors.ts";
import { forbids, type PeerTerm } from "../affinity-terms.ts";
import type { PeerCounts, Resident } from "../cluster-cache.ts";
import { DomainSums } from "../domain-sums.ts";

export interface IncomingPod {
  namespace?: string;
  labels?: Labels;
  terms: PeerTerm[];
}

/** A bound pod's required affinity draws its peers a little. */
function pull({ wants, weight = 1 }: PeerTerm): number {
  return wants === "near" ? weight : -weight;
}

export const noTerms: PeerTerm[] = [];

/** Where the pods are that one pod's terms select, and those whose terms select it. */
export class AffinityCounts implements PeerCounts {
  readonly needed: PeerTerm[];
  readonly neededKeys: string[];
  readonly antiAffinity: PeerTerm[];
  readonly preferred: PeerTerm[];
  readonly companions: DomainSums;
  readonly avoided: DomainSums;
  readonly forbiddenByOthers: DomainSums;
  readonly rawScore: DomainSums;
  /** How many terms of other pods forbid it, or would under other labels of nodes and namespaces. */
  threats: number;
  readonly #incoming: IncomingPod;
  readonly #namespaceLabels: ReadonlyMap<string, Labels | undefined>;

  /** It starts with the counts of `base`. `namespaceLabels` must have each namespace that a term's selector is asked of. */
  constructor(incoming: IncomingPod, namespaceLabels: ReadonlyMap<string, Labels | undefined>, base?: AffinityCounts) {
    this.#incoming = incoming;
    this.#namespaceLabels = namespaceLabels;
    this.needed = incoming.terms.filter(({ wants, weight }) => wants === "near" && weight === undefined);
    this.neededKeys = [...new Set(this.needed.map(({ topologyKey }) => topologyKey))];
    this.antiAffinity = incoming.terms.filter(forbids);
    this.preferred = incoming.terms.filter(({ weight }) => weight !== undefined);
    this.companions = new DomainSums(base?.companions);
    this.avoided = new DomainSums(base?.avoided);
    this.forbiddenByOthers = new DomainSums(base?.forbiddenByOthers);
    this.rawScore = new DomainSums(base?.rawScore);
    this.threats = base?.threats ?? 0;
  }

  /** A companion must meet every required term, not just one. */
  isCompanion(pod: Omit<IncomingPod, "terms">): boolean {
    return this.needed.every((term) => this.#selects(term, pod));
  }

  concerns({ metadata, terms: theirs = noTerms }: Omit<Resident, "nodeInfo">): boolean {
    const { terms, labels } = this.#incoming;
    return (
      terms.some((term) => this.#selects(term, metadata)) ||
      theirs.some(({ selector }) => selector && matches(selector, labels))
    );
  }

  /** `preferred` are those of its own preferences to test. */
  count(resident: Resident, count: 1 | -1, preferred: PeerTerm[] = this.preferred): void {
    const { metadata, nodeInfo, isNominated, terms: theirs = noTerms } = resident;
    if (!isNominated && this.isCompanion(metadata))
      for (const topologyKey of this.neededKeys) this.companions.add(topologyKey, nodeInfo, count);
    for (const term of this.antiAffinity)
      if (this.#selects(term, metadata)) this.avoided.add(term.topologyKey, nodeInfo, count);
    for (const term of preferred)
      if (this.#selects(term, metadata)) this.rawScore.add(term.topologyKey, nodeInfo, count * pull(term));
    for (const term of theirs) {
      if (!term.selector || !matches(term.selector, this.#incoming.labels)) continue;
      const reaches = this.#reaches(term, this.#incoming);
      if (forbids(term) && (reaches || term.namespaceSelector)) this.threats += count;
      if (!reaches) continue;
      if (forbids(term)) this.forbiddenByOthers.add(term.topologyKey, nodeInfo, count);
      else this.rawScore.add(term.topologyKey, nodeInfo, count * pull(term));
    }
  }

  #selects(term: PeerTerm, pod: Omit<IncomingPod, "terms">): boolean {
    return term.selector !== undefined && matches(term.selector, pod.labels) && this.#reaches(term, pod);
  }

  #reaches({ namespaces, namespaceSelector }: PeerTerm, { namespace = "" }: { namespace?: string }): boolean {
    if (lists(namespaces, namespace)) return true;
    return namespaceSelector !== undefined && matches(namespaceSelector, this.#namespaceLabels.get(namespace));
  }
}
