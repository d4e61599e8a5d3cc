// What sort of change a change is, told from its own two bodies.
import { equal } from "../model/json.ts";
import { isDeleting, type KubeObject } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import { reconcilerPrefix } from "../model/users.ts";

type Written = Pick<Change, "actor" | "manager">;

/** As the change left it, or as it was before its deletion. */
export function objectOf({ before, after }: Change): KubeObject {
  return (after ?? before)?.object as KubeObject;
}

export function isByReconciler({ actor }: Written): boolean {
  return actor.startsWith(reconcilerPrefix);
}

export function haveSameWriter(one: Written, other: Written): boolean {
  return one.actor === other.actor && one.manager === other.manager;
}

function withoutStatus({ status, metadata, ...rest }: KubeObject): object {
  const { managedFields, resourceVersion, ...wanted } = metadata;
  return { ...rest, metadata: wanted };
}

export function isStatusOnly({ before, after }: Change): boolean {
  return Boolean(before && after && equal(withoutStatus(before.object), withoutStatus(after.object)));
}

export function keepsGeneration({ before, after }: Change): boolean {
  const [was, is] = [before, after].map((stored) => stored?.object.metadata.generation);
  return was !== undefined && was === is;
}

/** Leaves out the status, and what reconcilers note on an object without changing its generation. */
export function isEdit(change: Change): boolean {
  return !isStatusOnly(change) && !(isByReconciler(change) && keepsGeneration(change));
}

export function beginsDeletion({ before, after }: Change): boolean {
  return Boolean(before && after && !isDeleting(before.object) && isDeleting(after.object));
}

export function endsDeletion({ before, after }: Change): boolean {
  return Boolean(!after && before && isDeleting(before.object));
}
