import { expect, test } from "vitest";
import { whyText } from "../../functions/hosts/history/words.ts";
import { binding, clientFor, role, rule, secret } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { anything, customClient, definition, object, version } from "../support/definitions.ts";
import { configMap, workload } from "../support/manifests.ts";
import { stepFor } from "../support/steps.ts";
import { ask, asProgram, pathOf, podsAfter, printed, why } from "../support/story.ts";
import { nameOf, setImage } from "../support/workloads.ts";

async function running(replicas, options = {}) {
  const cluster = await testCluster({ settings: { nodes: 2 }, ...options });
  await podsAfter(cluster, () => cluster.create(workload("Deployment", "web", { replicas })));
  return cluster;
}

const asMaster = (cluster, user) => clientFor(cluster, user, ["system:masters"]);
const creationOf = async (client, named) => (await ask(client, "why", named)).chains[0].steps;
/** Whom a chain names for its last step: the step before, and that one's rivals. */
const suspects = (steps) => [steps.at(-2), ...(steps.at(-1).rivals ?? [])].map(({ actor = "hidden" }) => actor).sort();

test("pods that two people delete at once are both named for each replacement", async () => {
  const cluster = await running(2);
  const [alice, bob] = [await asMaster(cluster, "alice"), await asMaster(cluster, "bob")];
  const [one, other] = (await cluster.list("Pod")).map(nameOf);
  const made = await podsAfter(cluster, () => Promise.all([alice.remove("Pod", one), bob.remove("Pod", other)]));
  expect(made).toHaveLength(2);
  for (const each of made) {
    const steps = await creationOf(cluster, each);
    expect([steps.at(-1).basis, suspects(steps)]).toEqual(["possible", ["alice", "bob"]]);
  }
  expect(whyText(await ask(cluster, "why", made[0]))).toMatch(
    /alice +began to delete Pod.*\n.*or bob +began to delete Pod.*\n.*created Pod \S+ \(after any of these changes/,
  );
});

test("a list of changes has the causes that each change has alone, and none that the user may not see", async () => {
  const cluster = await running(3);
  await podsAfter(cluster, () => cluster.ok("DELETE", cluster.path("Pod")));
  await cluster.create(role("pods", [rule("get", "pods")]));
  await cluster.create(binding("ann", "Role/pods", ["User/ann"], { namespace: "default" }));
  for (const client of [cluster, await clientFor(cluster, "ann")]) {
    const { revisions } = await client.ok("GET", "/rowplane/v1/history?namespace=default&causes=true");
    expect(revisions.some(({ causes }) => causes)).toBe(true);
    for (const { revision, causes = [] } of revisions) {
      const alone = await client.ok("GET", `/rowplane/v1/change?revision=${revision}`);
      expect(alone.causes).toMatchObject(causes);
    }
  }
});

test("a reconciler's changes are found by its name, also in the brackets in which it is printed", async () => {
  const cluster = await running(1);
  for (const by of ["replica-sets", "[replica-sets]"])
    expect(await printed(cluster, { by })).toMatch(/\[replica-sets\] +created Pod/);
});

test("a label on a ReplicaSet is not given as the cause of the replacement that was made beside it", async () => {
  const cluster = await running(1);
  const [labeller, deleter] = [await asMaster(cluster, "labeller"), await asMaster(cluster, "deleter")];
  const [[set], [old]] = [await cluster.list("ReplicaSet"), await cluster.list("Pod")];
  const [replacement] = await podsAfter(cluster, async () => {
    await deleter.remove("Pod", nameOf(old));
    await labeller.patch("ReplicaSet", nameOf(set), { metadata: { labels: { team: "shop" } } });
  });
  expect((await creationOf(cluster, replacement))[0].actor).toBe("deleter");
});

test("a change that lands while a reconciler runs is named too, since its plan may rest on it", async () => {
  let meanwhile;
  const interfere = stepFor(({ kind }) => kind.kind === "Pod", {
    async validate() {
      const action = meanwhile;
      meanwhile = undefined;
      await action?.();
    },
  });
  const cluster = await running(2, { steps: [interfere] });
  const [alice, bob] = [await asMaster(cluster, "alice"), await asMaster(cluster, "bob")];
  const [one, other] = (await cluster.list("Pod")).map(nameOf);
  const made = await podsAfter(cluster, async () => {
    await alice.remove("Pod", one);
    meanwhile = () => bob.remove("Pod", other);
  });
  const named = await Promise.all(made.map(async (each) => suspects(await creationOf(cluster, each))));
  expect(named).toContainEqual(["alice", "bob"]);
});

test("a rival that the user may not read stays hidden, and past six they are counted", async () => {
  const cluster = await running(10);
  await cluster.create(role("pods", [rule("get", "pods")]));
  await cluster.create(binding("pods", "Role/pods", ["User/viewer"]));
  const [viewer, scaler] = [await clientFor(cluster, "viewer"), await asMaster(cluster, "scaler")];
  const [[set], pods] = [await cluster.list("ReplicaSet"), await cluster.list("Pod")];
  const [replacement] = await podsAfter(cluster, async () => {
    await cluster.remove("Pod", nameOf(pods[0]));
    await scaler.patch("ReplicaSet", nameOf(set), { metadata: { annotations: { note: "private" } } });
  });
  expect(suspects(await creationOf(viewer, replacement))).toEqual(["admin", "hidden"]);

  const [later] = await podsAfter(cluster, () => cluster.remove("Pod", ""));
  expect((await creationOf(cluster, later)).at(-1)).toMatchObject({ rivals: { length: 6 }, unlisted: 3 });
});

test("one person's rollout leaves no doubt at the start of any chain", async () => {
  const cluster = await running(3);
  for (const each of await podsAfter(cluster, () => cluster.edit("Deployment", "web", setImage("app:2")))) {
    const [first, second] = await creationOf(cluster, each);
    expect([first.action, second.basis]).toEqual(["changed", "recorded"]);
  }
});

/** A Shop's operator, which runs outside the cluster under the same token as everyone else. */
async function withOperator() {
  const cluster = await testCluster({ settings: { nodes: 1 } });
  const shops = definition(
    [version("v1", object({ spec: anything, status: anything }), { subresources: { status: {} } })],
    { kind: "Shop" },
  );
  await cluster.create(shops);
  await cluster.settle();
  const [person, operator] = [asProgram(cluster, "kubectl"), asProgram(cluster, "shop-operator")];
  const { kind, post } = customClient(person, shops);
  const { metadata } = (await post("books", { spec: { size: 1 } })).body;
  const ownerReferences = [
    { apiVersion: kind.apiVersion, kind: "Shop", name: "books", uid: metadata.uid, controller: true },
  ];
  const deployment = workload("Deployment", "books", { replicas: 1 });
  const makeDeployment = () => operator.create({ ...deployment, metadata: { name: "books", ownerReferences } });
  await operator.patch(kind, "books", { metadata: { finalizers: ["example.com/stock"] } });
  await podsAfter(cluster, makeDeployment);
  return { cluster, kind, person, operator, makeDeployment };
}

const told = (steps) =>
  steps.map(({ manager, actor, action, object, basis }) =>
    [manager ?? actor.split(":").at(-1), action, object.kind, basis].join(" ").trim(),
  );

test("a chain passes through an outside operator, and says that this link is inferred", async () => {
  const { cluster, kind, person, operator } = await withOperator();
  await person.patch(kind, "books", { spec: { size: 2 } });
  await person.patch(kind, "books", { metadata: { labels: { irrelevant: "yes" } } });
  const [added] = await podsAfter(cluster, () => operator.patch("Deployment", "books", { spec: { replicas: 2 } }));
  expect(told(await creationOf(cluster, added))).toEqual([
    "kubectl changed Shop",
    "shop-operator scaled Deployment inferred",
    "deployments scaled ReplicaSet recorded",
    "replica-sets created Pod recorded",
  ]);
  expect(whyText(await ask(cluster, "why", added))).toContain("from 1 to 2 via shop-operator (cause inferred)");
});

test("a link that is inferred says so also where its step is hidden", async () => {
  const { cluster } = await withOperator();
  await cluster.create(role("reader", [rule("get", "shops pods", { apiGroups: ["", "example.com"] })]));
  await cluster.create(binding("reader", "Role/reader", ["User/reader"]));
  const [made] = (await cluster.list("Pod")).map(nameOf);
  const reply = await ask(await clientFor(cluster, "reader"), "why", `pod/${made}`);
  expect(reply.chains[0].steps[1]).toEqual({ hidden: true, basis: "inferred" });
  expect(whyText(reply)).toMatch(/created Shop books.*\n.*may not read\) \(cause inferred\)\n.*created Pod/);
});

