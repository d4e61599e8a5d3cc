import { tallyFieldsQuery } from "../../../db/tally-queries.ts";
import { Node } from "../../kinds/core/node.ts";
import type { NodeSummary } from "../../kinds/node/facts.ts";
import { addTo } from "../../model/amounts.ts";
import { baseField, largeUnit, usageTally } from "./node-usage.ts";
import type { PlanReader } from "./plan-reader.ts";
import { nominatedUsageTally } from "./priority-index.ts";

/** A node as one plan sees it. */
export interface NodeInfo {
  node: NodeSummary;
  /** Numbers the nodes of one plan, from 0. */
  number: number;
  /** How many pods this plan has placed here. */
  placed: number;
  /** Rises whenever `used` changes. */
  changes: number;
  /** What its pods use, with those placed by this plan and the nominated ones that the pod at hand must respect. */
  used: Map<string, number>;
  /** The fields of its usage as they were read. */
  tally: ReadonlyMap<string, number>;
  /** The part of `used` that this plan has added. */
  added: Map<string, number>;
}

export type Usage = Iterable<[field: string, amount: number]>;

/** Adds to what a node's pods use, or with a `count` of -1 takes from it. */
export function use(nodeInfo: NodeInfo, usage: Usage, count: 1 | -1 = 1): void {
  nodeInfo.changes++;
  for (const [field, amount] of usage) addTo(nodeInfo.used, field, amount * count);
}

/** For what follows from a node alone: it is computed again only after its usage changes. */
export function byNode<Result>(compute: (nodeInfo: NodeInfo) => Result): (nodeInfo: NodeInfo) => Result {
  const known: { changes: number; result: Result }[] = [];
  return (nodeInfo) => {
    let entry = known[nodeInfo.number];
    if (entry?.changes !== nodeInfo.changes) {
      entry = { changes: nodeInfo.changes, result: compute(nodeInfo) };
      known[nodeInfo.number] = entry;
    }
    return entry.result;
  };
}

const largestPage = 2000;
/** Pods that name their node can give its usage any number of fields. So only those that matter are read, if they are few. */
const fewFields = 32;

export function usedIn(tally: ReadonlyMap<string, number>): Map<string, number> {
  const used = new Map<string, number>();
  for (const [field, amount] of tally)
    addTo(used, baseField(field), baseField(field) === field ? amount : amount * largeUnit);
  return used;
}

/** The nodes that a plan has read: a run of them in name order, which wraps around, and any asked for by name. */
export class NodeWindow {
  readonly nodeInfos: NodeInfo[] = [];
  isWhole = false;
  /** The name after which the next page starts. */
  end: string;
  readonly #start: string;
  readonly #firstPage: number;
  readonly #reader: PlanReader;
  readonly #fields: string[];
  readonly #byName = new Map<string, NodeInfo>();
  /** By priority, the room for nominated pods that is not counted as used yet. */
  readonly #toKeep = new Map<number, [NodeInfo, Usage][]>();
  #keptFrom = Number.POSITIVE_INFINITY;
  #hasWrapped = false;
  #widening: Promise<void> | undefined;
  #readingAll: Promise<void> | undefined;
  readonly #derived = new Set<string>();

  /** `fields` are the parts of a node's usage that the rules will look at. */
  constructor(reader: PlanReader, start: string, firstPage: number, fields: string[]) {
    this.#fields = fields;
    this.#reader = reader;
    this.#start = start;
    this.end = start;
    this.#firstPage = firstPage;
  }

