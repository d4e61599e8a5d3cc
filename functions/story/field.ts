import { badRequest } from "../model/errors.ts";
import type { FieldAnswer } from "../model/history-replies.ts";
import { equal, isRecord, own } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import type { Trail } from "./trail.ts";
import { itemsOf, shownObject, shownStates } from "./wording.ts";

/** One step of a path: a key of an object, or a list's item, which has none. */
interface Place {
  key?: string;
  value: unknown;
}

const longestPath = 1000;

/**
 * The words of `a.b[name]["c.d"]`, or of `{.a.b}` as kubectl's jsonpath has it. A dot within brackets, or after a
 * backslash, is part of its word.
 */
export function parseFieldPath(text: string): string[] {
  const path = text.replace(/^\{(.+)\}$/, "$1");
  const word = /\.?(?:\[(?:"([^"]*)"|'([^']*)'|(?:name=|type=)?([^\]]+))\]|((?:\\\.|[^.[\]])+))/gy;
  const found = path.length > longestPath ? [] : [...path.matchAll(word)];
  if (found.length === 0 || found.map(([whole]) => whole).join("") !== path) {
    throw badRequest(
      `the field must be a path such as spec.replicas or spec.containers[main].image, not ${JSON.stringify(path.slice(0, 100))}`,
    );
  }
  const words = found.map(
    ([, double, single, item, plain = ""]) => double ?? single ?? item ?? plain.replaceAll("\\.", "."),
  );
  if (words[0] === "metadata" && (words[1] === "managedFields" || words[1] === "resourceVersion"))
    throw badRequest(`the history leaves out metadata.${words[1]}, which the server keeps up with each write`);
  return words;
}

/** The way down to a field, if the object has it. A label's name may hold dots, so the longest key that fits is taken. */
function placesOf(object: KubeObject | undefined, words: string[]): Place[] | undefined {
  const places: Place[] = [];
  let value: unknown = object;
  for (let [at, end] = [0, 1]; at < words.length; at = end, end = at + 1) {
    const holder = value;
    let key: string | undefined;
    if (Array.isArray(holder)) value = itemsOf(holder).get(words[at] as string) ?? holder[Number(words[at])];
    else if (isRecord(holder)) {
      for (end = words.length; end > at + 1 && !Object.hasOwn(holder, words.slice(at, end).join(".")); ) end--;
      key = words.slice(at, end).join(".");
      value = own(holder, key);
    } else return undefined;
    if (value === undefined) return undefined;
    places.push({ key, value });
  }
  return places;
}

function valueAt(object: KubeObject | undefined, words: string[]): unknown {
  return placesOf(object, words)?.at(-1)?.value;
}

/** `fields` is a set in the form of `managedFields`. It holds a whole list or map as one leaf. */
function holds(fields: unknown, [place, ...rest]: Place[], isRoot = false): boolean {
  if (!isRecord(fields)) return false;
  if (!place || Object.keys(fields).length === 0) return !isRoot;
  if (place.key !== undefined) return holds(own(fields, `f:${place.key}`), rest);
  const names = (text: string): boolean =>
    text.startsWith("k:")
      ? Object.entries(JSON.parse(text.slice(2))).every(([key, value]) => Object(place.value)[key] === value)
      : text === `v:${JSON.stringify(place.value)}`;
  return Object.keys(fields).some((text) => names(text) && holds(fields[text], rest));
}

/** The field's value in an object's latest form, and who owns it by `managedFields`, which outlasts the story. */
export function describeField(resource: string, object: KubeObject, path: string, words: string[]): FieldAnswer {
  const places = placesOf(object, words);
  const owning = (object.metadata.managedFields ?? []).filter(
    ({ fieldsV1 }) => places && holds(fieldsV1, places, true),
  );
  return {
    path,
    value: valueAt(shownObject(resource, object), words),
    managers: [...new Set(owning.map(({ manager }) => manager ?? ""))],
  };
}

/** The latest change that set or removed the field. It is the creation if none has since, whether or not that set it. */
export function lastChangeOfField(trail: Trail, last: Change, words: string[]): Promise<Change | undefined> {
  return trail.latest(last, (change) => !change.before || (Boolean(change.after) && changesField(change, words)));
}

export function fieldValues(change: Change, words: string[]): [was: unknown, is: unknown] {
  const { before, after } = shownStates(change);
  return [valueAt(before, words), valueAt(after, words)];
}

export function changesField(change: Change, words: string[]): boolean {
  return !equal(...fieldValues(change, words));
}
