import { once } from "node:events";
import { get } from "node:http";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { afterAll, beforeAll, expect, test } from "vitest";
import { tokenFor } from "../support/access.ts";
import { cronJob } from "../support/batch.ts";
import { configMap, workload } from "../support/manifests.ts";
import { heartbeatOn, openTunnel } from "../support/tunnels.ts";
import { openSocket, tokenProtocol } from "../support/web-sockets.ts";
import { localWorker, secrets } from "../support/worker.ts";
import { askForGuest, createGuest, guestClient, guestKind, readiness, until } from "../support/worker-guests.ts";

const worker = localWorker();
const variables = { PARK_MS: 100, GUEST_SIZE: "8MB" };
let root;

beforeAll(async () => {
  root = await worker.deploy(variables);
});
afterAll(worker.stop);

const asleep = (guest) => until(async () => (await guest.probe()).alarm === null);
const names = async (api, kind) => (await api.list(kind)).map(({ metadata }) => metadata.name);

async function watch(api, kind) {
  const stream = Readable.fromWeb((await api.raw("GET", `${api.path(kind)}?watch`)).body);
  const lines = createInterface(stream)[Symbol.asyncIterator]();
  async function next() {
    const { value = "" } = await lines.next();
    return value.trim() ? JSON.parse(value) : undefined;
  }
  return { next, close: () => stream.destroy() };
}

test("a guest runs its controllers, then writes no row and sets no alarm, and leaves nothing when it is deleted", async () => {
  const guest = await createGuest(root, "plain", { nodes: 3 });
  expect(guest.server).toBe(`${await worker.origin()}/clusters/default/plain`);
  await guest.create(workload("Deployment", "web"));
  await until(async () => (await guest.get("Deployment", "web")).status.availableReplicas);
  expect(await root.list("Pod")).toEqual([]);
  expect((await guest.request("GET", "/metrics")).status).toBe(200);
  await asleep(guest);
  const { rowsWritten, alarmsSet } = await guest.probe("hibernate");
  expect(await names(guest, "Node")).toHaveLength(3);
  expect(await names(guest, "Pod")).not.toEqual([]);
  expect(await guest.probe()).toMatchObject({ rowsWritten, alarmsSet, alarm: null });

  await root.remove(guestKind, "plain");
  await until(async () => !(await root.get(guestKind, "plain")));
  expect((await guest.request("GET", "/api")).status).toBe(404);
  expect(await guest.probe()).toMatchObject({ isEmpty: true, alarm: null });
});

test("a fork of many pieces is one moment of a parent that keeps writing, with credentials of its own", async () => {
  const base = await createGuest(root, "base", { clock: "Virtual" });
  await base.create({ kind: "Secret", metadata: { name: "kept" }, stringData: { a: "b" } });
  for (let at = 0; at < 5; at++) await base.create(configMap(`large-${at}`, {}, { text: "é".repeat(450_000) }));
  let isForked = false;
  const writing = (async () => {
    for (let at = 0; !isForked; at++)
      await base.create({ kind: "ConfigMap", metadata: { name: `small-${at}`, labels: { small: "yes" } } });
  })();
  const fork = await createGuest(root, "fork", { from: { name: "base" } }).finally(() => {
    isForked = true;
  });
  await writing;
  expect((await fork.get("Secret", "kept")).data).toEqual({ a: btoa("b") });
  expect((await fork.get("ConfigMap", "large-4")).data.text).toHaveLength(450_000);
  const small = (await names(fork, "ConfigMap")).filter((name) => name.startsWith("small"));
  expect(small.toSorted()).toEqual(small.map((_, at) => `small-${at}`).sort());
  expect(await fork.list("ConfigMap", { labelSelector: "small" })).toHaveLength(small.length);
  expect((await fork.as(base.token).request("GET", "/api")).status).toBe(401);

  const revision = Number((await base.get("ConfigMap", "large-1")).metadata.resourceVersion);
  await base.remove("Secret", "kept");
  const earlier = await createGuest(root, "earlier", { from: { name: "base", revision } });
  expect(await names(earlier, "ConfigMap")).toEqual(["kube-root-ca.crt", "large-0", "large-1"]);
  expect((await earlier.get("Secret", "kept")).data).toEqual({ a: btoa("b") });
});

test("a held watch, the clock and faults outlast hibernation, and the watch ends with its guest", async () => {
  const guest = await createGuest(root, "watched", { clock: "Virtual" });
  const { now } = await guest.ok("POST", "/rowplane/v1/advance", { duration: "100h" });
  await guest.ok("POST", "/rowplane/v1/faults", { effect: 500, verb: "list", resource: "pods" });
  const events = await watch(guest, "Secret");
  for (const name of ["a", "b"]) {
    await until(async () => (await guest.probe()).parked === 1);
    await asleep(guest);
    await guest.probe("hibernate");
    await guest.create({ kind: "Secret", metadata: { name } });
    expect(await events.next()).toMatchObject({
      type: "ADDED",
      object: { metadata: { name, creationTimestamp: now } },
    });
  }
  expect((await guest.request("GET", guest.path("Pod"))).status).toBe(500);
  await until(async () => (await guest.probe()).parked === 1);
  await root.remove(guestKind, "watched");
  expect(await events.next()).toBeUndefined();
});

