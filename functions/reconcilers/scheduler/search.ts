import type { NodeInfo, NodeWindow } from "./node-window.ts";
import { type Evaluator, objectionTo } from "./rule.ts";

/** How many nodes are compared for one pod, if all of them will do. */
const sampleSizes = { plain: 100, preferring: 500 };

export function bestOf(nodeInfos: NodeInfo[], evaluators: Evaluator[]): NodeInfo | undefined {
  if (nodeInfos.length <= 1) return nodeInfos[0];
  const allScores = evaluators
    .map((evaluator) => evaluator.score?.(nodeInfos))
    .filter((scores) => scores !== undefined);
  let best = { at: 0, total: Number.NEGATIVE_INFINITY };
  for (let at = 0; at < nodeInfos.length; at++) {
    let total = 0;
    for (const scores of allScores) total += scores[at] ?? 0;
    if (total > best.total) best = { at, total };
  }
  return nodeInfos[best.at];
}

/** Finds nodes that will do, starting where the search for the previous pod stopped. */
export class Search {
  readonly #window: NodeWindow;
  readonly #enough: number;
  #next = 0;

  /** The window widens until it holds `enough` nodes for a pod, so that a page does not crowd onto a few. */
  constructor(window: NodeWindow, enough: number) {
    this.#window = window;
    this.#enough = enough;
  }

  async fitting(evaluators: Evaluator[]): Promise<NodeInfo[]> {
    const window = this.#window;
    const hasPreferences = evaluators.some((evaluator) => evaluator.hasPreferences);
    const wanted = hasPreferences ? sampleSizes.preferring : sampleSizes.plain;
    const enough = hasPreferences ? wanted : this.#enough;
    for (;;) {
      const found = this.#sample(evaluators, wanted, enough);
      if (window.isWhole || found.length >= enough) return found;
      await window.widen();
    }
  }

  /** It looks at `wanted` nodes, and on until it has `enough`. */
  #sample(evaluators: Evaluator[], wanted: number, enough: number): NodeInfo[] {
    const { nodeInfos } = this.#window;
    const found: NodeInfo[] = [];
    for (let looked = 0; looked < nodeInfos.length && (looked < wanted || found.length < enough); looked++) {
      const nodeInfo = nodeInfos[this.#next++ % nodeInfos.length];
      if (nodeInfo && !objectionTo(nodeInfo, evaluators)) found.push(nodeInfo);
    }
    return found;
  }
}
