import { dnsLabel, dnsSubdomain } from "./names.ts";
import type { User } from "./object.ts";

/** The names and groups that mean something to the cluster itself. */

export const mastersGroup = "system:masters";
export const authenticatedGroup = "system:authenticated";
export const nodesGroup = "system:nodes";
export const nodePrefix = "system:node:";
/** A node's agent reads what kube-proxy and the routes need as a second user, which is no node. */
export const nodeNetworksGroup = "rowplane:node-networks";
export const nodeNetworkPrefix = "rowplane:node-network:";
export const reconcilerPrefix = "system:reconciler:";
export const accountPrefix = "system:serviceaccount:";
/** The control plane's name before kubelets. Its certificate is in `system:masters`, and is no credential for the API. */
export const kubeletClientName = "rowplane-kubelet-client";
/** The control plane's name before aggregated APIs. Its certificate is under no authority that the API accepts. */
export const frontProxyName = "front-proxy-client";

/** May do anything, whatever the roles say. */
export function isMaster({ groups }: User): boolean {
  return groups.includes(mastersGroup);
}

/** The node that a user speaks for, if it is a node. */
export function nodeNameOf({ username, groups }: User): string | undefined {
  return username.startsWith(nodePrefix) && groups.includes(nodesGroup) ? username.slice(nodePrefix.length) : undefined;
}

export function accountUsername(namespace: string, name: string): string {
  return `${accountPrefix}${namespace}:${name}`;
}

export function accountGroups(namespace: string): string[] {
  return ["system:serviceaccounts", `system:serviceaccounts:${namespace}`];
}

/** The ServiceAccount that a user name stands for. */
export function accountOf(username: string): { namespace: string; name: string } | undefined {
  if (!username.startsWith(accountPrefix)) return undefined;
  const [namespace = "", name = "", ...rest] = username.slice(accountPrefix.length).split(":");
  const faults = [...rest, ...dnsLabel(namespace), ...dnsSubdomain(name)];
  return faults.length === 0 ? { namespace, name } : undefined;
}

export const autoscalerAccount = "horizontal-pod-autoscaler";

/** Whom a metrics adapter sees. Adapters' charts grant their metrics to this account of upstream's. */
export const autoscalerUser: User = {
  username: accountUsername("kube-system", autoscalerAccount),
  groups: [...accountGroups("kube-system"), authenticatedGroup],
};
