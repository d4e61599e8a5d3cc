import { holderSizesQuery } from "../../../db/key-queries.ts";
import { Namespace } from "../../kinds/core/namespace.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { addTo } from "../../model/amounts.ts";
import { addressOf } from "../../model/keys.ts";
import type { Identified, Labels } from "../../model/object.ts";
import type { Selector } from "../../model/selectors.ts";
import type { Guard } from "../../model/stored.ts";
import { fieldTerm, holderTermsFor } from "../../model/terms.ts";
import { largeGroup } from "../../registry/log-cache.ts";
import { anyNamespace, peerScope, peerTermsOf } from "./affinity-terms.ts";
import type { PeerCounts, Resident } from "./cluster-cache.ts";
import { fingerprintTally } from "./fingerprint.ts";
import type { NodeInfo, NodeWindow } from "./node-window.ts";
import { type PlanReader, stillAt, workPerStatement } from "./plan-reader.ts";
import { forbiddingField, neighboursTally, type PlacedPod, peerTermsTally } from "./pod-index.ts";

/** A pod that occupies a node, or that this plan has put on one. */
export interface Peer extends Resident {
  nodeInfo: NodeInfo;
  priority: number;
}

export interface FoundPeers {
  peers: Peer[];
  /** Some pods were left out: those on a node that is missing, or those past a limit. */
  isPartial: boolean;
}

interface SearchResult extends FoundPeers {
  tallyName: string;
  /** It fails if another pod joins them. */
  guard: Guard;
}

/** How a rule counts pods. */
interface Counting<Counts> {
  /** Equal ids must mean equal counts. */
  id: string;
  /** At least the pods that count. A binding must not land if those of a `guarded` search have changed. */
  find(): Promise<{ guarded: SearchResult[]; unguarded: FoundPeers[] }>;
  /** Counts that `canFollow` the log may be shown any pod after this plan has ended. */
  countAll(peers: Peer[]): { counts: Counts; canFollow: boolean };
}

interface Counted<Counts> {
  /** They are shared: never change them. */
  counts: Counts;
  guards: Guard[];
}

/** The most comparisons for each pod that counts may take if they are to follow the log. */
export const lightRule = 64;

/** Pods that a selector matches, in one namespace or in all. */
export interface Wanted {
  selector: Selector;
  namespace: string | undefined;
}

/** A pod that would need more searches makes a single one that finds more than it needs. */
const mostSearches = 32;

/**
 * How many bytes of summaries one plan reads of the pods whose terms might select its own. Terms that only sway a
 * score, and those of other namespaces, must not be able to make a namespace's pods too heavy to place.
 */
const holderBytes = { forbidding: 6_000_000, swaying: 4_000_000 };

/** The keys that fit. Each namespace is served before those that have more, so only the ones that flood lose any. */
export function fairShare(sizes: Map<string, number>, bytes: number): string[] {
  const totals = new Map<string, number>();
  const all = Array.from(sizes, ([key, size]) => ({ key, size, namespace: addressOf(key).namespace }));
  for (const { namespace, size } of all) addTo(totals, namespace, size);
  all.sort((a, b) => (totals.get(a.namespace) ?? 0) - (totals.get(b.namespace) ?? 0));
  let left = bytes;
  const kept: string[] = [];
  for (const { key, size } of all) {
    left -= size;
    if (left >= 0) kept.push(key);
  }
  return kept;
}

/** Finds the pods that bear on where a page of pods may go. Each search is made once. */
export class Peers {
  readonly #reader: PlanReader;
  readonly #window: NodeWindow;
  readonly #page: Pod[];
  readonly #namespaceLabels = new Map<string, Labels | undefined>();
  readonly #searches = new Map<string, Promise<SearchResult>>();
  readonly #counted = new Map<string, Promise<Counted<PeerCounts>>>();
  /** The searches that the cache has made needless so far. */
  readonly #spared: (() => Promise<unknown>)[] = [];
  readonly #located = new Map<NodeInfo, Map<string, Peer>>();
  #holders: Promise<FoundPeers> | undefined;
  #ownNamespaces: Promise<void> | undefined;

