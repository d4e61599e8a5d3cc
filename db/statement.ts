import { type Placeholder, type SQL, sql } from "drizzle-orm";
import { SQLiteSyncDialect } from "drizzle-orm/sqlite-core";
import type { Row, SqlValue, Statement } from "./driver.ts";

const dialect = new SQLiteSyncDialect();

export const param: (name: string) => Placeholder = sql.placeholder;

/** D1 binds every number as a REAL. */
export function intParam(name: string): SQL {
  return sql`cast(${param(name)} as integer)`;
}

export type Template = (values?: Record<string, SqlValue>) => Statement;

/** Renders SQL on first use. Its text never varies, so that each engine prepares it once. */
export function template(query: SQL): Template {
  let rendered: { sql: string; params: unknown[] } | undefined;
  return (values = {}) => {
    rendered ??= dialect.sqlToQuery(query);
    const params: SqlValue[] = [];
    for (const slot of rendered.params) params.push(values[(slot as Placeholder).name] ?? null);
    return { sql: rendered.sql, params };
  };
}

/** In UTF-16 units, each of which takes at most 3 bytes: D1 binds strings of up to 2 MB. */
const chunkLength = 600_000;

/** The statement for `rows`, bound as a JSON array named `rows`: in parts if that is too long, and not at all for none. */
export function forRows(statement: Template, rows: unknown[], values?: Record<string, SqlValue>): Statement[] {
  if (rows.length === 0) return [];
  const json = JSON.stringify(rows);
  if (json.length <= chunkLength || rows.length === 1) return [statement({ rows: json, ...values })];
  const half = rows.length >> 1;
  return [...forRows(statement, rows.slice(0, half), values), ...forRows(statement, rows.slice(half), values)];
}

/** D1's limit for one statement. */
const maxParams = 100;

/** Makes statements that bind each value of the rows by itself. `query` gets them as a table, and has no other parameter. */
export function forValues(query: (values: SQL) => SQL): (rows: Row[]) => Statement[] {
  const textByCount: string[] = [];
  function statementFor(rows: Row[]): Statement {
    const tupleOf = (row: Row): string => `(${row.map(() => "?")})`;
    textByCount[rows.length] ??= dialect.sqlToQuery(query(sql.raw(`(values ${rows.map(tupleOf)})`))).sql;
    return { sql: textByCount[rows.length] as string, params: ([] as Row).concat(...rows) };
  }
  return (rows) => {
    const step = Math.floor(maxParams / (rows[0]?.length ?? 1));
    const statements: Statement[] = [];
    for (let at = 0; at < rows.length; at += step) statements.push(statementFor(rows.slice(at, at + step)));
    return statements;
  };
}
