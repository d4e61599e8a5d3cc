import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { ReadableStream as WebStream } from "node:stream/web";
import { podCidrsOf, simulatedLabel } from "../../kinds/node/facts.ts";
import { type Cidr, type Ip, parseIp } from "../../model/ip.ts";
import type { Node } from "../../schema/generated/core-v1.ts";
import { type ApiClient, refusalOf } from "../api-client.ts";
import { getJson } from "./cluster-facts.ts";

/** A real node, as far as routing goes. It may have chosen all of this itself. */
export interface Peer {
  podCidrs: Cidr[];
  addresses: Ip[];
}

/** By name. This node is among them. */
export type Peers = Map<string, Peer>;

const realNodes = `/api/v1/nodes?labelSelector=${encodeURIComponent(`${simulatedLabel}!=true`)}`;
const pageSize = 50;
export const watchSeconds = 1800;
/** The control plane sends a sign of life at least every 25 seconds. */
const longestSilenceMs = 90_000;

export function peerOf({ spec, status }: Node): Peer {
  const internal = status.addresses?.filter(({ type }) => type === "InternalIP") ?? [];
  const all = internal.flatMap(({ address }) => parseIp(address ?? "") ?? []);
  const addresses = ["ipv4", "ipv6"].flatMap((kind) => all.find((ip) => ip.kind() === kind) ?? []);
  return { podCidrs: podCidrsOf(spec.podCIDRs), addresses };
}

async function listPeers(client: ApiClient): Promise<{ peers: Peers; revision: string }> {
  type Page = { items: Node[]; metadata: { resourceVersion: string; continue?: string } };
  const peers: Peers = new Map();
  for (let next = ""; ; ) {
    const path = `${realNodes}&limit=${pageSize}&continue=${encodeURIComponent(next)}`;
    const { items, metadata } = await getJson<Page>(client, path);
    for (const node of items) peers.set(node.metadata.name, peerOf(node));
    if (!metadata.continue) return { peers, revision: metadata.resourceVersion };
    next = metadata.continue;
  }
}

const keyOf = (peer?: Peer): string =>
  `${peer?.podCidrs.map(({ written, prefixLength }) => `${written}/${prefixLength}`)} ${peer?.addresses}`;

/** Tells of the real nodes, and again whenever a range or an address changes, until one watch has ended. */
export async function followPeers(client: ApiClient, tell: (peers: Peers) => void, signal: AbortSignal): Promise<void> {
  const { peers, revision } = await listPeers(client);
  if (signal.aborted) return;
  tell(peers);
  const stopper = new AbortController();
  const stop = (): void => stopper.abort(new Error("the watch of the nodes fell silent"));
  const silence = setTimeout(stop, longestSilenceMs);
  signal.addEventListener("abort", stop);
  try {
    const path = `${realNodes}&watch=true&resourceVersion=${revision}&timeoutSeconds=${watchSeconds}`;
    const response = await client.fetch(path, { signal: stopper.signal });
    if (!response.ok) throw await refusalOf(response);
    const input = Readable.fromWeb(response.body as WebStream).on("data", () => silence.refresh());
    // The interface passes on an error only while it is open.
    input.on("error", () => {});
    for await (const line of createInterface({ input })) {
      if (!line.trim()) continue;
      const { type, object } = JSON.parse(line) as { type: string; object: Node };
      if (type === "ERROR") return;
      const { name } = object.metadata;
      const peer = type === "DELETED" ? undefined : peerOf(object);
      if (keyOf(peer) === keyOf(peers.get(name))) continue;
      if (peer) peers.set(name, peer);
      else peers.delete(name);
      tell(peers);
    }
  } finally {
    clearTimeout(silence);
    signal.removeEventListener("abort", stop);
    stop();
  }
}
