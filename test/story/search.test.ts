import { expect, test } from "vitest";
import { historyText } from "../../functions/hosts/history/print-history.ts";
import { historyPath } from "../../functions/model/history-replies.ts";
import { presentPath, timelinePath } from "../../functions/model/timeline-replies.ts";
import { binding, clientFor, role, rule, secret } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { onBothEngines } from "../support/engines.ts";
import { configMap, namespace, workload } from "../support/manifests.ts";
import { asProgram, printed } from "../support/story.ts";

const dayMs = 86_400_000;
const deeds = (text) => [...text.matchAll(/ {3}((?:created|changed|deleted) \S+ \S+)/g)].map(([, deed]) => deed);

async function pagesOf(client, path, parameters, [field, parameter]) {
  const pages = [];
  do {
    const next = pages.length > 0 ? { [parameter]: pages.at(-1)[field] } : {};
    pages.push(await client.ok("GET", `${path}?${new URLSearchParams({ ...parameters, ...next })}`));
  } while (pages.at(-1)[field] !== undefined);
  return pages;
}

const presentFor = async (client, parameters = {}) =>
  (await pagesOf(client, presentPath, parameters, ["continue", "continue"])).flatMap(({ lanes }) => lanes);

async function marksFor(client, parameters = {}) {
  const pages = await pagesOf(client, timelinePath, { after: 0, ...parameters }, ["next", "after"]);
  return pages.flatMap(({ marks, lanes, writers }) =>
    marks.map(([revision, atMs, lane, writer, verb, state]) => ({
      revision,
      atMs,
      ...lanes[lane],
      ...writers[writer],
      verb,
      state,
    })),
  );
}

test("short pages of the timeline add up to the same marks", async () => {
  const cluster = await testCluster({ only: [] });
  expect((await cluster.ok("GET", `${timelinePath}?limit=7`)).marks).toHaveLength(7);
  expect(await marksFor(cluster, { limit: 7 })).toEqual(await marksFor(cluster));
});

test("a day that its month does not have is refused", async () => {
  const cluster = await testCluster({ only: [] });
  const code = async (since) => (await cluster.request("GET", `${historyPath}?since=${since}`)).status;
  const days = ["2030-02-29", "2030-04-31T09:00:00Z", "2030-13-01", "2028-02-29"];
  expect(await Promise.all(days.map(code))).toEqual([400, 400, 400, 200]);
});

onBothEngines((engine) => {
  test("a namespace's history is filtered by time, writer, kind and label", async () => {
    const cluster = await testCluster({ only: [], ...(await engine()) });
    const [alice, bot] = [await clientFor(cluster, "alice", ["system:masters"]), asProgram(cluster, "bot")];
    await cluster.create(namespace("other"));
    await cluster.advance(dayMs);
    await alice.create(configMap("monday", { labels: { team: "shop" } }));
    await cluster.advance(dayMs);
    await bot.create(secret("tuesday"));
    await bot.create(configMap("elsewhere", { namespace: "other" }));
    await cluster.advance(dayMs);
    await alice.patch("ConfigMap", "monday", { metadata: { labels: null } });
    await bot.create({ kind: "Lease", metadata: { name: "leader" } });
    const found = async (parameters) =>
      deeds(await printed(cluster, { namespace: "default", since: "2030-01-02", ...parameters }));

    const [made, tuesday, changed] = ["created ConfigMap monday", "created Secret tuesday", "changed ConfigMap monday"];
    expect(await found({})).toEqual([made, tuesday, changed]);
    expect(await found({ since: "1d" })).toEqual([tuesday, changed]);
    expect(await found({ since: "2030-01-03T01:00:00+01:00", until: "2030-01-03T00:00:00Z" })).toEqual([tuesday]);
    expect(await found({ by: "alice" })).toEqual([made, changed]);
    expect(await found({ by: "bot", namespace: undefined })).toEqual([
      "created Secret default/tuesday",
      "created ConfigMap other/elsewhere",
    ]);
    expect(await found({ kind: "secret,leases" })).toEqual([tuesday, "created Lease leader"]);
    expect(await found({ labelSelector: "team in (shop)" })).toEqual([made, changed]);
    expect(await printed(cluster, { by: "nobody" })).toMatch(/^No change matches/);
    const { revisions } = JSON.parse(await printed(cluster, { by: "alice" }, "json"));
    expect(revisions.map(({ after }) => after.metadata.labels)).toEqual([{ team: "shop" }, undefined]);
    expect(JSON.parse(await printed(cluster, { by: "nobody" }, "json")).revisions).toEqual([]);
  });

  test("the timeline has each change's state, and each lane's owner, also once it is deleted", async () => {
    const cluster = await testCluster({ settings: { nodes: 1 }, ...(await engine()) });
    await cluster.create(workload("ReplicaSet", "web", { replicas: 1 }));
    await cluster.settle();
    const ours = ({ key }) => key.includes("/web");
    expect((await presentFor(cluster, { namespace: "default" })).filter(ours)).toMatchObject([
      { kind: "Pod", owner: "replicasets.apps/default/web", state: "good:Running" },
      { key: "replicasets.apps/default/web", state: "good:1/1 ready" },
    ]);
    await cluster.remove("ReplicaSet", "web");
    await cluster.settle();
    const marks = await marksFor(cluster);
    expect(marks.filter(({ kind }) => kind === "Pod").map(({ verb, state, owner }) => [verb, state, owner])).toEqual(
      [
        ["create", "busy:Pending"],
        ["update", "busy:Pending"],
        ["update", "good:Running"],
        ["update", "busy:Terminating"],
        ["delete", null],
      ].map((row) => [...row, "replicasets.apps/default/web"]),
    );
    expect(marks.filter(({ kind }) => kind === "Event")).toEqual([]);
  });
});

