import { X509Certificate } from "node:crypto";
import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { afterAll, expect, test, vi } from "vitest";
import { encryptedSecrets } from "../../functions/access/encryption.ts";
import { Keyring } from "../../functions/access/keyring.ts";
import { maxSimulatedNodes } from "../../functions/hosts/worker/budgets.ts";
import { socketCaps } from "../../functions/hosts/worker/web-sockets.ts";
import { csr, decideOn, signingRequest } from "../support/certificates.ts";
import { memoryDriver, testCluster } from "../support/cluster.ts";
import { convertServers, servers } from "../support/conversion.ts";
import { customClient } from "../support/definitions.ts";
import { configMap, pod, workload } from "../support/manifests.ts";
import { checks, enforce, on } from "../support/policies.ts";
import { openSocket, tokenProtocol } from "../support/web-sockets.ts";
import { localWorker, secrets } from "../support/worker.ts";
import { heldWebhook } from "./held-webhook.ts";

const eventually = (read) => expect.poll(read, { timeout: 30_000 });

const webhook = heldWebhook();
const converterUrl = "https://converter.example.test/";
const worker = localWorker(async (request) =>
  request.url.startsWith(converterUrl) ? Response.json(convertServers(await request.json())) : webhook.answer(request),
);

/** The running deployment, if it has no settings of its own. */
let plain;

async function deploy(...settings) {
  const api = await worker.deploy(...settings);
  plain = settings.length === 0 ? api : undefined;
  return api;
}

/** For a test that needs no new isolate. */
const running = async () => plain ?? deploy();

const probe = (api, name) => api.ok("POST", `/probe/${name}`);
const cron = (api) => api.ok("GET", "/cdn-cgi/handler/scheduled");

async function watch(api, kind, query = "") {
  const response = await api.raw("GET", `${api.path(kind)}?watch${query}`);
  const stream = Readable.fromWeb(response.body);
  const lines = createInterface(stream)[Symbol.asyncIterator]();
  return { next: async () => JSON.parse((await lines.next()).value), close: () => stream.destroy() };
}

afterAll(worker.stop);

test("without an admin token every request is refused", async () => {
  const api = await deploy({ ADMIN_TOKEN: "" });
  for (const path of ["/healthz", "/version", "/api/v1/pods"]) {
    const { status, body } = await api.request("GET", path, undefined, { authorization: "Bearer " });
    expect([status, body.message]).toEqual([401, "Unauthorized: the secret ADMIN_TOKEN is not set"]);
  }
});

test("as many simulated nodes as a Worker takes are made within one request's queries, and more are refused", async () => {
  const driver = memoryDriver();
  const batches = [vi.spyOn(driver, "read"), vi.spyOn(driver, "write")];
  await testCluster({ driver, settings: { nodes: maxSimulatedNodes } });
  expect(batches.flatMap(({ mock }) => mock.calls).length).toBeLessThan(900);
  const { status, body } = await (await deploy({ NODES: maxSimulatedNodes + 1 })).request("GET", "/readyz");
  expect([status, body.message]).toEqual([503, expect.stringContaining("NODES must be a whole number up to 400")]);
});

test("racing first requests find the system objects, which a new isolate does not make again", async () => {
  let api = await deploy({ HISTORY: "1s", STORY: "1s" });
  for (const nodes of await Promise.all([1, 2, 3].map(() => api.list("Node")))) expect(nodes).toHaveLength(2);
  await api.remove("Node", "sim-2");
  api = await deploy({ HISTORY: "1s", STORY: "1s" });
  expect(await api.list("Node")).toHaveLength(1);
  api = await deploy({ HISTORY: "1s", STORY: "1s" }, "second");
  expect(await api.list("Node")).toHaveLength(2);
});

test("once its history is pruned an idle cluster has no alarm, and the cron trigger only reads", async () => {
  const api = await deploy({ HISTORY: "1s", STORY: "1s" });
  await eventually(async () => (await probe(api, "state")).alarm).toBe(null);
  await cron(api);
  await eventually(async () => (await probe(api, "state")).alarm).toBe(null);
  const before = await probe(api, "state");
  await cron(api);
  const after = await probe(api, "state");
  expect(after.batches).toBeGreaterThan(before.batches);
  expect(after).toMatchObject({ alarm: null, rowsWritten: before.rowsWritten });
});

