import { once } from "node:events";
import { existsSync } from "node:fs";
import { get } from "node:https";
import * as rowplane from "rowplane";
import { expect, onTestFinished, test, vi } from "vitest";
import { workLeft } from "../../functions/api/controls/work-left.ts";
import { connect } from "../../functions/hosts/remote.ts";
import { settle } from "../../functions/runner/settle.ts";
import { table } from "../../functions/schema/schema.ts";
import { secret } from "../support/access.ts";
import { signingRequest } from "../support/certificates.ts";
import { testCluster } from "../support/cluster.ts";
import { text, withSpec } from "../support/definitions.ts";
import { mounting } from "../support/failing-pods.ts";
import { startIssuer } from "../support/issuer.ts";
import { configMap, namespace, node, pod, workload } from "../support/manifests.ts";
import { checks, policy, policyBinding, resourceRule } from "../support/policies.ts";
import { startWebhooks, webhook, webhookConfiguration } from "../support/webhook-server.ts";
import { nameOf } from "../support/workloads.ts";

const { builtInKind, create, createCluster, defineReconciler, itself, on, update } = rowplane;
const ConfigMap = builtInKind("ConfigMap");
const maps = "/api/v1/namespaces/default/configmaps";
const web = workload("Deployment", "web", { replicas: 2 });

function closedAtEnd(cluster) {
  onTestFinished(cluster.close);
  return { ...cluster, read: async (path) => (await cluster.fetch(path)).json() };
}

const opened = async (options?) => closedAtEnd(await createCluster(options));
const podsOf = async (cluster) => (await cluster.read("/api/v1/pods")).items;

/** A reconciler of the ConfigMaps in `default` that hold `wanted`. */
function ofMaps(plan, more = {}) {
  return defineReconciler({
    name: "maps",
    subject: ConfigMap,
    triggers: [on(ConfigMap, (map) => (map.data?.wanted ? itself(map) : []))],
    observe: (read, key) => read.get(ConfigMap, key),
    plan,
    ...more,
  });
}

const note = (map, text) => update(ConfigMap, map, ({ data }) => Object.assign(data, { note: text }));
const wantedMap = (name) => configMap(name, {}, { wanted: "yes" });

function quietErrors() {
  const spy = vi.spyOn(console, "error").mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return spy;
}

test("the package exports what its docs name, and no more", () => {
  expect(Object.keys(rowplane).sort().join(" ")).toBe(
    "apply builtInKind clusterFixture controllerKey controllerReference create createCluster customKind defineReconciler itself on onChange recordEvent remove update updateStatus",
  );
});

test("reconcilers wait for settle, and a seed decides names and UIDs", async () => {
  const identities = async (seed) => {
    const cluster = await opened({ nodes: 1, seed });
    await cluster.apply(web);
    expect(await podsOf(cluster)).toEqual([]);
    await cluster.settle();
    return (await podsOf(cluster)).map(({ metadata, status }) => [metadata.name, metadata.uid, status.phase]);
  };
  const first = await identities(1);
  expect(first.map(([, , phase]) => phase)).toEqual(["Running", "Running"]);
  expect(await identities(1)).toEqual(first);
  expect(await identities(2)).not.toEqual(first);
});

test("apply takes text, an object or a list, puts namespaces first, and names the place of a refusal", async () => {
  const cluster = await opened();
  await cluster.apply([pod("a", {}, { namespace: "shop" }), namespace("shop")]);
  await cluster.apply("\ufeff# two\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {name: b}\r\n---\r\n");
  expect((await podsOf(cluster)).map(nameOf)).toEqual(["a"]);
  expect((await cluster.fetch(`${maps}/b`)).status).toBe(200);
  await expect(cluster.apply("apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: B")).rejects.toThrow("manifest:4:");
  await expect(cluster.apply([])).rejects.toThrow("there is no object to apply");
});

test("fetch takes a path, a URL or a request, and keeps the caller's own token", async () => {
  const cluster = await opened();
  const body = JSON.stringify(configMap("a"));
  expect((await cluster.fetch(maps, { method: "POST", body })).status).toBe(201);
  expect((await cluster.fetch(new Request(`https://any.test${maps}/a`))).status).toBe(200);
  const headers = { authorization: "Bearer wrong" };
  expect((await cluster.fetch(new URL(`https://any.test${maps}/a`), { headers })).status).toBe(401);
});

