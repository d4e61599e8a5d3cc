import type { PodSummary } from "../../../kinds/pod/facts.ts";
import { Pod } from "../../../kinds/pod/pod.ts";
import { addTo } from "../../../model/amounts.ts";
import { controllerOf, type Identified, isDeleting } from "../../../model/object.ts";
import { type OwnerId, ownerId, ownerTerm } from "../../../model/terms.ts";
import { pinnedNodes } from "../../../workloads/node-fit.ts";
import { domainOf } from "../domain-sums.ts";
import type { NodeInfo } from "../node-window.ts";
import type { Peer } from "../peers.ts";
import { points, type Rule, scaled } from "../rule.ts";

const zoneLabel = "topology.kubernetes.io/zone";
/** A larger family is spread by each plan on its own, and by the score for room. */
const mostSiblingsRead = 64;
/** The same goes for one whose pods take more bytes than this. */
const largestSibling = 100_000;

function controllerIdOf(pod: Identified): OwnerId | undefined {
  const controller = controllerOf(pod);
  return controller && ownerId(pod.metadata.namespace, controller.uid);
}

/** Without constraints of its own, a pod leans away from the nodes and zones that hold its controller's other pods. */
export const siblingSpread: Rule<OwnerId> = {
  input: (pod) => (pod.spec.topologySpreadConstraints || pinnedNodes(pod.spec) ? undefined : controllerIdOf(pod)),
  async prepare(controller, { reader, peers }) {
    const byNode = new Map<NodeInfo, number>();
    const byZone = new Map<string | undefined, number>();
    const addPod = (peer: Peer): void => {
      if (controllerIdOf(peer) !== controller || isDeleting(peer)) return;
      addTo(byNode, peer.nodeInfo, 1);
      addTo(byZone, domainOf(peer.nodeInfo, zoneLabel), 1);
    };
    const siblings = await reader.read((read) =>
      read.sized(Pod, { terms: [ownerTerm(controller)], limit: mostSiblingsRead }),
    );
    if (siblings.length < mostSiblingsRead && siblings.every(({ size }) => size <= largestSibling)) {
      const found = await reader.read((read) => Promise.all(siblings.map(({ key }) => read.summaryAt(key))));
      (await peers.located(found.filter((pod) => pod !== undefined) as PodSummary[])).forEach(addPod);
    }
    const crowd = (nodeInfo: NodeInfo): number =>
      2 * (byNode.get(nodeInfo) ?? 0) + (byZone.size > 0 ? (byZone.get(domainOf(nodeInfo, zoneLabel)) ?? 0) : 0);
    return { addPod, score: (nodeInfos) => scaled(nodeInfos.map(crowd), -points.spread) };
  },
};
