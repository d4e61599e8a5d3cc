import { decodeSummary, encodeSummary } from "../../../db/rows.ts";
import { Namespace } from "../../kinds/core/namespace.ts";
import { Node } from "../../kinds/core/node.ts";
import { summaryOf } from "../../kinds/derive.ts";
import type { NodeSummary } from "../../kinds/node/facts.ts";
import { occupiesNode } from "../../kinds/pod/facts.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { equal } from "../../model/json.ts";
import { addressOf } from "../../model/keys.ts";
import { type Identified, isDeleting } from "../../model/object.ts";
import type { Change } from "../../model/stored.ts";
import { type Following, Recent } from "../../registry/log-cache.ts";
import { lastingTermsOf, type PeerTerm } from "./affinity-terms.ts";

/** A pod that occupies a node. */
export interface Resident extends Identified {
  nodeInfo: { node: NodeSummary };
  terms: PeerTerm[] | undefined;
  /** It is not bound yet, and may never be. */
  isNominated?: boolean;
}

/** A rule's sums over the pods that occupy nodes. They may depend on the labels of nodes and namespaces. */
export interface PeerCounts {
  /** They also depend on nodes' taints. */
  readonly mindsTaints?: boolean;
  /** False for a pod that would add nothing on any node. */
  concerns(pod: Omit<Resident, "nodeInfo">): boolean;
  /** Adds any pod, or with a `count` of -1 takes it out. */
  count(resident: Resident, count: 1 | -1): void;
}

interface KeptCounts {
  counts: PeerCounts;
  /** The node of each pod that they may concern, by its UID. */
  nodeOf: Map<string, string>;
  /** The tallies whose field `pods` changes when those pods do. */
  tallyNames: string[];
}

function residenceOf(pod: Pod | undefined): unknown {
  return pod && occupiesNode(pod) ? [pod.spec.nodeName, pod.metadata.labels, isDeleting(pod)] : undefined;
}

/**
 * What some plans need of the whole cluster: every node with its usage, and counts over large groups of pods.
 * It stays empty until a plan has read all nodes. From then on, a plan reads only what has changed since the last.
 */
export class ClusterCache implements Following {
  readonly resources: string[] = [Pod.resource, Node.resource, Namespace.resource];
  #nodes: Map<string, NodeSummary> | undefined;
  #names: string[] | undefined;
  /** By node, and then by the name of the tally. They have the fields in `#fields`. */
  readonly #usages = new Map<string, Map<string, ReadonlyMap<string, number>>>();
  #fields: string[] = [];
  readonly #ofNodes = new Recent<unknown>(() => this.nodeCount / 10);
  readonly #counts = new Recent<KeptCounts>(({ nodeOf }) => nodeOf.size);

  get hasNodes(): boolean {
    return this.#nodes !== undefined;
  }

  get nodeCount(): number {
    return this.#nodes?.size ?? 0;
  }

