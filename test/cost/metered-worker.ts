// The real Worker and Durable Object in this process, under a virtual clock, with a count of all that Cloudflare bills.
// Hours pass on better-sqlite3; `moveToD1` then copies the rows to local D1, which counts the rows of each statement.
import { openDatabase } from "../../db/sqlite-database.ts";
import { sqliteDriver } from "../../db/sqlite-driver.ts";
import { createWorker } from "../../functions/hosts/worker/worker.ts";
import { systemClock } from "../../functions/model/clock.ts";
import { table } from "../../functions/schema/schema.ts";
import { apiClient } from "../support/client.ts";

export const secrets = { adminToken: "test-admin-token", clusterKey: "A".repeat(43) };
/** An idle Durable Object hibernates after this long, and forgets what it held in memory. */
const hibernateAfterMs = 10_000;
const cronEveryMs = 60_000;

async function copyRows(database, local) {
  await local.empty();
  for (const name of ["objects", "changes", "terms", "tallies", "cursors", "timers"]) {
    const rows = database.prepare(`select * from ${name}`).raw().all();
    const sql = `insert or replace into ${name} select ${rows[0]?.map((_, at) => `value ->> ${at}`)} from json_each(?)`;
    for (let at = 0; at < rows.length; at += 1000) {
      await local.binding.batch([{ sql, params: [JSON.stringify(rows.slice(at, at + 1000))] }]);
    }
  }
}

/** It replaces `Date.now` until `stop`. `local.invoke`, if given, wraps each invocation. */
export function meteredWorker(local, variables = {}) {
  const { invoke = (work) => work() } = local;
  const realNow = Date.now;
  let nowMs = Date.UTC(2030, 0, 1);
  Date.now = () => nowMs;
  // On a slow machine, real time would run ahead, and the cluster would take that for a step of its clock.
  const { steady } = systemClock;
  systemClock.steady = Date.now;

  const database = openDatabase(":memory:", "migrations");
  const driver = sqliteDriver(database);
  let batch = async (statements) => (await driver.write(statements)).map((results) => ({ results }));
  const counts = { requests: 0, objectRequests: 0, objectMs: 0, alarmsSet: 0 };
  const { worker, Coordinator } = createWorker();

  let alarmMs = null;
  const storage = {
    getAlarm: async () => alarmMs,
    async setAlarm(atMs) {
      alarmMs = atMs;
      counts.alarmsSet++;
    },
    async deleteAlarm() {
      alarmMs = null;
    },
  };
  let coordinator;
  let calledMs = Number.NEGATIVE_INFINITY;
  async function callObject(call) {
    if (nowMs - calledMs >= hibernateAfterMs) coordinator = new Coordinator({ storage, getWebSockets: () => [] }, env);
    calledMs = nowMs;
    counts.objectRequests++;
    const startMs = performance.now();
    const reply = await invoke(call);
    counts.objectMs += performance.now() - startMs;
    return reply;
  }
  const stub = { fetch: (url, init) => callObject(() => coordinator.fetch(new Request(url, init))) };
  const env = {
    DB: { prepare: local.binding.prepare, batch: (statements) => batch(statements) },
    COORDINATOR: { getByName: () => stub },
    VERSION: { id: "first" },
    ...{ ADMIN_TOKEN: secrets.adminToken, CLUSTER_KEY: secrets.clusterKey, ...variables },
  };

  async function send(request) {
    counts.requests++;
    const pending = [];
    const response = await invoke(() => worker.fetch(request, env, { waitUntil: (promise) => pending.push(promise) }));
    await Promise.all(pending);
    return response;
  }
  const as = (token) => apiClient(send, token, table.resources);

  let cronMs = nowMs + cronEveryMs;
  /** Fires the alarm and the cron trigger on the way. */
  async function advance(ms) {
    const endMs = nowMs + ms;
    while (Math.min(alarmMs ?? cronMs, cronMs) <= endMs) {
      nowMs = Math.max(nowMs, Math.min(alarmMs ?? cronMs, cronMs));
      if (alarmMs !== null && alarmMs <= nowMs) {
        alarmMs = null;
        await callObject(() => coordinator.alarm());
      } else {
        cronMs += cronEveryMs;
        counts.requests++;
        await worker.scheduled(undefined, env);
      }
    }
    nowMs = endMs;
  }

  return {
    ...as(secrets.adminToken),
    as,
    advance,
    alarm: () => alarmMs,
    async moveToD1() {
      await copyRows(database, local);
      batch = local.binding.batch;
    },
    /** What `work` used. Rows count only on D1. */
    async measure(work) {
      const before = { ...counts, ...local.usage };
      await work();
      return Object.fromEntries(
        Object.entries({ ...counts, ...local.usage }).map(([name, value]) => [name, value - before[name]]),
      );
    },
    stop() {
      Date.now = realNow;
      systemClock.steady = steady;
      database.close();
    },
  };
}
