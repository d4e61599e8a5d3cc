import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import Database from "better-sqlite3";
import { afterAll, beforeAll, expect, onTestFinished, test, vi } from "vitest";
import { AwakeGuest } from "../../functions/hosts/node/guests/awake.ts";
import { DueTimes } from "../../functions/hosts/node/guests/due-times.ts";
import { GuestPool, idle } from "../../functions/hosts/node/guests/pool.ts";
import { keyDigestOf } from "../../functions/maintenance/restore.ts";
import { guestIn } from "../../functions/model/guests.ts";
import { defaultCapacity, Shares } from "../../functions/registry/shares.ts";
import {
  account,
  binding,
  claimsOf,
  clientFor,
  requestToken,
  role,
  rule,
  secret,
  tokenFor,
  tokenSecret,
} from "../support/access.ts";
import { apiClient } from "../support/client.ts";
import { adminToken, testCluster } from "../support/cluster.ts";
import { accessIn, guestCluster, readiness } from "../support/guests.ts";
import { scratchFolder } from "../support/hosts.ts";
import { configMap, podTemplate, workload } from "../support/manifests.ts";

const usual = { ...idle };
beforeAll(() => void Object.assign(idle, { ms: 30, checkEveryMs: 10 }));
afterAll(() => void Object.assign(idle, usual));
const eventually = (read) => expect.poll(read, { timeout: 30_000, interval: 10 });

/** A root on a virtual clock, whose guests are real files and sleep within moments. */
async function setUp({ expectErrors, ...chosen } = {}) {
  const folder = scratchFolder(onTestFinished);
  const shares = new Shares(defaultCapacity);
  const settings = {
    rootUrl: "https://cluster.test",
    maxBytes: 1e9,
    callsOut: false,
    release: "1",
    root: {},
    ...chosen,
  };
  const pool = new GuestPool({ folder, settings, root: () => root.services, shares, takeTurn: async () => {} });
  const root = await testCluster({ guests: pool, shares, only: ["guests", "garbage-collector"], expectErrors });
  onTestFinished(() => pool.stop());
  const fetch = (request) => pool.fetch(request) ?? root.fetch(request);
  const client = (origin, token) => apiClient(fetch, token, root.services.catalog.builtIn, { origin });
  const settled = (name) => root.settle().then(() => root.get("GuestCluster", name));
  const fileOf = ({ metadata }) => join(folder, `${metadata.uid}.db`);

  async function make(name, spec) {
    const object = await root.create(guestCluster(name, spec));
    await eventually(async () => readiness(await settled(name))).toBe("Ready");
    const { server, token } = accessIn(await root.get("Secret", `${name}-kubeconfig`));
    const api = client(server, token);
    const isAsleep = () => !readdirSync(folder).includes(`${object.metadata.uid}.db-wal`);
    return {
      ...{ ...api, server, token, file: fileOf(object), isAsleep },
      as: (other) => client(server, other),
      control: (name, body = {}) => api.ok("POST", `/rowplane/v1/${name}`, body),
      sleep: () => eventually(isAsleep).toBe(true),
    };
  }
  async function remove(name) {
    await root.remove("GuestCluster", name);
    await eventually(() => root.advance(100).then(() => root.get("GuestCluster", name))).toBeUndefined();
  }
  const files = () => readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".db"));
  return { root, client, make, remove, settled, files, pool, settings };
}

/** Yields a function that lists the events so far, without bookmarks. */
async function watch(api, kind, query = "") {
  const reader = (await api.raw("GET", `${api.path(kind)}?watch&${query}`)).body
    .pipeThrough(new TextDecoderStream())
    .getReader();
  onTestFinished(() => reader.cancel());
  const events = [];
  let hasEnded = false;
  void (async () => {
    for (let step = await reader.read(); !step.done; step = await reader.read()) {
      const all = step.value.split("\n").flatMap((line) => (line.trim() ? JSON.parse(line) : []));
      events.push(...all.map(({ type, object }) => `${type} ${object.metadata.name ?? object.code ?? ""}`));
    }
    hasEnded = true;
  })();
  return () => [...events.filter((event) => !event.startsWith("BOOKMARK")), ...(hasEnded ? ["end"] : [])];
}

