import { Node, type NodeSummary } from "../../kinds/core/node.ts";
import { usageTally } from "../../kinds/pod/placement-index.ts";
import { own } from "../../model/json.ts";
import type { Lookout } from "./lookout.ts";

/** A node as one plan sees it. */
export interface Site {
  node: NodeSummary;
  /** Numbers the sites of one plan, from 0. */
  number: number;
  /** How many pods this plan has placed here. */
  placed: number;
  /** What its pods claim, those placed by this plan included. */
  used: Map<string, number>;
  /** The part of `used` that this plan has added. */
  added: Map<string, number>;
}

/** The site's value for a topology key. */
export function domainOf({ node }: Site, topologyKey: string): string | undefined {
  return own(node.metadata.labels, topologyKey);
}

/** For what follows from a site alone: it is computed again only after a pod is placed there. */
export function bySite<Result>(compute: (site: Site) => Result): (site: Site) => Result {
  const known: { placed: number; result: Result }[] = [];
  return (site) => {
    let entry = known[site.number];
    if (entry?.placed !== site.placed) {
      entry = { placed: site.placed, result: compute(site) };
      known[site.number] = entry;
    }
    return entry.result;
  };
}

const largestPage = 2000;

/** The nodes that a plan has read: a run of them in name order, which wraps around, and any asked for by name. */
export class NodeWindow {
  readonly sites: Site[] = [];
  isWhole = false;
  /** The name after which the next page starts. */
  end: string;
  readonly #start: string;
  readonly #firstPage: number;
  readonly #lookout: Lookout;
  readonly #byName = new Map<string, Site>();
  #hasWrapped = false;
  #readingAll: Promise<void> | undefined;

  constructor(lookout: Lookout, start: string, firstPage: number) {
    this.#lookout = lookout;
    this.#start = start;
    this.end = start;
    this.#firstPage = firstPage;
  }

  /** Reads the next page, which about doubles the window. Calls must not overlap. */
  async widen(): Promise<void> {
    const limit = Math.min(Math.max(this.#firstPage, this.sites.length), largestPage);
    const page = await this.#lookout.read((read) => read.summaries(Node, { after: this.end, limit }));
    const fresh = this.#hasWrapped ? page.filter(({ metadata }) => metadata.name <= this.#start) : page;
    this.sites.push(...(await this.#sitesOf(fresh)));
    const hasMore = fresh.length === limit;
    this.end = hasMore ? (fresh.at(-1)?.metadata.name ?? "") : "";
    if (hasMore) return;
    this.isWhole = this.#hasWrapped || this.#start === "";
    this.#hasWrapped = true;
  }

  async all(): Promise<Site[]> {
    this.#readingAll ??= (async () => {
      while (!this.isWhole) await this.widen();
    })();
    await this.#readingAll;
    return this.sites;
  }

  /** Makes these nodes known to `site`, if they exist. */
  async include(names: string[]): Promise<void> {
    const unknown = [...new Set(names)].filter((name) => !this.#byName.has(name));
    if (this.isWhole || unknown.length === 0) return;
    const found = await this.#lookout.read((read) => Promise.all(unknown.map((name) => read.summary(Node, name))));
    await this.#sitesOf(found.filter((node) => node !== undefined));
  }

  site(name: string): Site | undefined {
    return this.#byName.get(name);
  }

  async #sitesOf(nodes: NodeSummary[]): Promise<Site[]> {
    if (nodes.length === 0) return [];
    const names = nodes.map(({ metadata }) => usageTally(metadata.name));
    const usages = await this.#lookout.read((read) => read.tallies(names));
    return nodes.map((node, at) => {
      const site = this.#byName.get(node.metadata.name) ?? {
        node,
        number: this.#byName.size,
        placed: 0,
        used: new Map(usages[at]),
        added: new Map(),
      };
      this.#byName.set(node.metadata.name, site);
      return site;
    });
  }
}
