import { sql } from "drizzle-orm";
import { StatusError } from "../functions/model/errors.ts";
import type { Statement } from "./driver.ts";
import type { Cursor } from "./progress.ts";
import { cursors } from "./schema.ts";
import { intParam, param, template } from "./statement.ts";

/** The number of migrations. Each one after the first puts its number in the `revision` of the cursor `@format`. */
export const databaseFormat = 2;
export const formatCursor = "@format";

/** Exists from the first batch of a restore to its last. Its `progress` names the backup. */
export const restoreCursor = "@restore";

type CursorOf = (name: string) => Cursor;

export function formatOf(cursorOf: CursorOf): number {
  return cursorOf(formatCursor).revision || 1;
}

export function formatMismatch(format: number): string | undefined {
  if (format === databaseFormat) return undefined;
  return format > databaseFormat
    ? `the database has format ${format}, and this release reads up to ${databaseFormat}: upgrade Rowplane`
    : `the database has format ${format}, and this release needs ${databaseFormat}: apply its migrations`;
}

export function checkFormat(cursorOf: CursorOf): void {
  const mismatch = formatMismatch(formatOf(cursorOf));
  if (mismatch) throw new StatusError(503, "ServiceUnavailable", mismatch);
}

export function isRestoring(cursorOf: CursorOf): boolean {
  return cursorOf(restoreCursor).version > 0;
}

export function restoreUnfinished(): StatusError {
  const message = "the cluster is being restored; if that was cut off, run `rowplane restore` again";
  return new StatusError(503, "ServiceUnavailable", message);
}

/** Throws during a restore, and for a database of another format. */
export function checkOpen(cursorOf: CursorOf): void {
  checkFormat(cursorOf);
  if (isRestoring(cursorOf)) throw restoreUnfinished();
}

// It inserts again the row that closes the database, if there is one, and the primary key refuses that.
const repeatClosingRow = template(sql`insert into ${cursors} (name, version, revision)
  select name, version, revision from ${cursors} where name in (${param("restore")}, ${param("format")})
    and (name = ${param("restore")} or revision > ${intParam("known")})`);

/** Aborts its batch during a restore, and once a newer release has migrated the database. It costs no extra query. */
export function refuseIfClosed(): Statement {
  return repeatClosingRow({ restore: restoreCursor, format: formatCursor, known: databaseFormat });
}

export function isClosedRefusal(message: string): boolean {
  return message.includes("UNIQUE constraint failed: cursors.name");
}