test("a URL names a guest by its path, or by a host name under the domain", () => {
  const urls = {
    "https://root.test/clusters/team/pr-1/api?a=b": "team pr-1 https://root.test/api?a=b",
    "https://root.test/clusters/team/pr-1?a=b": "team pr-1 https://root.test/?a=b",
    "https://PR-1--a--b.guests.test:6443/clusters/x/y": "a--b pr-1 https://PR-1--a--b.guests.test:6443/clusters/x/y",
    "https://pr-1--team.other.test/api": undefined,
    "https://root.test/clusters/team": undefined,
    "https://root.test/clusters/team/pr-1.x/api": undefined,
  };
  for (const [url, expected] of Object.entries(urls)) {
    const found = guestIn(url, "guests.test");
    expect(found && `${found.namespace} ${found.name} ${found.url}`, url).toBe(expected);
  }
});

test("a guest is a whole cluster that keeps its objects, its clock and its faults while it sleeps", async () => {
  const { root, make, remove, settled, files } = await setUp({ domain: "guests.test" });
  const guest = await make("pr-1", { nodes: 2, clock: "Virtual" });
  expect(guest.server).toBe("https://pr-1--default.guests.test");
  await guest.create(workload("Deployment", "web", { replicas: 2 }));
  const { now } = await guest.control("advance", { duration: "48h" });
  await guest.control("faults", { effect: "500", verb: "list", resource: "pods" });
  await guest.sleep();
  expect((await settled("pr-1")).status).toMatchObject({
    sizeBytes: expect.any(Number),
    lastUsedTime: expect.any(String),
  });

  expect((await guest.request("GET", guest.path("Pod"))).status).toBe(500);
  await guest.sleep();
  expect([(await guest.list("Pod")).length, await guest.control("settle")]).toEqual([2, { now }]);
  expect((await guest.tryCreate(guestCluster("inner"))).status).toBe(404);

  await remove("pr-1");
  expect([files(), await root.list("Secret", {}, "")]).toEqual([[], []]);
  expect((await guest.request("GET", "/api")).body.message).toBe("there is no guest cluster default/pr-1");
});

test("no credential of one cluster opens any route of another: root, sibling, fork or later namesake", async () => {
  const { root, client, make, remove } = await setUp();
  async function credentialsOf(api, admin) {
    await api.tryCreate(account("robot"));
    await api.tryCreate(binding("robot", "ClusterRole/cluster-admin", ["User/system:serviceaccount:default:robot"]));
    const tokens = [
      admin,
      await tokenFor(api, "ann", ["system:masters"]),
      (await requestToken(api, "robot")).body.status.token,
    ];
    for (const token of tokens) expect((await api.as(token).request("GET", api.path("Secret"))).status).toBe(200);
    return tokens;
  }
  const guestWith = async (name, spec) => {
    const api = await make(name, spec);
    return { server: api.server, tokens: await credentialsOf(api, api.token) };
  };
  const earlier = await guestWith("a");
  await remove("a");
  const all = [{ server: "https://cluster.test", tokens: await credentialsOf(root, adminToken) }];
  for (const [name, spec] of [["a"], ["b"], ["fork", { from: { name: "a" } }]]) all.push(await guestWith(name, spec));

  const patterns = root.routes.map(
    ({ method, path }) => `${method === "ALL" ? "GET" : method} ${path.replace(/:\w+(\{.*?\})?|\*/g, "x")}`,
  );
  const resources = ["GET", "POST", "DELETE"].map((method) => `${method} /api/v1/namespaces/default/secrets`);
  const routes = [...new Set([...patterns, ...resources])];
  expect(routes.length).toBeGreaterThan(20);
  const unrefused = new Set();
  for (const target of all) {
    for (const token of [earlier, ...all].flatMap((each) => (each === target ? [] : each.tokens))) {
      const ask = async (route) =>
        (await client(target.server, token).request(...route.split(" "))).status === 401 || unrefused.add(route);
      await Promise.all(routes.map(ask));
    }
  }
  // Health checks and the version need no credentials at all.
  expect([...unrefused].filter((route) => !/^GET \/(health|live|ready)z/.test(route))).toEqual(["GET /version"]);
});

