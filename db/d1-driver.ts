import type { Driver, Row, SqlValue, Statement } from "./driver.ts";

/** The part of a D1 binding that the store uses. */
export interface D1Binding<Bound = unknown> {
  prepare(sql: string): { bind(...params: SqlValue[]): Bound };
  batch(statements: Bound[]): Promise<{ results: unknown[] }[]>;
}

/** D1. A batch is a transaction there, and its rows come as objects: every column needs a name of its own. */
export function d1Driver<Bound>(database: D1Binding<Bound>): Driver {
  async function batch(statements: Statement[]): Promise<Row[][]> {
    if (statements.length === 0) return [];
    const replies = await database.batch(statements.map(({ sql, params }) => database.prepare(sql).bind(...params)));
    return replies.map(({ results }) => results.map((row) => Object.values(row as Record<string, SqlValue>)));
  }
  return { isFar: true, read: batch, write: batch };
}
