// What `status` reads to find the few objects that are worth a closer look. None of these loads a body.

import { type SQL, sql } from "drizzle-orm";
import type { KeyRange } from "../functions/model/keys.ts";
import { merged, type Query, type Row, type SqlValue, single } from "./driver.ts";
import { afterResource, namespaceOfKey } from "./key-queries.ts";
import { changes, objects } from "./schema.ts";
import { forRows, intParam, param, template } from "./statement.ts";

const selectCounts = template(sql`select (select count(*) from (select 1 from ${objects} o
    where o.key > n.value ->> 0 and o.key < n.value ->> 1 limit ${intParam("limit")})) as count
  from json_each(${param("rows")}) n order by n.key`);

/** How many objects each range holds, up to `limit`. */
export function countsQuery(ranges: KeyRange[], limit: number): Query<number[]> {
  const rows = ranges.map(({ after, before }) => [after, before]);
  return merged(forRows(selectCounts, rows, { limit }), (found) => found.map(([count]) => count as number));
}

/** The oldest of some objects that have one owner and are unwell in the same way. */
export interface Suspect {
  key: string;
  state: string;
  created: string;
  count: number;
  /** Its place among those of its namespace, from 1. */
  turn: number;
}

/** A longer summary is not parsed, and counts as on its way. */
const longestSummary = 65_536;
const isShort = sql`octet_length(summary) < ${sql.raw(String(longestSummary))}`;
const stateNow = sql`iif(summary ->> '$.facts.crashLoopUntilMs' > ${intParam("nowMs")},
  'bad:CrashLoopBackOff', summary ->> '$.facts.state')`;

const selectSuspects = template(sql`select key, state, created, count,
    row_number() over (partition by ${namespaceOfKey} order by state not glob 'bad:*', created) as turn
  from (select key, state, min(created) as created, count(*) as count from (
      select key, iif(${isShort}, ${stateNow}, 'busy:') as state,
        iif(${isShort}, summary ->> '$.metadata.creationTimestamp', '') as created,
        iif(${isShort}, summary ->> '$.metadata.ownerReferences[0].uid', null) as owner
      from ${objects} where key > ${param("after")} and key < ${param("before")} order by key limit ${intParam("scanned")})
    where state glob 'bad:*' or state glob 'busy:*'
    group by ${namespaceOfKey}, coalesce(substr(owner, 1, 64), key), state)
  order by turn, key limit ${intParam("limit")}`);

/** Among the first `scanned` objects of a range. Namespaces take turns, so that none crowds the others out. */
export function suspectsQuery(range: KeyRange, scanned: number, limit: number, nowMs: number): Query<Suspect[]> {
  return single(selectSuspects({ ...range, scanned, limit, nowMs }), (rows) =>
    rows.map(([key, state, created, count, turn]) => ({ key, state, created, count, turn }) as Suspect),
  );
}

/** The part of the log in which loops are looked for. */
export interface Recent {
  sinceMs: number;
  /** How many of the newest revisions to look at. */
  span: number;
  /** Each is `RESOURCE/` or `RESOURCE/NAMESPACE/`. */
  prefixes: string[];
  /** Their writes, and those of kubelets, only follow from others. */
  followers: string[];
}

function recentParams({ prefixes, followers, ...rest }: Recent): Record<string, SqlValue> {
  return { ...rest, prefixes: JSON.stringify(prefixes), followers: JSON.stringify(followers) };
}

const head = sql`(select max(revision) from ${changes})`;
const resourceEnd = sql`instr(key, '/')`;
const prefixes = sql`(select value from json_each(${param("prefixes")}))`;

// The log has no index by time, so a few probes tell how much of the span is recent enough to be worth reading.
const recentChanges = sql`${changes} not indexed where revision > coalesce(
    (select max(p.revision) from json_each('[200,1000,5000,20000]') n
      cross join ${changes} p on p.revision = ${head} - n.value where p.at_ms < ${intParam("sinceMs")}),
    ${head} - ${intParam("span")})
  and at_ms >= ${intParam("sinceMs")}
  and (substr(key, 1, ${resourceEnd}) in ${prefixes}
    or substr(key, 1, ${resourceEnd} + instr(${afterResource}, '/')) in ${prefixes})`;

const leads = (actor: string): SQL => sql`(${sql.raw(actor)} not glob 'system:node:*'
  and ${sql.raw(actor)} not in (select value from json_each(${param("followers")})))`;

const selectHot = template(sql`select key,
    row_number() over (partition by ${namespaceOfKey} order by last_ms < ${intParam("freshMs")}, writes desc) as turn
  from (select key, total(${leads("actor")}) as writes, max(iif(${leads("actor")}, at_ms, 0)) as last_ms
    from ${recentChanges} group by key having writes >= 3 and count(*) >= 6)
  order by turn, writes desc limit ${intParam("limit")}`);

/** The keys that were written most, but for followers. Those written since `freshMs` come first, and namespaces take turns. */
export function hotKeysQuery(recent: Recent, freshMs: number, limit: number): Query<string[]> {
  const statement = selectHot({ ...recentParams(recent), freshMs, limit });
  return single(statement, (rows) => rows.map(([key]) => key as string));
}

/** A write, without what it wrote. */
export interface Stroke {
  revision: number;
  atMs: number;
  actor: string;
  manager?: string;
}

/** A dependent that one writer made, and that another began to delete before it had finished. */
export interface Life {
  key: string;
  /** `GROUP/KIND/NAME` */
  owner: string;
  made: Stroke;
  ended: Stroke;
}

const selectLives = template(sql`select m.key, m.owner, m.revision, m.at_ms, m.actor, m.manager,
    e.revision as end_revision, e.at_ms as end_ms, e.actor as end_actor, e.manager as end_manager
  from (select max(iif(previous_revision = 0, revision, null)) as made,
      min(iif(size = 0 or state = 'busy:Terminating', revision, null)) as ended
    from ${recentChanges} group by key having ended > made and total(state glob 'done:*') = 0) k
  cross join ${changes} m on m.revision = k.made cross join ${changes} e on e.revision = k.ended
  where m.owner is not null and e.at_ms - m.at_ms <= ${intParam("longestMs")}
    and (m.actor != e.actor or m.manager is not e.manager) and (${leads("m.actor")} or ${leads("e.actor")})
  order by e.revision desc limit ${intParam("limit")}`);

function strokeFrom([revision, atMs, actor, manager]: Row): Stroke {
  return { revision, atMs, actor, manager: manager ?? undefined } as Stroke;
}

/** Those that lasted at most `longestMs`, and were not only followers' work. The last to end come first. */
export function shortLivesQuery(recent: Recent, longestMs: number, limit: number): Query<Life[]> {
  return single(selectLives({ ...recentParams(recent), longestMs, limit }), (rows) =>
    rows.map(
      ([key, owner, ...rest]) => ({ key, owner, made: strokeFrom(rest), ended: strokeFrom(rest.slice(4)) }) as Life,
    ),
  );
}