test("helm stands for a person, and an operator whose name starts so does not", async () => {
  const { cluster, kind } = await withOperator();
  async function basisOf(program) {
    await asProgram(cluster, program).patch(kind, "books", { status: { by: program } }, { subresource: "status" });
    return (await ask(cluster, "why", "shop/books", { field: "status.by" })).chains[0].steps.at(-1).basis;
  }
  expect([await basisOf("helm"), await basisOf("helm-operator")]).toEqual([undefined, "inferred"]);
});

test("a node's silence is owed to no change", async () => {
  const cluster = await testCluster();
  const status = { conditions: [{ type: "Ready", status: "True" }] };
  await cluster.create({ apiVersion: "v1", kind: "Node", metadata: { name: "real" }, status });
  await cluster.settle();
  await cluster.patch("Node", "real", { metadata: { labels: { rack: "a" } } });
  await cluster.advance(120_000);
  expect(whyText(await ask(cluster, "why", "node/real", { field: "status.conditions[Ready].status" }))).toMatch(
    /:\n.*because time had passed.*\n.*\[node-health\].*$/,
  );
});

test("an operator's repair goes back to the tampering, and a person's edit of its dependent starts a chain", async () => {
  const { cluster, person, operator, makeDeployment } = await withOperator();
  const scaling = async () =>
    told((await ask(cluster, "why", "deploy/books", { field: "spec.replicas" })).chains[0].steps);
  await asProgram(cluster, "dashboard").patch("Deployment", "books", { spec: { replicas: 5 } });
  await cluster.settle();
  expect(await scaling()).toEqual(["dashboard scaled Deployment"]);
  await operator.patch("Deployment", "books", { spec: { replicas: 1 } });
  expect(await scaling()).toEqual(["dashboard scaled Deployment", "shop-operator scaled Deployment inferred"]);
  await person.remove("Deployment", "books");
  await makeDeployment();
  expect(await scaling()).toEqual(["kubectl deleted Deployment", "shop-operator created Deployment inferred"]);
});

