import { expect, test } from "vitest";
import { whyText } from "../../functions/hosts/history/words.ts";
import { ConfigMap } from "../../functions/kinds/core/config-map.ts";
import { defineReconciler } from "../../functions/runner/reconciler.ts";
import { itself, on } from "../../functions/runner/triggers.ts";
import { update } from "../../functions/runner/writes.ts";
import { binding, clientFor, role, rule, secret } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { playKubelet } from "../support/kubelet.ts";
import { configMap, namespace, node, pod, podTemplate, workload } from "../support/manifests.ts";
import { ask, pathOf, podsAfter, printed, why } from "../support/story.ts";
import { nameOf, setImage } from "../support/workloads.ts";

async function running(replicas = 2, options = {}) {
  const cluster = await testCluster({ settings: { nodes: 2 }, ...options });
  const pods = await podsAfter(cluster, () => cluster.create(workload("Deployment", "web", { replicas })));
  return { cluster, pods };
}

const asMaster = (cluster, user) => clientFor(cluster, user, ["system:masters"]);

test("a new pod goes back to the person who scaled its Deployment, with the time of each step", async () => {
  const { cluster } = await running();
  await cluster.advance(5000);
  const developer = await asMaster(cluster, "developer");
  const scale = () => developer.patch("Deployment", "web", { spec: { replicas: 3 } }, { subresource: "scale" });
  const [added] = await podsAfter(cluster, scale);
  const name = added.slice("pod/".length);
  expect(whyText(await ask(cluster, "why", added)).split("\n")).toEqual([
    `Why Pod ${name} was created:`,
    "  2030-01-01T00:00:05Z   developer        scaled Deployment web from 2 to 3 via test",
    `  2030-01-01T00:00:05Z   [deployments]    scaled ReplicaSet ${name.slice(0, -6)} from 2 to 3`,
    `  2030-01-01T00:00:05Z   [replica-sets]   created Pod ${name}`,
  ]);
  expect(await why(cluster, "deploy/web")).toEqual({
    creation: ["admin created Deployment"],
    change: ["developer scaled Deployment"],
  });
});

test("every pod that a rollout makes or removes goes back to the change of image", async () => {
  const { cluster, pods } = await running(3);
  const made = await podsAfter(cluster, () => cluster.edit("Deployment", "web", setImage("app:2")));
  expect(made).toHaveLength(3);
  for (const each of [...made, ...pods]) {
    expect((await ask(cluster, "why", each)).chains.at(-1).steps[0]).toMatchObject({
      action: "changed",
      detail: '(spec.template.spec.containers[main].image "example.test/app:1" → "app:2")',
    });
  }
});

test("a chain goes on through a real kubelet's reports, and through the right pod of a scheduled batch", async () => {
  const cluster = await testCluster();
  const kubelet = playKubelet(await asMaster(cluster, "system:node:worker"));
  const runAll = async () => {
    for (const each of await cluster.list("Pod")) if (each.status.phase === "Pending") await kubelet.run(each);
  };
  await cluster.create(node("worker"));
  const [old] = await podsAfter(cluster, () => cluster.create(workload("Deployment", "web", { replicas: 1 })));
  await podsAfter(cluster, runAll);
  await cluster.create(pod("bystander"));
  await podsAfter(cluster, () => cluster.edit("Deployment", "web", setImage("app:2")));
  await podsAfter(cluster, runAll);
  await kubelet.finishDeletion(await cluster.get("Pod", old.slice("pod/".length)));
  expect((await why(cluster, old)).deletion).toEqual([
    "admin changed Deployment",
    "deployments created ReplicaSet",
    "replica-sets created Pod",
    "scheduler bound Pod",
    "system:node:worker set the status of Pod",
    "replica-sets set the status of ReplicaSet",
    "deployments scaled ReplicaSet",
    "replica-sets began to delete Pod",
    "system:node:worker deleted Pod",
  ]);
});

test("a replacement goes back to the deletion of a pod, and not to a status report beside it", async () => {
  const { cluster } = await running();
  const [reported, removed] = await cluster.list("Pod");
  const [replacement] = await podsAfter(cluster, async () => {
    await playKubelet(cluster).run(reported, { ready: false });
    await cluster.remove("Pod", nameOf(removed));
  });
  expect((await why(cluster, replacement)).creation).toEqual(["admin began to delete Pod", "replica-sets created Pod"]);
});