test("advance moves the clock from its chosen start, and times a node out", async () => {
  const cluster = await opened({ nodes: 1, clock: new Date("2031-05-06T07:00:00Z") });
  await cluster.apply(node("worker"));
  await cluster.advance("5m");
  await cluster.apply(configMap("a"));
  expect((await cluster.read(`${maps}/a`)).metadata.creationTimestamp).toBe("2031-05-06T07:05:00Z");
  expect((await cluster.read("/api/v1/nodes/worker")).status.conditions[0].status).toBe("Unknown");
  await expect(cluster.advance("99999999999h")).rejects.toThrow("cannot pass the year 9000");
  await expect(cluster.advance("soon")).rejects.toThrow('a duration such as "5m"');
  await expect((await opened({ clock: "real" })).advance("1s")).rejects.toThrow("real clock");
});

test("a fork has its parent's objects, Secrets, timers and time, and then a life of its own", async () => {
  const later = ofMaps((map, { now, memo = now + 60_000 }) =>
    now < memo ? { wakeAt: memo, memo } : { writes: [note(map, "late")], memo },
  );
  const parent = await opened({ nodes: 1, reconcilers: [later] });
  await parent.apply([wantedMap("a"), secret("login", { password: "eA==" })]);
  await parent.advance("59s");
  const fork = closedAtEnd(await parent.fork());
  await fork.advance("1s");
  expect((await fork.read(`${maps}/a`)).data.note).toBe("late");
  expect((await parent.read(`${maps}/a`)).data.note).toBeUndefined();
  await parent.close();
  expect((await fork.read("/api/v1/namespaces/default/secrets/login")).data).toEqual({ password: "eA==" });
});

test("built-in reconcilers can be switched off, singly or all", async () => {
  const unscheduled = await opened({ nodes: 1, disableReconcilers: ["scheduler"] });
  const bare = await opened({ nodes: 1, disableReconcilers: "all" });
  for (const cluster of [unscheduled, bare]) {
    await cluster.apply([web, pod("alone")]);
    await cluster.settle();
  }
  expect((await podsOf(unscheduled)).map(({ spec }) => spec.nodeName)).toEqual([undefined, undefined, undefined]);
  expect((await podsOf(bare)).map(nameOf)).toEqual(["alone"]);
});

test("a cluster that never settles throws, naming the busy keys", async () => {
  const restless = ofMaps((map) => ({ writes: [note(map, map.metadata.resourceVersion)] }));
  const cluster = await opened({ reconcilers: [restless], disableReconcilers: "all" });
  await cluster.apply(wantedMap("a"));
  await expect(cluster.settle()).rejects.toThrow(
    /still busy: maps default\/a.*\[maps\] changed ConfigMap default\/a.*- +note: "\d+"\s+\+ +note:/s,
  );
});

test("a rollout that takes more passes than an endless loop is given settles, because it gets on", async () => {
  const cluster = await testCluster({ settings: { nodes: 1 } });
  const { runner, services } = cluster;
  await cluster.settle();
  await cluster.create(workload("StatefulSet", "hasty", { replicas: 20 }));
  await expect(settle(runner, 12)).rejects.toThrow("did not settle in 12 passes");
  await settle(runner, 12, () => workLeft(services));
  expect((await cluster.get("StatefulSet", "hasty")).status.readyReplicas).toBe(20);
});

test("with all reconcilers off a deleted definition still goes, and its objects with it", async () => {
  const cluster = await opened({ disableReconcilers: "all" });
  const definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.example.com";
  await cluster.apply([withSpec(text), { apiVersion: "example.com/v1", kind: "Widget", metadata: { name: "a" } }]);
  expect((await cluster.fetch(definition, { method: "DELETE" })).status).toBe(200);
  await cluster.settle();
  expect((await cluster.fetch(definition)).status).toBe(404);
  await cluster.apply(withSpec(text));
  expect((await cluster.read("/apis/example.com/v1/widgets")).items).toEqual([]);
});

test("a watch of custom objects ends within ten seconds of a change of their definition, so that an informer starts again", async () => {
  const cluster = await opened();
  await cluster.apply(withSpec(text));
  const watch = await cluster.fetch("/apis/example.com/v1/widgets?watch=true");
  await cluster.apply(withSpec({ ...text, default: "new" }));
  await cluster.advance("10s");
  expect([watch.status, await watch.text()]).toEqual([200, ""]);
});

