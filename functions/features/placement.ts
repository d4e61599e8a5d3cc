import { Lease } from "../kinds/coordination/lease.ts";
import { Node } from "../kinds/core/node.ts";
import { simulatedLabel } from "../kinds/node/facts.ts";
import { nodeCleanup } from "../reconcilers/nodes/cleanup.ts";
import { nodeHealth } from "../reconcilers/nodes/health.ts";
import { heartbeatIndexes } from "../reconcilers/nodes/heartbeat.ts";
import { podCidrIndex, podCidrs } from "../reconcilers/nodes/pod-cidrs.ts";
import { realNodes } from "../reconcilers/nodes/real-nodes.ts";
import { fingerprintIndexes } from "../reconcilers/scheduler/fingerprint.ts";
import { placementIndex } from "../reconcilers/scheduler/pod-index.ts";
import { preemptionBudgetIndex } from "../reconcilers/scheduler/preemption/budgets.ts";
import { priorityIndex } from "../reconcilers/scheduler/priority-index.ts";
import { queueIndex } from "../reconcilers/scheduler/queue-index.ts";
import { scheduler } from "../reconcilers/scheduler/scheduler.ts";
import { reviewWantingPods, simulatedKubelet } from "../reconcilers/simulated/kubelet.ts";
import { rejectedIndex } from "../reconcilers/simulated/node-admission.ts";
import { simulatedIpIndex } from "../reconcilers/simulated/pod-ips.ts";
import { wantsIndex } from "../reconcilers/simulated/supplies.ts";
import { systemObject } from "../registry/system-objects.ts";
import { healthIndex } from "../workloads/node-counts.ts";
import type { Feature, FeatureContext } from "./feature.ts";

/** Nodes, and where pods run. */
export function placement({ settings }: FeatureContext): Feature {
  const { assumeExists = [] } = settings;
  return {
    kinds: [Node, Lease],
    indexes: [
      healthIndex,
      ...heartbeatIndexes,
      podCidrIndex,
      placementIndex,
      queueIndex,
      priorityIndex,
      preemptionBudgetIndex,
      ...fingerprintIndexes,
      simulatedIpIndex,
      wantsIndex,
      rejectedIndex,
    ],
    reconcilers: [podCidrs(settings), realNodes, nodeHealth, nodeCleanup, scheduler, simulatedKubelet(assumeExists)],
    start: assumeExists.length > 0 ? reviewWantingPods : undefined,
    systemObjects: Array.from({ length: settings.nodes }, (_, at) =>
      systemObject(Node, { metadata: { name: `sim-${at + 1}`, labels: { [simulatedLabel]: "true" } } }),
    ),
  };
}
