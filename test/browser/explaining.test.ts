import { expect, test } from "vitest";
import { changePath } from "../../functions/model/history-replies.ts";
import { account, binding, role, rule } from "../support/access.ts";
import { configMap, ownerReference } from "../support/manifests.ts";
import { deployment, fight, nodeFailure, rollingUpdate, stuckRollout } from "./scenes.ts";
import { clusterAfter, uiFor, useBrowser } from "./timeline-page.ts";

const open = useBrowser();

async function pageOf(cluster) {
  const opened = await open((await uiFor(cluster)).link());
  await opened.loaded();
  const section = (name) => opened.side.getByRole("region", { name });
  async function click(lane, words) {
    const { x, y } = (await opened.marks(lane)).find(({ text }) => text.includes(words));
    await opened.page.mouse.click(x, y);
    await section("Content").waitFor();
  }
  return { ...opened, section, click };
}

test("a chosen write shows its author, its diff, the object at that moment, and arrows both ways", async () => {
  const { click, side, section, text, arrows, lanes } = await pageOf(await clusterAfter(rollingUpdate));
  await click("web", "kubectl-set");
  expect(await text("aside h2")).toContain("admin (kubectl-set) changed Deployment web");
  expect(await side.locator("del").allInnerTexts()).toContainEqual(expect.stringContaining("example.test/app:1"));
  expect(await side.locator("ins").allInnerTexts()).toContainEqual(expect.stringContaining("example.test/app:2"));
  await expect.poll(arrows).toContain("effect solid");
  expect(await arrows()).not.toContain("cause solid");

  await section("Led to").getByRole("button", { name: "created ReplicaSet" }).click();
  await expect.poll(() => text("aside h2")).toContain("deployments controller created ReplicaSet");
  await side.getByRole("button", { name: "Object", exact: true }).click();
  // It has three by now.
  await expect.poll(() => text("aside pre")).toMatch(/kind: ReplicaSet.*\n {2}replicas: 1\n/s);

  await click((await lanes())[6].split(" ").at(-1), "created");
  await expect
    .poll(() => section("Caused by").innerText())
    .toMatch(/admin \(kubectl-set\) changed Deployment.*deployments controller created ReplicaSet/s);
  await expect.poll(async () => (await arrows()).filter((arrow) => arrow === "cause solid")).toHaveLength(2);
});

test("the cause of an outside operator's write is marked as inferred", async () => {
  const cluster = await clusterAfter(async (cluster) => {
    const rights = [role("r", [rule("create", "configmaps")]), binding("r", "Role/r", ["ServiceAccount/operator"])];
    await cluster.apply([account("operator"), ...rights, configMap("wish")]);
    const owner = ownerReference(await cluster.get("ConfigMap", "wish"), { controller: true });
    const headers = { authorization: `Bearer ${(await cluster.serviceAccount("operator")).token}` };
    const body = JSON.stringify(configMap("made", { ownerReferences: [owner] }));
    await cluster.fetch("/api/v1/namespaces/default/configmaps", { method: "POST", headers, body });
  });
  const { click, section, arrows } = await pageOf(cluster);
  await click("made", "created");
  expect(await section("Caused by").innerText()).toMatch(/created ConfigMap wish\s+inferred/);
  await expect.poll(arrows).toEqual(["cause dashed"]);
});

test("causes that reached a reconciler together are marked as possible, and their chain is not followed", async () => {
  const cluster = await clusterAfter(async (cluster) => {
    await rollingUpdate(cluster);
    for (const { metadata } of (await cluster.list("Pod")).slice(0, 2))
      await cluster.delete("Pod", metadata.name, { gracePeriodSeconds: 0 });
    await cluster.settle();
  });
  const asked = [];
  const { click, section, arrows, lanes } = await pageOf({
    fetch: (path, init) => asked.push(path) && cluster.fetch(path, init),
  });
  await click(
    (await lanes())
      .findLast((lane) => lane.includes("Pod"))
      .split(" ")
      .at(-1),
    "created",
  );
  expect((await section("Caused by one of").innerText()).match(/deleted Pod \S+\s+possible/g)).toHaveLength(2);
  await expect.poll(async () => (await arrows()).filter((arrow) => arrow === "cause dotted")).toHaveLength(2);
  expect(asked.filter((path) => path.startsWith(changePath))).toHaveLength(1);
});

