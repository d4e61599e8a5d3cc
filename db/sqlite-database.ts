import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import Sqlite, { type Database, type Options } from "better-sqlite3";
import { formatMismatch } from "./format.ts";

/** Applies the folder's migrations that the database lacks. `user_version` counts those that it has. */
function migrate(database: Database, folder: string): void {
  const files = readdirSync(folder).filter((name) => name.endsWith(".sql"));
  const applied = database.pragma("user_version", { simple: true }) as number;
  if (applied > files.length) throw new Error(formatMismatch(applied));
  database.pragma("journal_mode = WAL");
  if (applied === files.length) return;
  database.transaction(() => {
    for (const name of files.sort().slice(applied)) database.exec(readFileSync(join(folder, name), "utf8"));
    database.pragma(`user_version = ${files.length}`);
  })();
}

/** A connection that never waits for a lock. It is closed again if `setUp` throws. */
export function openWith(source: string | Buffer, setUp: (database: Database) => unknown, options?: Options): Database {
  const database = new Sqlite(source, { ...options, timeout: 0 });
  try {
    setUp(database);
    return database;
  } catch (error) {
    database.close();
    throw error;
  }
}

/**
 * Opens a file, `:memory:` or a serialized database, up to date. A file stays locked until it is closed. Commits that
 * are unsynced outlast the process, and not a power cut.
 */
export function openDatabase(source: string | Buffer, migrationsFolder: string, isUnsynced = false): Database {
  return openWith(source, (database) => {
    database.pragma("locking_mode = EXCLUSIVE");
    database.pragma(`synchronous = ${isUnsynced ? "OFF" : "FULL"}`);
    database.pragma("temp_store = MEMORY");
    // In KiB. The system caches the file too, so twice as much was no faster.
    database.pragma("cache_size = -8000");
    migrate(database, migrationsFolder);
  });
}

function requireOwnFormat(database: Database): void {
  const mismatch = formatMismatch(database.pragma("user_version", { simple: true }) as number);
  if (mismatch) throw new Error(mismatch);
}

/** Opens a file for reading alone. It must be of this release's format, since nothing migrates it. */
export function openUntouched(path: string): Database {
  return openWith(path, requireOwnFormat, { readonly: true });
}