test("built-in reconcilers and a user's own run in as many alarms as their budget takes", async () => {
  const api = await deploy({ QUERIES: 10 });
  await api.create(configMap("asks", { labels: { answer: "wanted" } }));
  await api.create(workload("Deployment", "web", { replicas: 20 }));
  await eventually(async () => (await api.get("Deployment", "web")).status.availableReplicas).toBe(20);
  await eventually(async () => (await api.get("ConfigMap", "asks")).data?.answer).toBe("given");
  expect((await probe(api, "state")).mostInOneAlarm).toBeLessThan(40);
});

test("watches are sent the changes with their wake-up, and read nothing for them", async () => {
  const api = await deploy();
  await api.create(configMap("first", { labels: { watched: "yes" } }));
  const watches = await Promise.all(
    Array.from({ length: 10 }, () => watch(api, "ConfigMap", "&labelSelector=watched")),
  );
  const nextNames = async () =>
    (await Promise.all(watches.map(({ next }) => next()))).map(({ object }) => object.metadata.name);
  await nextNames();
  await api.create(configMap("second", { labels: { watched: "yes" } }));
  await nextNames();

  const before = await probe(api, "state");
  await api.create(configMap("third", { labels: { watched: "yes" } }));
  expect(await nextNames()).toEqual(Array(10).fill("third"));
  expect((await probe(api, "state")).workerBatches - before.workerBatches).toBeLessThan(10);
  for (const { close } of watches) close();
  await api.create(configMap("fourth", { labels: { watched: "yes" } }));
});

test("after the Durable Object has hibernated, its watches are still fed", async () => {
  const api = await deploy();
  const { next, close } = await watch(api, "Secret");
  await probe(api, "hibernate");
  await api.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "late" }, stringData: { a: "b" } });
  expect(await next()).toMatchObject({ type: "ADDED", object: { data: { a: "Yg==" } } });
  expect((await probe(api, "state")).messagesSent).toBeGreaterThan(0);
  close();
});

test("a watch that has used up its queries ends cleanly", async () => {
  const api = await deploy({ QUERIES: 10 });
  const response = await api.raw("GET", `${api.path("ConfigMap")}?watch&labelSelector=spending`);
  let lines;
  const ended = response.text().then((text) => {
    lines = text.trim().split("\n");
  });
  // Each time that the Durable Object forgets its place, the watch hears of a gap, which it fills with a query.
  for (let round = 0; round < 15 && !lines; round++) {
    await api.create(configMap(`spending-${round}`, { labels: { spending: "" } }));
    await api.create({ apiVersion: "v1", kind: "Secret", metadata: { name: `unrelated-${round}` } });
    await probe(api, "forget");
  }
  await ended;
  expect(lines.length).toBeLessThan(15);
  expect(lines.map((line) => JSON.parse(line).object.metadata.name)).toEqual(lines.map((_, at) => `spending-${at}`));
});

test("when a ring is lost, the cron trigger does the work", async () => {
  const api = await deploy();
  await cron(api);
  await probe(api, "deafen");
  await api.create(workload("ReplicaSet", "unheard", { replicas: 1 }));
  expect(await api.list("Pod", { labelSelector: "app=unheard" })).toEqual([]);
  await cron(api);
  await eventually(() => api.list("Pod", { labelSelector: "app=unheard" })).toHaveLength(1);
});

test("while a reconciler waits for a webhook the alarm does other work, and goes on once it answers", async () => {
  const api = await deploy();
  const ready = async (name) => (await api.get("ReplicaSet", name)).status.readyReplicas;
  await api.create(webhook.configuration);
  await probe(api, "deafen");
  await api.create(workload("ReplicaSet", "held", { replicas: 1 }));
  // A version's first request waits for the same call as the cron trigger does.
  await cron(api);
  await probe(api, "deafen");
  await webhook.called;
  await api.create(workload("ReplicaSet", "free", { replicas: 1 }));
  await eventually(() => ready("free")).toBe(1);
  expect(await ready("held")).toBeUndefined();
  webhook.release();
  await eventually(() => ready("held")).toBe(1);
});

