import type { Filter } from "../../db/filter.ts";
import type { Kind } from "../kinds/kind.ts";
import { badRequest } from "../model/errors.ts";
import { own } from "../model/json.ts";
import { addressOf, keyRange, objectKey, rangeAround } from "../model/keys.ts";
import type { KubeObject } from "../model/object.ts";
import type { FieldRequirement } from "../model/selector-syntax.ts";
import { matches, type Selector } from "../model/selectors.ts";
import type { Stored } from "../model/stored.ts";
import { fieldTerm } from "../model/terms.ts";
import { maxRequirements, maxSelectorValues } from "../schema/limits.ts";
import { conversionOf } from "./conversion/converter.ts";
import { asViewed } from "./decode.ts";
import { topicFor } from "./topics.ts";

/** The objects that a list or a watch is about. */
export interface Scope {
  kind: Kind;
  /** Under which its changes are told. */
  topic: string;
  /** As much of it as SQL can answer from an index. */
  filter: Omit<Filter, "limit">;
  /** Tests what `filter` leaves open, of a row that it found. */
  passes(stored: Stored): boolean;
  /** Tests only the key. */
  spans(key: string): boolean;
  /** About how many comparisons `contains` makes. */
  tests: number;
  /** Tests all of it, of any revision of any object of the kind. */
  contains(stored: Stored): boolean;
  /** Tests the fields that only a webhook can tell, of an object that it has converted. The other tests leave them out. */
  passesConverted?(object: KubeObject): boolean;
}

function isOwnField({ path }: FieldRequirement): boolean {
  return path !== "metadata.name" && path !== "metadata.namespace";
}

function ownFieldTest(kind: Kind, { path, value, negated }: FieldRequirement): (object: KubeObject) => boolean {
  const field = own(kind.fields, path);
  const unknown = `${JSON.stringify(path)} is not a known field selector: only "metadata.name", "metadata.namespace"`;
  if (!field) throw badRequest(kind.fields || kind.custom ? `field label not supported: ${path}` : unknown);
  return (object) => (field.of(object) === value) !== negated;
}

function fieldTest(kind: Kind, requirement: FieldRequirement): (stored: Stored) => boolean {
  const { path, value, negated } = requirement;
  if (path === "metadata.name") return ({ key }) => (addressOf(key).name === value) !== negated;
  if (path === "metadata.namespace") return ({ key }) => (addressOf(key).namespace === value) !== negated;
  const test = ownFieldTest(kind, requirement);
  return ({ object }) => test(asViewed(kind, object));
}

/** SQL spends a lookup on each term for each row, so past this many they are tested in memory. */
const maxTermsInSql = 16;

function countValues(selector: Selector): number {
  return selector.reduce((sum, { values }) => sum + Math.max(values.length, 1), 0);
}

function checkSize(selector: Selector, fields: FieldRequirement[]): void {
  if (Math.max(selector.length, fields.length) > maxRequirements) {
    throw badRequest(`a selector may have at most ${maxRequirements} requirements`);
  }
  if (countValues(selector) > maxSelectorValues) {
    throw badRequest(`a selector may have at most ${maxSelectorValues} values`);
  }
}

/** Of a large selector, only the `in` with the fewest values: a search that starts from it pays for each just once. */
function partForSql(selector: Selector): Selector {
  if (countValues(selector) <= maxTermsInSql) return selector;
  const positive = selector.filter(({ operator }) => operator === "In");
  return positive.sort((a, b) => a.values.length - b.values.length).slice(0, 1);
}

export function scopeOf(kind: Kind, namespace: string, selector: Selector, fields: FieldRequirement[]): Scope {
  checkSize(selector, fields);
  const late = conversionOf(kind) ? fields.filter(isOwnField) : [];
  const lateTests = late.map((requirement) => ownFieldTest(kind, requirement));
  const tests = fields.filter((each) => !late.includes(each)).map((requirement) => fieldTest(kind, requirement));
  const exact = fields.filter(({ negated }) => !negated);
  const exactly = (path: string): string | undefined => exact.find((field) => field.path === path)?.value;
  const inNamespace = kind.namespaced ? namespace || exactly("metadata.namespace") : undefined;
  const name = exactly("metadata.name");
  const isOne = name && (inNamespace || !kind.namespaced);
  const only = isOne ? objectKey(kind.resource, inNamespace, name) : undefined;
  const range = only ? rangeAround(only) : keyRange(kind.resource, inNamespace);
  const indexed = exact.filter(({ path }) => !kind.view && own(kind.fields, path)?.indexed);
  const prefix = keyRange(kind.resource, inNamespace).after;

  const labelsMatch = ({ object }: Stored): boolean => matches(selector, object.metadata.labels);
  const fieldsMatch = (stored: Stored): boolean => tests.every((test) => test(stored));
  const inSql = partForSql(selector);
  const leavesLabels =
    inSql.length < selector.length || selector.some(({ operator }) => operator === "Gt" || operator === "Lt");
  const terms = indexed.slice(0, maxTermsInSql).map(({ path, value }) => fieldTerm(path, value));
  const spans = (key: string): boolean => (only ? key === only : key.startsWith(prefix));
  return {
    kind,
    spans,
    tests: fields.length + countValues(selector),
    topic: topicFor(kind.resource, only, exactly("spec.nodeName")),
    filter: { range, selector: inSql, terms },
    passes: (stored) => fieldsMatch(stored) && (!leavesLabels || labelsMatch(stored)),
    contains: (stored) => spans(stored.key) && fieldsMatch(stored) && (selector.length === 0 || labelsMatch(stored)),
    passesConverted: late.length > 0 ? (object) => lateTests.every((test) => test(object)) : undefined,
  };
}