test("a fork has its parent's objects under keys of its own, and neither its tokens nor its history", async () => {
  const { root, make } = await setUp();
  const base = await make("base", { nodes: 1, clock: "Virtual" });
  await base.create(secret("password", { value: btoa("old") }));
  await base.patch("Secret", "password", { data: { value: btoa("new") } });
  await base.create(tokenSecret("legacy", "default"));
  await base.ok("POST", base.path("Token"), { metadata: { finalizers: ["example.test/keep"] }, spec: { user: "ann" } });
  const { now } = await base.control("advance", { duration: "10m" });
  const held = async (api) => atob((await api.get("Secret", "legacy")).data.token);

  const fork = await make("fork", { from: { name: "base" } });
  const { data, metadata } = await fork.get("Secret", "password");
  expect([atob(data.value), await fork.list("Token"), await fork.control("settle")]).toEqual(["new", [], { now }]);
  const [parents, own] = [await held(base), await held(fork)];
  expect(claimsOf(own).sub).toBe(claimsOf(parents).sub);
  const statusOf = async (api, token) => (await api.as(token).request("GET", "/api")).status;
  expect([await statusOf(fork, own), await statusOf(fork, parents), await statusOf(base, own)]).toEqual([
    200, 401, 401,
  ]);
  await eventually(await watch(fork, "Secret", `resourceVersion=${metadata.resourceVersion - 1}`)).toEqual([
    "ERROR 410",
    "end",
  ]);
  await fork.remove("Secret", "password");
  expect(await base.get("Secret", "password")).toBeDefined();

  await root.create(role("maker", [rule("create", "guestclusters", { apiGroups: ["rowplane.dev"] })]));
  await root.create(binding("maker", "Role/maker", ["User/ann"]));
  const forking = (api, from) => api.tryCreate(guestCluster("copy", { from: { name: from } }));
  expect((await forking(await clientFor(root, "ann"), "base")).body.message).toMatch(/"base-kubeconfig" is forbidden/);
  expect((await forking(root, "none")).body.message).toMatch(/there is no guest "none"/);
});

test("a watch outlasts its guest's sleep, misses nothing, and ends with its user's right or by a fault", async () => {
  const { make, remove } = await setUp();
  const guest = await make("a");
  await guest.create(binding("ann", "ClusterRole/cluster-admin", ["User/ann"]));
  const selected = "labelSelector=seen&allowWatchBookmarks=true";
  const [admins, anns] = [
    await watch(guest, "ConfigMap", selected),
    await watch(await clientFor(guest, "ann"), "ConfigMap", selected),
  ];
  const [secrets, pods] = [await watch(guest, "Secret"), await watch(guest, "Pod")];
  for (const name of ["first", "second"]) {
    await guest.sleep();
    await guest.create(configMap(name, { labels: { seen: "" } }));
    await eventually(() => [admins().at(-1), anns().at(-1)]).toEqual(Array(2).fill(`ADDED ${name}`));
  }
  await guest.sleep();
  await guest.remove("RoleBinding", "ann");
  await eventually(anns).toEqual(["ADDED first", "ADDED second", "ERROR 403", "end"]);
  await guest.sleep();
  expect(await guest.control("faults", { effect: "expire", resource: "secrets" })).toEqual({ endedWatches: 1 });
  await eventually(secrets).toEqual(["ERROR 410", "end"]);
  await guest.sleep();
  await remove("a");
  await eventually(() => [admins(), pods()]).toEqual([["ADDED first", "ADDED second", "end"], ["end"]]);
});

