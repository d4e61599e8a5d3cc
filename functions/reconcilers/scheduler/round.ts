import { Node } from "../../kinds/core/node.ts";
import { nodesTally } from "../../kinds/node/facts.ts";
import { claimsOf } from "../../kinds/pod/claims.ts";
import { peerTermsOf } from "../../kinds/pod/peer-terms.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import type { Amounts } from "../../model/amounts.ts";
import { equal } from "../../model/json.ts";
import type { Guard } from "../../model/stored.ts";
import { unchanged, type Write } from "../../runner/writes.ts";
import { pinnedNodes } from "../../workloads/node-fit.ts";
import type { Lookout } from "./lookout.ts";
import { NodeWindow, type Site } from "./node-window.ts";
import { Peers } from "./peers.ts";
import { addTo, type Judge, type Rule, type Scene } from "./rule.ts";
import { nodeChoice, nodePreference } from "./rules/node-choice.ts";
import { podAffinity } from "./rules/pod-affinity.ts";
import { hostPorts, room } from "./rules/room.ts";
import { siblingSpread, topologySpread } from "./rules/spread.ts";
import { volumes } from "./rules/volumes.ts";
import { Storage } from "./storage.ts";

/** In upstream's order: a node is reported under the first rule that turns it down. */
const rules: Rule[] = [
  nodeChoice,
  hostPorts,
  room,
  volumes,
  topologySpread,
  podAffinity,
  nodePreference,
  siblingSpread,
];

const smallestWindow = 100;
/** How many of the nodes that will do are compared for one pod. */
const sampleSizes = { plain: 100, choosy: 500 };

/** What became of a page of pods. */
export interface Round {
  placed: { pod: Pod; node: string; claims: Amounts }[];
  unplaced: { pod: Pod; message: string; awaitsPeers: boolean; nominatedNode?: string }[];
  /** What the rules reserved, and for whom. */
  reserved: { pod: Pod; writes: Write[] }[];
  guards: Guard[];
  /** Where the next window starts. */
  windowEnd: string;
  nodesRead: number;
}

/** The judges of the pods that no rule tells apart. */
interface Panel {
  judges: Judge[];
  /** Why such a pod fitted nowhere, and after how many placements. */
  failure?: { message: string; placedCount: number };
}

/** A panel for each pod. Equal concerns share a judge. */
function convene(pods: Pod[], scene: Scene): Promise<Panel[]> {
  const judges = new Map<string, Judge | Promise<Judge>>();
  const panels = new Map<string, Promise<Panel>>();
  // Neighbours in the queue are mostly alike, and comparing is faster than printing.
  let last: { concerns: unknown[]; ids: string[]; panel: Promise<Panel> } | undefined;
  const panelFor = (pod: Pod): Promise<Panel> => {
    const concerns = rules.map((rule) => rule.concern(pod));
    const ids = concerns.map((concern, at) => {
      if (concern === undefined) return "";
      if (last && equal(concern, last.concerns[at])) return last.ids[at] as string;
      const id = `${at}${JSON.stringify(concern)}`;
      if (!judges.has(id)) judges.set(id, (rules[at] as Rule).judge(concern, scene));
      return id;
    });
    if (last && equal(ids, last.ids)) return last.panel;
    const id = ids.join();
    const panel =
      panels.get(id) ?? Promise.all(ids.flatMap((each) => judges.get(each) ?? [])).then((all) => ({ judges: all }));
    panels.set(id, panel);
    last = { concerns, ids, panel };
    return panel;
  };
  return Promise.all(pods.map(panelFor));
}

function obstaclesAt(site: Site, judges: Judge[]): string[] | undefined {
  for (const judge of judges) {
    const obstacles = judge.obstacles?.(site);
    if (obstacles) return obstacles;
  }
  return undefined;
}

function bestOf(sites: Site[], judges: Judge[]): Site | undefined {
  if (sites.length <= 1) return sites[0];
  const allScores = judges.map((judge) => judge.scores?.(sites)).filter((scores) => scores !== undefined);
  let best = { at: 0, total: Number.NEGATIVE_INFINITY };
  for (let at = 0; at < sites.length; at++) {
    let total = 0;
    for (const scores of allScores) total += scores[at] ?? 0;
    if (total > best.total) best = { at, total };
  }
  return sites[best.at];
}

/** `tried` is every node, or those that the pod names. */
function explain(judges: Judge[], tried: Site[], nodeCount: number): string {
  if (nodeCount === 0) return "no nodes available to schedule pods";
  const counts = new Map<string, number>();
  for (const site of tried) for (const obstacle of obstaclesAt(site, judges) ?? []) addTo(counts, obstacle, 1);
  if (nodeCount > tried.length) counts.set("node(s) didn't satisfy plugin(s) [NodeAffinity]", nodeCount - tried.length);
  const reasons = [...counts].map(([obstacle, count]) => `${count} ${obstacle}`).sort();
  return `0/${nodeCount} nodes are available: ${judges.find(({ refusal }) => refusal)?.refusal ?? reasons.join(", ")}.`;
}

