import { expect, test } from "vitest";
import { statusText } from "../../functions/hosts/history/status-words.ts";
import { whyText } from "../../functions/hosts/history/words.ts";
import { memoryDriver } from "../support/cluster.ts";
import { anything, customClient, definition, version } from "../support/definitions.ts";
import { askStatus, askWhy, clusterWith, outline, service, stuckLines } from "../support/diagnosis.ts";
import { configMap, namespace, ownerReference, pod, workload } from "../support/manifests.ts";

const nowhere = { nodeSelector: { disk: "ssd" } };
const widgets = definition([version("v1", anything)]);
const failed = (message) => ({ conditions: [{ type: "Ready", status: "False", reason: "Failed", message }] });

/** A cluster that can say how many queries and bytes a request has read. */
async function metered(objects) {
  const inner = memoryDriver();
  let cost;
  async function read(statements) {
    const results = await inner.read(statements);
    if (cost) cost = { queries: cost.queries + 1, bytes: cost.bytes + JSON.stringify(results).length };
    return results;
  }
  async function costOf(ask) {
    cost = { queries: 0, bytes: 0 };
    const reply = await ask();
    const spent = cost;
    cost = undefined;
    return { reply, ...spent };
  }
  return { ...(await clusterWith(objects, { driver: { ...inner, read } })), costOf };
}

test("why and status load less than twice as much for ten times as many stuck pods", async () => {
  const cluster = await metered([
    workload("Deployment", "web", { replicas: 200 }, nowhere),
    service("web", { app: "web" }),
  ]);
  const asks = [() => askStatus(cluster), () => askWhy(cluster, "deploy/web"), () => askWhy(cluster, "svc/web")];
  const few = [];
  for (const ask of asks) few.push(await cluster.costOf(ask));
  await cluster.patch("Deployment", "web", { spec: { replicas: 2000 } });
  await cluster.settle();
  for (const [at, ask] of asks.entries()) {
    const many = await cluster.costOf(ask);
    expect(many.queries).toBeLessThanOrEqual(few[at].queries + 4);
    expect(many.bytes).toBeLessThan(few[at].bytes * 2);
  }
  expect(stuckLines(await askStatus(cluster))).toEqual(["web Unschedulable", "web Unschedulable"]);
}, 60_000);

test("a tenant with many, huge and looping objects hides neither another's fault nor another's loop", async () => {
  const cluster = await metered([
    widgets,
    namespace("aaa"),
    workload("Deployment", "web", {}, nowhere),
    configMap("fought"),
  ]);
  const { kind, manifest } = customClient(cluster, widgets);
  const plant = (name, fields) => cluster.ok("POST", cluster.path(kind, "aaa/"), manifest(name, fields));
  const flip = (name, at, more) =>
    cluster.patch("ConfigMap", name, { data: { side: `${at % 2}`, ...more } }, { query: `?fieldManager=m${at % 2}` });
  for (let at = 0; at < 8; at++) await flip("fought", at);
  for (let at = 0; at < 40; at++) await plant(`huge-${at}`, { status: failed("\u001b[2J".padEnd(1_000_000, "a")) });
  for (let at = 0; at < 300; at++) await cluster.create(pod(`p-${at}`, nowhere, { namespace: "aaa" }));
  for (let at = 0; at < 25; at++) {
    await cluster.create(configMap(`loop-${at}`, { namespace: "aaa" }, { pad: "x".repeat(200_000) }));
    for (let round = 0; round < 12; round++) await flip(`aaa/loop-${at}`, round);
  }
  await cluster.settle();

  const { reply, queries, bytes } = await cluster.costOf(() => askStatus(cluster));
  expect(stuckLines(reply)).toContain("web Unschedulable");
  expect(reply.loops.map(({ object }) => object.name)).toContain("fought");
  expect(reply.cutShort).toEqual(["stuck", "loops"]);
  expect(queries).toBeLessThan(400);
  expect(bytes).toBeLessThan(80_000_000);
  expect(JSON.stringify(reply).length).toBeLessThan(200_000);
  const text = statusText(reply);
  expect(text).toContain("cut short");
  expect(text.split("\n").length).toBeLessThan(45);
  expect(text + whyText(await askWhy(cluster, "widget/huge-0", "aaa"))).not.toContain("\u001b");
}, 120_000);

test("a diagnosis reads large objects up to its budget, and says so past that", async () => {
  const cluster = await metered([widgets]);
  const client = customClient(cluster, widgets);
  let owner;
  for (let at = 0; at < 8; at++) {
    const metadata = { ownerReferences: owner && [ownerReference(owner)] };
    owner = (await client.post(`w-${at}`, { metadata, status: failed("a".repeat(1_000_000)) })).body;
  }
  expect(outline((await askWhy(cluster, "widget/w-6")).diagnosis)).toBe("Widget Widget: Failed");
  expect(outline((await askWhy(cluster, "widget/w-0")).diagnosis)).toBe("Widget: TooLarge");
}, 60_000);

test("a diagnosis ends in a ring of owners, and survives a status of any shape", async () => {
  const cluster = await metered([widgets]);
  const client = customClient(cluster, widgets);
  const ring = [];
  for (let at = 0; at < 100; at++) ring.push((await client.post(`w-${at}`, { status: failed("broken") })).body);
  for (const [at, { metadata }] of ring.entries()) {
    await client.merge(metadata.name, {
      metadata: { ownerReferences: [ownerReference(ring.at(at - 1), { controller: true })] },
    });
  }
  const { reply, queries } = await cluster.costOf(() => askWhy(cluster, "widget/w-0"));
  expect(reply.diagnosis.findings.length).toBeLessThanOrEqual(40);
  expect(queries).toBeLessThan(150);
  expect((await cluster.costOf(() => askStatus(cluster))).queries).toBeLessThan(400);

  const shapes = [
    7,
    [],
    { conditions: 7 },
    { conditions: [null, 7, { type: {}, status: [] }], phase: {}, observedGeneration: "x" },
  ];
  for (const [at, status] of shapes.entries()) {
    expect((await client.post(`odd-${at}`, { status })).status).toBe(201);
    expect(outline((await askWhy(cluster, `widget/odd-${at}`)).diagnosis)).toBeUndefined();
  }
}, 60_000);
