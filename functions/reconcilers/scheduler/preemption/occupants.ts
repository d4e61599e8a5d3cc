import { holdersWithFactQuery } from "../../../../db/object-queries.ts";
import { ReadBudget, TooHeavy } from "../../../../db/read-budget.ts";
import { addTo } from "../../../model/amounts.ts";
import { fieldTerm } from "../../../model/terms.ts";
import { type NodeInfo, usedIn } from "../node-window.ts";
import { workPerStatement } from "../plan-reader.ts";
import type { PlacedPod } from "../pod-index.ts";
import { boundUsageTally } from "../priority-index.ts";
import type { RuleContext } from "../rule.ts";
import { Budgets } from "./budgets.ts";
import type { Presence } from "./victims.ts";

/** Pods that name their node can be any number there, and their summaries can be large. */
const mostPerNode = 1000;
const bytesPerRead = 8_000_000;
/** Reading this many bytes takes about as long as a comparison. */
const bytesPerComparison = 5;

const nameOf = ({ node }: NodeInfo): string => node.metadata.name;
export const podCountOf = ({ tally }: NodeInfo): number => tally.get("pods") ?? 0;

/** What one plan has read of the pods that occupy nodes: their usage by priority, and for a few nodes the pods. */
export class Occupants {
  readonly budgets: Budgets;
  readonly #context: RuleContext;
  /** By the name of their tally. */
  readonly #usages = new Map<string, Map<string, number>>();
  /** `undefined` for a node whose pods are too many or too large. */
  readonly #pods = new Map<NodeInfo, PlacedPod[] | undefined>();

  constructor(context: RuleContext) {
    this.#context = context;
    this.budgets = new Budgets(context.reader);
  }

  /** For each node, all of its pods of lower priority as one. It reads tallies only. */
  async allBelow(priority: number, nodeInfos: NodeInfo[]): Promise<(Presence | undefined)[]> {
    const { reader, window, peers } = this.#context;
    // Pods of priority 0 have no tally of their own: their usage is what the others leave of the whole.
    const isRest = priority > 0;
    const levels = reader.priorities.bound.filter((level) => (isRest ? level >= priority : level < priority));
    if (!isRest && levels.length === 0) return [];
    if (nodeInfos.length > 0) await peers.findAll();
    reader.spend(nodeInfos.length * (1 + levels.length));
    const talliesOf = (nodeInfo: NodeInfo): string[] => levels.map((level) => boundUsageTally(nameOf(nodeInfo), level));
    const unread = nodeInfos.flatMap(talliesOf).filter((name) => !this.#usages.has(name));
    for (const [at, usage] of (await window.readUsages(unread)).entries())
      this.#usages.set(unread[at] as string, usage);
    return nodeInfos.map((nodeInfo) => {
      const usage = isRest ? usedIn(nodeInfo.tally) : new Map<string, number>();
      for (const name of talliesOf(nodeInfo))
        for (const [field, amount] of this.#usages.get(name) ?? []) addTo(usage, field, isRest ? -amount : amount);
      if ((usage.get("pods") ?? 0) <= 0) return undefined;
      return { usage, peers: peers.on(nodeInfo).filter((peer) => peer.priority < priority) };
    });
  }

  /** Reads the pods of these nodes, or if those are too large together, of the first that can be read. */
  async include(nodeInfos: NodeInfo[]): Promise<void> {
    for (const nodeInfo of nodeInfos) if (podCountOf(nodeInfo) > mostPerNode) this.#pods.set(nodeInfo, undefined);
    const unread = nodeInfos.filter((nodeInfo) => !this.#pods.has(nodeInfo));
    if (unread.length === 0 || (await this.#tryToRead(unread))) return;
    for (const nodeInfo of unread) {
      if (unread.length > 1 && (await this.#tryToRead([nodeInfo]))) return;
      this.#pods.set(nodeInfo, undefined);
    }
  }

  /** Each pod of lower priority on an included node, if its pods could be read. */
  eachBelow(priority: number, nodeInfo: NodeInfo): Map<PlacedPod, Presence> | undefined {
    const lower = this.#pods.get(nodeInfo)?.filter(({ facts }) => (facts.priority ?? 0) < priority);
    const known = new Map(this.#context.peers.on(nodeInfo).map((peer) => [peer.metadata.uid, [peer]]));
    const presenceOf = ({ metadata, facts }: PlacedPod): Presence => ({
      usage: Object.entries(facts.claims ?? {}),
      peers: known.get(metadata.uid) ?? [],
    });
    return lower && new Map(lower.map((pod) => [pod, presenceOf(pod)]));
  }

  async #tryToRead(nodeInfos: NodeInfo[]): Promise<boolean> {
    const { reader } = this.#context;
    reader.spend(workPerStatement);
    const terms = nodeInfos.map((nodeInfo) => fieldTerm("spec.nodeName", nameOf(nodeInfo)));
    const budget = new ReadBudget(bytesPerRead);
    const found = await reader
      .read((read) => read.within(budget).query("occupants", () => holdersWithFactQuery(terms, "claims")))
      .catch((error) => (error instanceof TooHeavy ? undefined : Promise.reject(error)));
    if (!found) return false;
    for (const [at, nodeInfo] of nodeInfos.entries()) this.#pods.set(nodeInfo, found[at] as PlacedPod[]);
    const pods = found.flat() as PlacedPod[];
    reader.spend(budget.spent / bytesPerComparison);
    await this.budgets.include(pods);
    return true;
  }
}
