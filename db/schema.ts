// drizzle-kit cannot emit WITHOUT ROWID: the migrations add it to `terms`, `tallies`, `cursors` and `timers`.
import { sql } from "drizzle-orm";
import { check, index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

/** The current revision of every object. */
export const objects = sqliteTable(
  "objects",
  {
    key: text().notNull(),
    revision: integer().notNull(),
    /** Length of `body`, or of its JSON if that is longer, so that a page can be cut by size without loading bodies. */
    size: integer().notNull(),
    summary: text().notNull(),
    /** The terms and tallies that this row contributes, and the version of the code that derived them. */
    entries: text().notNull(),
    body: text().notNull(),
  },
  (table) => [uniqueIndex("objects_by_key").on(table.key)],
);

/**
 * The log. A change's new body is the `previous` of the key's next change, or else the current row's. `previous` comes
 * last, so that the other columns can be read without going through its pages.
 */
export const changes = sqliteTable(
  "changes",
  {
    revision: integer().primaryKey(),
    key: text().notNull(),
    /** 0 when this change created the object. */
    previousRevision: integer("previous_revision").notNull(),
    /** Length of the new body; 0 when this change deleted the object. */
    size: integer().notNull(),
    previousSize: integer("previous_size").notNull(),
    atMs: integer("at_ms").notNull(),
    actor: text().notNull(),
    manager: text(),
    cause: integer(),
    /** If several changes reached the reconciler together: the others, as JSON. */
    otherCauses: text("other_causes"),
    /** The `state` fact of the new body. */
    state: text(),
    /** `GROUP/KIND/NAME` of the object's main owner, for a creation or a deletion. */
    owner: text(),
    commitId: text("commit_id").notNull(),
    previous: text(),
  },
  (table) => [index("changes_by_key").on(table.key), check("stale_write", sql`previous_revision >= 0`)],
);

export const terms = sqliteTable("terms", { term: text().notNull(), key: text().notNull() }, (table) => [
  primaryKey({ columns: [table.term, table.key] }),
  uniqueIndex("terms_unique").on(table.term).where(sql`term < '"'`),
]);

export const tallies = sqliteTable(
  "tallies",
  { name: text().notNull(), field: text().notNull(), value: integer().notNull() },
  (table) => [primaryKey({ columns: [table.name, table.field] })],
);

export const cursors = sqliteTable("cursors", {
  name: text().primaryKey(),
  version: integer().notNull(),
  revision: integer().notNull(),
  /** The owner's place in work that spans commits, such as the last key of a relist. */
  progress: text(),
});

export const timers = sqliteTable(
  "timers",
  {
    reconciler: text().notNull(),
    key: text().notNull(),
    /** Null for a row that only keeps a memo. */
    dueMs: integer("due_ms"),
    /** Cause, failure count, slice and memo, as JSON. */
    state: text().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.reconciler, table.key] }),
    index("timers_by_due").on(table.reconciler, table.dueMs),
  ],
);

/** Always empty: a failed guard inserts a row here, and the refusal aborts its batch. */
export const guards = sqliteTable("guards", { failed: integer() }, () => [check("stale_guard", sql`failed is null`)]);