test("a held watch ends at its timeout, and when its token expires", async () => {
  const { make } = await setUp();
  const guest = await make("a");
  const expirationTimestamp = new Date(Date.now() + 3_600_000).toISOString();
  const brief = guest.as(await tokenFor(guest, "ann", ["system:masters"], { expirationTimestamp }));
  vi.useFakeTimers({ toFake: ["Date", "setTimeout", "clearTimeout"], shouldAdvanceTime: true, advanceTimeDelta: 5 });
  onTestFinished(() => void vi.useRealTimers());
  const [timed, expiring] = [
    await watch(guest, "Pod", "timeoutSeconds=600"),
    await watch(brief, "Pod", "timeoutSeconds=9000"),
  ];
  await guest.sleep();
  await vi.advanceTimersByTimeAsync(700_000);
  expect([timed(), expiring(), guest.isAsleep()]).toEqual([["end"], [], true]);
  await vi.advanceTimersByTimeAsync(3_000_000);
  await eventually(expiring).toEqual(["ERROR 401", "end"]);
});

test("a guest that is only read when its CronJob is due still runs it", async () => {
  const { make } = await setUp();
  const guest = await make("a");
  vi.useFakeTimers({
    toFake: ["Date", "setTimeout", "clearTimeout"],
    shouldAdvanceTime: true,
    now: Date.UTC(2100, 0, 1, 0, 1),
  });
  onTestFinished(() => void vi.useRealTimers());
  const jobTemplate = { spec: { template: podTemplate({}, { restartPolicy: "Never" }) } };
  await guest.create({
    apiVersion: "batch/v1",
    kind: "CronJob",
    metadata: { name: "a" },
    spec: { schedule: "@hourly", jobTemplate },
  });
  await guest.sleep();
  keepAwake();
  expect(await guest.list("Job")).toEqual([]);
  await vi.advanceTimersByTimeAsync(3_600_000);
  await eventually(() => guest.list("Job")).toHaveLength(1);
});

test("a guest that is full or damaged fails alone, with the cause on its object", async () => {
  const { make, settled } = await setUp({ maxBytes: 2e6 });
  const [full, damaged, sound] = [await make("full"), await make("damaged"), await make("sound")];
  const statuses = [];
  for (const name of "abcd")
    statuses.push((await full.tryCreate(configMap(name, {}, { data: "x".repeat(700_000) }))).status);
  expect(statuses).toEqual([201, 201, 201, 507]);
  await eventually(async () => readiness(await settled("full"))).toBe("Full");
  await full.remove("ConfigMap", "a");
  await full.create(configMap("small"));
  await eventually(async () => readiness(await settled("full"))).toBe("Ready");

  const whole = readFileSync(damaged.file);
  for (const bytes of [Buffer.alloc(0), Buffer.alloc(8192, 7), Buffer.from(whole).fill(7, 8192)]) {
    await damaged.sleep();
    writeFileSync(damaged.file, bytes);
    expect((await damaged.request("GET", damaged.path("Namespace"))).status).toBe(503);
    expect(readiness(await settled("damaged"))).toBe("Damaged");
    expect(await sound.list("Namespace")).toHaveLength(4);
  }
  writeFileSync(damaged.file, whole);
  expect(await damaged.list("Namespace")).toHaveLength(4);
  await eventually(async () => readiness(await settled("damaged"))).toBe("Ready");
});

test("only a request with credentials puts off deleteAfterIdle, and storage goes even without its finalizer", async () => {
  const { root, make, settled, files } = await setUp();
  const guest = await make("a", { deleteAfterIdle: "1h" });
  await root.advance(3_000_000);
  await guest.list("Pod");
  await guest.sleep();
  await root.advance(3_500_000);
  for (const path of ["/readyz", "/api"]) await guest.as("wrong").request("GET", path);
  await guest.sleep();
  expect(readiness(await settled("a"))).toBe("Ready");
  await root.advance(200_000);
  expect(await root.get("GuestCluster", "a")).toBeUndefined();

  await make("b");
  await root.remove("GuestCluster", "b");
  await root.patch("GuestCluster", "b", { metadata: { finalizers: null } });
  await eventually(() => root.advance(100).then(files)).toEqual([]);
});

