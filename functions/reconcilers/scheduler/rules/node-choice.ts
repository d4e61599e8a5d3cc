import type { NodeSummary } from "../../../kinds/core/node.ts";
import { isDown } from "../../../kinds/node/facts.ts";
import type { PreferredSchedulingTerm } from "../../../schema/generated/core-v1.ts";
import {
  isTolerated,
  matchesNodeTerm,
  type NodeWishes,
  pinnedNodes,
  repellingTaint,
  selectsNode,
  taintKeys,
} from "../../../workloads/node-fit.ts";
import { bySite } from "../node-window.ts";
import { points, type Rule, scaled } from "../rule.ts";

/** Cordons and readiness count at once, before their taints follow. */
function obstaclesOf(wishes: NodeWishes, node: NodeSummary): string[] | undefined {
  const { facts } = node;
  const minds = (key: string): boolean => !isTolerated({ key, effect: "NoSchedule" }, wishes.tolerations);
  if (facts.unschedulable && minds(taintKeys.unschedulable)) return ["node(s) were unschedulable"];
  const isUnfit = isDown(facts) && minds(facts.ready === "False" ? taintKeys.notReady : taintKeys.unreachable);
  if (isUnfit || repellingTaint(facts.taints, wishes.tolerations)) return ["node(s) had untolerated taint(s)"];
  return selectsNode(wishes, node) ? undefined : ["node(s) didn't match Pod's node affinity/selector"];
}

/** Cordons, readiness, taints, the node selector and required node affinity. */
export const nodeChoice: Rule<NodeWishes> = {
  concern: ({ spec: { nodeSelector, tolerations, affinity } }) => ({
    nodeSelector,
    tolerations,
    affinity: { nodeAffinity: affinity?.nodeAffinity },
  }),
  judge(wishes) {
    const countDiscouraging = bySite(
      ({ node: { facts } }) =>
        facts.taints?.filter((taint) => taint.effect === "PreferNoSchedule" && !isTolerated(taint, wishes.tolerations))
          .length ?? 0,
    );
    return {
      refusal: pinnedNodes(wishes)?.length === 0 ? "pod affinity terms conflict" : undefined,
      obstacles: bySite(({ node }) => obstaclesOf(wishes, node)),
      scores: (sites) =>
        sites.some(countDiscouraging) ? scaled(sites.map(countDiscouraging), -points.taints) : undefined,
    };
  },
};

export const nodePreference: Rule<PreferredSchedulingTerm[]> = {
  concern: ({ spec }) => spec.affinity?.nodeAffinity?.preferredDuringSchedulingIgnoredDuringExecution,
  judge(preferences) {
    const liking = bySite(({ node }) =>
      preferences.reduce((sum, { preference, weight }) => sum + (matchesNodeTerm(preference, node) ? weight : 0), 0),
    );
    return { isChoosy: true, scores: (sites) => scaled(sites.map(liking), points.nodeAffinity) };
  },
};
