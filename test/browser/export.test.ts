import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { gunzipSync } from "node:zlib";
import { expect, onTestFinished, test } from "vitest";
import { apiClient } from "../../functions/hosts/api-client.ts";
import { exportLimits, exportTimeline } from "../../functions/hosts/ui/export.ts";
import { StatusError } from "../../functions/model/errors.ts";
import { binding, clientFor, clusterRole, role, rule, secret } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { launch, rowplane, scratchFolder } from "../support/hosts.ts";
import { configMap, namespace } from "../support/manifests.ts";
import { longStory } from "./long-story.ts";
import { fight, stuckRollout } from "./scenes.ts";
import { clusterAfter, uiFor, useBrowser } from "./timeline-page.ts";

const open = useBrowser();
const newFile = () => join(scratchFolder(onTestFinished), "out", "timeline.html");

async function openFile(file, view = "") {
  const opened = await open(`${pathToFileURL(file)}#${view}`, { offline: true });
  await opened.loaded();
  return opened;
}

/** The file, and what is packed in it. */
function allTextOf(file) {
  const html = readFileSync(file, "utf8");
  return html + gunzipSync(Buffer.from(/id="saved"[^>]*>([^<]+)/.exec(html)[1], "base64"));
}

test("an export opens with no server, with its diffs, causes, effects, diagnoses and loops", async () => {
  const cluster = await clusterAfter((cluster) => stuckRollout(cluster).then(() => fight(cluster)));
  const file = newFile();
  const { status, stdout } = await rowplane(["ui", "--export", file], {
    env: { KUBECONFIG: (await cluster.listen()).kubeconfigPath },
  });
  expect([status, stdout, statSync(file).mode & 0o777]).toEqual([0, expect.stringContaining(file), 0o600]);
  await cluster.close();

  const { page, side, press, lanes, text, arrows } = await openFile(file);
  expect(await side.innerText()).toMatch(/undo each other.*spec\.replicas.*Unschedulable/s);
  expect(await page.getByRole("note").count()).toBe(0);
  await page.getByLabel("Search").fill("trainer");
  await expect.poll(lanes).toHaveLength(3);
  await press("Enter");
  await expect.poll(() => side.innerText()).toMatch(/Unschedulable.*WHY IT WAS CREATED/s);
  await press("ArrowDown", "ArrowRight");
  await expect.poll(() => side.innerText()).toMatch(/CAUSED BY.*created Deployment trainer.*LED TO.*created Pod/s);
  expect(await text("aside ins")).toContain("+kind: ReplicaSet");
  await expect.poll(arrows).toEqual(expect.arrayContaining(["cause solid", "effect solid"]));
});

test("an export holds no value that a Secret has had, nor the copy in its last applied configuration", async () => {
  const values = ["first-swordfish-value", "second-swordfish-value"];
  const cluster = await clusterAfter(async (cluster) => {
    for (const value of values) {
      const annotations = { "kubectl.kubernetes.io/last-applied-configuration": `{"stringData":{"pass":"${value}"}}` };
      await cluster.apply(secret("db", { pass: btoa(value) }, { metadata: { name: "db", annotations } }));
    }
    await cluster.delete("Secret", "db");
    await cluster.apply(configMap("notes", {}, { open: "plain-herring-value" }));
  });
  const file = newFile();
  await cluster.saveTimeline(file);
  const all = allTextOf(file);
  expect(all).toContain("plain-herring-value");
  for (const value of values) for (const form of [value, btoa(value)]) expect(all).not.toContain(form);
  const { press, text } = await openFile(file, "kind=Secret");
  await press("ArrowRight", "ArrowRight");
  await expect.poll(() => text("aside pre")).toContain("+  pass: (hidden, new value)");
});

test("a namespace that is gone is shown and exported without an error, and one that never was is refused", async () => {
  const cluster = await clusterAfter(async (cluster) => {
    await cluster.apply([namespace("trial"), configMap("notes", { namespace: "trial" })]);
    await cluster.delete("Namespace", "trial");
    await cluster.advance("1m");
  });
  const [file, client] = [newFile(), apiClient(cluster.fetch, "https://cluster.test")];
  await exportTimeline(client, file, { title: "", namespace: "trial" });
  const served = await open((await uiFor(cluster)).link("namespace=trial"));
  await served.loaded();
  for (const { page, lanes } of [await openFile(file), served]) {
    expect(await lanes()).toContain("ConfigMap notes");
    expect(await page.getByRole("alert").count()).toBe(0);
  }
  await expect(exportTimeline(client, file, { title: "", namespace: "trail" })).rejects.toThrow('"trail" not found');
});

test("a user who may get one object by its name can export its story", async () => {
  const cluster = await testCluster({ only: [] });
  await cluster.create(configMap("mine"));
  await cluster.create(role("one", [{ ...rule("get", "configmaps"), resourceNames: ["mine"] }]));
  await cluster.create(binding("one", "Role/one", ["User/ann"]));
  const [ann, file] = [await clientFor(cluster, "ann"), newFile()];
  async function request(method, path) {
    const { status, body } = await ann.request(method, path);
    if (status !== 200) throw new StatusError(status, body.reason, body.message);
    return body;
  }
  expect(await exportTimeline({ request }, file, { title: "" })).toContain("loops are not marked");
  expect(allTextOf(file)).toContain("configmaps/default/mine");
});