function keepAwake() {
  const { ms } = idle;
  idle.ms = Number.POSITIVE_INFINITY;
  onTestFinished(() => void Object.assign(idle, { ms }));
}

test("a shorter deleteAfterIdle deletes no guest that is in use", async () => {
  const { root, make, settled } = await setUp();
  const guest = await make("a", { deleteAfterIdle: "1h" });
  keepAwake();
  await guest.list("Pod");
  await eventually(async () => (await settled("a")).status.lastUsedTime).toBeDefined();
  await root.advance(50_000);
  await guest.list("Pod");
  await root.patch("GuestCluster", "a", { spec: { deleteAfterIdle: "10s" } });
  for (let uses = 0; uses < 3; uses++) {
    await root.advance(8000);
    await guest.list("Pod");
    await eventually(async () => Date.parse((await settled("a")).status.lastUsedTime)).toBe(root.services.clock.now());
  }
  await root.advance(13_000);
  expect(await root.get("GuestCluster", "a")).toBeUndefined();
});

test("a fault that was used just before the root stops stays used", async () => {
  const { make, pool } = await setUp();
  const guest = await make("a");
  await guest.control("faults", { effect: "500", verb: "list", resource: "pods" });
  expect((await guest.request("GET", guest.path("Pod"))).status).toBe(500);
  await pool.stop();
  const database = new Database(guest.file);
  const saved = database.prepare("select progress from cursors where name = '@guest'").pluck().get();
  database.close();
  expect(JSON.parse(saved).faults.waiting).toEqual([]);
});

test("a full guest still serves after an upgrade that has system objects for it", async () => {
  const { make, settled, settings } = await setUp({ maxBytes: 2e6 });
  const guest = await make("a", { nodes: 1 });
  await guest.remove("Node", "sim-1");
  for (const name of "abc") await guest.create(configMap(name, {}, { data: "x".repeat(700_000) }));
  await guest.sleep();
  settings.release = "2";
  expect(await guest.list("Node")).toEqual([]);
  expect(readiness(await settled("a"))).toBe("Full");
  await guest.remove("ConfigMap", "a");
  await guest.sleep();
  expect(await guest.list("Node")).toHaveLength(1);
});

test("a guest that never settles can be deleted, and lets the root stop", async () => {
  const { make, remove, pool } = await setUp();
  const guests = [await make("a"), await make("b")];
  const { close } = AwakeGuest.prototype;
  const working = new Map();
  const spies = [
    vi.spyOn(AwakeGuest.prototype, "prepareToSleep").mockImplementation(function () {
      return new Promise((resolve) => working.set(this, resolve));
    }),
    vi.spyOn(AwakeGuest.prototype, "close").mockImplementation(function () {
      working.get(this)?.();
      return close.call(this);
    }),
  ];
  onTestFinished(() => spies.forEach((spy) => void spy.mockRestore()));
  for (const guest of guests) await guest.list("Pod");
  await eventually(() => working.size).toBe(2);
  await remove("a");
  await pool.stop();
  expect(guests[1].isAsleep()).toBe(true);
});

test("due times that cannot be read leave no rejection behind", async () => {
  const { make } = await setUp({ expectErrors: true });
  const earliest = vi.spyOn(DueTimes.prototype, "earliest").mockImplementation(() => {
    throw new Error("disk I/O error");
  });
  onTestFinished(() => earliest.mockRestore());
  expect(await (await make("a")).list("Pod")).toEqual([]);
  expect(earliest).toHaveBeenCalled();
});

