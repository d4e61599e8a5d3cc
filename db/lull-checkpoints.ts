import type { Database } from "better-sqlite3";

const lullMs = 250;
/** A quarter of what makes SQLite checkpoint by itself. Fewer are not worth two more fsyncs. */
const fewestPages = 250;

/**
 * SQLite copies its write-ahead log into the file during whichever commit fills the log, and that commit waits.
 * This does it when writes have paused, so that the next burst finds the log empty. Call the result after each commit.
 */
export function checkpointsInLulls(database: Database): () => void {
  function checkpoint(): void {
    try {
      const [pages] = database.pragma("wal_checkpoint(NOOP)") as [{ log: number; checkpointed: number }];
      if (pages.log - pages.checkpointed >= fewestPages) database.pragma("wal_checkpoint(PASSIVE)");
    } catch {
      // The database is closed or the disk is full. The log stays whole, and a commit reports what matters.
    }
  }
  let timer: ReturnType<typeof setTimeout> | undefined;
  return () => {
    timer = timer?.refresh() ?? setTimeout(checkpoint, lullMs).unref();
  };
}