/** Finds nodes that will do, starting where the search for the previous pod stopped. */
class Search {
  readonly #window: NodeWindow;
  readonly #enough: number;
  #next = 0;

  /** The window widens until it holds `enough` nodes for a pod, so that a page does not crowd onto a few. */
  constructor(window: NodeWindow, enough: number) {
    this.#window = window;
    this.#enough = enough;
  }

  async fitting(judges: Judge[]): Promise<Site[]> {
    const window = this.#window;
    const isChoosy = judges.some((judge) => judge.isChoosy);
    const wanted = isChoosy ? sampleSizes.choosy : sampleSizes.plain;
    for (;;) {
      const found = this.#sample(judges, wanted);
      if (window.isWhole || found.length >= (isChoosy ? wanted : this.#enough)) return found;
      await window.widen();
    }
  }

  #sample(judges: Judge[], wanted: number): Site[] {
    const { sites } = this.#window;
    const found: Site[] = [];
    for (let looked = 0; looked < sites.length && found.length < wanted; looked++) {
      const site = sites[this.#next++ % sites.length];
      if (site && !obstaclesAt(site, judges)) found.push(site);
    }
    return found;
  }
}

function occupy(site: Site, claims: Amounts): void {
  site.placed++;
  for (const [field, amount] of Object.entries(claims)) {
    addTo(site.used, field, amount);
    addTo(site.added, field, amount);
  }
}

/** Places pods one after another, each in sight of those before it. It reads nodes only as it needs them. */
export async function playRound(lookout: Lookout, pods: Pod[], windowStart: string): Promise<Round> {
  const window = new NodeWindow(lookout, windowStart, Math.max(smallestWindow, pods.length));
  const pins = pods.map(({ spec }) => pinnedNodes(spec));
  const [panels, nodes] = await Promise.all([
    convene(pods, { lookout, window, peers: new Peers(lookout, window, pods), storage: new Storage(lookout) }),
    lookout.read((read) => read.tally(nodesTally)),
    window.include(pods.flatMap(({ status }, at) => pins[at] ?? status.nominatedNodeName ?? [])),
  ]);
  const onlookers = [...new Set(panels.flatMap(({ judges }) => judges))].filter((judge) => judge.notice);
  const search = new Search(window, Math.min(Math.max(pods.length, 10), smallestWindow / 2));
  const round: Pick<Round, "placed" | "unplaced" | "reserved"> = { placed: [], unplaced: [], reserved: [] };
  const guards = new Set<Guard>();

  function place(pod: Pod, site: Site, judges: Judge[]): void {
    if (site.placed === 0) guards.add(unchanged(Node, site.node));
    const claims = claimsOf(pod.spec);
    occupy(site, claims);
    let awaited: string | undefined;
    for (const judge of judges) {
      const reservation = judge.reserve?.(pod, site);
      awaited ??= reservation?.awaits;
      if (reservation?.writes) round.reserved.push({ pod, writes: reservation.writes });
      for (const guard of reservation?.guards ?? []) guards.add(guard);
    }
    const peer = { metadata: pod.metadata, site, terms: peerTermsOf(pod) };
    for (const judge of onlookers) judge.notice?.(peer);
    const node = site.node.metadata.name;
    if (!awaited) round.placed.push({ pod, node, claims });
    else round.unplaced.push({ pod, message: `waiting for ${awaited}`, awaitsPeers: false, nominatedNode: node });
  }

  for (const [at, pod] of pods.entries()) {
    const panel = panels[at] as Panel;
    const { judges } = panel;
    const nominated = window.site(pod.status.nominatedNodeName ?? "");
    if (nominated && !judges.some(({ refusal }) => refusal) && !obstaclesAt(nominated, judges)) {
      place(pod, nominated, judges);
      continue;
    }
    const placedCount = round.placed.length;
    if (panel.failure?.placedCount !== placedCount) {
      const pinned = judges.some(({ refusal }) => refusal) ? [] : pins[at]?.flatMap((name) => window.site(name) ?? []);
      const site = bestOf(
        pinned?.filter((each) => !obstaclesAt(each, judges)) ?? (await search.fitting(judges)),
        judges,
      );
      if (site) {
        place(pod, site, judges);
        continue;
      }
      const nodeCount = pinned ? (nodes.get("all") ?? 0) : window.sites.length;
      panel.failure = { placedCount, message: explain(judges, pinned ?? window.sites, nodeCount) };
    }
    round.unplaced.push({
      pod,
      message: panel.failure.message,
      awaitsPeers: judges.some((judge) => judge.awaitsPeers),
    });
  }
  return { ...round, guards: [...guards], windowEnd: window.end, nodesRead: window.sites.length };
}
