import { type SQL, sql } from "drizzle-orm";
import type { KeyRange } from "../functions/model/keys.ts";
import type { Selector } from "../functions/model/selectors.ts";
import { labelTerm } from "../functions/model/terms.ts";
import type { SqlValue, Statement } from "./driver.ts";
import { objects, terms } from "./schema.ts";
import { intParam, param, type Template, template } from "./statement.ts";

/** Which objects to read, in key order. */
export interface Filter {
  range: KeyRange;
  /** `Gt` and `Lt` only require the label here; the caller compares its value. */
  selector?: Selector;
  /** Terms that an object must hold. A nested list stands for any one of its terms. */
  terms?: (string | string[])[];
  /** Terms that an object must not hold. */
  without?: string[];
  limit: number;
}

const inRange = (key: string): SQL => sql`${sql.raw(key)} > ${param("after")} and ${sql.raw(key)} < ${param("before")}`;

const holdersUpTo = (limit: number): SQL => sql`(select count(*) from (select 1 from json_each(g.value) a
  cross join ${terms} p where p.term = a.value and ${inRange("p.key")} limit ${sql.raw(String(limit))}))`;

// A group with few holders is good enough. Otherwise counting stops where a term is too common to be a good start.
const eachGroup = sql`select g.value from json_each(${param("groups")}) g`;
const rarestGroup = sql`coalesce((${eachGroup} where ${holdersUpTo(24)} < 24 limit 1),
  (${eachGroup} order by ${holdersUpTo(256)} limit 1))`;

const viaTerms = (condition: SQL): SQL =>
  sql`${terms} t cross join ${objects} o on o.key = t.key where ${condition} and ${inRange("t.key")}`;

/** Where the search starts. Only `term`, `rarestTerm` and `range` walk in key order; the others sort. */
const starts = {
  range: sql`${objects} o where ${inRange("o.key")}`,
  term: viaTerms(sql`t.term = ${param("term")}`),
  rarestTerm: viaTerms(sql`t.term = (${rarestGroup} ->> 0)`),
  rarestGroup: sql`(select distinct key from ${terms}
    where term in (select value from json_each(${rarestGroup})) and ${inRange("key")}) t
    cross join ${objects} o on o.key = t.key where true`,
  label: viaTerms(sql`t.term >= ${param("term")} and t.term < ${param("termEnd")}`),
};

const holdsAny = (key: SQL, list: SQL): SQL =>
  sql`exists (select 1 from json_each(${list}) a cross join ${terms} x where x.term = a.value and x.key = ${key})`;

/** What remains to be tested of each candidate. */
const checks = {
  groups: (key: SQL) =>
    sql`not exists (select 1 from json_each(${param("groups")}) g where not ${holdsAny(key, sql`g.value`)})`,
  without: (key: SQL) => sql`not ${holdsAny(key, sql`${param("without")}`)}`,
  presence: () => sql`not exists (select 1 from json_each(${param("presence")}) l
    where (o.summary ->> (l.value ->> 0) is null) = l.value ->> 1)`,
};

/** Makes statements that select `columns` of the matching rows of `objects o`, and hand them to `finish`. */
export function filtered(
  columns: string,
  finish: (rows: SQL) => SQL = (rows) => rows,
): (filter: Filter, extra?: Record<string, SqlValue>) => Statement {
  const templates = new Map<string, Template>();
  return ({ range, selector = [], terms: wanted = [], without: unwanted = [], limit }, extra) => {
    const groups = wanted.map((term) => (typeof term === "string" ? [term] : term));
    const without = [...unwanted];
    const presence: [path: string, present: number][] = [];
    for (const { key, operator, values } of selector) {
      const labelTerms = values.map((value) => labelTerm(key, value));
      if (operator === "In") groups.push(labelTerms);
      else if (operator === "NotIn") without.push(...labelTerms);
      else presence.push([`$.metadata.labels.${JSON.stringify(key)}`, Number(operator !== "DoesNotExist")]);
    }
    const label = selector.find(({ operator }) => ["Exists", "Gt", "Lt"].includes(operator));
    const start = chooseStart(groups, label !== undefined);
    const term = groups[0]?.[0] ?? labelTerm(label?.key ?? "", "");
    const needed: (keyof typeof checks)[] = [];
    if (groups.length > 1) needed.push("groups");
    if (without.length > 0) needed.push("without");
    if (presence.length > 0) needed.push("presence");

    const shape = `${start} ${needed}`;
    let statement = templates.get(shape);
    if (!statement) {
      const key = sql.raw(start === "range" ? "o.key" : "t.key");
      const conditions = sql.join(needed.map((name) => sql` and ${checks[name](key)}`));
      const rows = sql`select ${sql.raw(columns)} from ${starts[start]}${conditions} order by ${key} limit ${intParam("limit")}`;
      statement = template(finish(rows));
      templates.set(shape, statement);
    }
    return statement({
      after: range.after,
      before: range.before,
      limit,
      term,
      termEnd: `${term.slice(0, -1)}>`,
      groups: JSON.stringify(groups),
      without: JSON.stringify(without),
      presence: JSON.stringify(presence),
      ...extra,
    });
  };
}

function chooseStart(groups: string[][], requiresLabel: boolean): keyof typeof starts {
  if (groups.length === 0) return requiresLabel ? "label" : "range";
  if (groups.some((group) => group.length !== 1)) return "rarestGroup";
  return groups.length === 1 ? "term" : "rarestTerm";
}
