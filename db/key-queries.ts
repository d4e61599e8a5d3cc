// These queries load neither bodies nor summaries, so they cost the same however large the objects are.

import { type SQL, sql } from "drizzle-orm";
import type { KeyRange } from "../functions/model/keys.ts";
import { merged, type Query, single } from "./driver.ts";
import { type Filter, filtered } from "./filter.ts";
import { byName, scanBounds, type TermPosition } from "./object-queries.ts";
import { objects, terms } from "./schema.ts";
import { forRows, intParam, param, template } from "./statement.ts";

export interface Sized {
  key: string;
  /** The length of its body. */
  size: number;
}

const selectKeys = filtered("o.key, o.size");

export function keysQuery(filter: Filter): Query<Sized[]> {
  return single(selectKeys(filter), (rows) => rows.map(([key, size]) => ({ key, size }) as Sized));
}

const selectExisting = template(
  sql`select o.key from json_each(${param("rows")}) n cross join ${objects} o on o.key = n.value`,
);

export function existQuery(keys: string[]): Query<boolean[]> {
  return byName(selectExisting, keys, (rows) => rows.length > 0);
}

const selectHolderKeys = template(sql`select n.value, t.key from json_each(${param("rows")}) n
  cross join ${terms} t on t.term = n.value and t.key > ${param("after")} and t.key < ${param("before")}`);

/** For each term, the keys of its holders within the range. */
export function holderKeysQuery(range: KeyRange, wanted: string[]): Query<string[][]> {
  return byName(selectHolderKeys, wanted, (rows) => rows.map(([, key]) => key as string), { ...range });
}

export type Filed = TermPosition & Sized;

const scanIndex = template(sql`select t.term, t.key, o.size from ${terms} t cross join ${objects} o on o.key = t.key
  where (t.term, t.key) > (${param("term")}, ${param("key")}) and t.term < ${param("end")}
  order by t.term, t.key limit ${intParam("limit")}`);

/** What is filed under the terms that start with `prefix`, by term and then by key. */
export function filedQuery(prefix: string, limit: number, after?: TermPosition): Query<Filed[]> {
  const bounds = scanBounds(prefix, limit, after);
  return single(scanIndex(bounds), (rows) => rows.map(([term, key, size]) => ({ term, key, size }) as Filed));
}

const selectTermsUnder = template(sql`select distinct n.value, t.term from json_each(${param("rows")}) n
  cross join ${terms} t on t.term >= n.value and t.term < n.value || ${param("last")}`);

/** For each prefix, the distinct terms that start with it. */
export function termsUnderQuery(prefixes: string[]): Query<string[][]> {
  return byName(selectTermsUnder, prefixes, (rows) => rows.map(([, term]) => term as string), { last: "\u{10ffff}" });
}

// ";" is the character after ":", so each step leaps over one group.
const selectFirstTerms = template(sql`with recursive firsts(term) as (
    select (select min(term) from ${terms} where term > ${param("prefix")} and term < ${param("end")})
    union all
    select (select min(t.term) from ${terms} t where t.term < ${param("end")} and t.term >
      substr(firsts.term, 1, ${intParam("length")} + instr(substr(firsts.term, ${intParam("length")} + 1), ':') - 1) || ';')
    from firsts where firsts.term is not null)
  select term from firsts where term is not null`);

/** For terms of the form `PREFIX GROUP : REST`, the first of each group. */
export function firstTermsQuery(prefix: string): Query<string[]> {
  const statement = selectFirstTerms({ prefix, end: `${prefix}\u{10ffff}`, length: prefix.length });
  return single(statement, (rows) => rows.map(([term]) => term as string));
}

const selectHolderSizes = template(sql`select key, octet_length(summary) from ${objects} where key in
  (select t.key from json_each(${param("rows")}) n cross join ${terms} t on t.term = n.value)`);

/** The holders of any of the terms: the length of each one's summary, by key. */
export function holderSizesQuery(wanted: string[]): Query<Map<string, number>> {
  return merged(forRows(selectHolderSizes, wanted), (rows) => new Map(rows as [string, number][]));
}

const selectShared =
  template(sql`select n.value from json_each(${param("rows")}) n where exists (select 1 from ${terms} t
  cross join ${terms} x on x.term = ${param("other")} and x.key = t.key where t.term = n.value)`);

/** Those of the terms that some object holds together with `other`. */
export function sharedTermsQuery(wanted: string[], other: string): Query<string[]> {
  return merged(forRows(selectShared, wanted, { other }), (rows) => rows.map(([term]) => term as string));
}

const selectSizes = template(
  sql`select o.key, o.size from json_each(${param("rows")}) n cross join ${objects} o on o.key = n.value`,
);

/** The lengths of the objects' bodies, by key. It loads none of them. */
export function sizesQuery(keys: string[]): Query<Map<string, number>> {
  return merged(forRows(selectSizes, keys), (rows) => new Map(rows as [string, number][]));
}

/** Parts of the column `key`, for statements that group by them. */
export const afterResource: SQL = sql`substr(key, instr(key, '/') + 1)`;
export const namespaceOfKey: SQL = sql`substr(${afterResource}, 1, instr(${afterResource}, '/') - 1)`;
