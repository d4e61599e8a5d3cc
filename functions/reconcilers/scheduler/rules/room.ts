import { anyAddress, hostPortsOf, portOnAddress, requestsOf } from "../../../kinds/pod/claims.ts";
import { usageTally } from "../../../kinds/pod/placement-index.ts";
import type { Amounts } from "../../../model/amounts.ts";
import type { Guard } from "../../../model/stored.ts";
import { bySite, type Site } from "../node-window.ts";
import { points, type Rule } from "../rule.ts";

function atMost({ node }: Site, field: string, max: number): Guard {
  return { tally: usageTally(node.metadata.name), field, min: 0, max };
}

const portsTaken = ["node(s) didn't have free ports for the requested pod ports"];

/** Its concern is the fields of a node's usage that must be zero. */
export const hostPorts: Rule<string[]> = {
  concern({ spec }) {
    const clashing = hostPortsOf(spec).flatMap(({ field, address }) =>
      address === anyAddress ? field : [portOnAddress(field, address), portOnAddress(field, anyAddress)],
    );
    return clashing.length > 0 ? clashing : undefined;
  },
  judge: (clashing) => ({
    obstacles: ({ used }) => (clashing.some((field) => used.has(field)) ? portsTaken : undefined),
    reserve: (_pod, site) => ({ guards: clashing.map((field) => atMost(site, field, 0)) }),
  }),
};

function shareTaken({ node, used }: Site, resource: string, added: number): number {
  const allocatable = node.facts.allocatable[resource];
  return allocatable ? ((used.get(resource) ?? 0) + added) / allocatable : 0;
}

/** Requests and the pod count. The emptiest node scores best. */
export const room: Rule<Amounts> = {
  concern: ({ spec }) => ({ pods: 1, ...requestsOf(spec) }),
  judge(requests) {
    const wanted = Object.entries(requests);
    const { cpu = 0, memory = 0 } = requests;
    const fullness = (site: Site): number =>
      (shareTaken(site, "cpu", cpu) + shareTaken(site, "memory", memory) + shareTaken(site, "pods", 1)) / 3;
    const score = bySite((site) => (1 - fullness(site)) * points.room);
    return {
      obstacles: bySite(({ node, used }) => {
        let lacking: string[] | undefined;
        for (const [resource, amount] of wanted) {
          if ((used.get(resource) ?? 0) + amount <= (node.facts.allocatable[resource] ?? 0)) continue;
          lacking ??= [];
          lacking.push(resource === "pods" ? "Too many pods" : `Insufficient ${resource}`);
        }
        return lacking;
      }),
      scores: (sites) => sites.map(score),
      // Others may take room meanwhile, as long as they leave enough for all that this plan adds.
      reserve: (_pod, site) => ({
        guards: wanted.map(([resource]) =>
          atMost(site, resource, (site.node.facts.allocatable[resource] ?? 0) - (site.added.get(resource) ?? 0)),
        ),
      }),
    };
  },
};
