import { AsyncLocalStorage } from "node:async_hooks";
import { readdirSync, readFileSync } from "node:fs";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { Miniflare } from "miniflare";

/** Runs the statements that it is sent as one batch. */
const relay = `export default {
  async fetch(request, { DB }) {
    const statements = (await request.json()).map(({ sql, params }) => DB.prepare(sql).bind(...params));
    return DB.batch(statements).then((replies) => Response.json(replies), (error) => new Response(error.message, { status: 500 }));
  },
};`;

const prepare = (sql) => ({ bind: (...params) => ({ sql, params }) });
const plain = (sql) => ({ sql, params: [] });

/** Miniflare's own `dispatchFetch` would take three times as long as the query. */
function post(url, agent, body) {
  return new Promise((resolve, reject) => {
    const sent = request(url, { method: "POST", agent }, resolve);
    // workerd closes a connection that has been idle, and has then read nothing from it.
    sent.on("error", (error) => (sent.reusedSocket ? resolve(post(url, agent, body)) : reject(error))).end(body);
  });
}

/** Local D1 in workerd, migrated. `usage` adds up the rows that D1 would bill. */
export async function startLocalD1() {
  const miniflare = new Miniflare({
    modules: true,
    script: relay,
    d1Databases: ["DB"],
    unsafeDirectSockets: [{ port: 0 }],
    cf: false,
  });
  const url = await miniflare.unsafeGetDirectURL();
  const agent = new Agent({ keepAlive: true, maxSockets: 16 });
  const usage = { queries: 0, rowsRead: 0, rowsWritten: 0 };
  async function send(statements) {
    const reply = await post(url, agent, JSON.stringify(statements));
    const body = await text(reply);
    if (reply.statusCode !== 200) throw new Error(body);
    return JSON.parse(body);
  }
  async function batch(statements) {
    const replies = await send(statements);
    usage.queries++;
    for (const { meta } of replies) {
      usage.rowsRead += meta.rows_read;
      usage.rowsWritten += meta.rows_written;
    }
    return replies;
  }
  const files = readdirSync("migrations").filter((name) => name.endsWith(".sql"));
  const migrations = files.sort().map((name) => readFileSync(`migrations/${name}`, "utf8"));
  await send(migrations.flatMap((text) => text.split("--> statement-breakpoint")).map(plain));
  const [{ results: tables }] = await send([
    plain("select name from sqlite_schema where type = 'table' and name not glob '_cf*'"),
  ]);
  return {
    binding: { prepare, batch },
    /** For checks: it adds nothing to `usage`. */
    unbilled: async (sql) => (await send([plain(sql)]))[0].results,
    usage,
    empty: () =>
      send(
        tables.map(({ name }) => plain(`delete from ${name} ${name === "cursors" ? "where name <> '@format'" : ""}`)),
      ),
    stop() {
      agent.destroy();
      return miniflare.dispose();
    },
  };
}

const limits = { params: 100, sqlBytes: 100_000, rowBytes: 2_000_000, queries: 1000 };

const bytesOf = (...columns) => columns.map((name) => `coalesce(octet_length(${name}), 0)`).join(" + ");
const largestRow = `select max(
  (select coalesce(max(${bytesOf("key", "summary", "entries", "body")}), 0) from objects),
  (select coalesce(max(${bytesOf("key", "actor", "commit_id", "previous")}), 0) from changes)) as bytes`;

/**
 * Enforces the documented limits that local D1 lets pass. `invoke` runs something as one Worker invocation.
 * A breach is thrown and also kept, since the store may take the error for a lost reply.
 */
export function strictD1({ binding, unbilled }) {
  const invocations = new AsyncLocalStorage();
  const breaches = [];
  function limit(what, used, allowed) {
    if (used <= allowed) return;
    breaches.push(`${used} ${what}, where D1 allows ${allowed}`);
    throw new Error(breaches.at(-1));
  }
  async function batch(statements) {
    const invocation = invocations.getStore();
    if (invocation) limit("queries in one invocation", ++invocation.queries, limits.queries);
    let boundBytes = 0;
    for (const { sql, params } of statements) {
      limit("bound parameters", params.length, limits.params);
      limit("bytes of SQL", Buffer.byteLength(sql), limits.sqlBytes);
      for (const param of params) {
        limit("bytes in a bound string", Buffer.byteLength(String(param)), limits.rowBytes);
        boundBytes += Buffer.byteLength(String(param));
      }
    }
    const replies = await binding.batch(statements);
    if (boundBytes > limits.rowBytes / 2)
      limit("bytes in a row", (await unbilled(largestRow))[0].bytes, limits.rowBytes);
    return replies;
  }
  return { binding: { prepare, batch }, breaches, invoke: (work) => invocations.run({ queries: 0 }, work) };
}
