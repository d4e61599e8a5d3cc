import type { Filter } from "../../db/filter.ts";
import type { Kind } from "../kinds/kind.ts";
import { badRequest } from "../model/errors.ts";
import { own } from "../model/json.ts";
import { addressOf, keyRange, objectKey, rangeAround } from "../model/keys.ts";
import type { FieldRequirement } from "../model/selector-syntax.ts";
import { matches, type Selector } from "../model/selectors.ts";
import type { Stored } from "../model/stored.ts";
import { fieldTerm } from "../model/terms.ts";
import { maxRequirements, maxSelectorValues } from "../schema/limits.ts";
import { asViewed } from "./decode.ts";

/** The objects that a list or a watch is about. */
export interface Scope {
  kind: Kind;
  /** Set if it holds at most this one object. */
  onlyKey?: string;
  /** As much of it as SQL can answer from an index. */
  filter: Omit<Filter, "limit">;
  /** Tests what `filter` leaves open, of a row that it found. */
  passes(stored: Stored): boolean;
  /** Tests all of it, of any revision of any object of the kind. */
  contains(stored: Stored): boolean;
}

function fieldTest(kind: Kind, { path, value, negated }: FieldRequirement): (stored: Stored) => boolean {
  if (path === "metadata.name") return ({ key }) => (addressOf(key).name === value) !== negated;
  if (path === "metadata.namespace") return ({ key }) => (addressOf(key).namespace === value) !== negated;
  const field = own(kind.fields, path);
  if (!field) throw badRequest(`field label not supported: ${path}`);
  return ({ object }) => (field.of(asViewed(kind, object)) === value) !== negated;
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
  const tests = fields.map((requirement) => fieldTest(kind, requirement));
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
  return {
    kind,
    onlyKey: only,
    filter: { range, selector: inSql, terms },
    passes: (stored) => fieldsMatch(stored) && (!leavesLabels || labelsMatch(stored)),
    contains: (stored) =>
      (only ? stored.key === only : stored.key.startsWith(prefix)) &&
      fieldsMatch(stored) &&
      (selector.length === 0 || labelsMatch(stored)),
  };
}