test("a policy judges clients and controllers, with its parameter and the authorizer", async () => {
  const api = await running();
  await api.create(configMap("rules", {}, { banned: "banned" }));
  const rules = checks(
    "object.metadata.labels.app != params.data.banned",
    "authorizer.path('/x').check('get').allowed()",
  );
  const spec = { ...on("pods", "CREATE"), paramKind: { apiVersion: "v1", kind: "ConfigMap" }, ...rules };
  const made = await enforce(api, "apps", spec, { paramRef: { name: "rules", parameterNotFoundAction: "Deny" } });
  const refusal = expect.stringContaining("ValidatingAdmissionPolicy 'apps' with binding 'apps' denied request");
  expect((await api.tryCreate(pod("alone", {}, { labels: { app: "banned" } }))).body.message).toEqual(refusal);
  for (const name of ["banned", "welcome"]) await api.create(workload("ReplicaSet", name, { replicas: 2 }));
  const statusOf = async (name) => (await api.get("ReplicaSet", name)).status;
  await eventually(() => statusOf("banned")).toMatchObject({ replicas: 0, conditions: [{ message: refusal }] });
  await eventually(() => statusOf("welcome")).toMatchObject({ readyReplicas: 2 });
  for (const { kind } of made) await api.remove(kind, "apps");
  await api.remove("ReplicaSet", "banned");
});

test("a webhook converts for writes, lists and watches", async () => {
  const api = await running();
  const defined = servers({ url: converterUrl });
  await api.create(defined);
  const [v1, v2] = ["v1", "v2"].map((version) => customClient(api, defined, version));
  await eventually(async () => (await v2.post("a", { spec: { host: "a", port: "1" } })).status).toBe(201);
  expect((await v1.read("a")).body.spec).toEqual({ hostPort: "a:1" });
  const { next, close } = await watch(api, v2.kind);
  await v1.post("b", { spec: { hostPort: "b:2" } });
  const converted = [{ spec: { host: "a" } }, { spec: { host: "b" } }];
  expect([(await next()).object, (await next()).object]).toMatchObject(converted);
  expect(await api.list(v2.kind)).toMatchObject(converted);
  close();
});

test("an approved certificate request fails, with the reason", async () => {
  const api = await running();
  await api.create((await signingRequest("ann", "kube-apiserver-client", "CN=ann")).object);
  await decideOn(api, "ann");
  await eventually(async () => (await api.get(csr, "ann")).status.conditions[1]?.reason).toBe("SignerUnavailable");
});

test("an observe that never resolves holds up only its key, and is named", async () => {
  const api = await running();
  await api.create(configMap("hung", { labels: { answer: "never" } }));
  await api.create(configMap("after-hung", { labels: { answer: "wanted" } }));
  await api.create(workload("ReplicaSet", "beside-hung", { replicas: 1 }));
  await eventually(async () => (await api.get("ConfigMap", "after-hung")).data).toEqual({ answer: "given" });
  await eventually(async () => (await api.get("ReplicaSet", "beside-hung")).status.readyReplicas).toBe(1);
  await eventually(() => api.ok("GET", "/readyz?verbose")).toContain("[!]reconciler answers is stuck");
  await api.ok("DELETE", api.path("ConfigMap", "hung"));
});

test("Secrets that Node encrypted are read, and one of 1 MiB can be labelled while reconcilers go on", async () => {
  const api = await deploy();
  const data = { key: Buffer.alloc(2 ** 20, 7).toString("base64") };
  await api.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "large" }, data });
  const database = await worker.database();
  const key = "secrets/default/large";
  const stored = await database.prepare("select body from objects where key = ?").bind(key).first("body");
  const codec = encryptedSecrets(new Keyring(secrets.CLUSTER_KEY));
  const again = codec.encode(key, codec.decode(key, stored));
  await database.prepare("update objects set body = ? where key = ?").bind(again, key).run();
  expect((await api.patch("Secret", "large", { metadata: { labels: { a: "b" } } })).data.key === data.key).toBe(true);
  await api.create({ apiVersion: "v1", kind: "Namespace", metadata: { name: "after-large" } });
  const account = "/api/v1/namespaces/after-large/serviceaccounts/default";
  await eventually(async () => (await api.raw("GET", account)).status).toBe(200);
});