test("a CronJob of a guest that nobody asks runs when it is due, also after a deployment", async () => {
  const guest = await createGuest(root, "timed");
  await guest.create(cronJob("hourly", "0 * * * *"));
  await until(async () => (await guest.probe()).alarm % 3_600_000 === 0 && (await guest.probe()).alarm);
  await guest.remove("CronJob", "hourly");
  await guest.create(cronJob("soon", "@every 3s"));
  root = await worker.deploy(variables, "another");
  const probe = () => root.ok("POST", `/probe/state?guest=${guest.uid}`);
  await until(async () => (await probe()).rowsWritten > 20);
  const askedMs = Date.now();
  // The Worker may have moved to another port, which its administrator's first request has told it.
  await until(async () => (await root.get(guestKind, "timed")).status.server.startsWith(await worker.origin()));
  const [job] = await (await guestClient(root, "timed")).list("Job");
  expect(Date.parse(job.metadata.creationTimestamp)).toBeLessThanOrEqual(askedMs);
  await root.remove(guestKind, "timed");
});

test("a watch over a WebSocket is held too", async () => {
  const guest = await createGuest(root, "socket");
  const url = `${guest.server}${guest.path("Secret")}?watch`;
  const client = await openSocket(url, [tokenProtocol(guest.token), "base64.binary.k8s.io"]);
  await until(async () => (await guest.probe()).parked === 1);
  await guest.create({ kind: "Secret", metadata: { name: "a" } });
  expect(JSON.parse(await until(() => client.messages[0])).object.metadata.name).toBe("a");
  client.socket.close();
  await until(async () => (await guest.probe()).parked === 0);
});

test("a node's tunnel belongs to one cluster, and closes with its guest", async () => {
  const [one, two] = await Promise.all(["one", "two"].map((name) => createGuest(root, name)));
  const sockets = [];
  for (const [api, server] of [
    [one, one.server],
    [two, two.server],
    [root, await worker.origin()],
  ]) {
    sockets.push(await openTunnel(server, await tokenFor(api, "system:node:n", ["system:nodes"])));
  }
  for (const socket of sockets) await heartbeatOn(socket);
  const closed = once(sockets[0], "close");
  await root.remove(guestKind, "one");
  expect(String((await closed)[1])).toBe("the cluster has been deleted");
  for (const socket of sockets.slice(1)) await heartbeatOn(socket).then(() => socket.terminate());
});

test("a guest that is full or has lost its storage says so, and is not made anew", async () => {
  const guest = await createGuest(root, "small");
  let at = 0;
  await until(
    async () => (await guest.tryCreate(configMap(`c${at++}`, {}, { a: "x".repeat(900_000) }))).status === 507,
  );
  await until(async () => (await readiness(root, "small")).reason === "Full");
  for (const name of ["c0", "c1"]) await guest.remove("ConfigMap", name);
  await guest.create(configMap("fits"));
  await until(async () => (await readiness(root, "small")).reason === "Ready");

  await asleep(guest);
  await guest.probe("lose");
  expect((await guest.request("GET", "/api")).status).toBe(503);
  await until(async () => (await readiness(root, "small")).reason === "Damaged");
  expect(await guest.probe()).toMatchObject({ isEmpty: true, alarm: null });
});

test("without the binding the root works and guests name it, and with it and a domain they get host names", async () => {
  root = await worker.deploy(variables, "second", ["GUESTS"]);
  await Promise.all(["early", "dropped"].map((name) => askForGuest(root, name)));
  for (const name of ["early", "dropped", "two"])
    await until(async () => (await readiness(root, name))?.message.includes("no binding GUESTS"));
  await root.remove(guestKind, "dropped");
  await until(async () => !(await root.get(guestKind, "dropped")));
  root = await worker.deploy({ ...variables, GUEST_DOMAIN: "guests.test", ADVERTISE_ADDRESS: "root.test" }, "third");
  for (const name of ["early", "two"]) await until(async () => (await readiness(root, name)).status === "True");

  const { token } = await guestClient(root, "early");
  const host = "early--default.guests.test";
  await until(async () => (await root.get(guestKind, "early")).status.server === `https://${host}`);
  async function statusFor(bearer) {
    const headers = { host, authorization: `Bearer ${bearer}` };
    const [reply] = await once(get(`${await worker.origin()}/api/v1/pods`, { headers, agent: false }), "response");
    return reply.resume().statusCode;
  }
  expect([await statusFor(token), await statusFor(secrets.ADMIN_TOKEN)]).toEqual([200, 401]);
});