test("objects' text stays text, in the served page and in an export", async () => {
  const markup = `</script><img src=x onerror="window.ran=1"><!-- <script>window.ran=1</script> $& &amp;`;
  const name = `<img src=x onerror=window.ran=1>`;
  const cluster = await clusterAfter((cluster) =>
    cluster.apply(clusterRole(name, [], { annotations: { markup, line: "a\u2028b" } })),
  );
  const file = newFile();
  await cluster.saveTimeline(file, markup);
  for (const { page, lanes, press, text } of [await open((await uiFor(cluster)).link()), await openFile(file)]) {
    await expect.poll(async () => (await lanes())[0]).toBe(`ClusterRole ${name}`);
    await press("ArrowDown", "ArrowRight");
    await expect.poll(() => text("aside pre")).toContain(markup);
    expect(await text("aside pre")).toMatch(/line: "?a(\u2028|\\L|\\u2028)b/);
    expect(await page.evaluate(() => [window.ran, document.images.length])).toEqual([undefined, 0]);
  }
});

test("what is past an export's limits is left out, and the page and the report say so", async () => {
  const cluster = await clusterAfter(async (cluster) => {
    await cluster.apply([configMap("early"), configMap("busy")]);
    for (let at = 0; at < 500; at++) await cluster.patch("ConfigMap", "busy", { data: { at: `${at}` } });
  });
  const file = newFile();
  const limits = { ...exportLimits, detailBytes: 1 };
  const report = await exportTimeline(apiClient(cluster.fetch, "https://cluster.test"), file, { title: "", limits });
  const { page, press, side, lane } = await openFile(file);
  const note = await page.getByRole("note").innerText();
  expect(note).toMatch(/^Only the newest \d+ writes have their diffs/);
  expect(report).toContain(note);
  await lane("early").click();
  await press("ArrowRight");
  expect(await side.getByRole("alert").innerText()).toContain("does not hold that change's diff");
});

test("an export holds only the newest writes of a long story, and says so", async () => {
  const story = longStory(50_000, await clusterAfter(() => {}, { nodes: 0 }));
  const send = ({ url }) => story.fetch(url.slice("https://cluster.test".length));
  const [file, limits] = [newFile(), { ...exportLimits, writes: 20_000 }];
  await exportTimeline(apiClient(send, "https://cluster.test"), file, { title: "", limits });
  const { page, text } = await openFile(file);
  expect(await page.getByRole("note").innerText()).toContain("only the newest 20,000 writes");
  expect(await text("#counts")).toContain("20,000 writes");
});

test("an export holds objects whose definition is gone", async () => {
  const cluster = await clusterAfter(async (cluster) => {
    await cluster.apply(readFileSync("examples/operator/crd.yaml", "utf8"));
    const [{ metadata, spec }] = await cluster.list("CustomResourceDefinition");
    const apiVersion = `${spec.group}/${spec.versions[0].name}`;
    await cluster.apply({ apiVersion, kind: spec.names.kind, metadata: { name: "blog" }, spec: { image: "a" } });
    await cluster.delete("CustomResourceDefinition", metadata.name);
    await cluster.settle();
  });
  const file = newFile();
  await cluster.saveTimeline(file);
  expect(await (await openFile(file)).lanes()).toContainEqual(expect.stringMatching(/^websites\S+ blog$/));
});

test("rowplane run leaves a timeline only if its command fails, and keeps the command's status", async () => {
  const run = (file, status) =>
    rowplane(["run", "--timeline", file, "--apply", "examples/replicaset.yaml", "--", "sh", "-c", `exit ${status}`]);
  const [passed, failed] = [newFile(), newFile()];
  const ends = await Promise.all([run(passed, 0), run(failed, 3), run("package.json/timeline.html", 4)]);
  expect(ends.map(({ status }) => status)).toEqual([0, 3, 4]);
  expect(existsSync(passed)).toBe(false);
  expect(ends[1].stderr).toContain(failed);
  expect(ends[2].stderr).toContain("cannot write the timeline");
  expect(await (await openFile(failed)).lanes()).toContainEqual(expect.stringMatching(/^ReplicaSet /));
});

test("the fixture leaves a timeline for each test that fails", async () => {
  const folder = scratchFolder(onTestFinished);
  const vitest = ["node_modules/vitest/vitest.mjs", "run", "--root", "test/browser/failing-suite"];
  const { status, stdout } = await launch(process.execPath, vitest, { env: { TIMELINES: folder, NO_COLOR: "1" } })
    .ended;
  expect([status, stdout]).toEqual([1, expect.stringContaining("1 failed | 1 passed")]);
  expect(readdirSync(folder)).toEqual([expect.stringMatching(/^-a-wish-is-granted-.*\.html$/)]);
  expect(await (await openFile(join(folder, readdirSync(folder)[0]))).lanes()).toEqual(["ConfigMap wish"]);
});