test("pages of many changes and objects hold each once, in both directions", async () => {
  const cluster = await testCluster({ only: ["replica-sets"] });
  await cluster.create(workload("ReplicaSet", "web", { replicas: 2600 }));
  await cluster.settle();
  const revisionsIn = async (parameters, way) =>
    (await pagesOf(cluster, historyPath, { kind: "pod", bodies: false, ...parameters }, ["next", way])).flatMap(
      ({ revisions }) => revisions.map(({ revision }) => revision),
    );
  const created = (await cluster.sql("select revision from changes where key like 'pods/%' order by revision")).flat();
  expect(created).toHaveLength(2600);
  expect(await revisionsIn({ after: 0 }, "after")).toEqual(created);
  expect(await revisionsIn({}, "before")).toEqual(created.toReversed());
  const keys = (await cluster.sql("select key from objects where key not like 'events/%' order by key")).flat();
  expect((await presentFor(cluster)).map(({ key }) => key)).toEqual(keys);

  // A right to one pod takes a decision for each, and so shorter pages, whose tokens must not name the others.
  const one = keys.findLast((key) => key.startsWith("pods/"));
  await cluster.create(role("one", [{ ...rule("get", "pods"), resourceNames: [one.split("/")[2]] }]));
  await cluster.create(binding("one", "Role/one", ["User/viewer"]));
  const viewer = await clientFor(cluster, "viewer");
  const pages = await pagesOf(viewer, presentPath, {}, ["continue", "continue"]);
  expect([pages.length > 2, pages.flatMap(({ lanes }) => lanes.map(({ key }) => key))]).toEqual([true, [one]]);
  expect(Buffer.from(pages[0].continue, "base64url").toString()).not.toContain("web-");
  expect((await marksFor(viewer)).map(({ key }) => key)).toEqual([one]);
});

test("following prints each new change once", async () => {
  const cluster = await testCluster({ only: [] });
  let made = 0;
  const pause = () => cluster.create(configMap(`map-${made++}`));
  const names = [];
  for await (const line of historyText(
    { request: cluster.ok },
    { parameters: { kind: "cm", namespace: "default" }, form: "json", pause },
  )) {
    if (names.push(JSON.parse(line).object.name) === 3) break;
  }
  expect(names).toEqual(["map-0", "map-1", "map-2"]);
});

test("a tenant sees its own namespace, and nothing of others or of an earlier one of its name", async () => {
  const cluster = await testCluster();
  const inShop = { namespace: "shop" };
  await cluster.create(namespace("shop"));
  const earlier = await cluster.create(configMap("earlier", inShop));
  await cluster.remove("Namespace", "shop");
  await cluster.settle();
  await cluster.create(namespace("shop"));
  const foreign = await cluster.create(configMap("foreign"));
  await cluster.create(configMap("own", inShop));
  await cluster.create({ ...secret("private"), metadata: { name: "private", ...inShop } });
  await cluster.create(role("maps", [rule("get", "configmaps")], inShop));
  await cluster.create(binding("maps", "Role/maps", ["User/tenant"], inShop));
  const tenant = await clientFor(cluster, "tenant");
  for (const parameters of [{}, inShop]) {
    expect((await marksFor(tenant, parameters)).map(({ name }) => name)).toEqual(["own"]);
    expect((await presentFor(tenant, parameters)).map(({ name }) => name)).toEqual(["own"]);
    expect(deeds(await printed(tenant, parameters))).toEqual([expect.stringMatching(/own$/)]);
  }
  for (const { metadata } of [earlier, foreign, { metadata: { resourceVersion: 99_999 } }]) {
    expect((await tenant.request("GET", `/rowplane/v1/change?revision=${metadata.resourceVersion}`)).status).toBe(404);
  }
});

