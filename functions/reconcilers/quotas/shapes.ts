/**
 * A shape is all that quotas can tell about an object: its scopes and its amounts. Each namespace counts its objects
 * by shape, so a write changes one row of a tally, however many resources its object uses.
 */

import type { Index } from "../../kinds/derive.ts";
import { isFinished } from "../../kinds/pod/facts.ts";
import type { Pod } from "../../kinds/pod/pod.ts";
import { qosClassOf } from "../../kinds/pod/resources.ts";
import type { ResourceClaim } from "../../kinds/resource/resource-claim.ts";
import { classNameOf } from "../../kinds/storage/facts.ts";
import type { Amounts } from "../../model/amounts.ts";
import { memoized } from "../../model/memoized.ts";
import type { KubeObject } from "../../model/object.ts";
import { unitsOf } from "../../model/quantity.ts";
import type { PersistentVolumeClaim, PodAffinityTerm, PodSpec, Service } from "../../schema/generated/core-v1.ts";
import { podAmounts } from "./pod-amounts.ts";

export interface Shape {
  /** The scopes that the object is in, between spaces. One with a value is `Scope=value`. */
  group?: string;
  /** After this time its amounts no longer count. */
  untilMs?: number;
  amounts: Amounts;
}

/** A shape as it is stored, which may lack the last of its amounts. */
export interface TalliedShape extends Shape {
  field: string;
  untallied: Set<string>;
}

export const claimsResource = "persistentvolumeclaims";
export const deviceClaimsResource = "resourceclaims.resource.k8s.io";
export const storageClassSuffix = ".storageclass.storage.k8s.io/";
export const deviceClassSuffix = ".deviceclass.resource.k8s.io/devices";

/** Room for the common resources of a pod, and about twenty others. */
const maxAmountsLength = 1000;
/** As many as one request can be given. */
const allDevices = 32;

/** A status or an annotation can give any text as a class's name. */
const plainName = (name: string): string => name.slice(0, 253).replace(/[^\w.-]/g, "?");

const leavesHome = ({ namespaces, namespaceSelector }: PodAffinityTerm): boolean =>
  Boolean(namespaces?.length || namespaceSelector);

function reachesOtherNamespaces({ affinity }: PodSpec): boolean {
  return [affinity?.podAffinity, affinity?.podAntiAffinity].some(
    (rules) =>
      rules?.requiredDuringSchedulingIgnoredDuringExecution?.some(leavesHome) ||
      rules?.preferredDuringSchedulingIgnoredDuringExecution?.some((each) => leavesHome(each.podAffinityTerm)),
  );
}

function podShape(pod: Pod): Shape {
  const { metadata, spec, status } = pod;
  const scopes = [
    spec.activeDeadlineSeconds !== undefined && "Terminating",
    qosClassOf(spec) === "BestEffort" && "BestEffort",
    spec.affinity && reachesOtherNamespaces(spec) && "CrossNamespacePodAffinity",
    spec.priorityClassName && `PriorityClass=${plainName(spec.priorityClassName)}`,
  ];
  const group = scopes.filter(Boolean).join(" ");
  if (isFinished(status.phase)) return { group, amounts: {} };
  // A pod that a lost node never ends must not keep its replacement out.
  const { deletionTimestamp, deletionGracePeriodSeconds = 0 } = metadata;
  const untilMs = deletionTimestamp ? Date.parse(deletionTimestamp) + deletionGracePeriodSeconds * 1000 : undefined;
  return { group, untilMs, amounts: podAmounts(pod) };
}

