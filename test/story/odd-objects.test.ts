import { expect, test } from "vitest";
import { statusText } from "../../functions/hosts/history/status-words.ts";
import { differences } from "../../functions/story/wording.ts";
import { anything, customClient, definition, version } from "../support/definitions.ts";
import { askStatus, askWhy, clusterWith, scripted, stuckLines } from "../support/diagnosis.ts";
import { pod } from "../support/manifests.ts";
import { ask, printed } from "../support/story.ts";

const widgets = definition([version("v1", anything)]);
const nested = (levels, value) => (levels === 0 ? value : { a: nested(levels - 1, value) });
const many = (count, value) => Object.fromEntries(Array.from({ length: count }, (_, at) => [`k${at}`, value]));

test("no shape of a custom resource keeps anyone from the story", async () => {
  const cluster = await clusterWith([widgets]);
  const client = customClient(cluster, widgets);
  const shapes = (at) => ({
    names: { spec: { items: [{ name: { toString: at } }, { type: [{ toString: at }] }] } },
    replicas: { spec: { replicas: [{ toString: at }, "none"][at % 2] } },
    deep: { spec: nested(240, at) },
    keys: { spec: { "<<": { at }, "": { "": at }, ["k".repeat(2000)]: at, "\u007f\u0000": at } },
    list: { status: [at] },
    conditions: { status: { phase: { at }, conditions: [null, at, { type: "Ready", status: {}, reason: [at] }] } },
  });
  for (const [name, fields] of Object.entries(shapes(0))) expect((await client.post(name, fields)).status).toBe(201);
  for (let at = 1; at < 7; at++) {
    for (const [name, fields] of Object.entries(shapes(at)))
      expect((await client.merge(name, fields)).status).toBe(200);
  }
  await cluster.advance(121_000);
  expect((await askStatus(cluster)).stuck.map(({ object }) => object.name)).toEqual(["conditions"]);
  for (const name of Object.keys(shapes(0))) {
    expect((await askWhy(cluster, `widget/${name}`)).chains, name).not.toEqual([]);
    expect(await printed(cluster, { type: "widget", name }), name).toContain(`created Widget default/${name}`);
  }
  expect(await printed(cluster, { kind: "widget" })).not.toContain("scaled");
  expect((await ask(cluster, "why", "widget/names", { field: "spec.items[0]" })).field.value).toEqual({
    name: { toString: 6 },
  });
});

test("the paths of a change stay few and short under a long key, and at a great depth", () => {
  const paths = (shape) => differences(shape(many(1000, 1)), shape(many(1000, 2))).map(({ path }) => path);
  expect(paths((value) => ({ ["k".repeat(100_000)]: value }))).toEqual([`${"k".repeat(400)}…`]);
  expect(paths((value) => nested(200, value))).toEqual([Array(16).fill("a").join(".")]);
  expect(paths((value) => nested(15, value))).toHaveLength(1000);
});

test("a task that still runs is not at fault, and one that has failed is", async () => {
  const cluster = await clusterWith([widgets]);
  const client = customClient(cluster, widgets);
  const task = (status, reason) => ({ status: { conditions: [{ type: "Succeeded", status, reason }] } });
  await client.post("running", task("Unknown", "Running"));
  await client.post("ended", task("False", "Timeout"));
  await cluster.advance(121_000);
  expect((await askStatus(cluster)).stuck.map(({ object }) => object.name)).toEqual(["ended"]);
  expect(statusText(await askStatus(cluster))).toContain(`rowplane why ${widgets.metadata.name}/ended -n default`);
});

test("a pod that is ready between its crashes has a diagnosis, until it has recovered", async () => {
  const cluster = await clusterWith([scripted(pod("web"), { "exit-code": "1", "exit-after": "3m" })]);
  const report = async () => (await cluster.get("Pod", "web")).status.containerStatuses[0];
  await cluster.advance(9 * 60_000);
  expect(await report()).toMatchObject({ ready: true, restartCount: 2 });
  const { diagnosis } = await askWhy(cluster, "pod/web");
  expect(diagnosis.reason).toBe("CrashLoopBackOff");
  expect(diagnosis.findings[0].problem).toMatch(/^is ready for now, but keeps crashing \(2 restarts\).*code 1/);
  expect(stuckLines(await askStatus(cluster))).toEqual(["web CrashLoopBackOff"]);

  await cluster.patch("Pod", "web", { metadata: { annotations: null } });
  await cluster.advance(6 * 60_000);
  expect((await askWhy(cluster, "pod/web")).diagnosis).toBeUndefined();
  expect(stuckLines(await askStatus(cluster))).toEqual([]);
});
