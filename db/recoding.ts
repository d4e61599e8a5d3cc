// Replaces stored bodies with others that decode to the same. Nothing else of a row changes, and the log gets no change.
import { type SQL, sql } from "drizzle-orm";
import { type Query, type Statement, single } from "./driver.ts";
import { changes, objects } from "./schema.ts";
import { intParam, param, type Template, template } from "./statement.ts";

/** Where bodies lie. A write moves a body from the first to the second, so they are gone through in this order. */
export const bodyTables = ["objects", "changes"] as const;
export type BodyTable = (typeof bodyTables)[number];

export interface BodyPlace {
  key: string;
  revision: number;
}

function statementsFor(table: SQL, column: string, size: string): Record<"page" | "replace", Template> {
  const body = sql.raw(column);
  // The sizes choose the page, so that no body beyond it is loaded.
  const candidates = sql`select key, revision, ${sql.raw(size)} as size from ${table}
    where key >= ${param("key")} and key < ${param("before")} and (key > ${param("key")} or revision > ${intParam("revision")})
    order by key, revision limit ${intParam("rows")}`;
  const page = sql`select key, revision, (select ${body} from ${table} t where t.key = p.key and t.revision = p.revision) as body
    from (select key, revision, sum(size) over (order by key, revision) - size as earlier from (${candidates})) p
    where earlier < ${intParam("bytes")} order by key, revision`;
  const replace = sql`update ${table} set ${body} = ${param("body")}
    where key = ${param("key")} and revision = ${intParam("revision")} and substr(${body}, 1, ${intParam("length")}) = ${param("start")}`;
  return { page: template(page), replace: template(replace) };
}

const statements = {
  objects: statementsFor(sql`${objects}`, "body", "size"),
  changes: statementsFor(sql`${changes}`, "previous", "previous_size"),
};

const page = { rows: 100, bytes: 2_000_000 };

/** The next rows after a place, and before a key, with their bodies as stored. It is empty only at the end. */
export function storedBodiesQuery(
  table: BodyTable,
  after: BodyPlace,
  before: string,
): Query<(BodyPlace & { body?: string })[]> {
  return single(statements[table].page({ key: after.key, revision: after.revision, before, ...page }), (rows) =>
    rows.map(([key, revision, body]) => ({ key, revision, body: body ?? undefined }) as BodyPlace & { body?: string }),
  );
}

/** The start of an encrypted body holds its nonce, which tells it from every other. */
const tellingLength = 40;

/** It does nothing if the row no longer holds `old`: the object has changed, or the change was thinned or pruned. */
export function replaceBody(table: BodyTable, { key, revision }: BodyPlace, old: string, body: string): Statement {
  return statements[table].replace({ key, revision, body, start: old.slice(0, tellingLength), length: tellingLength });
}
