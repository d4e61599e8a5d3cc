import { Secret } from "../kinds/core/secret.ts";
import { secretToShow } from "../kinds/core/secret-values.ts";
import { Pod } from "../kinds/pod/pod.ts";
import { timestamp } from "../model/clock.ts";
import type { Step } from "../model/history-replies.ts";
import { equal, isRecord, type JsonRecord, own, stringifyJson } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import { clipped } from "../model/text-size.ts";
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

/** An item of a custom resource's list may hold anything under these keys. */
function nameOfItem(item: unknown): string | undefined {
  const name = isRecord(item) ? (item.name ?? item.type) : undefined;
  return name === undefined || typeof name === "object" ? undefined : String(name);
}

/** A list's items by `name` or `type` if that tells them apart, and else by place. */
export function itemsOf(list: unknown[]): Map<string, unknown> {
  const named = new Map(list.map((item, at) => [nameOfItem(item) ?? String(at), item]));
  return named.size === list.length ? named : new Map(list.map((item, at) => [String(at), item]));
}

/** Each field repeats the path above it, and each level compares all below it. What lies beyond these is one field. */
const mostOfPath = { characters: 400, levels: 16 };

export function differences(was: unknown, is: unknown, path = "", level = 0): Difference[] {
  if (equal(was, is)) return [];
  if (path.length > mostOfPath.characters) return [{ path: clipped(path, mostOfPath.characters), was, is }];
  const sides = [was, is].filter((side) => side !== undefined);
  const areLists = sides.every(Array.isArray);
  if (level === mostOfPath.levels || !(areLists || sides.every(isRecord))) return [{ path, was, is }];
  if (areLists) {
    const [old, next] = [itemsOf((was ?? []) as unknown[]), itemsOf((is ?? []) as unknown[])];
    const keys = [...new Set([...next.keys(), ...old.keys()])];
    return keys.flatMap((key) => differences(old.get(key), next.get(key), `${path}[${key}]`, level + 1));
  }
  const [old, next] = [was, is] as (JsonRecord | undefined)[];
  const keys = Object.keys({ ...next, ...old });
  return keys.flatMap((key) => differences(own(old, key), own(next, key), path ? `${path}.${key}` : key, level + 1));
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
  const all = differences(before, after).filter(({ path }) => !incidental.test(path));
  const wishes = all.filter(({ path }) => !path.startsWith("status."));
  if (wishes.length === 0) return { action: all.length > 0 ? "set the status of" : "touched", detail: listed(all) };
  const inSpec = wishes.filter(({ path }) => path.startsWith("spec."));
  const only = inSpec.length === 1 ? inSpec[0] : undefined;
  const counts = only?.path === "spec.replicas" ? [only.was ?? 0, only.is ?? 0] : undefined;
  if (counts?.every(Number.isInteger)) return { action: "scaled", detail: `from ${counts.join(" to ")}` };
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