  get rows(): number {
    return [...this.#counts.values()].reduce((sum, { nodeOf }) => sum + nodeOf.size, 2 * this.nodeCount);
  }

  /** The tallies that guard the counts. */
  get tallyNames(): string[] {
    return [...this.#counts.values()].flatMap(({ tallyNames }) => tallyNames);
  }

  /** They may be newer than the rest, since the changes in between will lead to them again. */
  keepNodes(nodes: NodeSummary[]): void {
    this.#nodes = new Map(nodes.map((node) => [node.metadata.name, node]));
  }

  node(name: string): NodeSummary | undefined {
    return this.#nodes?.get(name);
  }

  /** In name order. */
  nodesAfter(after: string, limit: number): NodeSummary[] {
    this.#names ??= [...(this.#nodes?.keys() ?? [])].sort();
    const start = this.#names.findIndex((name) => name > after);
    return start < 0 ? [] : this.#names.slice(start, start + limit).map((name) => this.node(name) as NodeSummary);
  }

  /** For what follows from the labels and taints of all nodes. */
  ofNodes<Result>(id: string, compute: (nodes: NodeSummary[]) => Result): Result {
    const result = (this.#ofNodes.get(id) as Result | undefined) ?? compute([...(this.#nodes?.values() ?? [])]);
    this.#ofNodes.set(id, result);
    return result;
  }

  /** The fields to read of each usage, so that it has `wanted`, and if there are at most `most`, those of earlier plans. */
  fieldsWith(wanted: string[], most: number): string[] {
    const all = [...new Set([...this.#fields, ...wanted])];
    if (all.length > this.#fields.length) {
      this.#fields = all.length > most ? wanted : all;
      this.#usages.clear();
    }
    return this.#fields;
  }

  /** A tally of usage, whose name ends with a colon and its node's. */
  usage(name: string): ReadonlyMap<string, number> | undefined {
    return this.#usages.get(name.slice(name.lastIndexOf(":") + 1))?.get(name);
  }

  keepUsage(name: string, tally: ReadonlyMap<string, number>): void {
    const node = name.slice(name.lastIndexOf(":") + 1);
    if (this.node(node)) this.#usages.set(node, (this.#usages.get(node) ?? new Map()).set(name, tally));
  }

  counts(id: string): KeptCounts | undefined {
    const kept = this.#counts.get(id);
    if (kept) this.keepCounts(id, kept);
    return kept;
  }

  /** They must be exactly as of the cache's revision, and none of their pods may be on a node that is missing. */
  keepCounts(id: string, kept: KeptCounts): void {
    this.#counts.set(id, kept);
  }

  follow(change: Change): void {
    const [before, after] = [change.before?.object, change.after?.object];
    if (change.resource === Pod.resource) this.#followPod(before as Pod | undefined, after as Pod | undefined);
    else if (change.resource === Node.resource) this.#followNode(change, after as Node | undefined);
    else if (before && !equal(before.metadata.labels, after?.metadata.labels)) this.#counts.clear();
  }

  #followPod(before: Pod | undefined, after: Pod | undefined): void {
    for (const pod of [before, after]) {
      this.#usages.delete(pod?.spec.nodeName ?? "");
      this.#usages.delete(pod?.status.nominatedNodeName ?? "");
    }
    if (this.#counts.size === 0 || equal(residenceOf(before), residenceOf(after))) return;
    if (before && occupiesNode(before)) this.#count(before, -1);
    if (after && occupiesNode(after)) this.#count(after, 1);
    this.#counts.trim();
  }

  #count(pod: Pod, count: 1 | -1): void {
    const { metadata, spec } = pod;
    const node = this.node(spec.nodeName ?? "");
    const terms = lastingTermsOf(pod);
    for (const [id, { counts, nodeOf }] of this.#counts) {
      if (count < 0) nodeOf.delete(metadata.uid);
      if (!counts.concerns({ metadata, terms })) continue;
      // On a missing node, it would have to be counted once that appears.
      if (!node) this.#counts.delete(id);
      else {
        counts.count({ metadata, terms, nodeInfo: { node } }, count);
        if (count > 0) nodeOf.set(metadata.uid, node.metadata.name);
      }
    }
  }

  #followNode({ key, revision }: Change, object: Node | undefined): void {
    const { name } = addressOf(key);
    const was = this.node(name);
    // Encoding leaves out annotations and managed fields, which need not stay in memory.
    const is = object && (decodeSummary(key, revision, encodeSummary(summaryOf(Node, object))) as NodeSummary);
    if (is) this.#nodes?.set(name, is);
    else this.#nodes?.delete(name);
    if (!was || !is) {
      this.#names = undefined;
      this.#usages.delete(name);
    }
    const hasMoved = !was || !is || !equal(was.metadata.labels, is.metadata.labels);
    if (!hasMoved && equal(was.facts.taints, is.facts.taints)) return;
    this.#ofNodes.clear();
    // Nodes mostly get their labels before their pods come, and leave after those have gone.
    for (const [id, { counts, nodeOf }] of was ? this.#counts : [])
      if ((hasMoved || counts.mindsTaints) && [...nodeOf.values()].includes(name)) this.#counts.delete(id);
  }
}
