// Copies one Durable Object's database into another's, in pieces. Nothing may write to the first meanwhile.
import type { Row, SqlValue } from "./driver.ts";
import { databaseFormat, formatMismatch } from "./format.ts";
import { boundsQuery } from "./log-queries.ts";
import { type ObjectStorage, rowsOf } from "./object-driver.ts";

export interface Piece {
  format: number;
  table: string;
  rows: Row[];
}

/** A piece ends with the row that takes it past this size. */
const pieceLimits = { rows: 10_000, bytes: 2_000_000 };

const quoted = (name: unknown): string => `"${String(name).replaceAll('"', '""')}"`;

function* piecesOfTable(storage: ObjectStorage, table: string, start: Row): Generator<Piece> {
  const select = (sql: string, ...params: SqlValue[]): Row[] => rowsOf(storage, { sql, params });
  const columns = select("select name, pk from pragma_table_info(?) order by pk", table);
  const primary = columns.filter(([, place]) => place).map(([name]) => quoted(name));
  const key = primary.length > 0 ? primary : ["rowid"];
  const bytes = columns.map(([name]) => `coalesce(octet_length(${quoted(name)}), 0)`).join(" + ");
  for (let after = start; ; ) {
    const where = after.length > 0 ? `where (${key}) > (${key.map(() => "?")})` : "";
    const rest = `from ${quoted(table)} ${where} order by ${key} limit ?`;
    // A cursor cannot be closed early, so the sizes are read first.
    const sizes = select(`select ${bytes}, ${key} ${rest}`, ...after, pieceLimits.rows);
    let [count, total] = [0, 0];
    while (count < sizes.length && total < pieceLimits.bytes) total += sizes[count++]?.[0] as number;
    if (count === 0) return;
    yield { format: databaseFormat, table, rows: select(`select * ${rest}`, ...after, count) };
    after = (sizes[count - 1] as Row).slice(1);
  }
}

/** All but the story. */
export function* piecesOf(storage: ObjectStorage): Generator<Piece> {
  // The platform's own tables begin with an underscore.
  const sql = "select name from sqlite_schema where type = 'table' and name not glob '_*' and name not glob 'sqlite_*'";
  const { statements, decode } = boundsQuery();
  const { floor } = decode(statements.map((statement) => rowsOf(storage, statement)));
  for (const [table] of rowsOf(storage, { sql, params: [] })) {
    yield* piecesOfTable(storage, table as string, table === "changes" ? [floor] : []);
  }
}

export function insertPiece(storage: ObjectStorage, { format, table, rows }: Piece): void {
  const mismatch = formatMismatch(format);
  if (mismatch) throw new Error(mismatch);
  // A migration may have left a row of its own.
  const sql = `insert or replace into ${quoted(table)} values (${rows[0]?.map(() => "?")})`;
  storage.transactionSync(() => {
    for (const params of rows) rowsOf(storage, { sql, params });
  });
}
