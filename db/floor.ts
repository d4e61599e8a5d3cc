import { type SQL, sql } from "drizzle-orm";
import { changes, cursors } from "./schema.ts";

/** The pruner's cursor. Its `revision` is the floor of the watch window, and its `progress` a `LogLedger`. */
export const historyCursor = "@history";

export const ofHistoryCursor = (value: SQL): SQL =>
  sql`(select ${value} from ${cursors} where name = ${sql.raw(`'${historyCursor}'`)})`;

/** The log has every change after this revision. The rows up to it are the story, which has gaps. */
export const floor: SQL = sql`max(coalesce(${ofHistoryCursor(sql`revision`)}, 0),
  coalesce((select min(revision) from ${changes}), 1) - 1)`;
