import type { Database } from "better-sqlite3";
import type { Row } from "./driver.ts";
import { boundsQuery } from "./log-queries.ts";

/** The unique columns of each table, and how many of its rows may be large in one statement. */
const tables = {
  changes: { key: ["revision"], rows: 32 },
  objects: { key: ["key"], rows: 32 },
  terms: { key: ["term", "key"], rows: 2000 },
  tallies: { key: ["name", "field"], rows: 2000 },
  timers: { key: ["reconciler", "key"], rows: 200 },
  cursors: { key: ["name"], rows: 100 },
};

/**
 * Fills an empty database of the same format with all but the story. Unless it keeps the watch window, only the newest
 * change stays, as the record of the head revision. `pause` is awaited between slices, and nothing may write to the
 * source until the end.
 */
export async function copyDatabase(
  source: Database,
  path: string,
  keepsWindow: boolean,
  pause: () => unknown,
): Promise<void> {
  const { statements, decode } = boundsQuery();
  const { head, floor } = decode(statements.map(({ sql }) => source.prepare(sql).raw().all() as Row[]));
  const skipped = keepsWindow ? floor : head - 1;
  source.prepare("attach ? as copy").run(path);
  try {
    source.exec("pragma copy.synchronous = OFF; pragma copy.journal_mode = MEMORY; delete from copy.cursors");
    for (const [table, { key, rows }] of Object.entries(tables)) {
      const last = source
        .prepare(`select ${key} from copy.${table} order by ${key.map((name) => `${name} desc`)} limit 1`)
        .raw();
      const insert = (where: string): string =>
        `insert into copy.${table} select * from main.${table} ${where} order by ${key} limit ${rows}`;
      const first = source.prepare(insert(table === "changes" ? `where revision > ${skipped}` : ""));
      const next = source.prepare(insert(`where (${key}) > (${key.map(() => "?")})`));
      for (let { changes } = first.run(); changes === rows; { changes } = next.run(last.get())) await pause();
    }
  } finally {
    source.exec("detach copy");
  }
}
