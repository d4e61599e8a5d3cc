import { expect, test } from "vitest";
import { availability, thrift } from "../../examples/fight/operators.js";
import { statusText } from "../../functions/hosts/history/status-words.ts";
import { binding, clientFor } from "../support/access.ts";
import { askStatus, by, clusterWith, loopsOf, repeat, scripted, stuckLines } from "../support/diagnosis.ts";
import { configMap, namespace, pod, workload } from "../support/manifests.ts";

const web = (spec = {}, podSpec = {}) => workload("Deployment", "web", { replicas: 2, ...spec }, podSpec);
const asMaster = (cluster, user) => clientFor(cluster, user, ["system:masters"]);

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
