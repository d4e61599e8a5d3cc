// Nothing here changes its arguments; results share parts with them.
import { equal, isRecord, type JsonRecord, own, setOwn } from "../../model/json.ts";
import type { ListSchema, Schema } from "../schema.ts";
import { type FieldSet, isMember } from "./field-set.ts";
import { hasItems, hasMembers, isDeclared, itemsByStep, memberSchema, stepOfItem } from "./parts.ts";

/** Applied items take the configuration's order. Other items go ahead of the next applied one that followed them. */
function mergeItems(schema: ListSchema, live: unknown[], applied: unknown[]): unknown[] {
  const [liveItems, appliedItems] = [itemsByStep(schema, live), itemsByStep(schema, applied)];
  const liveSteps = live.map((item) => stepOfItem(schema, item));
  const shared = [...appliedItems.keys()].filter((step) => liveItems.has(step));
  const merged: unknown[] = [];
  let liveAt = 0;
  let sharedAt = 0;
  const keepOthersUpTo = (stop: string | undefined): void => {
    for (; liveAt < live.length && liveSteps[liveAt] !== stop; liveAt++) {
      if (!appliedItems.has(liveSteps[liveAt] ?? "")) merged.push(live[liveAt]);
    }
  };
  for (const [step, item] of appliedItems) {
    keepOthersUpTo(shared[sharedAt]);
    merged.push(mergeApplied(schema.items, liveItems.get(step), item));
    if (step === shared[sharedAt]) sharedAt++;
  }
  keepOthersUpTo(undefined);
  return merged;
}

/** The live value with an applied configuration laid over it. */
export function mergeApplied(schema: Schema, live: unknown, applied: unknown): unknown {
  if (applied === undefined) return live;
  if (hasItems(schema) && Array.isArray(live)) return mergeItems(schema, live, Array.isArray(applied) ? applied : []);
  if (!hasMembers(schema, live)) return applied;
  if (!isRecord(applied)) return applied === null && !equal(live, {}) ? live : applied;
  const merged: JsonRecord = { ...live };
  for (const [name, member] of Object.entries(applied)) {
    setOwn(merged, name, mergeApplied(memberSchema(schema, name), own(live, name), member));
  }
  return merged;
}

/**
 * Takes out what was applied before (`formerly`) and has no owner now. A struct's field is held by whoever holds
 * something inside it; a map's key or a list's item only by whoever holds the entry itself.
 */
export function withoutAbandoned(schema: Schema, value: unknown, formerly?: FieldSet, owned?: FieldSet): unknown {
  if (!formerly) return value;
  const remains = (step: string, partSchema: Schema, part: unknown, isField: boolean): unknown => {
    const holds = (set: FieldSet | undefined): boolean => set !== undefined && (isField || isMember(set));
    if (holds(formerly[step]) && !holds(owned?.[step])) return undefined;
    return withoutAbandoned(partSchema, part, formerly[step], owned?.[step]);
  };
  if (hasItems(schema) && Array.isArray(value)) {
    return value
      .map((item) => remains(stepOfItem(schema, item), schema.items, item, false))
      .filter((item) => item !== undefined);
  }
  if (!hasMembers(schema, value)) return value;
  const kept: JsonRecord = {};
  for (const [name, member] of Object.entries(value)) {
    const rest = remains(`f:${name}`, memberSchema(schema, name), member, isDeclared(schema, name));
    if (rest !== undefined) setOwn<unknown>(kept, name, rest);
  }
  // As upstream, a built-in struct that loses its last field is unset.
  const isEmptied = Object.keys(kept).length === 0 && !equal(value, {});
  return isEmptied && schema.type === "struct" && schema.name ? null : kept;
}