function claimShape(claim: PersistentVolumeClaim): Shape {
  const { spec, status } = claim;
  const sizes = [spec.resources.requests?.storage, status.allocatedResources?.storage];
  const bytes = Math.max(...sizes.map((size = "0") => unitsOf(size)));
  const amounts: Amounts = { "requests.storage": bytes };
  const className = classNameOf(claim);
  if (className) {
    amounts[`${plainName(className)}${storageClassSuffix}${claimsResource}`] = 1;
    amounts[`${plainName(className)}${storageClassSuffix}requests.storage`] = bytes;
  }
  const classes = new Set([
    spec.volumeAttributesClassName,
    status.currentVolumeAttributesClassName,
    status.modifyVolumeStatus?.targetVolumeAttributesClassName,
  ]);
  const group = [...classes].flatMap((name) => (name ? `VolumeAttributesClass=${plainName(name)}` : [])).join(" ");
  return { group, amounts };
}

function serviceShape({ spec: { type, ports = [], allocateLoadBalancerNodePorts } }: Service): Shape {
  if (type !== "NodePort" && type !== "LoadBalancer") return { amounts: {} };
  const open = ports.filter(({ nodePort }) => nodePort || allocateLoadBalancerNodePorts !== false);
  return { amounts: { "services.nodeports": open.length, "services.loadbalancers": Number(type === "LoadBalancer") } };
}

/** Of a request's alternatives, the dearest counts for each class. */
function deviceClaimShape({ spec }: ResourceClaim): Shape {
  const amounts: Amounts = {};
  for (const { exactly, firstAvailable = [] } of spec.devices.requests ?? []) {
    const most = new Map<string, number>();
    for (const { deviceClassName = "", allocationMode, count = 1 } of exactly ? [exactly] : firstAvailable) {
      const name = plainName(deviceClassName) + deviceClassSuffix;
      most.set(name, Math.max(most.get(name) ?? 0, allocationMode === "All" ? allDevices : Number(count)));
    }
    for (const [name, count] of most) amounts[name] = (amounts[name] ?? 0) + count;
  }
  return { amounts };
}

function tallied({ group, untilMs, amounts: all }: Shape): TalliedShape {
  const amounts: Amounts = {};
  const untallied = new Set<string>();
  let length = 0;
  for (const [name, amount] of Object.entries(all)) {
    if (!(amount > 0)) continue;
    length += name.length + 16;
    if (length > maxAmountsLength) untallied.add(name);
    else amounts[name] = Math.min(amount, Number.MAX_SAFE_INTEGER);
  }
  const field = JSON.stringify({ group: group || undefined, untilMs, ...amounts });
  return { group, untilMs, amounts, field, untallied };
}

function shaping<T extends KubeObject>(shape: (object: T) => Shape): (object: KubeObject) => TalliedShape {
  return memoized((object: KubeObject) => tallied(shape(object as T)));
}

const shapers = new Map([
  ["pods", shaping(podShape)],
  [claimsResource, shaping(claimShape)],
  ["services", shaping(serviceShape)],
  [deviceClaimsResource, shaping(deviceClaimShape)],
]);

/** The shape of every object that is only counted. */
export const plainShape: TalliedShape = tallied({ amounts: {} });

export function hasShapes(resource: string): boolean {
  return shapers.has(resource);
}

export function shapeOf(resource: string, object: KubeObject): TalliedShape {
  return shapers.get(resource)?.(object) ?? plainShape;
}

export function parseShape(field: string): Shape {
  const { group, untilMs, ...amounts } = JSON.parse(field);
  return { group, untilMs, amounts };
}

/** Upstream exempts Events, so that a full namespace can still report that it is. */
export function isCounted(resource: string): boolean {
  return resource !== "events";
}

/** Its fields are shapes, and its values say how many objects have them. Lists read it too, so "" has one as well. */
export function shapesTally(namespace: string, resource: string): string {
  return `shapes:${resource}/${namespace}`;
}

export const shapesIndex: Index = {
  name: "quota shapes",
  kinds: "*",
  tallies(object, _summary, { resource }) {
    const { namespace = "" } = object.metadata;
    if (!isCounted(resource)) return undefined;
    return { [shapesTally(namespace, resource)]: { [shapeOf(resource, object).field]: 1 } };
  },
};