test("an operator's status follows from its dependents, and its finalizer from the deletion", async () => {
  const { cluster, kind, person, operator } = await withOperator();
  const chainOf = async (field) => told((await ask(cluster, "why", "shop/books", { field })).chains[0].steps);
  await operator.patch(kind, "books", { status: { isOpen: true } }, { subresource: "status" });
  const ofStatus = await chainOf("status.isOpen");
  expect([ofStatus[0], ...ofStatus.slice(-2)]).toEqual([
    "kubectl created Shop",
    "deployments set the status of Deployment recorded",
    "shop-operator set the status of Shop inferred",
  ]);
  expect(await chainOf("metadata.finalizers")).toEqual(["kubectl created Shop", "shop-operator changed Shop inferred"]);
  await person.remove(kind, "books");
  await operator.patch(kind, "books", { metadata: { finalizers: null } });
  expect((await why(cluster, "shop/books")).deletion).toEqual(["admin began to delete Shop", "admin deleted Shop"]);
});

test("a change names its causes and its effects, and each effect names it in turn", async () => {
  const { cluster, kind, person, operator } = await withOperator();
  const changeAt = (revision) => cluster.ok("GET", `/rowplane/v1/change?revision=${revision}`);
  const { metadata } = await person.patch(kind, "books", { spec: { size: 3 } });
  await podsAfter(cluster, () => operator.patch("Deployment", "books", { spec: { replicas: 3 } }));
  const reached = [];
  for (const open = [await changeAt(metadata.resourceVersion)]; open.length > 0; ) {
    const { revision, effects } = open.shift();
    for (const effect of effects.filter((each) => !reached.some((known) => known.revision === each.revision))) {
      const whole = await changeAt(effect.revision);
      expect(whole.causes).toContainEqual(expect.objectContaining({ revision, basis: effect.basis }));
      reached.push(effect);
      open.push(whole);
    }
  }
  const ofPods = reached.filter(({ object }) => object.kind === "Pod").map(({ action }) => action);
  expect(ofPods.sort()).toEqual(["bound", "bound", "created", "created", "set the status of", "set the status of"]);
});