test("a policy refuses what is applied, and a controller's pods until its binding goes", async () => {
  const cluster = await opened({ nodes: 1 });
  const matchConstraints = { resourceRules: [resourceRule("pods", "CREATE")] };
  await cluster.apply([policy("none", { matchConstraints, ...checks("false") }), policyBinding("none"), web]);
  await expect(cluster.apply(pod("alone"))).rejects.toThrow("ValidatingAdmissionPolicy 'none' with binding 'none'");
  await cluster.settle();
  expect(await podsOf(cluster)).toEqual([]);
  await cluster.fetch("/apis/admissionregistration.k8s.io/v1/validatingadmissionpolicybindings/none", {
    method: "DELETE",
  });
  await cluster.advance("1m");
  expect(await podsOf(cluster)).toHaveLength(2);
});

test("a webhook that an outside client installs sees that client's writes and the reconcilers'", async () => {
  const server = await startWebhooks({
    mark: () => ({ patch: [{ op: "add", path: "/metadata/annotations", value: { marked: "yes" } }] }),
  });
  onTestFinished(server.stop);
  const cluster = await opened({ nodes: 1 });
  const remote = connect({ kubeconfig: (await cluster.listen()).kubeconfigPath });
  const rules = [{ operations: ["CREATE"], apiGroups: [""], apiVersions: ["v1"], resources: ["pods"] }];
  const hooks = webhookConfiguration("Mutating", "mark", [webhook("mark", server.clientConfig("mark"), { rules })]);
  await remote.request("POST", "/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations", hooks);
  await remote.request("POST", "/api/v1/namespaces/default/pods", pod("alone"));
  await remote.request("POST", "/apis/apps/v1/namespaces/default/deployments", web);
  await cluster.settle();
  const seen = (await podsOf(cluster)).map(({ metadata, status }) => [metadata.annotations.marked, status.phase]);
  expect(seen).toEqual(Array(3).fill(["yes", "Running"]));
});

test("while it listens reconcilers run by themselves, and close ends its watches, its port and its file", async () => {
  const cluster = await opened({ nodes: 1 });
  const { kubeconfigPath } = await cluster.listen();
  const remote = connect({ kubeconfig: kubeconfigPath });
  const watch = (await remote.fetch("/api/v1/pods?watch=true")).body.pipeThrough(new TextDecoderStream()).getReader();
  await remote.request("POST", "/apis/apps/v1/namespaces/default/deployments", web);
  for (let text = ""; !text.includes('"phase":"Running"'); ) text += (await watch.read()).value;
  await cluster.close();
  while (!(await watch.read()).done);
  expect(existsSync(kubeconfigPath)).toBe(false);
  await expect(remote.fetch("/version")).rejects.toThrow("cannot reach");
  for (const use of [cluster.settle, cluster.fork, cluster.listen, () => cluster.fetch("/version")]) {
    await expect(use()).rejects.toThrow("the cluster is closed");
  }
});

test("waitFor yields the first truthy answer, and gives up with the last failure", async () => {
  const cluster = await opened({ nodes: 1 });
  await cluster.apply(web);
  const answers = [0, undefined, "found"];
  expect(await cluster.waitFor(async () => (await podsOf(cluster))[1].spec.nodeName && answers.shift())).toBe("found");
  const failing = () => Promise.reject(new Error("not yet"));
  await expect(cluster.waitFor(failing, { timeoutMs: 0 })).rejects.toThrow("gave up after 0 ms: not yet");
});

test("a reconciler finds keys by a lookup, and lists by label", async () => {
  const Secret = builtInKind("Secret");
  const readers = {
    id: "all",
    find: async (read) => (await read.list(ConfigMap, { labels: { a: "b" } })).flatMap(itself),
  };
  const reconciler = ofMaps((map) => ({ writes: [note(map, "seen")] }), { triggers: [on(Secret, () => [readers])] });
  const cluster = await opened({ reconcilers: [reconciler] });
  await cluster.apply([
    configMap("in", { labels: { a: "b" } }, { x: "" }),
    configMap("out", {}, { x: "" }),
    secret("s"),
  ]);
  await cluster.settle();
  const noted = (await cluster.read(maps)).items.filter(({ data }) => data.note);
  expect(noted.map(nameOf)).toEqual(["in"]);
});

