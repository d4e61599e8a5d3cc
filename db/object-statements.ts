import { type SQL, sql } from "drizzle-orm";
import type { RowWrite } from "./commit-statements.ts";
import type { Row, Statement } from "./driver.ts";
import { changes, objects } from "./schema.ts";
import { forRows, forValues, param, template } from "./statement.ts";

// A row is `key, back, size, summary, entries, body`, where `back` counts from the batch's last revision.
const putFrom = (source: SQL, column: (at: number) => string): SQL => {
  const [key, back, size, summary, entries, body] = [0, 1, 2, 3, 4, 5].map((at) => sql.raw(column(at)));
  return sql`insert into ${objects} (key, revision, size, summary, entries, body)
    select ${key}, (select max(revision) from ${changes}) - cast(${back} as integer), cast(${size} as integer),
      ${summary}, ${entries}, ${body} from ${source} where true
    on conflict (key) do update set revision = excluded.revision, size = excluded.size,
      summary = excluded.summary, entries = excluded.entries, body = excluded.body`;
};

const putSmall = template(putFrom(sql`json_each(${param("rows")}) j`, (at) => `j.value ->> ${at}`));
const putLarge = forValues((values) => putFrom(values, (at) => `column${at + 1}`));

/** Escaping longer texts as JSON takes longer than binding each of them. */
const smallLength = 1000;

const deleteObjects = template(
  sql`delete from ${objects} where key in (select value from json_each(${param("rows")}))`,
);

/** Stores and deletes a batch's objects, after its change rows. */
export function objectStatements(
  writes: RowWrite[],
  backOf = (at: number): number => writes.length - 1 - at,
): Statement[] {
  const deleted: string[] = [];
  const small: Row[] = [];
  const large: Row[] = [];
  for (const [at, { key, after }] of writes.entries()) {
    if (!after) {
      deleted.push(key);
      continue;
    }
    const { body, summary } = after;
    const entries = JSON.stringify(after.entries);
    const isSmall = writes.length > 1 && summary.length + entries.length + body.length <= smallLength;
    (isSmall ? small : large).push([key, backOf(at), body.length, summary, entries, body]);
  }
  return [...forRows(deleteObjects, deleted), ...forRows(putSmall, small), ...putLarge(large)];
}
