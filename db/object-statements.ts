import { type SQL, sql } from "drizzle-orm";
import { recycledTextLength } from "../functions/model/text-size.ts";
import type { RowWrite } from "./commit-statements.ts";
import type { Statement } from "./driver.ts";
import { changes, objects } from "./schema.ts";
import { forRows, intParam, param, template } from "./statement.ts";

const head = sql`(select max(revision) from ${changes})`;
const intoObjects = sql`insert into ${objects} (key, revision, size, summary, entries, body)`;
const orReplace = sql`on conflict (key) do update set revision = excluded.revision, size = excluded.size,
  summary = excluded.summary, entries = excluded.entries, body = excluded.body`;

// `back` counts from the batch's last revision.
const putObject = template(sql`${intoObjects} values (${param("key")}, ${head} - ${intParam("back")},
  ${intParam("size")}, ${param("summary")}, ${param("entries")}, ${param("body")}) ${orReplace}`);

// Texts travel end to end in one string, and rows say where theirs lie: escaping them as JSON took three times as long.
const textAt = (column: number): SQL =>
  sql.raw(`cast(substr(t.bytes, j.value ->> ${column}, j.value ->> ${column + 1}) as text)`);
const putObjects = template(sql`${intoObjects}
  select j.value ->> 0, ${head} - (j.value ->> 1), j.value ->> 2, ${textAt(3)}, ${textAt(5)}, ${textAt(7)}
  from (select cast(${param("texts")} as blob) as bytes) t cross join json_each(${param("rows")}) j where true ${orReplace}`);

const deleteObjects = template(
  sql`delete from ${objects} where key in (select value from json_each(${param("rows")}))`,
);

interface ObjectRow {
  key: string;
  back: number;
  size: number;
  summary: string;
  entries: string;
  body: string;
}

const utf8 = new TextEncoder();
const beyondAscii = /[\u0080-\uffff]/;

function putTogether(all: ObjectRow[]): Statement {
  if (all.length === 1) return putObject({ ...all[0] });
  const parts: string[] = [];
  for (const { summary, entries, body } of all) parts.push(summary, entries, body);
  const texts = parts.join("");
  const isAscii = !beyondAscii.test(texts);
  let next = 1;
  const rows = all.map(({ key, back, size, summary, entries, body }) => {
    const row: (string | number)[] = [key, back, size];
    for (const text of [summary, entries, body]) {
      const bytes = isAscii ? text.length : utf8.encode(text).length;
      row.push(next, bytes);
      next += bytes;
    }
    return row;
  });
  return putObjects({ texts, rows: JSON.stringify(rows) });
}

/** Stores and deletes a batch's objects, after its change rows. Small ones share a statement, and a large one is alone. */
export function objectStatements(
  writes: RowWrite[],
  backOf = (at: number): number => writes.length - 1 - at,
): Statement[] {
  const deleted: string[] = [];
  const chunks: ObjectRow[][] = [];
  let room = 0;
  for (const [at, { key, after }] of writes.entries()) {
    if (!after) {
      deleted.push(key);
      continue;
    }
    const { body, summary } = after;
    const entries = JSON.stringify(after.entries);
    const length = key.length + summary.length + entries.length + body.length;
    if (length > room) {
      chunks.push([]);
      room = recycledTextLength;
    }
    room -= length;
    chunks.at(-1)?.push({ key, back: backOf(at), size: body.length, summary, entries, body });
  }
  return [...forRows(deleteObjects, deleted), ...chunks.map(putTogether)];
}