  /** Reads the next page, which about doubles the window. Calls that overlap share one. */
  widen(): Promise<void> {
    this.#widening ??= this.#readPage().finally(() => {
      this.#widening = undefined;
    });
    return this.#widening;
  }

  async #readPage(): Promise<void> {
    const limit = Math.min(Math.max(this.#firstPage, this.nodeInfos.length), largestPage);
    const { cache } = this.#reader;
    // A plan that one page does not satisfy often needs every node, and so do the plans after it.
    if (this.nodeInfos.length >= this.#firstPage) await this.cacheAll();
    const page = cache.hasNodes
      ? cache.nodesAfter(this.end, limit)
      : await this.#reader.read((read) => read.summaries(Node, { after: this.end, limit }));
    const fresh = this.#hasWrapped ? page.filter(({ metadata }) => metadata.name <= this.#start) : page;
    this.nodeInfos.push(...(await this.#nodeInfosOf(fresh)));
    const hasMore = fresh.length === limit;
    this.end = hasMore ? (fresh.at(-1)?.metadata.name ?? "") : "";
    if (hasMore) return;
    this.isWhole = this.#hasWrapped || this.#start === "";
    this.#hasWrapped = true;
  }

  /** Makes sure that the cache has every node. */
  async cacheAll(): Promise<void> {
    const { cache } = this.#reader;
    if (cache.hasNodes) return;
    this.#readingAll ??= this.#reader.read((read) => read.summaries(Node)).then((nodes) => cache.keepNodes(nodes));
    await this.#readingAll;
  }

  /** For what follows from the labels and taints of all nodes, and takes `work` comparisons for each. */
  async ofAllNodes<Result>(id: string, work: number, compute: (nodes: NodeSummary[]) => Result): Promise<Result> {
    await this.cacheAll();
    const { cache } = this.#reader;
    // It counts even if the cache has the result, so that the cache decides nothing.
    if (!this.#derived.has(id)) this.#reader.spend(work * cache.nodeCount);
    this.#derived.add(id);
    return cache.ofNodes(id, compute);
  }

  /** Makes these nodes known to `nodeInfo`, if they exist. */
  async include(names: string[]): Promise<void> {
    const unknown = [...new Set(names)].filter((name) => !this.#byName.has(name));
    if (this.isWhole || unknown.length === 0) return;
    const { cache } = this.#reader;
    const found = cache.hasNodes
      ? unknown.map((name) => cache.node(name))
      : await this.#reader.read((read) => Promise.all(unknown.map((name) => read.summary(Node, name))));
    await this.#nodeInfosOf(found.filter((node) => node !== undefined));
  }

  nodeInfo(name: string): NodeInfo | undefined {
    return this.#byName.get(name);
  }

  /** From now on, the room of nominated pods with at least this priority counts as used. It can only fall. */
  keepRoomFrom(priority: number): void {
    this.#keptFrom = priority;
    for (const [level, rooms] of this.#toKeep) {
      if (level < priority) continue;
      for (const [nodeInfo, usage] of rooms) use(nodeInfo, usage);
      this.#toKeep.delete(level);
    }
  }

  /** Tallies in the form of a node's usage, by resource. */
  async readUsages(names: string[]): Promise<Map<string, number>[]> {
    return (await this.#readTallies(names)).map(usedIn);
  }

  async #readTallies(names: string[]): Promise<ReadonlyMap<string, number>[]> {
    if (names.length === 0) return [];
    if (this.#fields.length > fewFields) return this.#reader.read((read) => read.tallies(names));
    const { cache } = this.#reader;
    const fields = cache.fieldsWith(this.#fields, fewFields);
    const cached = names.map((name) => cache.usage(name));
    const unread = names.filter((_, at) => !cached[at]);
    if (unread.length === 0) return cached as ReadonlyMap<string, number>[];
    const tallies = await this.#reader.read((read) =>
      read.query(`usage ${unread} ${fields}`, () => tallyFieldsQuery(unread, fields)),
    );
    for (const [at, tally] of tallies.entries()) cache.keepUsage(unread[at] as string, tally);
    let next = 0;
    return cached.map((tally) => tally ?? (tallies[next++] as ReadonlyMap<string, number>));
  }

  async #nodeInfosOf(nodes: NodeSummary[]): Promise<NodeInfo[]> {
    if (nodes.length === 0) return [];
    const names = nodes.map(({ metadata }) => metadata.name);
    const levels = this.#reader.priorities.nominated;
    const tallies = await this.#readTallies([
      ...names.map(usageTally),
      ...levels.flatMap((level) => names.map((name) => nominatedUsageTally(name, level))),
    ]);
    const nodeInfos = nodes.map((node, at) => {
      const known = this.#byName.get(node.metadata.name);
      if (known) return known;
      const tally = tallies[at] ?? new Map();
      const nodeInfo = {
        node,
        number: this.#byName.size,
        placed: 0,
        changes: 0,
        used: usedIn(tally),
        tally,
        added: new Map(),
      };
      this.#byName.set(node.metadata.name, nodeInfo);
      for (const [row, level] of levels.entries()) {
        const room = tallies[(row + 1) * names.length + at];
        if (!room?.size) continue;
        if (!this.#toKeep.has(level)) this.#toKeep.set(level, []);
        this.#toKeep.get(level)?.push([nodeInfo, usedIn(room)]);
      }
      return nodeInfo;
    });
    this.keepRoomFrom(this.#keptFrom);
    return nodeInfos;
  }
}
