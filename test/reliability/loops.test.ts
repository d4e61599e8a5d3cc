import { expect, test } from "vitest";
import { statusText } from "../../functions/hosts/history/status-words.ts";
import { clientFor, nodeClient, secret } from "../support/access.ts";
import { cronJob, job } from "../support/batch.ts";
import { anything, customClient, definition, version } from "../support/definitions.ts";
import { askStatus, by, clusterWith, loopsOf, repeat, running, scripted, service } from "../support/diagnosis.ts";
import { configMap, microTime, node, ownerReference, workload } from "../support/manifests.ts";

const web = (spec = {}, podSpec = {}) => workload("Deployment", "web", { replicas: 2, ...spec }, podSpec);
const asMaster = (cluster, user) => clientFor(cluster, user, ["system:masters"]);
const widgets = definition([version("v1", anything, { subresources: { status: {} } })]);
const autoscaler = {
  ...{ apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", metadata: { name: "web" } },
  spec: {
    minReplicas: 6,
    maxReplicas: 12,
    scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" },
  },
};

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
