import type { Database, Statement as Prepared } from "better-sqlite3";
import type { Driver, Row, Statement } from "./driver.ts";
import { checkpointsInLulls } from "./lull-checkpoints.ts";

interface PendingWrite {
  statements: Statement[];
  resolve(results: Row[][]): void;
  reject(error: unknown): void;
}

/**
 * better-sqlite3. Batches that arrive in one turn of the event loop share a transaction, and so one fsync;
 * a savepoint keeps each of them atomic.
 */
export function sqliteDriver(database: Database): Driver {
  const prepared = new Map<string, Prepared>();
  const noteCommit = database.memory ? undefined : checkpointsInLulls(database);
  let pending: PendingWrite[] = [];

  function execute({ sql, params }: Statement): Row[] {
    let statement = prepared.get(sql);
    if (!statement) {
      statement = database.prepare(sql);
      prepared.set(sql, statement.reader ? statement.raw() : statement);
    }
    if (statement.reader) return statement.all(params) as Row[];
    statement.run(params);
    return [];
  }

  const control = (sql: string): unknown => execute({ sql, params: [] });

  /** Yields what to tell the writer once the transaction is durable. */
  function apply({ statements, resolve }: PendingWrite): () => void {
    const results = statements.map(execute);
    return () => resolve(results);
  }

  function applyAmongOthers(write: PendingWrite): () => void {
    control("savepoint batch");
    try {
      const reply = apply(write);
      control("release batch");
      return reply;
    } catch (error) {
      // Some errors, such as a full disk, roll the whole transaction back.
      if (!database.inTransaction) throw error;
      control("rollback to batch");
      control("release batch");
      return () => write.reject(error);
    }
  }

  function flush(): void {
    const writes = pending;
    pending = [];
    try {
      control("begin immediate");
      const replies = writes.map(writes.length === 1 ? apply : applyAmongOthers);
      control("commit");
      noteCommit?.();
      for (const reply of replies) reply();
    } catch (error) {
      if (database.open && database.inTransaction) control("rollback");
      for (const { reject } of writes) reject(error);
    }
  }

  return {
    // Statements run back to back on the only connection, so they see one snapshot.
    read: async (statements) => statements.map(execute),
    write: (statements) =>
      new Promise((resolve, reject) => {
        if (pending.push({ statements, resolve, reject }) === 1) setImmediate(flush);
      }),
  };
}