test("a list by owner leaves out objects of other namespaces that name it", async () => {
  const observe = async (read, key) => {
    const owner = await read.get(ConfigMap, key);
    return { owner, owned: await read.list(builtInKind("Secret"), { owner }) };
  };
  const counting = ofMaps(({ owner, owned }) => ({ writes: [note(owner, owned.flatMap(itself).join())] }), { observe });
  const cluster = await opened({ reconcilers: [counting], disableReconcilers: "all" });
  await cluster.apply(wantedMap("a"));
  const ownerReferences = [rowplane.controllerReference(await cluster.read(`${maps}/a`))];
  const owned = (namespace) => ({ ...secret("s"), metadata: { name: "s", namespace, ownerReferences } });
  await cluster.apply([owned("default"), owned("kube-public"), secret("unowned")]);
  await cluster.settle();
  expect((await cluster.read(`${maps}/a`)).data.note).toBe("default/s");
});

test("a list by a cluster-wide owner has its dependents in every namespace, and nothing while it has none", async () => {
  const observe = async (read, key) => {
    const owner = await read.get(builtInKind("Namespace"), "default");
    return { map: await read.get(ConfigMap, key), owned: await read.list(builtInKind("Secret"), { owner }) };
  };
  const counting = ofMaps(({ map, owned }) => ({ writes: [note(map, `[${owned.flatMap(itself)}]`)] }), { observe });
  const cluster = await opened({ reconcilers: [counting], disableReconcilers: "all" });
  async function seenFrom(name) {
    await cluster.apply(wantedMap(name));
    await cluster.settle();
    return (await cluster.read(`${maps}/${name}`)).data.note;
  }
  await cluster.apply(secret("unowned"));
  expect(await seenFrom("a")).toBe("[]");
  const ownerReferences = [rowplane.controllerReference(await cluster.read("/api/v1/namespaces/default"))];
  const owned = (namespace) => ({ ...secret("s"), metadata: { name: "s", namespace, ownerReferences } });
  await cluster.apply([owned("default"), owned("kube-public")]);
  expect(await seenFrom("b")).toBe("[default/s,kube-public/s]");
});

test("a reconciler that changes what it has read changes it for nobody else", async () => {
  const observe = async (read, key) => {
    for (const map of [await read.get(ConfigMap, key), ...(await read.list(ConfigMap))]) {
      map.metadata.annotations = { spoiled: "yes" };
    }
    return read.get(ConfigMap, key);
  };
  const spoil = (map) => Object.assign(map.metadata, { annotations: { spoiled: "yes" } });
  const triggers = [on(ConfigMap, (map) => spoil(map) && (map.metadata.name === "a" ? itself(map) : []))];
  const cluster = await opened({
    reconcilers: [ofMaps((map) => ({ writes: [note(map, "done")] }), { observe, triggers })],
  });
  await cluster.apply(wantedMap("a"));
  await cluster.settle();
  const { metadata, data } = await cluster.read(`${maps}/a`);
  expect([metadata.annotations?.spoiled, data.note]).toEqual([undefined, "done"]);
});

test("a reconciler that changes what it has written changes nothing that is stored", async () => {
  const data = { nested: { text: "as written" } };
  const Revision = builtInKind("ControllerRevision");
  const observe = (read) => read.get(Revision, "default/kept");
  const made = { metadata: { name: "kept", namespace: "default" }, revision: 1, data };
  const maker = ofMaps((kept) => ({ writes: kept ? [] : [create(Revision, made)] }), { observe });
  const cluster = await opened({ reconcilers: [maker] });
  await cluster.apply(wantedMap("a"));
  await cluster.settle();
  data.nested.text = "changed later";
  await cluster.apply({
    apiVersion: "apps/v1",
    kind: "ControllerRevision",
    metadata: { name: "kept", labels: { a: "b" } },
  });
  const kept = await cluster.read("/apis/apps/v1/namespaces/default/controllerrevisions/kept");
  expect([kept.metadata.labels, kept.data]).toEqual([{ a: "b" }, { nested: { text: "as written" } }]);
});

test("a reconciler reads no member that the stored JSON lacks", async () => {
  const seen = [];
  const cluster = await opened({ reconcilers: [ofMaps((map) => seen.push(map) && { writes: [note(map, "done")] })] });
  await cluster.apply(wantedMap("a"));
  await cluster.settle();
  expect(seen.at(-1)).toStrictEqual(await cluster.read(`${maps}/a`));
});