test("a stuck family stands out, with the answer of why", async () => {
  const { page, side, lane, press, text } = await pageOf(await clusterAfter(stuckRollout));
  await page.getByRole("button", { name: "1 problem" }).waitFor();
  expect(await side.innerText()).toMatch(/Unschedulable.*Deployment trainer.*Pod trainer-.*Next: /s);
  expect(await lane("trainer").innerText()).toContain("stuck");
  expect(await page.getByRole("treeitem").filter({ hasText: /^Pod/ }).innerText()).toContain("stuck");
  expect(await lane("notes").innerText()).not.toContain("stuck");
  await press("n");
  await expect.poll(() => side.innerText()).toMatch(/Unschedulable.*WHY IT WAS CREATED.*created Deployment trainer/s);
  await side.getByRole("button", { name: /^Pod trainer-/ }).click();
  await expect.poll(() => text("aside h2")).toMatch(/^Pod trainer-/);
});

test("the answer for a chosen object keeps up with the cluster, and calls only a stuck one stuck", async () => {
  const cluster = await clusterAfter(stuckRollout);
  const slow = deployment("slow", { replicas: 1 });
  slow.spec.template.metadata.annotations = { "rowplane.dev/ready-after": "1m" };
  await cluster.apply(slow);
  await cluster.advance("5s");
  const { side, lane } = await pageOf(cluster);
  await lane("slow").click();
  await expect.poll(() => side.innerText()).toContain("NotReady");
  expect(await side.innerText()).not.toMatch(/stuck/i);

  await lane("trainer").click();
  await expect.poll(() => side.innerText()).toMatch(/stuck.*Unschedulable.*why it was created/is);
  await cluster.patch("Node", "sim-1", { metadata: { labels: { gpu: "true" } } });
  await cluster.advance("1m");
  await expect.poll(() => side.innerText()).not.toMatch(/stuck|Unschedulable/i);
});

test("a chosen write gains the effects that come after it was chosen", async () => {
  const cluster = await clusterAfter(() => {});
  const slow = deployment("slow", { replicas: 1 });
  slow.spec.template.metadata.annotations = { "rowplane.dev/stop-after": "20s" };
  await cluster.apply(slow);
  await cluster.advance("1m");
  const [{ metadata }] = await cluster.list("Pod");
  const path = `/api/v1/namespaces/default/pods/${metadata.name}`;
  const deleting = await (await cluster.fetch(path, { method: "DELETE" })).json();
  const { side } = await open((await uiFor(cluster)).link(`write=${deleting.metadata.resourceVersion}`));
  const ended = `deleted Pod ${metadata.name}`;
  const allEffects = () => side.getByRole("region", { name: "Led to" }).textContent();
  expect(await allEffects()).not.toContain(ended);
  await cluster.advance("1m");
  await expect.poll(allEffects).toContain(ended);
});

test("a loop stands out, with its writers and its field, also when it begins while the page is open", async () => {
  const cluster = await clusterAfter(() => {});
  const { lane, section } = await pageOf(cluster);
  await fight(cluster);
  await lane("web").getByText("loop").waitFor();
  const card = await section("Problems").innerText();
  for (const words of ["undo each other", "admin (autoscaler)", "admin (gitops)", "spec.replicas"])
    expect(card).toContain(words);
});

test("a node's failure shows as a fault in its lane, and leads to its pods", async () => {
  const { tones, click, section } = await pageOf(await clusterAfter(nodeFailure));
  expect((await tones("sim-1")).slice(-2)).toEqual(["good", "bad"]);
  expect(await tones("sim-2")).not.toContain("bad");
  await click("sim-1", "kubectl-patch");
  expect(await section("Led to").innerText()).toContain("Pod web-");
});