test("a deleted pod goes back through each owner that was collected", async () => {
  const { cluster, pods } = await running();
  await podsAfter(cluster, () => cluster.remove("Deployment", "web"));
  expect((await why(cluster, pods[1])).deletion).toEqual([
    "admin deleted Deployment",
    "garbage-collector deleted ReplicaSet",
    "garbage-collector began to delete Pod",
    "simulated-kubelet deleted Pod",
  ]);
});

test("a CronJob's pod goes back to the CronJob's last edit, and not through earlier Jobs", async () => {
  const cluster = await testCluster({ settings: { nodes: 1 } });
  const jobTemplate = { spec: { template: podTemplate({}, { restartPolicy: "Never" }) } };
  await cluster.create({ kind: "CronJob", metadata: { name: "tick" }, spec: { schedule: "* * * * *", jobTemplate } });
  const nextChain = async () =>
    (await why(cluster, (await podsAfter(cluster, () => cluster.advance(60_000)))[0])).creation;
  await cluster.advance(130_000);
  expect(await nextChain()).toEqual(["admin created CronJob", "cron-jobs created Job", "jobs created Pod"]);
  await cluster.patch("CronJob", "tick", { spec: { concurrencyPolicy: "Forbid" } });
  expect(await nextChain()).toEqual(["admin changed CronJob", "cron-jobs created Job", "jobs created Pod"]);
});

test("a pod goes back to its node's deletion, of which a user who may not read nodes learns nothing", async () => {
  const { cluster } = await running();
  const operator = await asMaster(cluster, "operator");
  const [replacement] = await podsAfter(cluster, () => operator.remove("Node", "sim-1"));
  const effects = ["node-cleanup deleted Pod", "replica-sets created Pod"];
  expect((await why(cluster, replacement)).creation).toEqual(["operator deleted Node", ...effects]);

  await cluster.create(role("pods", [rule("get", "pods")]));
  await cluster.create(binding("pods", "Role/pods", ["User/viewer"]));
  const viewer = await clientFor(cluster, "viewer");
  expect((await why(viewer, replacement)).creation).toEqual(["hidden", ...effects]);
  expect(JSON.stringify(await ask(viewer, "why", replacement))).not.toMatch(/operator|Node|sim-1/);
  const refused = [
    ["node/sim-1"],
    ["node/never"],
    ["deploy/web"],
    ["ns/default"],
    [replacement, { namespace: "other" }],
  ];
  for (const question of ["why", "history"]) {
    for (const [object, more] of refused) {
      expect((await viewer.request("GET", pathOf(question, object, more))).status, object).toBe(403);
    }
  }
});

test("the tenant of a namespace learns nothing of an earlier one of the same name", async () => {
  const cluster = await testCluster();
  const inShop = { namespace: "shop" };
  await cluster.create(namespace("shop"));
  for (const name of ["kept", "dropped"]) await cluster.create(configMap(name, inShop, { owner: "earlier" }));
  await cluster.remove("Namespace", "shop");
  await cluster.settle();
  await cluster.create(namespace("shop"));
  await cluster.create(configMap("kept", inShop, { owner: "later" }));
  await cluster.create(role("maps", [rule("get", "configmaps")], inShop));
  await cluster.create(binding("maps", "Role/maps", ["User/tenant"], inShop));
  const tenant = await clientFor(cluster, "tenant");
  const ownersSeenBy = async (client) =>
    (await ask(client, "history", "cm/kept", inShop)).revisions.map(
      ({ before, after }) => (after ?? before).data.owner,
    );
  expect(await ownersSeenBy(tenant)).toEqual(["later"]);
  expect(await ownersSeenBy(cluster)).toEqual(["later", "earlier", "earlier"]);
  for (const question of ["why", "history"]) {
    expect((await tenant.request("GET", pathOf(question, "cm/dropped", inShop))).status).toBe(404);
  }
});

test("a Secret's values stay hidden, in annotations too, and a new value shows as new", async () => {
  const cluster = await testCluster({ only: [] });
  const state = (password) => ({
    data: { password: btoa(password), user: btoa("first-user") },
    metadata: {
      name: "login",
      annotations: { "kubectl.kubernetes.io/last-applied-configuration": password, copy: password },
    },
  });
  await cluster.create({ ...secret("login"), ...state("first-password") });
  await cluster.patch("Secret", "login", state("second-password"));
  const answers = [await ask(cluster, "why", "secret/login")];
  await cluster.remove("Secret", "login");
  answers.push(await ask(cluster, "history", "secret/login"));
  for (const value of ["first-user", "first-password", "second-password"]) {
    for (const form of [value, btoa(value)]) expect(JSON.stringify(answers)).not.toContain(form);
  }
  expect(await printed(cluster, { type: "secret", name: "login" })).toContain(
    ["-  password: (hidden)", "+  password: (hidden, new value)", "   user: (hidden)"].join("\n  "),
  );
});

