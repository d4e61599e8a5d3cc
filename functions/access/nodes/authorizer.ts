import { qualified } from "../../model/errors.ts";
import { own } from "../../model/json.ts";
import type { RequestInfo, ResourceInfo } from "../../model/request-info.ts";
import { parseFieldSelector } from "../../model/selector-syntax.ts";
import { tunnelPath } from "../../model/tunnel.ts";
import type { Reader } from "../../registry/reader.ts";
import type { Decision } from "../decision.ts";
import { type Relation, relations } from "./usage.ts";

interface Asked extends ResourceInfo {
  read: Reader;
  node: string;
}

type Check = (asked: Asked) => Decision | Promise<Decision>;

/** For what the request alone decides. */
const allowed: Decision = { allowed: true, grounds: [] };
const refused = (reason: string): Decision => ({ allowed: false, reason });

/** Open to every node. Where it is a write, the node restriction step looks at the object. */
const always: Check = () => allowed;

function related(relation: Relation): Check {
  return async ({ read, node, namespace, name }) => {
    if (!name) return refused("No Object name found");
    const found = await relation(read, node, namespace, name);
    if (found) return { allowed: true, grounds: found === true ? undefined : found };
    return refused(`no relationship found between node '${node}' and this object`);
  };
}

function namespaced(check: Check): Check {
  return (asked) => (asked.namespace ? check(asked) : refused("can only read namespaced object of this type"));
}

function selectsNode({ node, fieldSelector = "" }: Asked): boolean {
  return parseFieldSelector(fieldSelector).some(
    ({ path, value, negated }) => path === "spec.nodeName" && value === node && !negated,
  );
}

const ownPods: Check = (asked) => {
  if (selectsNode(asked)) return allowed;
  return asked.name
    ? related(relations.pod)(asked)
    : refused("can only list/watch pods with spec.nodeName field selector");
};

const ownSlices: Check = (asked) =>
  selectsNode(asked)
    ? allowed
    : refused("can only list/watch/deletecollection resourceslices with nodeName field selector");

const ownNode: Check = ({ node, name }) => {
  if (name === node) return allowed;
  return refused(`node '${node}' cannot read ${name ? `'${name}'` : "all nodes"}, only its own Node object`);
};

function namedAfterNode(what: string): Check {
  return ({ node, name }) =>
    name === node ? allowed : refused(`can only access ${what} with the same name as the requesting node`);
}

function amongLeases(check: Check): Check {
  return (asked) =>
    asked.namespace === "kube-node-lease"
      ? check(asked)
      : refused('can only access leases in the "kube-node-lease" system namespace');
}

/** What a node may do: by resource, then by verbs. */
const rights: Record<string, Record<string, Check>> = {
  nodes: { "create update patch": always, "get list watch": ownNode },
  "nodes/status": { "update patch": always },
  pods: { "create delete": always, get: related(relations.pod), "list watch": ownPods },
  "pods/status": { "update patch": always },
  "pods/eviction": { create: always },
  secrets: { "get list watch": namespaced(related(relations.secret)) },
  configmaps: { "get list watch": namespaced(related(relations.configMap)) },
  serviceaccounts: { get: related(relations.account) },
  "serviceaccounts/token": { create: related(relations.account) },
  persistentvolumeclaims: { get: related(relations.claim) },
  "persistentvolumeclaims/status": { "update patch": related(relations.claim) },
  persistentvolumes: { get: related(relations.volume) },
  services: { "get list watch": always },
  endpoints: { get: always },
  events: { "create update patch": always },
  "leases.coordination.k8s.io": {
    create: amongLeases(always),
    "get update patch delete": amongLeases(namedAfterNode("node lease")),
  },
  "csinodes.storage.k8s.io": { create: always, "get update patch delete": namedAfterNode("CSINode") },
  "csidrivers.storage.k8s.io": { "get list watch": always },
  "volumeattachments.storage.k8s.io": { get: related(relations.attachment) },
  "runtimeclasses.node.k8s.io": { "get list watch": always },
  "resourceclaims.resource.k8s.io": { get: related(relations.resourceClaim) },
  "resourceslices.resource.k8s.io": {
    create: always,
    "get update patch delete": related(relations.slice),
    "list watch deletecollection": ownSlices,
  },
  "certificatesigningrequests.certificates.k8s.io": { "create get list watch": always },
  "tokenreviews.authentication.k8s.io": { create: always },
  "subjectaccessreviews.authorization.k8s.io": { create: always },
  "localsubjectaccessreviews.authorization.k8s.io": { create: always },
};

function checkFor(verb: string, { group, plural, subresource }: ResourceInfo): Check | undefined {
  const resource = qualified(plural, group) + (subresource && `/${subresource}`);
  const byVerbs = Object.entries(own(rights, resource) ?? {});
  return byVerbs.find(([verbs]) => verbs.split(" ").includes(verb))?.[1];
}

/** A refusal here is not final: RBAC may still allow the request. */
export async function decideForNode(
  read: Reader,
  node: string,
  { verb, path, resource }: RequestInfo,
): Promise<Decision> {
  if (!resource) return { allowed: verb === "get" && path === tunnelPath };
  const check = checkFor(verb, resource);
  return check ? check({ ...resource, read, node }) : { allowed: false };
}
