import { expect, onTestFinished, test } from "vitest";
import { openDatabase } from "../../db/sqlite-database.ts";
import { sqliteDriver } from "../../db/sqlite-driver.ts";
import { findPast, rewind } from "../../functions/maintenance/rewind.ts";
import { VirtualClock } from "../../functions/model/clock.ts";
import { secret } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { anything, customClient, withSpec } from "../support/definitions.ts";
import { configMap, podTemplate, workload } from "../support/manifests.ts";
import { backUp, objectsIn, problemsOf } from "../support/operations.ts";
import { setImage } from "../support/workloads.ts";

async function start(image = ":memory:", options = {}) {
  const database = openDatabase(image, "migrations");
  onTestFinished(() => void database.close());
  return { ...(await testCluster({ driver: sqliteDriver(database), settings: { nodes: 2 }, ...options })), database };
}

async function rewound(original, wanted) {
  const past = await findPast(original.services, wanted);
  const copy = await start(original.database.serialize(), { seed: 2, clock: new VirtualClock(past.atMs) });
  await rewind(copy.services, past, () => {});
  return copy;
}

const headOf = async ({ sql }) => (await sql("select max(revision) from changes"))[0][0];
const service = (name) => ({
  kind: "Service",
  metadata: { name },
  spec: { clusterIP: "10.96.0.50", ports: [{ port: 80 }] },
});

test("a rewound copy is, object for object, what the cluster was after each pass, and goes on from there", async () => {
  const cluster = await start();
  const widgets = withSpec(anything);
  const actions = [
    () =>
      Promise.all(
        [workload("Deployment", "web", { replicas: 2 }), widgets, service("one"), secret("login", { a: "YQ==" })].map(
          cluster.create,
        ),
      ),
    () => customClient(cluster, widgets).post("first", { spec: {} }),
    () => cluster.edit("Deployment", "web", setImage("app:2")),
    () => Promise.all([cluster.remove("Service", "one"), cluster.patch("Secret", "login", { data: { a: "Yg==" } })]),
    () =>
      Promise.all([
        cluster.create(service("other")),
        cluster.remove("CustomResourceDefinition", "widgets.example.com"),
      ]),
  ];
  const moments = [];
  for (const action of actions) {
    await action();
    await cluster.runner.pass();
    moments.push({ revision: await headOf(cluster), objects: await objectsIn(await backUp(cluster)) });
    await cluster.settle();
  }
  for (const { revision, objects } of moments) {
    const copy = await rewound(cluster, { revision });
    expect([await headOf(copy), await objectsIn(await backUp(copy))]).toEqual([revision, objects]);
    await copy.settle();
    expect((await copy.get("Deployment", "web")).status).toMatchObject({
      replicas: 2,
      updatedReplicas: 2,
      readyReplicas: 2,
    });
    expect(await problemsOf(copy)).toEqual([]);
  }
});

test("a revision within a batch stands for its end, and timers are set again", async () => {
  const cluster = await start();
  const jobTemplate = {
    spec: { parallelism: 3, completions: 3, template: podTemplate({}, { restartPolicy: "Never" }) },
  };
  await cluster.create({ kind: "CronJob", metadata: { name: "tick" }, spec: { schedule: "* * * * *", jobTemplate } });
  await cluster.advance(150_000);
  const [[revision]] = await cluster.sql("select min(revision) from changes where key like 'pods/%'");
  const copy = await rewound(cluster, { revision });
  expect([(await copy.list("Pod")).length, (await copy.list("Job")).length]).toEqual([3, 1]);
  await copy.advance(60_000);
  expect(await copy.list("Job")).toHaveLength(2);
});

test("the story, and what has not happened yet, are outside the window", async () => {
  const cluster = await start();
  const { metadata } = await cluster.create(configMap("early"));
  await cluster.advance(2 * 3_600_000);
  await cluster.create(configMap("late"));
  const nowMs = cluster.clock.now();
  for (const wanted of [
    { revision: Number(metadata.resourceVersion) },
    { revision: 99_999 },
    { atMs: 0 },
    { atMs: nowMs + 1 },
  ]) {
    await expect(findPast(cluster.services, wanted)).rejects.toThrow("is outside the watch window");
  }
});