test("history shows each revision with its author and a diff, and no control character", async () => {
  const cluster = await testCluster({ only: [] });
  await cluster.create(configMap("settings", {}, { a: "1", mode: "slow" }));
  await (await asMaster(cluster, "developer")).patch("ConfigMap", "settings", { data: { mode: "\u001b[2J\u009b" } });
  await cluster.remove("ConfigMap", "settings");
  const text = await printed(cluster, { type: "cm", namespace: "default", name: "settings" });
  expect(text.match(/(?<=^Revision \d+, 2030-01-01T00:00:00Z: ).*/gm)).toEqual([
    "admin created ConfigMap settings via test",
    "developer changed ConfigMap settings via test",
    "admin deleted ConfigMap settings via test",
  ]);
  expect(text).toMatch(/\n {2}- {2}mode: slow\n {2}\+ {2}mode: "/);
  expect(text).not.toMatch(/managedFields|resourceVersion|kept history|[^\P{Cc}\n]/u);
});

test("large revisions come in shorter pages, which together hold each revision once", async () => {
  const cluster = await testCluster({ only: [] });
  await cluster.create(configMap("large", {}, { filler: "x".repeat(1_000_000) }));
  for (const count of ["1", "2", "3"]) await cluster.patch("ConfigMap", "large", { data: { count } });
  const counts = ({ revisions }) => revisions.map(({ after }) => after.data.count);
  const first = await ask(cluster, "history", "cm/large");
  expect(counts(first)).toEqual(["3", "2"]);
  const before = first.revisions[1].revision;
  expect(counts(await ask(cluster, "history", "cm/large", { before }))).toEqual(["1", undefined]);
});

test("a chain that is longer than one request may read ends at the limit", async () => {
  const counter = (name, parity) =>
    defineReconciler({
      name,
      triggers: [on(ConfigMap, itself)],
      observe: (read, key) => read.get(ConfigMap, key),
      plan(map) {
        const count = Number(map.data.count);
        const raise = update(ConfigMap, map, ({ data }) => Object.assign(data, { count: String(count + 1) }));
        return { writes: count < 420 && count % 2 === parity ? [raise] : [] };
      },
    });
  const cluster = await testCluster({ reconcilers: () => [counter("even", 0), counter("odd", 1)] });
  await cluster.create(configMap("rally", {}, { count: "0" }));
  await cluster.settle();
  const { origin, steps } = (await ask(cluster, "why", "cm/rally")).chains.at(-1);
  expect([origin, steps.at(-1).detail]).toEqual(["limit", '(data.count "419" → "420")']);
  expect((await why(cluster, "cm/rally")).creation).toEqual(["admin created ConfigMap"]);
});

test("both say so at the end of the kept history", async () => {
  const { cluster, pods } = await running(1, { history: { maxAgeMs: 10_000, storyAgeMs: 60_000 } });
  await cluster.advance(50_000);
  await cluster.patch("Deployment", "web", { spec: { replicas: 0 } });
  await cluster.advance(30_000);
  const end = "past the end of the kept history, which starts at 2030-01-01T00:00:50Z";
  expect(await printed(cluster, { type: "deploy", name: "web" })).toContain(end);
  const reply = await ask(cluster, "why", pods[0]);
  expect(reply.chains.map(({ origin }) => origin)).toEqual(["pruned", "request"]);
  expect(whyText(reply)).toContain(end);
  await cluster.create(configMap("later"));
  await cluster.advance(120_000);
  await expect(ask(cluster, "why", pods[0])).rejects.toThrow("not found, nor in the history, which starts at");
});

test.each([
  ["type=gadget&name=a", 404, 'no resource type "gadget"'],
  ["type=pod", 400, "the name is required"],
  ["type=pod&name=a&namespace=a/b", 400, "the namespace may not contain '/'"],
  ["type=pod&name=a&before=x", 400, "before must be a revision"],
  ["type=Deployments.apps&name=a", 404, 'deployments.apps "a" not found'],
])("the question %s is refused with its cause", async (query, code, message) => {
  const { body } = await (await testCluster({ only: [] })).request("GET", `/rowplane/v1/history?${query}`);
  expect(body).toMatchObject({ code, message: expect.stringContaining(message) });
});
