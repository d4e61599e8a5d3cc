import { expect, test } from "vitest";
import { availability, thrift } from "../../examples/fight/operators.js";
import { statusText } from "../../functions/hosts/history/status-words.ts";
import { binding, clientFor, nodeClient, secret } from "../support/access.ts";
import { cronJob, job } from "../support/batch.ts";
import { anything, customClient, definition, version } from "../support/definitions.ts";
import { askStatus, clusterWith, running, scripted, service, stuckLines } from "../support/diagnosis.ts";
import { configMap, microTime, namespace, node, ownerReference, pod, workload } from "../support/manifests.ts";

const web = (spec = {}, podSpec = {}) => workload("Deployment", "web", { replicas: 2, ...spec }, podSpec);
const asMaster = (cluster, user) => clientFor(cluster, user, ["system:masters"]);
const by = (manager) => ({ query: `?fieldManager=${manager}` });
const loopsOf = async (client) => (await askStatus(client)).loops;
const widgets = definition([version("v1", anything, { subresources: { status: {} } })]);
const autoscaler = {
  ...{ apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", metadata: { name: "web" } },
  spec: {
    minReplicas: 6,
    maxReplicas: 12,
    scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
  },
};

/** Does something so many times, with a pause after each. */
async function repeat(cluster, times, pauseMs, act) {
  for (let round = 0; round < times; round++) {
    await act(round);
    await cluster.advance(pauseMs);
  }
}

/** The one method of the Kubernetes client that the example operators call. */
const appsApi = (client) => ({
  replaceNamespacedDeployment: ({ name, body, fieldManager }) =>
    client.ok("PUT", `${client.path("Deployment", name)}?fieldManager=${fieldManager}`, body),
});

test.each([
  ["at full speed, under two tokens", 0, ["ops", "finance"]],
  ["every 30 seconds, under one token", 30_000, ["robot", "robot"]],
  ["every 5 minutes", 300_000, ["ops", "finance"]],
])("the example operators are named when they fight %s, until they stop", async (_, pauseMs, users) => {
  const cluster = await clusterWith([web()]);
  const apis = await Promise.all(users.map(async (user) => appsApi(await asMaster(cluster, user))));
  const turn = async (at) => [availability, thrift][at % 2](apis[at % 2], await cluster.get("Deployment", "web"));
  await repeat(cluster, 4, pauseMs, turn);
  expect(await loopsOf(cluster)).toEqual([]);
  await repeat(cluster, 2, pauseMs, turn);

  const status = await askStatus(cluster);
  expect(status.loops).toMatchObject([
    { key: "deployments.apps/default/web", type: "fight", fields: ["spec.replicas"], writes: 6 },
  ]);
  const names = [`${users[0]} via availability`, `${users[1]} via thrift`].sort();
  expect(statusText(status)).toContain(`${names.join(" and ")} undo each other's spec.replicas`);
  await cluster.advance(31_000 + 2 * pauseMs);
  expect(await loopsOf(cluster)).toEqual([]);
});

test("a writer that fights a built-in controller is named with it", async () => {
  const cluster = await clusterWith([web()]);
  const [{ metadata }] = await cluster.list("ReplicaSet");
  await repeat(cluster, 4, 1000, () =>
    cluster.patch("ReplicaSet", metadata.name, { spec: { replicas: 5 } }, by("meddler")),
  );
  expect(statusText(await askStatus(cluster))).toContain(
    "admin via meddler and [deployments] undo each other's spec.replicas",
  );
});

test("a fight with an autoscaler is found among the changes of status that it brings", async () => {
  const cluster = await clusterWith([
    web(),
    { ...autoscaler, spec: { ...autoscaler.spec, minReplicas: 30, maxReplicas: 40 } },
  ]);
  await repeat(cluster, 4, 30_000, async () => {
    await cluster.patch("Deployment", "web", { spec: { replicas: 2 } }, by("gitops"));
  });
  expect(statusText(await askStatus(cluster))).toMatch(/gitops and \[.*autoscalers\] undo each other's spec.replicas/);
});

test("a fight over a Secret names its key, and neither value", async () => {
  const cluster = await clusterWith([secret("db")]);
  const values = [btoa("first-password"), btoa("second-password")];
  await repeat(cluster, 8, 0, (at) =>
    cluster.patch("Secret", "db", { data: { password: values[at % 2] } }, by(`vault-${at % 2}`)),
  );
  const loops = await loopsOf(cluster);
  expect(loops).toMatchObject([{ type: "fight", fields: ["data.password"] }]);
  for (const value of values) expect(JSON.stringify(loops)).not.toContain(value);
});

test.each([
  ["a status that triggers its own writer", 100, "status.seen", (at) => [{ status: { seen: at } }, "/status"]],
  [
    "an annotation that is stamped every 30 seconds",
    30_000,
    "metadata.annotations.at",
    (at) => [{ metadata: { annotations: { at: `${at}` } } }],
  ],
  ["two programs that cannot be told apart", 30_000, "data", (at) => [{ data: at % 2 }]],
])("%s is a rewrite", async (_, pauseMs, field, write) => {
  const cluster = await clusterWith([widgets]);
  const client = customClient(cluster, widgets);
  await client.post("a");
  await repeat(cluster, 22, pauseMs, (at) => client.merge("a", ...write(at)));
  expect(await loopsOf(cluster)).toMatchObject([
    { type: "rewrite", fields: [field], writers: [{ actor: "admin", manager: "test" }] },
  ]);
});

test("an object that the garbage collector takes from its maker again and again is a loop", async () => {
  const cluster = await clusterWith([]);
  const ownerReferences = [{ apiVersion: "v1", kind: "ConfigMap", name: "gone", uid: "gone" }];
  await repeat(cluster, 6, 2000, () => cluster.create(configMap("child", { ownerReferences })));
  const status = await askStatus(cluster);
  expect(status.loops).toMatchObject([{ type: "recreate", object: { name: "child" } }]);
  expect(statusText(status)).toMatch(/admin via test and \[garbage.*\] keep creating and deleting it/);
});

test("a writer that deletes each replacement of a pod is a loop, and one that deletes many pods once is none", async () => {
  const cluster = await clusterWith([web({ replicas: 8 })]);
  const reaper = await asMaster(cluster, "reaper");
  const first = await cluster.list("Pod");
  await repeat(cluster, 8, 1000, (at) => reaper.remove("Pod", first[at].metadata.name));
  expect(await loopsOf(cluster)).toEqual([]);
  await repeat(cluster, 6, 1000, async () => {
    const pods = (await cluster.list("Pod")).sort((a, b) => b.metadata.resourceVersion - a.metadata.resourceVersion);
    await reaper.remove("Pod", pods[0].metadata.name);
  });
  const status = await askStatus(cluster);
  expect(status.loops).toMatchObject([{ type: "recreate", object: { kind: "ReplicaSet" } }]);
  expect(statusText(status)).toMatch(
    /reaper via test and \[replica-sets\] keep creating and deleting a Pod that it owns/,
  );
});

test("a healthy busy cluster shows no loop and nothing stuck, at any moment", async () => {
  const slow = scripted(web({ replicas: 6 }, running({ resources: { requests: { cpu: "100m" } } })), {
    "ready-after": "3s",
  });
  const lease = { kind: "Lease", metadata: { name: "leader" }, spec: {} };
  const cluster = await clusterWith([
    ...[
      slow,
      autoscaler,
      service("front", { app: "web" }),
      cronJob("tick", "* * * * *"),
      job("batch", { completions: 20 }),
    ],
    ...[lease, configMap("lock"), configMap("settings"), node("real", { spec: { unschedulable: true } }), widgets],
  ]);
  const kubelet = await nodeClient(cluster, "real");
  const custom = customClient(cluster, widgets);
  const { body: owner } = await custom.post("owner");
  await custom.post("polled");
  await repeat(cluster, 30, 4000, async (at) => {
    const now = cluster.clock.now();
    const conditions = [{ type: "Ready", status: "True", lastHeartbeatTime: new Date(now).toISOString() }];
    await kubelet.patch("Node", "real", { status: { conditions } }, { subresource: "status" });
    await cluster.patch(
      "Lease",
      "leader",
      { spec: { holderIdentity: `${at % 2}`, renewTime: microTime(now) } },
      by(`copy-${at % 2}`),
    );
    await cluster.patch("ConfigMap", "lock", {
      metadata: { annotations: { "control-plane.alpha.kubernetes.io/leader": `${now}` } },
    });
    await cluster.create(configMap(`part-${at}`, { ownerReferences: [ownerReference(owner)] }));
    await custom.merge("owner", { status: { parts: at } }, "/status");
    if (at % 3 === 0) await custom.merge("polled", { status: { polled: now } }, "/status");
    if (at < 8) await cluster.patch("ConfigMap", "settings", { data: { level: `${at % 2}` } }, by("kubectl-edit"));
    if (at % 10 === 0)
      await cluster.patch("Deployment", "web", { spec: { template: { metadata: { labels: { v: `${at}` } } } } });
    if (at % 3 === 2)
      expect(await askStatus(cluster), `round ${at}`).toMatchObject({ loops: [], stuck: [], cutShort: [] });
  });
});

test("the pods of one Deployment are one entry, and what is merely young is none", async () => {
  const slow = scripted(workload("Deployment", "slow"), { "ready-after": "1h" });
  const cluster = await clusterWith([web({ replicas: 60 }, { nodeSelector: { disk: "ssd" } }), slow]);
  expect(stuckLines(await askStatus(cluster))).toEqual(["web Unschedulable"]);
  await cluster.advance(121_000);
  expect(stuckLines(await askStatus(cluster))).toEqual(["slow NotReady", "web Unschedulable"]);
});

test("pods that cannot leave are listed as one, although their Deployment is well", async () => {
  const held = web({ replicas: 3 });
  held.spec.template.metadata.finalizers = ["example.com/drain"];
  const cluster = await clusterWith([held]);
  await cluster.ok("DELETE", cluster.path("Pod"));
  await cluster.advance(120_000);
  expect(statusText(await askStatus(cluster))).toMatch(
    /Stuck:\n {2}Pod default\/web-\S+ and 2 like it: Finalizer\n.*\n\n/,
  );
});

test("a lagging reconciler is shown to those who may read the metrics, and a tenant sees only its own namespace", async () => {
  const own = { namespace: "shop" };
  const cluster = await clusterWith([
    ...[namespace("shop"), binding("ann", "ClusterRole/view", ["User/ann"], own)],
    ...[
      pod("mine", { nodeSelector: { a: "b" } }, own),
      pod("theirs", { nodeSelector: { a: "b" } }),
      configMap("theirs"),
    ],
  ]);
  await repeat(cluster, 8, 0, (at) =>
    cluster.patch("ConfigMap", "theirs", { data: { a: `${at % 2}` } }, by(`m${at % 2}`)),
  );
  await cluster.create(web());
  cluster.clock.set(cluster.clock.now() + 20_000);
  const all = await askStatus(cluster);
  expect(all.cluster.lagging).toContainEqual({ name: "deployments", lagSeconds: 20, failingKeys: 0 });
  expect([stuckLines(all), all.loops.length]).toEqual([["mine Unschedulable", "theirs Unschedulable"], 1]);
  expect(statusText(all)).toContain("deployments (20s behind)");

  const ann = await clientFor(cluster, "ann");
  for (const status of [await askStatus(ann), await askStatus(ann, "shop")]) {
    expect(stuckLines(status)).toEqual(["mine Unschedulable"]);
    expect(status.objects).toContainEqual({ kind: "Pod", count: 1 });
    expect(JSON.stringify(status)).not.toMatch(/theirs|lagging|databaseBytes|"Node"|"Secret"/);
  }
  const code = async (client, name) => (await client.request("GET", `/rowplane/v1/status?namespace=${name}`)).status;
  expect([await code(ann, "default"), await code(ann, "absent")]).toEqual([403, 403]);
  expect([await code(cluster, "absent"), await code(cluster, "a/b")]).toEqual([404, 400]);
});
