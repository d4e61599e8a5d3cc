import type { Rule } from "./rule.ts";
import { deviceClaims } from "./rules/device-claims.ts";
import { nodeChoice, nodePreference } from "./rules/node-choice.ts";
import { hostPorts, nodeResources } from "./rules/node-resources.ts";
import { podAffinity } from "./rules/pod-affinity.ts";
import { siblingSpread } from "./rules/siblings.ts";
import { topologySpread } from "./rules/spread.ts";
import { volumes } from "./rules/volumes.ts";

/** The filters that look at nothing but the node and its usage. The pods of many workloads are alike to them. */
export const roomRules: Rule[] = [nodeChoice, hostPorts, nodeResources];

/** In upstream's order: a node is reported under the first rule that turns it down. */
export const rules: Rule[] = [
  ...roomRules,
  volumes,
  topologySpread,
  podAffinity,
  deviceClaims,
  nodePreference,
  siblingSpread,
];
