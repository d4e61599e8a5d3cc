// The real Worker with a reconciler of its own, and routes under /probe/ that show and disturb its Durable Objects.
import { alarmBudget, guestTimes, watchBudget } from "../../functions/hosts/worker/budgets.ts";
import { sessionLimits } from "../../functions/hosts/worker/sessions.ts";
import { createWorker } from "../../functions/hosts/worker/worker.ts";
import { ConfigMap } from "../../functions/kinds/core/config-map.ts";
import { defineReconciler } from "../../functions/runner/reconciler.ts";
import { itself, on } from "../../functions/runner/triggers.ts";
import { update } from "../../functions/runner/writes.ts";

const answers = defineReconciler({
  name: "answers",
  subject: ConfigMap,
  triggers: [on(ConfigMap, (object) => (object.metadata.labels?.answer ? itself(object) : []))],
  observe: async (read, key) => {
    const seen = await read.get(ConfigMap, key);
    return seen?.metadata.labels?.answer === "never" ? new Promise(() => {}) : seen;
  },
  plan: (seen) => ({
    writes: seen ? [update(ConfigMap, seen, (next) => Object.assign(next, { data: { answer: "given" } }))] : [],
  }),
});

const rowplane = createWorker({ reconcilers: [answers] });

function counted(env, usage) {
  if (env.QUERIES) for (const budget of [alarmBudget, watchBudget]) budget.queries = env.QUERIES;
  if (env.PARK_MS) guestTimes.parkAfterMs = env.PARK_MS;
  if (env.SESSION_BYTES) sessionLimits.bytes = env.SESSION_BYTES;
  async function batch(statements) {
    usage.batches++;
    const replies = await env.DB.batch(statements);
    for (const { meta } of replies) {
      usage.rowsWritten += meta.rows_written;
      usage.rowsRead += meta.rows_read;
    }
    return replies;
  }
  return { ...env, DB: { prepare: (sql) => env.DB.prepare(sql), batch } };
}

export class Coordinator {
  usage = { batches: 0, rowsWritten: 0, rowsRead: 0, messagesSent: 0, mostInOneAlarm: 0 };

  constructor(state, env) {
    this.state = state;
    const counting = (socket) => ({
      readyState: socket.readyState,
      send: (message) => {
        this.usage.messagesSent++;
        socket.send(message);
      },
    });
    const seen = {
      storage: state.storage,
      acceptWebSocket: (socket, tags) => state.acceptWebSocket(socket, tags),
      getTags: (socket) => state.getTags(socket),
      getWebSockets: (tag) => (tag ? state.getWebSockets(tag).map(counting) : state.getWebSockets()),
    };
    this.construct = () => new rowplane.Coordinator(seen, counted(env, this.usage));
    this.real = this.construct();
  }

  async fetch(request) {
    const { pathname } = new URL(request.url);
    if (pathname === "/probe/forget") this.state.storage.kv.delete("relayed");
    if (pathname === "/probe/hibernate" || pathname === "/probe/forget") this.real = this.construct();
    if (pathname === "/probe/deafen") this.isDeaf = !this.isDeaf;
    if (pathname === "/ring" && this.isDeaf) return new Response();
    if (!pathname.startsWith("/probe/")) return this.real.fetch(request);
    // `getAlarm` yields null while the handler runs, which may be about to set the next alarm.
    const alarm = await this.state.storage.getAlarm();
    return Response.json({ ...this.usage, alarm: this.isInAlarm ? "running" : alarm });
  }

  async alarm() {
    const before = this.usage.batches;
    this.isInAlarm = true;
    await this.real.alarm().finally(() => Object.assign(this, { isInAlarm: false }));
    this.usage.mostInOneAlarm = Math.max(this.usage.mostInOneAlarm, this.usage.batches - before);
  }

  webSocketClose(socket) {
    this.real.webSocketClose(socket);
  }
}

/** It starts anew for every event if it is told to, as if it had hibernated in between. */
export class Tunnel {
  calls = 0;

  constructor(state) {
    this.state = state;
    this.real = new rowplane.Tunnel(state);
    for (const handler of ["webSocketMessage", "webSocketClose", "webSocketError"]) {
      this[handler] = (...given) => this.woken()[handler](...given);
    }
  }

  woken() {
    this.calls++;
    return this.forgets ? new rowplane.Tunnel(this.state) : this.real;
  }

  async fetch(request) {
    const { pathname } = new URL(request.url);
    if (!pathname.startsWith("/probe/")) return this.woken().fetch(request);
    if (pathname === "/probe/forget") this.forgets = true;
    return Response.json({ calls: this.calls, alarm: await this.state.storage.getAlarm() });
  }
}

/** It counts what Cloudflare bills, and can lose its memory or its storage. */
export class Guest {
  usage = { calls: 0, alarmsSet: 0, rowsWritten: 0, rowsRead: 0 };

  constructor(state, env) {
    const { storage } = state;
    const { usage } = this;
    const bound = (object, own) =>
      new Proxy(object, { get: (_, name) => own[name] ?? object[name]?.bind?.(object) ?? object[name] });
    function exec(...given) {
      const cursor = storage.sql.exec(...given);
      const rows = [...cursor.raw()];
      usage.rowsWritten += cursor.rowsWritten;
      usage.rowsRead += cursor.rowsRead;
      return { raw: () => rows };
    }
    const setAlarm = (atMs) => ++usage.alarmsSet && storage.setAlarm(atMs);
    const put = (key, value) => ++usage.rowsWritten && storage.kv.put(key, value);
    const own = { sql: bound(storage.sql, { exec }), kv: bound(storage.kv, { put }), setAlarm };
    this.state = state;
    countedEnv ??= counted(env, workerUsage);
    this.construct = () => new rowplane.Guest(bound(state, { storage: bound(storage, own) }), countedEnv);
    this.real = this.construct();
  }

  async fetch(request) {
    const { pathname } = new URL(request.url);
    const { storage } = this.state;
    if (!pathname.startsWith("/probe/")) return ++this.usage.calls && this.real.fetch(request);
    if (pathname === "/probe/lose") await storage.deleteAll();
    if (pathname !== "/probe/state") this.real = this.construct();
    const tables = storage.sql.exec("select name from sqlite_schema where name not glob '_*'").toArray().length;
    const keys = [...storage.kv.list()].length;
    const [alarm, parked] = [await storage.getAlarm(), this.state.getWebSockets().length];
    return Response.json({
      ...this.usage,
      alarm: this.isInAlarm ? "running" : alarm,
      parked,
      bytes: storage.sql.databaseSize,
      isEmpty: tables + keys === 0,
    });
  }

  alarm() {
    this.usage.calls++;
    this.isInAlarm = true;
    return this.real.alarm().finally(() => Object.assign(this, { isInAlarm: false }));
  }

  webSocketClose(socket) {
    this.real.webSocketClose(socket);
  }
}

const workerUsage = { batches: 0, rowsWritten: 0, rowsRead: 0 };
let countedEnv;

export default {
  scheduled: rowplane.worker.scheduled,
  async fetch(request, env, context) {
    countedEnv ??= counted(env, workerUsage);
    if (!request.url.includes("/probe/")) return rowplane.worker.fetch(request, countedEnv, context);
    const { node, guest } = Object.fromEntries(new URL(request.url).searchParams);
    const objects = node ? env.TUNNELS : guest ? env.GUESTS : env.COORDINATOR;
    const object = objects.getByName(node ?? guest ?? "cluster");
    const state = await (await object.fetch(request.url)).json();
    return Response.json({ ...state, workerBatches: workerUsage.batches, worker: workerUsage });
  },
};
