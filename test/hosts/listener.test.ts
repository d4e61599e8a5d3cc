import { once } from "node:events";
import { createServer } from "node:https";
import { connect as connectPlain } from "node:net";
import { text } from "node:stream/consumers";
import { setImmediate as nextTurn } from "node:timers/promises";
import { connect } from "node:tls";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, onTestFinished, test, vi } from "vitest";
import { deliver } from "../../functions/api/delivery.ts";
import { ensureTls } from "../../functions/hosts/node/certificates.ts";
import { queueHandshakes } from "../../functions/hosts/node/handshakes.ts";
import { listen } from "../../functions/hosts/node/listener.ts";
import { defaultCapacity, Shares } from "../../functions/registry/shares.ts";

test("a long request that arrives while a long reply is still being sent is served", async () => {
  const tls = await ensureTls(new Map(), ["127.0.0.1"], Date.now());
  const listener = await listen({ host: "127.0.0.1", port: 0, tls });
  onTestFinished(() => listener.close());
  listener.serve({
    async fetch(request) {
      await nextTurn();
      return new Response(`got ${(await request.text()).length};`);
    },
  });
  // Stands for a reply whose end the server has not noticed yet, as happens when it is busy.
  const filler = " ".repeat(100_000);
  listener.server.once("request", ({ socket }) => socket.write(filler));

  const socket = connect({ host: "127.0.0.1", port: listener.port, ca: tls.caCertificate });
  await once(socket, "secureConnect");
  socket.setMaxSendFragment(512);
  const post = (body, connection) =>
    `POST / HTTP/1.1\r\nHost: test\r\nConnection: ${connection}\r\nContent-Length: ${body.length}\r\n\r\n${body}`;
  socket.write(post("x", "keep-alive") + post("x".repeat(40_000), "close"));
  expect((await text(socket)).match(/got \d+/g)).toEqual(["got 1", "got 40000"]);
});

test("headers that never end hold bounded memory, and long ones that do end are served", async () => {
  const tls = await ensureTls(new Map(), ["127.0.0.1"], Date.now());
  const listener = await listen({ host: "127.0.0.1", port: 0, tls });
  onTestFinished(() => listener.close());
  listener.serve({
    fetch: async (_request, { headerLength }) => new Response(`got ${Math.round(headerLength / 1e5)};`),
  });
  const begin = () => {
    const socket = connect({ host: "127.0.0.1", port: listener.port, ca: tls.caCertificate }).on("error", () => {});
    onTestFinished(() => void socket.destroy());
    socket.write(`GET / HTTP/1.1\r\nHost: test\r\nConnection: close\r\nX-Padding: ${"x".repeat(1e6)}`);
    return socket;
  };
  const unfinished = Array.from({ length: 30 }, () => begin().resume());
  await expect
    .poll(() => unfinished.filter(({ destroyed }) => !destroyed).length, { timeout: 10_000 })
    .toBeLessThan(18);
  const socket = begin();
  socket.write("\r\n\r\n");
  expect(await text(socket)).toContain("got 10;");
});

test("handshakes wait for turns, which go to addresses in rotation, and silent clients take none", async () => {
  const { cert, key, caCertificate: ca } = await ensureTls(new Map(), ["127.0.0.1"], Date.now());
  const server = createServer({ cert, key });
  const turns = [];
  queueHandshakes(server, () => new Promise((start) => turns.push(start)));
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close());
  const address = { host: "127.0.0.1", port: server.address().port };
  await once(connectPlain(address).end().resume(), "close");

  const clients = [];
  for (const client of ["flood", "flood", "flood", "bystander"]) {
    // Not every system has a second loopback address.
    server.prependOnceListener("connection", (socket) =>
      Object.defineProperty(socket, "remoteAddress", { value: client }),
    );
    clients.push(connect({ ...address, ca }));
    await vi.waitUntil(() => turns.length === clients.length, { interval: 1, timeout: 30_000 });
  }
  const shaken = clients.map((socket, at) => once(socket, "secureConnect").then(() => at));
  const order = [];
  for (const start of turns) {
    start();
    order.push(await Promise.race(shaken.filter((_, at) => !order.includes(at))));
  }
  for (const socket of clients) socket.destroy();
  expect(order).toEqual([0, 3, 1, 2]);
});

test("a streamed reply waits for a client that does not read, and ends when the client goes", async () => {
  const tls = await ensureTls(new Map(), ["127.0.0.1"], Date.now());
  const listener = await listen({ host: "127.0.0.1", port: 0, tls });
  onTestFinished(() => listener.close());
  const shares = new Shares(defaultCapacity);
  const source = { next: vi.fn(async () => "é".repeat(500_000)), cancel: vi.fn() };
  listener.serve({
    fetch: async (_request, connection) => deliver({ share: shares.open("user"), connection }, source).response,
  });
  const socket = connect({ host: "127.0.0.1", port: listener.port, ca: tls.caCertificate });
  socket.write("GET / HTTP/1.1\r\nHost: test\r\n\r\n");
  await once(socket, "readable");
  for (let turn = 0; turn < 500; turn++) await nextTurn();
  expect(source.next.mock.calls.length).toBeLessThan(50);
  expect(socket.read().toString()).toMatch(/^HTTP\/1.1 200 .*content-type: application\/json/s);
  socket.destroy();
  await expect.poll(() => shares.countOf("user")).toBe(0);
  expect(source.cancel).toHaveBeenCalledOnce();
});

test("replies that wait behind another on their connection end when the client goes", async () => {
  const tls = await ensureTls(new Map(), ["127.0.0.1"], Date.now());
  const listener = await listen({ host: "127.0.0.1", port: 0, tls });
  onTestFinished(() => listener.close());
  const shares = new Shares(defaultCapacity);
  listener.serve({
    async fetch({ url }, connection) {
      const { response } = deliver({ share: shares.open("user"), connection }, { next: () => new Promise(() => {}) });
      return url.endsWith("/recoded")
        ? new Response(response.body.pipeThrough(new TransformStream()), response)
        : response;
    },
  });
  const socket = connect({ host: "127.0.0.1", port: listener.port, ca: tls.caCertificate });
  socket.write(["/", "/", "/recoded"].map((path) => `GET ${path} HTTP/1.1\r\nHost: test\r\n\r\n`).join(""));
  await expect.poll(() => shares.countOf("user"), { timeout: 10_000 }).toBe(3);
  socket.destroy();
  await expect.poll(() => shares.countOf("user"), { timeout: 3000 }).toBe(0);
});

test("a connection that is held open keeps nothing of a reply that has ended, such as a sleeping guest's", async () => {
  const tls = await ensureTls(new Map(), ["127.0.0.1"], Date.now());
  const listener = await listen({ host: "127.0.0.1", port: 0, tls });
  onTestFinished(() => listener.close());
  const held = [];
  let guest;
  listener.serve({
    async fetch(_request, connection) {
      const source = { next: async () => undefined };
      guest = new WeakRef(source);
      held.push(connection);
      await deliver({ share: new Shares(defaultCapacity).open("user"), connection }, source).response.text();
      return new Response("held");
    },
  });
  const socket = connect({ host: "127.0.0.1", port: listener.port, ca: tls.caCertificate });
  onTestFinished(() => void socket.destroy());
  socket.write("GET / HTTP/1.1\r\nHost: test\r\n\r\n");
  await once(socket, "readable");
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  await expect.poll(() => collect() ?? guest.deref(), { timeout: 10_000 }).toBeUndefined();
  expect(held).toHaveLength(1);
});