test("what a reconciler creates under a mistaken scope can still be deleted", async () => {
  const Widget = rowplane.customKind({
    apiVersion: "example.com/v1",
    kind: "Widget",
    plural: "widgets",
    namespaced: true,
  });
  const maker = ofMaps(() => ({ writes: [create(Widget, { metadata: { name: "w", namespace: "default" } })] }));
  const cluster = await opened({ reconcilers: [maker] });
  await cluster.apply([withSpec(text, { scope: "Cluster" }), wantedMap("a")]);
  await cluster.settle();
  expect((await cluster.fetch("/apis/example.com/v1/widgets/w", { method: "DELETE" })).status).toBe(200);
});

test("a list by an owner that is gone is empty", async () => {
  const observe = async (read, key) => ({
    map: await read.get(ConfigMap, key),
    owned: await read.list(ConfigMap, { owner: await read.get(ConfigMap, "default/gone") }),
  });
  const counting = ofMaps(({ map, owned }) => ({ writes: [note(map, String(owned.length))] }), { observe });
  const cluster = await opened({ reconcilers: [counting] });
  await cluster.apply(wantedMap("a"));
  await cluster.settle();
  expect((await cluster.read(`${maps}/a`)).data.note).toBe("0");
});

test.each([
  ["throws", () => JSON.parse("{"), "JSON"],
  ["returns nothing", () => undefined, "plan must return an object"],
  ["is async", async () => ({}), "cannot be async"],
  ["lists what is no write", () => ({ writes: [false] }), "writes must be a list"],
  ["wakes at a Date", () => ({ wakeAt: new Date(0) }), "wakeAt must be a number"],
  ["wakes at no time", () => ({ wakeAt: Date.parse("") }), "not NaN"],
  ["leaves a large memo", () => ({ memo: "a".repeat(5000) }), "a memo may have 4096 characters"],
  ["leaves a memo that is no JSON", () => ({ memo: 1n }), "BigInt"],
  [
    "writes what is refused",
    () => ({ writes: [create(ConfigMap, { metadata: { name: "B", namespace: "default" } })] }),
    "is invalid",
  ],
])("a plan that %s fails its own key with an Event, and holds up nothing else", async (_, plan, message) => {
  quietErrors();
  const onFailure = vi.fn();
  const cluster = await opened({ nodes: 1, reconcilers: [ofMaps(plan)], onFailure });
  await cluster.apply([wantedMap("a"), web]);
  await cluster.settle();
  const { items } = await cluster.read("/api/v1/events?fieldSelector=reason%3DFailedReconcile");
  expect(items).toMatchObject([{ involvedObject: { name: "a" }, message: expect.stringContaining(message) }]);
  expect(onFailure.mock.calls).toMatchObject([[{ message: expect.stringContaining(message) }]]);
  expect(await podsOf(cluster)).toHaveLength(2);
});

test("a trigger that yields no key is logged, and holds up nothing else", async () => {
  const logged = quietErrors();
  const cluster = await opened({ reconcilers: [ofMaps(() => ({}), { triggers: [on(ConfigMap, () => [undefined])] })] });
  await cluster.apply(web);
  await expect(cluster.settle()).rejects.toThrow("in a trigger");
  expect(logged.mock.calls.join()).toContain("a key must be a string, not undefined");
  expect(await podsOf(cluster)).toHaveLength(2);
});

test.each([
  [{ nodes: -1 }, "the option nodes is negative"],
  [{ nodes: "3" }, "the option nodes must be a whole number"],
  [{ assumeExists: ["tls"] }, "the option assumeExists must hold names like secret/NAME"],
  [{ node: 3 }, "createCluster has no option node"],
  [{ clock: "virtual" }, 'the option clock must be a Date, or "real"'],
  [{ seed: 0.5 }, "the option seed must be a whole number"],
  [{ disableReconcilers: ["schedular"] }, 'there is no reconciler "schedular"'],
  [{ reconcilers: ofMaps(() => ({})) }, "reconcilers must be a list"],
  [{ reconcilers: ["scheduler"] }, "is not what defineReconciler returns"],
  [{ reconcilers: [ofMaps(() => ({}), { name: "scheduler" })] }, "has the name of another"],
  [{ reconcilers: [ofMaps(() => ({}), { name: "@history" })] }, "needs a lower-case name"],
  [{ reconcilers: [ofMaps(() => ({}), { triggers: [on("Pod", itself)] })] }, "needs a list of triggers"],
])("bad options are refused with their cause (%#)", async (options, message) => {
  await expect(createCluster(options)).rejects.toThrow(message);
});

