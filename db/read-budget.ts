import { type SQL, sql } from "drizzle-orm";
import { StatusError } from "../functions/model/errors.ts";
import type { Query, Row, Statement } from "./driver.ts";
import { param } from "./statement.ts";
import type { Store } from "./store.ts";

/** The most that one key's plan, or one decision, may read. */
export const mostBytesRead = 24_000_000;

/** Work was not done because it is over a budget. Nothing that was over it has been loaded. */
export class TooHeavy extends StatusError {
  readonly why: string;

  constructor(why: string) {
    super(413, "RequestEntityTooLarge", `the objects involved are too large or too many: ${why}`);
    this.why = why;
  }
}

/** A statement that loads bodies, summaries or tallies. */
export interface Weighable extends Statement {
  /** The same, with a first row that has the bytes of all the others. If they exceed `maxBytes`, it is the only row. */
  within?(maxBytes: number): Statement;
}

export function weighable<Args extends unknown[]>(
  plain: (...args: Args) => Statement,
  bounded: (maxBytes: number, ...args: Args) => Statement,
): (...args: Args) => Weighable {
  return (...args) => {
    const { sql, params } = plain(...args);
    return { sql, params, within: (maxBytes) => bounded(maxBytes, ...args) };
  };
}

/**
 * For `within`. The rows of `found` have a `size`, and `rest` loads what they stand for, in their order, from `found f`.
 * The first of its `width` columns takes the sum.
 */
export function boundedRows(found: SQL, width: number, rest: SQL): SQL {
  const total = sql`(select total(size) from found)`;
  // D1 needs a name for each column.
  const blanks = Array.from({ length: width - 1 }, (_, at) => `, null as c${at}`).join("");
  return sql`with found as materialized (${found}) select ${total} as bytes${sql.raw(blanks)}
    union all ${rest} where ${total} <= ${param("maxBytes")}`;
}

/** The same query, which fails with `TooHeavy` if one of its statements would load more than this. */
export function ifAtMost<Result>(query: Query<Result>, maxBytes: number): Query<Result> {
  const all: Weighable[] = query.statements;
  return {
    statements: all.map((each) => each.within?.(maxBytes) ?? each),
    decode(results) {
      if (all.some(({ within }, at) => within && (results[at]?.[0]?.[0] as number) > maxBytes)) {
        throw new TooHeavy(`it takes more than ${maxBytes} bytes of reads`);
      }
      return query.decode(results.map((rows, at) => (all[at]?.within ? rows.slice(1) : rows)));
    },
  };
}

/** How many bytes some reads may load between them. SQL enforces it, since D1 hands over a result only as a whole. */
export class ReadBudget {
  readonly #bytes: number;
  spent = 0;

  constructor(bytes: number) {
    this.#bytes = bytes;
  }

  /**
   * Statements get equal shares at first. If one needs more and all of them fit, the batch is sent again as a whole, so
   * that it still sees one snapshot.
   */
  async read<Result>(store: Pick<Store, "read">, query: Query<Result>): Promise<Result> {
    const all: Weighable[] = query.statements;
    const count = all.filter(({ within }) => within).length;
    for (let needs = all.map(() => 0), spare = this.#bytes - this.spent; ; ) {
      const shares = needs.map((need) => need + spare / count);
      const statements = all.map((each, at) => each.within?.(shares[at] ?? 0) ?? each);
      const results = await store.read({ statements, decode: (rows: Row[][]) => rows });
      needs = all.map(({ within }, at) => (within ? (results[at]?.shift()?.[0] as number) : 0));
      const needed = needs.reduce((sum, need) => sum + need, 0);
      spare = this.#bytes - this.spent - needed;
      if (spare < 0) throw new TooHeavy(`it takes more than ${this.#bytes} bytes of reads`);
      if (needs.some((need, at) => need > (shares[at] ?? 0))) continue;
      this.spent += needed;
      return query.decode(results);
    }
  }
}
