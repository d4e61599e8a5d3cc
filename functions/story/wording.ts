import { Secret } from "../kinds/core/secret.ts";
import { secretToShow } from "../kinds/core/secret-values.ts";
import { Pod } from "../kinds/pod/pod.ts";
import { timestamp } from "../model/clock.ts";
import type { Step } from "../model/history-replies.ts";
import { equal, isRecord, type JsonRecord, own, stringifyJson } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import { beginsDeletion } from "./changes.ts";

export function withoutBookkeeping(object: KubeObject): KubeObject {
  const { managedFields, resourceVersion, ...metadata } = object.metadata;
  return { ...object, metadata } as KubeObject;
}

/** Without `managedFields` and `resourceVersion`, and without a Secret's values. */
export function shownObject(resource: string, object: KubeObject, earlier?: KubeObject): KubeObject {
  return withoutBookkeeping(resource === Secret.resource ? secretToShow(object, earlier) : object);
}

export function shownStates({ resource, before, after }: Change): { before?: KubeObject; after?: KubeObject } {
  return {
    before: before && shownObject(resource, before.object),
    after: after && shownObject(resource, after.object, before?.object),
  };
}

export interface Difference {
  path: string;
  was: unknown;
  is: unknown;
}

const namedDifferences = 2;
const longestValue = 60;

/** Fields that change along with others, and say nothing of their own. */
const incidental =
  /^metadata\.generation$|last-applied-configuration$|^status\b.*\.(observedGeneration|\w+Time|\w+At|message)$/;

/** The status fields that others act on. They are named first. */
const telling = /^status\.(phase|readyReplicas|succeeded|failed|conditions\[(Ready|Complete|Failed)\]\.status)$/;

/** A list's items by `name` or `type` if that tells them apart, and else by place. */
export function itemsOf(list: unknown[]): Map<string, unknown> {
  const named = new Map(
    list.map((item, at) => [String((isRecord(item) ? (item.name ?? item.type) : undefined) ?? at), item]),
  );
  return named.size === list.length ? named : new Map(list.map((item, at) => [String(at), item]));
}

export function differences(was: unknown, is: unknown, path: string): Difference[] {
  if (equal(was, is)) return [];
  const sides = [was, is].filter((side) => side !== undefined);
  if (sides.every(Array.isArray)) {
    const [old, next] = [itemsOf((was ?? []) as unknown[]), itemsOf((is ?? []) as unknown[])];
    const keys = [...new Set([...next.keys(), ...old.keys()])];
    return keys.flatMap((key) => differences(old.get(key), next.get(key), `${path}[${key}]`));
  }
  if (!sides.every(isRecord)) return [{ path, was, is }];
  const [old, next] = [was, is] as (JsonRecord | undefined)[];
  const keys = Object.keys({ ...next, ...old });
  return keys.flatMap((key) => differences(own(old, key), own(next, key), path ? `${path}.${key}` : key));
}

function phrase({ path, was, is }: Difference): string {
  const [old, next] = [was, is].map((value) => (value === undefined ? "unset" : stringifyJson(value)));
  const values = `${old} → ${next}`;
  return values.length > longestValue * 2 ? path : `${path} ${values}`;
}

function listed(found: Difference[]): string | undefined {
  const ranked = [
    ...found.filter(({ path }) => telling.test(path)),
    ...found.filter(({ path }) => !telling.test(path)),
  ];
  const more = found.length > namedDifferences ? [`${found.length - namedDifferences} more`] : [];
  return found.length > 0 ? `(${[...ranked.slice(0, namedDifferences).map(phrase), ...more].join(", ")})` : undefined;
}

function wordsForUpdate(change: Change, before: KubeObject, after: KubeObject): Pick<Step, "action" | "detail"> {
  if (beginsDeletion(change)) return { action: "began to delete" };
  const all = differences(before, after, "").filter(({ path }) => !incidental.test(path));
  const wishes = all.filter(({ path }) => !path.startsWith("status."));
  if (wishes.length === 0) return { action: all.length > 0 ? "set the status of" : "touched", detail: listed(all) };
  const inSpec = wishes.filter(({ path }) => path.startsWith("spec."));
  const only = inSpec.length === 1 ? inSpec[0] : undefined;
  if (only?.path === "spec.replicas") return { action: "scaled", detail: `from ${only.was ?? 0} to ${only.is ?? 0}` };
  if (only?.path === "spec.nodeName" && change.resource === Pod.resource) {
    return { action: "bound", detail: `to ${only.is}` };
  }
  return { action: "changed", detail: listed(inSpec.length > 0 ? inSpec : wishes) };
}

/** Says what a change did, from nothing but its own object. */
export function stepOf(change: Change): Step {
  const { before, after } = shownStates(change);
  const { kind, metadata } = (after ?? before) as KubeObject;
  return {
    revision: change.revision,
    time: timestamp(change.atMs),
    actor: change.actor,
    manager: change.manager,
    object: { kind, namespace: metadata.namespace, name: metadata.name },
    ...(before && after ? wordsForUpdate(change, before, after) : { action: after ? "created" : "deleted" }),
  };
}
