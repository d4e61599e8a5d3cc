import { expect, onTestFinished, test, vi } from "vitest";
import { joinNodes } from "../cost/fleet.ts";
import { meteredWorker, withoutD1 } from "../cost/metered-worker.ts";
import { account, binding, boundTo, clientFor, requestToken, role, rule } from "../support/access.ts";
import { configMap, microTime, pod } from "../support/manifests.ts";
import { brief, openWatch } from "../support/reads.ts";

function startWorker() {
  const worker = meteredWorker(withoutD1);
  onTestFinished(worker.stop);
  /** In steps, since a watch sets each timer from the last. */
  async function pass(seconds) {
    for (let passed = 0; passed < seconds; passed += 5) await worker.advance(5000);
  }
  /** What a watch that starts now is sent, without bookmarks. It returns after the watch's first check. */
  async function follow(client, path, query = {}) {
    const { resourceVersion } = (await worker.ok("GET", "/api/v1/namespaces")).metadata;
    const watch = await openWatch(client, path, { ...query, resourceVersion, allowWatchBookmarks: true });
    const seen = [];
    void watch.until((event) => void (event.type !== "BOOKMARK" && seen.push(brief(event))));
    await pass(10);
    return seen;
  }
  function lose(what) {
    const { fetch } = worker.stub;
    worker.stub.fetch = async (url, init) => (what.test(url) ? new Response() : fetch(url, init));
  }
  return { ...worker, pass, follow, lose };
}

/** A pod's token, which may watch ConfigMaps. */
async function podClient(worker) {
  await worker.create(account("app"));
  await worker.create(role("reader", [rule("watch", "configmaps")]));
  await worker.create(binding("reader", "Role/reader", ["ServiceAccount/app"]));
  const own = await worker.create(pod("own", { serviceAccountName: "app" }));
  return worker.as((await requestToken(worker, "app", { expirationSeconds: 600, ...boundTo(own) })).body.status.token);
}

test("open watches read nothing, while the Durable Object hibernates and other objects change", async () => {
  const worker = startWorker();
  const app = await podClient(worker);
  await worker.pass(60);
  async function batchesOfChurn(prefix) {
    const batches = vi.spyOn(worker.driver, "write").mockClear();
    for (let round = 0; round < 6; round++) {
      await worker.create(configMap(`${prefix}-${round}`));
      await worker.pass(30);
    }
    return batches.mock.calls.length;
  }
  const first = await worker.follow(app, worker.path("ConfigMap"));
  await worker.pass(50);
  const withOne = await batchesOfChurn("a");
  for (let at = 0; at < 6; at++) await worker.follow(app, worker.path("ConfigMap"), { labelSelector: "none" });
  expect(await batchesOfChurn("b")).toBeLessThanOrEqual(withOne);
  expect(first).toHaveLength(12);
});

test("a pod's change is sent to its own node's watch, and makes no other node read", async () => {
  const worker = startWorker();
  const fleet = await joinNodes(worker, 5, { pods: 1 });
  await fleet.startReading();
  await fleet.run(65_000);
  const { messagesSent } = await worker.measure(() =>
    worker.patch("Pod", "node-0-0", { metadata: { labels: { a: "b" } } }),
  );
  // The pod's event, and doubt on the watches of its Secret and its two ConfigMaps.
  expect(messagesSent).toBe(4);
  fleet.stop();
});

test.each([
  ["its binding is deleted", (worker) => worker.remove("RoleBinding", "reader"), 403],
  ["its role is emptied", (worker) => worker.patch("Role", "reader", { rules: [] }), 403],
  ["its account is deleted", (worker) => worker.remove("ServiceAccount", "app"), 401],
  ["its pod is deleted", (worker) => worker.remove("Pod", "own"), 401],
  ["its token expires", (worker) => worker.pass(530), 401],
])("a watch ends within ten seconds after %s", async (_, revoke, code) => {
  const worker = startWorker();
  const seen = await worker.follow(await podClient(worker), worker.path("ConfigMap"), { labelSelector: "none" });
  await worker.pass(60);
  expect(seen).toEqual([]);
  await revoke(worker);
  await worker.pass(10);
  expect(seen).toEqual([`ERROR ${code}`]);
});

test("a node's watch of a Secret lasts while any of its pods mounts it, and no watch outlasts its stored token", async () => {
  const worker = startWorker();
  const kubelet = await clientFor(worker, "system:node:a", ["system:nodes"]);
  const mounting = (name) => pod(name, { nodeName: "a", volumes: [{ name: "s", secret: { secretName: "s" } }] });
  await worker.create({ kind: "Node", metadata: { name: "a" } });
  for (const name of ["first", "second"]) await worker.create(mounting(name));
  const ofSecret = await worker.follow(kubelet, worker.path("Secret"), { fieldSelector: "metadata.name=s" });
  const ofServices = await worker.follow(kubelet, "/api/v1/services");
  for (const name of ["first", "second"]) {
    expect(ofSecret).toEqual([]);
    await worker.remove("Pod", name, { gracePeriodSeconds: 0 });
    await worker.pass(10);
  }
  expect([ofSecret, ofServices]).toEqual([["ERROR 403"], []]);
  await worker.ok("DELETE", "/apis/rowplane.dev/v1/tokens");
  await worker.pass(10);
  expect(ofServices).toEqual(["ERROR 401"]);
});

test.each([
  ["rings are", /ring/, 70],
  ["rings and cron triggers are", /ring|sweep/, 90],
])("when %s lost, events and the end of a right only come later", async (_, lost, seconds) => {
  const worker = startWorker();
  const seen = await worker.follow(await podClient(worker), worker.path("ConfigMap"), { labelSelector: "mine" });
  worker.lose(lost);
  await worker.create(configMap("late", { labels: { mine: "" } }));
  expect(seen).toEqual([]);
  await worker.pass(seconds);
  await worker.remove("RoleBinding", "reader");
  await worker.pass(seconds);
  expect(seen).toEqual(["ADDED late", "ERROR 403"]);
});

test("only a node's renewal does not ring, and a watch still sees each within ten seconds", async () => {
  const worker = startWorker();
  const rings = {};
  for (const namespace of ["default", "kube-node-lease"]) {
    await worker.create({ kind: "Lease", metadata: { name: "a", namespace } });
    const seen = await worker.follow(worker, worker.path("Lease", `${namespace}/`));
    const renew = (ms) => worker.patch("Lease", `${namespace}/a`, { spec: { renewTime: microTime(ms) } });
    rings[namespace] = (await worker.measure(() => renew(1000).then(() => renew(2000)))).objectRequests;
    await (namespace === "default" ? worker.advance(0) : worker.pass(10));
    expect(seen).toEqual(["MODIFIED a", "MODIFIED a"]);
  }
  expect(rings).toEqual({ default: 2, "kube-node-lease": 0 });
});

test("news that is too large for all its watches is read by each", async () => {
  const worker = startWorker();
  const all = [];
  for (let at = 0; at < 26; at++)
    all.push(await worker.follow(worker, worker.path("ConfigMap"), { labelSelector: `n=${at}` }));
  await worker.create(configMap("large", { labels: { n: "0" } }, { text: "x".repeat(1e6) }));
  await vi.waitFor(() => expect(all.flat()).toEqual(["ADDED large"]));
});

test("during a deploy, a watch of the last release is refused, since it would take progress for all the news", async () => {
  const { stub } = startWorker();
  expect((await stub.fetch("https://coordinator/follow?resource=pods")).webSocket).toBeUndefined();
});