  constructor(reader: PlanReader, window: NodeWindow, page: Pod[]) {
    this.#reader = reader;
    this.#window = window;
    this.#page = page;
  }

  /** Of the pods that searches have found, and after `readOwnNamespaces` of the page's. */
  get namespaceLabels(): ReadonlyMap<string, Labels | undefined> {
    return this.#namespaceLabels;
  }

  /** They matter only to affinity terms, so they are not read if neither the page nor a bound pod has any. */
  readOwnNamespaces(): Promise<void> {
    this.#ownNamespaces ??= this.#readNamespacesOf(
      this.#reader.peerTerms.has("holders") || this.#page.some(peerTermsOf) ? this.#page : [],
    );
    return this.#ownNamespaces;
  }

  /** From the cache if it has them. Otherwise the pods are read, and the counts of a large group go into the cache. */
  counts<Counts extends PeerCounts>(counting: Counting<Counts>): Promise<Counted<Counts>> {
    const counted = this.#counted.get(counting.id) ?? this.#count(counting);
    this.#counted.set(counting.id, counted);
    return counted as Promise<Counted<Counts>>;
  }

  /** At least the pods that are wanted. Callers still test each. */
  matching(wanted: Wanted[]): Promise<SearchResult[]> {
    const distinct = new Map(wanted.map((each) => [JSON.stringify(each), each]));
    if (distinct.size > mostSearches) {
      const [namespace, ...others] = new Set(wanted.map((each) => each.namespace));
      return this.matching([{ selector: [], namespace: others.length > 0 ? undefined : namespace }]);
    }
    return Promise.all(
      Array.from(distinct, ([id, each]) => {
        const search = this.#searches.get(id) ?? this.#search(each);
        this.#searches.set(id, search);
        return search;
      }),
    );
  }

  /** Pods whose own terms might select a pod of the page. */
  holders(): Promise<FoundPeers> {
    this.#holders ??= this.#findHolders();
    return this.#holders;
  }

  /** These fail if a pod is bound whose required anti-affinity may reach into the namespace. */
  guardsAgainstHolders(namespace = ""): Guard[] {
    const { peerTerms } = this.#reader;
    return [anyNamespace, namespace].map((reach) => stillAt(peerTermsTally, peerTerms, forbiddingField(reach)));
  }

  /** Reads the pods of which only counts were known. */
  async findAll(): Promise<void> {
    await Promise.all(this.#spared.splice(0).map((find) => find()));
  }

  /** Leaves out pods that occupy no node. */
  async located(pods: PlacedPod[]): Promise<Peer[]> {
    const occupying = pods.filter(({ facts }) => facts.claims);
    await this.#window.include(occupying.flatMap(({ facts }) => facts.node ?? []));
    return occupying.flatMap(({ metadata, facts }) => {
      const nodeInfo = this.#window.nodeInfo(facts.node ?? "");
      if (!nodeInfo) return [];
      const peer = { metadata, nodeInfo, terms: facts.peerTerms, priority: facts.priority ?? 0 };
      this.#located.set(nodeInfo, (this.#located.get(nodeInfo) ?? new Map()).set(metadata.uid, peer));
      return peer;
    });
  }

  /** After `findAll`, the bound pods of a node that some rule has found. The others matter only by what they use. */
  on(nodeInfo: NodeInfo): Peer[] {
    return [...(this.#located.get(nodeInfo)?.values() ?? [])];
  }

  async #count<Counts extends PeerCounts>({ id, find, countAll }: Counting<Counts>): Promise<Counted<Counts>> {
    const reader = this.#reader;
    const kept = reader.cache.counts(id);
    if (kept) {
      this.#spared.push(find);
      const guards = kept.tallyNames.map((name) => stillAt(name, reader.cacheTallies.get(name) ?? new Map(), "pods"));
      return { counts: kept.counts as Counts, guards };
    }
    const [{ guarded, unguarded }] = await Promise.all([find(), this.readOwnNamespaces()]);
    const found = [...guarded, ...unguarded];
    const all = found.flatMap(({ peers }) => peers);
    reader.spend(all.length);
    const peers = [...new Map(all.map((peer) => [peer.metadata.uid, peer])).values()];
    const { counts, canFollow } = countAll(peers);
    if (canFollow && peers.length >= largeGroup && !found.some(({ isPartial }) => isPartial)) {
      await this.#window.cacheAll();
      const tallyNames = guarded.map(({ tallyName }) => tallyName);
      const nodeOf = new Map(peers.map(({ metadata, nodeInfo }) => [metadata.uid, nodeInfo.node.metadata.name]));
      // An unchanged fingerprint shows that all was read as it was at the cache's revision.
      if (!reader.sawChange) reader.cache.keepCounts(id, { counts, nodeOf, tallyNames });
    }
    return { counts, guards: guarded.map(({ guard }) => guard) };
  }

  async #found(pods: PlacedPod[]): Promise<FoundPeers> {
    const peers = await this.located(pods);
    return { peers, isPartial: peers.length < pods.filter(({ facts }) => facts.claims).length };
  }

  async #search({ selector, namespace }: Wanted): Promise<SearchResult> {
    this.#reader.spend(workPerStatement);
    const tallyName = namespace ? neighboursTally(namespace) : fingerprintTally;
    const selection = { selector, namespace, without: [fieldTerm("spec.nodeName", "")] };
    const [pods, tally] = await this.#reader.read((read) =>
      Promise.all([read.summaries(Pod, selection), read.tally(tallyName)]),
    );
    const [found] = await Promise.all([this.#found(pods), this.#readNamespacesOf(namespace ? [] : pods)]);
    return { ...found, tallyName, guard: stillAt(tallyName, tally, "pods") };
  }

  async #findHolders(): Promise<FoundPeers> {
    if (!this.#reader.peerTerms.has("holders")) return { peers: [], isPartial: false };
    const homes = new Set(this.#page.map(({ metadata }) => metadata.namespace ?? ""));
    const [forbidding, swaying] = await Promise.all([this.#holderSizes(true), this.#holderSizes(false)]);
    const keys = new Set([
      ...[...forbidding.keys()].filter((key) => homes.has(addressOf(key).namespace)),
      ...fairShare(forbidding, holderBytes.forbidding),
      ...fairShare(swaying, holderBytes.swaying),
    ]);
    const pods = await this.#reader.read((read) => Promise.all(Array.from(keys, (key) => read.summaryAt(key))));
    const { peers, isPartial } = await this.#found(pods.filter((pod) => pod !== undefined) as PlacedPod[]);
    return { peers, isPartial: isPartial || [...forbidding.keys(), ...swaying.keys()].some((key) => !keys.has(key)) };
  }

  #holderSizes(isForbidding: boolean): Promise<Map<string, number>> {
    const terms = this.#page.flatMap(({ metadata: { namespace = "", labels } }) =>
      [namespace, anyNamespace].flatMap((reach) => holderTermsFor(labels, peerScope(reach, isForbidding))),
    );
    return this.#reader.read((read) =>
      read.query(`peer holders ${isForbidding}`, () => holderSizesQuery([...new Set(terms)])),
    );
  }

  async #readNamespacesOf(pods: Identified[]): Promise<void> {
    const names = [...new Set(pods.map(({ metadata }) => metadata.namespace ?? ""))];
    if (names.length === 0) return;
    const found = await this.#reader.read((read) => Promise.all(names.map((name) => read.summary(Namespace, name))));
    for (const [at, name] of names.entries()) this.#namespaceLabels.set(name, found[at]?.metadata.labels);
  }
}