test("a Secret's name is found only by those who may list Secrets", async () => {
  const cluster = await testCluster();
  const { metadata } = await cluster.create({ ...secret("private"), metadata: { name: "private" } });
  const found = async (user, verbs) => {
    await cluster.create(role(user, [rule(verbs, "secrets")]));
    await cluster.create(binding(user, `Role/${user}`, [`User/${user}`]));
    const client = await clientFor(cluster, user);
    const paths = [
      `${historyPath}?namespace=default&type=secret&name=private`,
      historyPath,
      timelinePath,
      presentPath,
      `/rowplane/v1/change?revision=${metadata.resourceVersion}`,
    ];
    const replies = await Promise.all(paths.map((path) => client.request("GET", path)));
    return replies.map(({ body }) => JSON.stringify(body).includes("private"));
  };
  expect(await found("getter", "get")).toEqual([true, false, false, false, false]);
  expect(await found("lister", "get list")).toEqual([true, true, true, true, true]);
});

test("the right to the history's path covers the timeline, and nothing else does", async () => {
  const cluster = await testCluster({ only: [] });
  const anyone = await clientFor(cluster, "anyone");
  const codes = () =>
    Promise.all([timelinePath, presentPath].map(async (path) => (await anyone.request("GET", path)).status));
  expect(await codes()).toEqual([200, 200]);
  await cluster.patch("ClusterRoleBinding", "rowplane:history", { subjects: [] });
  expect(await codes()).toEqual([403, 403]);
});

test.each([
  [`${historyPath}?since=yesterday`, 400, "since must be an age such as"],
  [`${historyPath}?until=2030-01-01T09:00`, 400, "until must be an age such as"],
  [`${historyPath}?kind=gadget`, 404, 'no resource type "gadget"'],
  [`${historyPath}?labelSelector=a%20b`, 400, "unable to parse"],
  [`${timelinePath}?limit=0`, 400, "limit must be"],
  [`${timelinePath}?before=1&after=1`, 400, "give either before or after"],
  [`${presentPath}?continue=pods`, 400, "the continue token is not one of this cluster's"],
  ["/rowplane/v1/change", 400, "the revision is required"],
])("%s is refused with its cause", async (path, code, message) => {
  const { body } = await (await testCluster({ only: [] })).request("GET", path);
  expect(body).toMatchObject({ code, message: expect.stringContaining(message) });
});

test("causes, effects and diagnoses name a Secret only to those who may list Secrets", async () => {
  const cluster = await testCluster();
  const ownedBy = ({ apiVersion, kind, metadata: { name, uid } }) => [
    { apiVersion, kind, name, uid, controller: true, blockOwnerDeletion: true },
  ];
  const operator = asProgram(cluster, "operator");
  const top = await cluster.create(configMap("top"));
  const metadata = { name: "private", ownerReferences: ownedBy(top), finalizers: ["example.com/keep"] };
  const middle = await operator.create({ ...secret("private"), metadata });
  await operator.create({ ...configMap("bottom"), metadata: { name: "bottom", ownerReferences: ownedBy(middle) } });
  await cluster.remove("ConfigMap", "top", { propagationPolicy: "Foreground" });
  await cluster.settle();
  const found = async (user, verbs) => {
    await cluster.create(role(user, [rule(verbs, "secrets"), rule("get", "configmaps")]));
    await cluster.create(binding(user, `Role/${user}`, [`User/${user}`]));
    const client = await clientFor(cluster, user);
    const paths = [
      `change?revision=${top.metadata.resourceVersion}`,
      "why?namespace=default&type=configmap&name=top",
      "why?namespace=default&type=configmap&name=bottom",
      "why?namespace=default&type=secret&name=private",
    ];
    const replies = await Promise.all(paths.map((path) => client.request("GET", `/rowplane/v1/${path}`)));
    return replies.map(({ body }) => JSON.stringify([body.effects, body.diagnosis, body.chains]).includes("private"));
  };
  expect(await found("lister", "get list")).toEqual([true, true, true, true]);
  expect(await found("getter", "get")).toEqual([false, false, false, true]);
});