test("a fork from the past has the objects and the time of then, and none of that day's tokens", async () => {
  const { root, make, settled } = await setUp();
  const base = await make("base", { clock: "Virtual" });
  const token = await tokenFor(base, "ann");
  const { metadata } = await base.create(secret("password", { value: btoa("old") }));
  const then = await base.control("settle");
  await base.control("advance", { duration: "10m" });
  await base.patch("Secret", "password", { data: { value: btoa("new") } });
  await base.remove("Token", "");
  for (const [name, past] of Object.entries({ a: { revision: metadata.resourceVersion }, b: { time: then.now } })) {
    const fork = await make(name, { from: { name: "base", ...past } });
    expect([atob((await fork.get("Secret", "password")).data.value), await fork.control("settle")]).toEqual([
      "old",
      then,
    ]);
    expect([await fork.list("Token"), (await fork.as(token).request("GET", "/api")).status]).toEqual([[], 401]);
  }

  await root.create(guestCluster("early", { from: { name: "base", time: "2001-01-01T00:00:00Z" } }));
  await eventually(async () => readiness(await settled("early"))).toMatch(/OutsideWindow/);
  const copyTo = vi.spyOn(AwakeGuest.prototype, "copyTo");
  onTestFinished(() => copyTo.mockRestore());
  await root.advance(60_000);
  expect(copyTo).not.toHaveBeenCalled();
  for (const from of [{ revision: "latest" }, { revision: 5, time: then.now }]) {
    expect((await root.tryCreate(guestCluster("wrong", { from: { name: "base", ...from } }))).status).toBe(422);
  }
});

test("a fork reads the Secrets of a parent whose key was rotated while the fork waited", async () => {
  const { root, make } = await setUp();
  const base = await make("base");
  const old = atob((await root.list("Secret", {}, "kube-system"))[0].data["cluster-key"]);
  const install = (clusterKey) =>
    base.request("POST", "/rowplane/v1/rotate/keys", { keyDigest: keyDigestOf(old), clusterKey });
  expect((await install(`${old}@${"x".repeat(10_000)}`)).status).toBe(400);

  const copyTo = vi.spyOn(AwakeGuest.prototype, "copyTo").mockImplementation(async function (...given) {
    copyTo.mockRestore();
    await install(`${"n".repeat(43)},${old}`);
    await base.create(secret("password", { value: btoa("new") }));
    return this.copyTo(...given);
  });
  const fork = await make("fork", { from: { name: "base" } });
  expect((await fork.get("Secret", "password")).data).toEqual({ value: btoa("new") });
});

test("a guest calls no URL, takes no Secret that is not its own, and is refused when its spec is wrong", async () => {
  const { root, make, settled } = await setUp();
  const guest = await make("a");
  const rules = [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["configmaps"] }];
  const webhook = {
    name: "a.example.test",
    clientConfig: { url: "https://hook.invalid/" },
    sideEffects: "None",
    rules,
  };
  await guest.create({
    ...{
      apiVersion: "admissionregistration.k8s.io/v1",
      kind: "ValidatingWebhookConfiguration",
      metadata: { name: "a" },
    },
    webhooks: [{ ...webhook, admissionReviewVersions: ["v1"] }],
  });
  expect((await guest.tryCreate(configMap("a"))).body.message).toContain("--guests-call-out");

  await root.create(secret("b-kubeconfig", { value: btoa("mine") }));
  await root.create(guestCluster("b"));
  await eventually(async () => readiness(await settled("b"))).toBe("SecretTaken");
  await root.remove("Secret", "b-kubeconfig");
  expect(readiness(await settled("b"))).toBe("Ready");

  const wrong = { "a--b": {}, nodes: { nodes: 1001 }, clock: { clock: "Slow" }, idle: { deleteAfterIdle: "soon" } };
  for (const [name, spec] of Object.entries(wrong))
    expect((await root.tryCreate(guestCluster(name, spec))).status, name).toBe(422);
  // kubectl apply sends a change in this form.
  const strategic = { "content-type": "application/strategic-merge-patch+json" };
  const change = { spec: { deleteAfterIdle: "1h" } };
  const { body } = await root.request("PATCH", root.path("GuestCluster", "a"), change, strategic);
  expect(body.spec).toMatchObject(change.spec);
  await expect(root.patch("GuestCluster", "a", { spec: { nodes: 2 } })).rejects.toThrow("spec.nodes");
});
