import { canonicalJson, isRecord, LargeInteger, own } from "../../model/json.ts";
import { memoized } from "../../model/memoized.ts";
import type { JSONSchemaProps } from "../generated/apiextensions-v1.ts";

/** One node of a definition's OpenAPI schema. A tuple in `items` is refused before anything else reads it. */
export interface SchemaNode extends Omit<JSONSchemaProps, "items" | "additionalProperties" | "properties" | Junctor> {
  items?: SchemaNode;
  additionalProperties?: SchemaNode | boolean;
  properties?: Record<string, SchemaNode>;
  allOf?: SchemaNode[];
  anyOf?: SchemaNode[];
  oneOf?: SchemaNode[];
  not?: SchemaNode;
}

type Junctor = "allOf" | "anyOf" | "oneOf" | "not";

/** What every resource has, whether or not its schema lists it. */
export const resourceFields: string[] = ["apiVersion", "kind", "metadata"];

/** The schema of a map's values. */
export function valuesOf({ additionalProperties }: SchemaNode): SchemaNode | undefined {
  return typeof additionalProperties === "object" ? additionalProperties : undefined;
}

export function memberOf(node: SchemaNode, name: string): SchemaNode | undefined {
  return own(node.properties, name) ?? valuesOf(node);
}

/** The nodes that describe a value's parts, each with its step in a field path. */
export function partsOf(node: SchemaNode): [step: string, part: SchemaNode][] {
  const parts = Object.entries(node.properties ?? {}).map(([name, part]): [string, SchemaNode] => [
    `properties[${name}]`,
    part,
  ]);
  const values = valuesOf(node);
  if (values) parts.push(["additionalProperties", values]);
  if (isRecord(node.items)) parts.push(["items", node.items]);
  return parts;
}

/** The nodes that put further conditions on the same value. */
export function branchesOf(node: SchemaNode): [step: string, branch: SchemaNode][] {
  const listed = (["allOf", "anyOf", "oneOf"] as const).flatMap((junctor) =>
    (node[junctor] ?? []).map((branch, at): [string, SchemaNode] => [`${junctor}[${at}]`, branch]),
  );
  return node.not ? [...listed, ["not", node.not]] : listed;
}

/** Whether there is a CEL rule on the node or below it. */
export const hasRules: (node: SchemaNode) => boolean = memoized(
  (node) => Boolean(node["x-kubernetes-validations"]) || partsOf(node).some(([, part]) => hasRules(part)),
);

/** A value's type, in a schema's words. */
export function jsonTypeOf(value: unknown): string {
  if (value === null) return "null";
  if (Array.isArray(value)) return "array";
  if (value instanceof LargeInteger || Number.isSafeInteger(value)) return "integer";
  return typeof value;
}

/** What tells an item of a map list from the others. */
export function keysOfItem(list: SchemaNode, item: unknown): unknown {
  const names = list["x-kubernetes-list-map-keys"] ?? [];
  return isRecord(item) ? Object.fromEntries(names.map((name) => [name, own(item, name)])) : item;
}

/** Finds an item's earlier state. Only the items of a map list have one. */
export function earlierItems(list: SchemaNode, old: unknown): (item: unknown) => unknown {
  if (list["x-kubernetes-list-type"] !== "map" || !Array.isArray(old)) return () => undefined;
  const identify = (item: unknown): string => canonicalJson(keysOfItem(list, item));
  const byKeys = new Map(old.map((item) => [identify(item), item]));
  return (item) => byKeys.get(identify(item));
}