async function watchOverSocket(query) {
  const url = `${await worker.origin()}/api/v1/namespaces/default/configmaps?watch&${query}`;
  const opened = await openSocket(url, [tokenProtocol(secrets.ADMIN_TOKEN), "x"]);
  return { ...opened, events: () => opened.messages.map((text) => JSON.parse(text)) };
}

test("a watch over a WebSocket takes its token from a subprotocol, and ends if its client talks too much", async () => {
  const api = await running();
  const { socket, events, closed } = await watchOverSocket("fieldSelector=metadata.name=on-socket");
  expect(socket.protocol).toBe("x");
  await api.create(configMap("on-socket"));
  await eventually(() => events().length).toBe(1);
  await api.remove("ConfigMap", "on-socket");
  await eventually(() => events().map(({ type }) => type)).toEqual(["ADDED", "DELETED"]);
  socket.send("x".repeat(70_000));
  expect(await closed).toBe(1009);
  expect(await (await watchOverSocket("timeoutSeconds=1")).closed).toBe(1000);
});

test("a WebSocket is closed past its cap, with a 410 if its client could not resume", async () => {
  const api = await running();
  const { resourceVersion } = (await api.create(configMap("before-large"))).metadata;
  const count = Math.ceil(socketCaps.each / 1e6) + 1;
  for (let at = 0; at < count; at++) {
    await api.create(configMap(`large-${at}`, { labels: { large: "" } }, { text: "x".repeat(1e6) }));
  }
  const changes = await watchOverSocket(`labelSelector=large&resourceVersion=${resourceVersion}`);
  expect([await changes.closed, changes.events().map(({ type }) => type)]).toEqual([
    1013,
    Array(count - 1).fill("ADDED"),
  ]);
  const state = await watchOverSocket("labelSelector=large");
  expect([await state.closed, state.events().at(-1).object.code]).toEqual([1013, 410]);
  for (let at = 0; at < count; at++) await api.remove("ConfigMap", `large-${at}`);
});

test("without an authority of its own, pods and token Secrets get the public roots of Cloudflare's certificates", async () => {
  let api = await deploy({ CA_CERTIFICATE: "own" }, "own-authority");
  const metadata = { name: "token", annotations: { "kubernetes.io/service-account.name": "default" } };
  await api.create({ apiVersion: "v1", kind: "Secret", type: "kubernetes.io/service-account-token", metadata });
  const inSecret = async () => atob((await api.get("Secret", "token")).data?.["ca.crt"] ?? "");
  await eventually(inSecret).toBe("own");
  await eventually(async () => (await api.get("ConfigMap", "kube-root-ca.crt")).data["ca.crt"]).toBe("own");

  api = await deploy({}, "public-authority");
  await eventually(inSecret).not.toBe("own");
  const bundle = (await api.get("ConfigMap", "kube-root-ca.crt")).data["ca.crt"];
  expect(await inSecret()).toBe(bundle);
  const subjects = bundle.split(/(?=-----BEGIN)/).map((pem) => new X509Certificate(pem).subject);
  for (const root of ["ISRG Root X1", "GTS Root R4", "SSL.com TLS ECC Root CA 2022", "USERTrust ECC"]) {
    expect(subjects.join()).toContain(root);
  }
  expect(bundle.length).toBeLessThan(50_000);
});

test("a deployment without SERVICE_CIDR keeps the range, and one that conflicts is named", async () => {
  const web = { apiVersion: "v1", kind: "Service", metadata: { name: "web" }, spec: { ports: [{ port: 80 }] } };
  await (await deploy({ SERVICE_CIDR: "10.50.0.0/24" }, "with-range")).list("Service");
  expect((await (await deploy({}, "without-range")).create(web)).spec.clusterIP).toMatch(/^10\.50\.0\./);
  const { status, body } = await (await deploy({ SERVICE_CIDR: "10.51.0.0/24" }, "other")).request("GET", "/readyz");
  expect([status, body.message]).toEqual([503, expect.stringContaining("is 10.50.0.0/24 and cannot become")]);
});
