// The real Worker and Durable Object in this process, under a virtual clock, with a count of all that Cloudflare bills.
// Hours pass on better-sqlite3; `moveToD1` then copies the rows to local D1, which counts the rows of each statement.
import { setImmediate as nextTurn, setTimeout as sleep } from "node:timers/promises";
import { openDatabase } from "../../db/sqlite-database.ts";
import { sqliteDriver } from "../../db/sqlite-driver.ts";
import { createWorker } from "../../functions/hosts/worker/worker.ts";
import { systemClock, VirtualClock } from "../../functions/model/clock.ts";
import { table } from "../../functions/schema/schema.ts";
import { apiClient } from "../support/client.ts";
import { installSockets, keptSockets } from "./sockets.ts";

export const secrets = { adminToken: "test-admin-token", clusterKey: "A".repeat(43) };
/** An idle Durable Object hibernates after this long, and forgets what it held in memory. */
const hibernateAfterMs = 10_000;
const cronEveryMs = 60_000;
/** Cloudflare bills this many incoming WebSocket messages as one request. */
export const messagesPerRequest = 20;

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

/** D1 without workerd, and without a count of rows. */
export const withoutD1 = { binding: { prepare: (sql) => ({ bind: (...params) => ({ sql, params }) }) } };

/** It replaces `Date.now` and some other globals until `stop`. `local.invoke`, if given, wraps each invocation. */
export function meteredWorker(local, variables = {}) {
  const { invoke = (work) => work() } = local;
  const realNow = Date.now;
  const clock = new VirtualClock(Date.UTC(2030, 0, 1));
  Date.now = () => clock.now();
  // On a slow machine, real time would run ahead, and the cluster would take that for a step of its clock.
  const { steady, after } = systemClock;
  systemClock.steady = Date.now;
  // The alarm waits a millisecond only to let others in.
  systemClock.after = (ms, callback) => (ms <= 1 ? after(ms, callback) : clock.after(ms, callback));
  const removeSockets = installSockets();

  const database = openDatabase(":memory:", "migrations");
  const driver = sqliteDriver(database);
  let engine = async (statements) => (await driver.write(statements)).map((results) => ({ results }));
  const counts = { requests: 0, objectRequests: 0, objectMs: 0, objectRowsWritten: 0, alarmsSet: 0, messagesSent: 0 };
  /** The longest chain of D1 calls so far, in which each began after the one before had ended. */
  const chain = { roundTrips: 0 };
  let delayMs = 0;
  const running = new Set();
  function track(promise) {
    const ended = promise.catch(() => {}).finally(() => running.delete(ended));
    running.add(ended);
    return promise;
  }
  async function batch(statements) {
    const place = chain.roundTrips + 1;
    try {
      if (delayMs > 0) await sleep(delayMs);
      return await engine(statements);
    } finally {
      chain.roundTrips = Math.max(chain.roundTrips, place);
    }
  }
  /** Waits for what nobody awaits, such as a watch's reads. */
  async function idle() {
    do {
      await Promise.all(running);
      await nextTurn();
    } while (running.size > 0);
  }

  let alarmMs = null;
  const stored = new Map();
  const storage = {
    kv: {
      get: (key) => stored.get(key),
      put: (key, value) => ++counts.objectRowsWritten && stored.set(key, value),
      delete: (key) => stored.delete(key) && counts.objectRowsWritten++,
    },
    getAlarm: async () => alarmMs,
    async setAlarm(atMs) {
      alarmMs = atMs;
      counts.alarmsSet++;
    },
    async deleteAlarm() {
      alarmMs = null;
    },
  };
  const sockets = keptSockets({
    onSend: () => counts.messagesSent++,
    onClose: (socket) => callObject((object) => object.webSocketClose(socket), 1 / messagesPerRequest),
  });
  let isolate = createWorker();
  let coordinator;
  let calledMs = Number.NEGATIVE_INFINITY;
  async function callObject(call, requests = 1) {
    const startMs = performance.now();
    if (Date.now() - calledMs >= hibernateAfterMs) coordinator = new isolate.Coordinator({ storage, ...sockets }, env);
    calledMs = Date.now();
    counts.objectRequests += requests;
    const reply = await track(invoke(async () => call(coordinator)));
    counts.objectMs += performance.now() - startMs;
    return reply;
  }
  const stub = { fetch: (url, init) => callObject((object) => object.fetch(new Request(url, init))) };
  const env = {
    DB: { prepare: local.binding.prepare, batch: (statements) => track(batch(statements)) },
    COORDINATOR: { getByName: () => stub },
    VERSION: { id: "first" },
    ...{ ADMIN_TOKEN: secrets.adminToken, CLUSTER_KEY: secrets.clusterKey, ...variables },
  };

  let answeredAt = 0;
  async function send(request) {
    counts.requests++;
    const pending = [];
    const context = { waitUntil: (promise) => pending.push(promise) };
    const response = await track(invoke(() => isolate.worker.fetch(request, env, context)));
    answeredAt = chain.roundTrips;
    await Promise.all(pending);
    return response;
  }
  const as = (token) => apiClient(send, token, table.resources);

  let cronMs = Date.now() + cronEveryMs;
  async function moveTo(ms) {
    clock.set(Math.max(Date.now(), ms));
    await idle();
  }
  /** Fires the alarm and the cron trigger on the way. The timers of watches fire only at those and at the end. */
  async function advance(ms) {
    const endMs = Date.now() + ms;
    while (Math.min(alarmMs ?? cronMs, cronMs) <= endMs) {
      await moveTo(Math.min(alarmMs ?? cronMs, cronMs));
      if (alarmMs !== null && alarmMs <= Date.now()) {
        alarmMs = null;
        await callObject((object) => object.alarm());
      } else if (cronMs <= Date.now()) {
        cronMs += cronEveryMs;
        counts.requests++;
        await isolate.worker.scheduled(undefined, env);
      }
    }
    await moveTo(endMs);
  }

  return {
    ...as(secrets.adminToken),
    as,
    advance,
    alarm: () => alarmMs,
    fetch: send,
    ...{ stub, driver, clock },
    /** Replaces the isolate and the Durable Object's instance. */
    deploy(version) {
      env.VERSION = { id: version };
      isolate = createWorker();
      calledMs = Number.NEGATIVE_INFINITY;
    },
    delayCalls(ms) {
      delayMs = ms;
    },
    /** How many D1 calls have waited for each other: so far, and when the last request was answered. */
    roundTrips: () => ({ now: chain.roundTrips, atAnswer: answeredAt }),
    async moveToD1() {
      await copyRows(database, local);
      engine = local.binding.batch;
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
      for (const { peer } of sockets.getWebSockets()) peer.dispatchEvent(new Event("close"));
      Date.now = realNow;
      Object.assign(systemClock, { steady, after });
      removeSockets();
      database.close();
    },
  };
}
