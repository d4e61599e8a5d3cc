import { type SQL, sql } from "drizzle-orm";
import type { Guard } from "../functions/model/stored.ts";
import { merged, type Query, type Statement } from "./driver.ts";
import { floor } from "./floor.ts";
import { changes, cursors, guards, objects, tallies, terms, timers } from "./schema.ts";
import { forRows, param, template } from "./statement.ts";

export type BatchGuard =
  | Guard
  /** The cursor has this version; 0 means that it has no row. */
  | { cursor: string; version: number }
  /** The timer row holds this lease. */
  | { reconciler: string; timer: string; lease: string }
  /** The log has every change after `since`, and none of those to the key belongs to this commit. */
  | { commitId: string; key: string; since: number };

function encode(guard: BatchGuard): unknown[] {
  if ("revision" in guard) return ["revision", guard.key, guard.revision];
  if ("holds" in guard) return ["holds", guard.key, guard.holds];
  if ("unheld" in guard) return ["unheld", guard.unheld];
  if ("tally" in guard) return ["tally", guard.tally, guard.field, guard.min, guard.max];
  if ("steady" in guard) return ["tally", guard.steady, guard.field, guard.value, guard.value];
  if ("shapes" in guard) {
    const { shapes, amount, leftOut, atMs, max } = guard;
    return ["shapes", shapes, amount ? `$."${amount}"` : null, ["", ...leftOut, ""].join("|"), atMs, max];
  }
  if ("cursor" in guard) return ["cursor", guard.cursor, guard.version];
  if ("timer" in guard) return ["timer", guard.reconciler, guard.timer, guard.lease];
  return ["commit", guard.key, guard.since, guard.commitId];
}

const [first, second, third, fourth, fifth] = [1, 2, 3, 4, 5].map((at) => sql.raw(`(g.value ->> ${at})`));

const failing: SQL = sql`from json_each(${param("rows")}) g where not case g.value ->> 0
  when 'revision' then coalesce((select revision from ${objects} where key = ${first}), 0) = ${second}
  when 'holds' then exists (select 1 from ${terms} where term = ${second} and key = ${first})
  when 'unheld' then not exists (select 1 from ${terms} where term = ${first})
  when 'tally' then coalesce((select t.value from ${tallies} t where t.name = ${first} and t.field = ${second}), 0)
    between ${third} and ${fourth}
  when 'shapes' then (select total(t.value * iif(${second} is null, 1,
      iif(t.field ->> 'untilMs' < ${fourth}, 0, t.field ->> ${second})))
    from ${tallies} t where t.name = ${first}
      and not instr(${third}, '|' || coalesce(t.field ->> 'group', '') || '|')) <= ${fifth}
  when 'cursor' then coalesce((select version from ${cursors} where name = ${first}), 0) = ${second}
  when 'timer' then exists (select 1 from ${timers}
    where reconciler = ${first} and key = ${second} and state ->> 'lease' = ${third})
  else not exists (select 1 from ${changes} where key = ${first} and revision > ${second} and commit_id = ${third})
    and ${floor} <= ${second} end`;

const enforce = template(sql`insert into ${guards} (failed) select 1 ${failing}`);
const selectFailing = template(sql`select g.value ${failing}`);

function distinct(all: BatchGuard[]): unknown[][] {
  return [...new Map(all.map(encode).map((row) => [row.join("\n"), row])).values()];
}

/** Statements that abort their batch unless every guard holds. */
export function enforceGuards(all: BatchGuard[]): Statement[] {
  return forRows(enforce, distinct(all));
}

/** Tells, after a conflict, which of the guards fail now. */
export function failingGuardsQuery(all: BatchGuard[]): Query<(guard: BatchGuard) => boolean> {
  return merged(forRows(selectFailing, distinct(all)), (rows) => {
    const failed = new Set(rows.map(([row]) => row));
    return (guard) => failed.has(JSON.stringify(encode(guard)));
  });
}