test("a field goes back to whoever last set it, past later edits of other fields", async () => {
  const cluster = await running(1);
  const developer = await asMaster(cluster, "developer");
  await cluster.advance(5000);
  await developer.patch("Deployment", "web", { spec: { replicas: 2 } });
  await cluster.advance(3 * 86_400_000);
  await cluster.edit("Deployment", "web", setImage("app:2"));
  await cluster.patch("Deployment", "web", { metadata: { labels: { "app.kubernetes.io/name": "shop" } } });
  const heading = async (field) => whyText(await ask(cluster, "why", "deploy/web", { field })).split("\n")[0];
  expect(await heading("spec.replicas")).toBe(
    "spec.replicas of Deployment web is 2. It was 1 until developer via test set it at 2030-01-01T00:00:05Z:",
  );
  for (const item of ["[main]", "[0]", "[name=main]", ".0"]) {
    expect(await heading(`.spec.template.spec.containers${item}.image`)).toContain(
      'is "app:2". It was "example.test/app:1"',
    );
  }
  for (const label of [".app.kubernetes.io/name", '["app.kubernetes.io/name"]', ".app\\.kubernetes\\.io/name"]) {
    expect(await heading(`metadata.labels${label}`)).toContain('is "shop". It was unset until admin');
  }
  await cluster.patch("Deployment", "web", { metadata: { labels: { "app.kubernetes.io/name": null } } });
  expect(await heading("metadata.labels.app.kubernetes.io/name")).toMatch(
    /is unset. It was "shop" until .* removed it/,
  );

  await cluster.advance(5 * 86_400_000);
  expect(await heading("spec.replicas")).toBe("spec.replicas of Deployment web is 2, and is managed by test.");
});

test("a Secret's field is told without its value", async () => {
  const cluster = await testCluster({ only: [] });
  await cluster.create(secret("login", { password: btoa("one"), user: btoa("me") }));
  await asProgram(cluster, "rotator").patch("Secret", "login", { data: { password: btoa("two") } });
  await cluster.patch("Secret", "login", { data: { user: btoa("you") } });
  for (const waitMs of [0, 2 * 3_600_000]) {
    await cluster.create(configMap(`after-${waitMs}`));
    await cluster.advance(waitMs);
    const reply = await ask(cluster, "why", "secret/login", { field: "data.password" });
    expect(reply.chains[0].steps.map(({ manager }) => manager)).toEqual(["rotator"]);
    expect(reply.field).toMatchObject({ value: "(hidden)", was: "(hidden)" });
  }
});

test.each([
  ["data.mood", 404, "ConfigMap plain has no field data.mood"],
  ["constructor", 404, "has no field constructor"],
  ["{.metadata.resourceVersion}", 400, "the history leaves out metadata.resourceVersion"],
  ["metadata.managedFields[0]", 400, "the history leaves out metadata.managedFields"],
  ["data[", 400, "the field must be a path"],
  ["", 400, "the field must be a path"],
])("the field %j is refused with its cause", async (field, code, message) => {
  const cluster = await testCluster({ only: [] });
  await cluster.create(configMap("plain", {}, { mode: "slow" }));
  const { body } = await cluster.request("GET", pathOf("why", "cm/plain", { field }));
  expect(body).toMatchObject({ code, message: expect.stringContaining(message) });
});
