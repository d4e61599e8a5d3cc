import type { NodeSummary } from "../../kinds/node/facts.ts";
import { own } from "../../model/json.ts";

/** The node's value for a topology key. */
export function domainOf({ node }: { node: NodeSummary }, topologyKey: string): string | undefined {
  return own(node.metadata.labels, topologyKey);
}

/** Numbers by topology key and domain. */
export class DomainSums {
  total: number;
  readonly #base: DomainSums | undefined;
  readonly #byKey = new Map<string, Map<string, number>>();

  /** It starts with the numbers of `base`, which it neither copies nor changes. */
  constructor(base?: DomainSums) {
    this.#base = base;
    this.total = base?.total ?? 0;
    if (base) for (const topologyKey of base.#byKey.keys()) this.#byKey.set(topologyKey, new Map());
  }

  /** Nothing was ever added. */
  get isUnused(): boolean {
    return this.#byKey.size === 0;
  }

  add(topologyKey: string, place: { node: NodeSummary }, amount: number): void {
    const domain = domainOf(place, topologyKey);
    if (domain === undefined) return;
    const sums = this.#byKey.get(topologyKey) ?? new Map<string, number>();
    this.#byKey.set(topologyKey, sums);
    const sum = (sums.get(domain) ?? 0) + amount;
    if (sum === 0) sums.delete(domain);
    else sums.set(domain, sum);
    this.total += amount;
  }

  in(topologyKey: string, domain: string | undefined): number {
    if (domain === undefined) return 0;
    return (this.#byKey.get(topologyKey)?.get(domain) ?? 0) + (this.#base?.in(topologyKey, domain) ?? 0);
  }

  /** Over all the domains that hold the node. */
  at(place: { node: NodeSummary }): number {
    let sum = 0;
    if (!this.isUnused) for (const key of this.#byKey.keys()) sum += this.in(key, domainOf(place, key));
    return sum;
  }
}