test("a fork goes back to just before a fault, by revision or by time", async () => {
  const parent = await opened({ nodes: 1 });
  await parent.apply(workload("Deployment", "web", { replicas: 2 }));
  await parent.advance("1m");
  const { metadata } = await parent.patch("Deployment", "web", { metadata: { labels: { state: "good" } } });
  await parent.advance("1m");
  await parent.delete("Node", "sim-1");
  await parent.settle();
  for (const past of [{ revision: metadata.resourceVersion }, { time: "2025-01-01T00:01:30Z" }]) {
    const fork = closedAtEnd(await parent.fork(past));
    await fork.settle();
    expect((await fork.get("Deployment", "web")).status.readyReplicas).toBe(2);
    expect(await fork.why("Deployment", "web", { field: "metadata.labels.state" })).toContain(
      "at 2025-01-01T00:01:00Z",
    );
  }
  await expect(parent.fork({ time: new Date(0) })).rejects.toThrow(
    "is outside the watch window, which reaches from 2025",
  );
  await expect(parent.fork({ at: 5 })).rejects.toThrow("fork takes { revision }");
});

test("a pod waits for its Secret, unless that is assumed to exist, in a fork too", async () => {
  const parent = await opened({ nodes: 1, assumeExists: ["secret/made"] });
  const cluster = closedAtEnd(await parent.fork());
  await cluster.apply(["absent", "made"].map((name) => pod(name, mounting({ secret: { secretName: name } }))));
  await cluster.settle();
  expect((await cluster.list("Pod")).map(({ status }) => status.phase)).toEqual(["Pending", "Running"]);
});

test("builtInKind names each kind in the version that is stored", async () => {
  const { services } = await testCluster({ only: [] });
  for (const { kind } of table.resources) {
    const { apiVersion, resource } = builtInKind(kind);
    const served = services.catalog.builtIn.find((each) => each.kind === kind && each.apiVersion === apiVersion);
    expect([served.resource, served.view]).toEqual([resource, undefined]);
  }
  expect(() => builtInKind("Gadget")).toThrow('no built-in kind "Gadget"');
});

test("a cluster signs certificates that it alone accepts, takes an issuer's tokens, and reports requests", async () => {
  const issuer = await startIssuer();
  onTestFinished(issuer.close);
  const sign = await issuer.addKey("key");
  const users = [];
  const oidc = { issuerUrl: issuer.url, clientId: "app", caCertificate: issuer.caCertificate, signingAlgs: ["ES256"] };
  await expect(createCluster({ oidc: { ...oidc, issuerUrl: "http://a.test" } })).rejects.toThrow(
    "oidc.issuerUrl must be",
  );
  const [cluster, other] = [
    await createCluster({ oidc, audit: ({ user }) => users.push(user.username) }),
    await createCluster(),
  ];
  onTestFinished(() => Promise.all([cluster.close(), other.close()]));
  expect((await cluster.fetch("/api", { headers: { authorization: `Bearer ${await sign()}` } })).status).toBe(200);
  expect(users).toEqual([`${issuer.url}#ann`]);

  const { object, key } = await signingRequest("bob", "kube-apiserver-client", "CN=bob");
  await cluster.apply(object);
  const path = "/apis/certificates.k8s.io/v1/certificatesigningrequests/bob";
  const body = JSON.stringify({ ...object, status: { conditions: [{ type: "Approved", status: "True" }] } });
  await cluster.fetch(`${path}/approval`, { method: "PUT", body });
  const cert = atob(await cluster.waitFor(async () => (await (await cluster.fetch(path)).json()).status.certificate));
  async function statusAt({ listen }) {
    const { url, kubeconfig } = await listen();
    const ca = atob(/certificate-authority-data"?: "?([\w+/=]+)/.exec(kubeconfig)[1]);
    const [reply] = await once(get(`${url}/api`, { ca, cert, key, agent: false }), "response");
    return reply.resume().statusCode;
  }
  expect([await statusAt(cluster), await statusAt(other)]).toEqual([200, 401]);
});
