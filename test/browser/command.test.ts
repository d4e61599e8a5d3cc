import { existsSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { kubeconfigText } from "../../functions/hosts/kubeconfig.ts";
import { account, binding } from "../support/access.ts";
import { guestCluster, guestKind } from "../support/guests.ts";
import { commandLine, hosts, killAtEnd, launch, rowplane, scratchFolder, startHost } from "../support/hosts.ts";
import { configMap, namespace } from "../support/manifests.ts";
import { deployment, runWeb } from "./scenes.ts";
import { clusterAfter, useBrowser } from "./timeline-page.ts";

const open = useBrowser();

async function startUi(kubeconfig, args = ["--no-open"], env = {}) {
  const command = [await commandLine(), "ui", ...args];
  const running = killAtEnd(launch(process.execPath, command, { env: { KUBECONFIG: kubeconfig, ...env } }));
  const [link, token] = await running.prints(/http:\S+token=(\S+)(?=\n)/);
  return { ...running, link, token };
}

test.each(hosts)("it shows a cluster on %s, and one of its guests", async (name) => {
  const host = killAtEnd(await startHost(name, scratchFolder(onTestFinished), ["--nodes", "1"]));
  await host.api.ok("POST", host.api.path(guestKind), guestCluster("pr"));
  const root = await open((await startUi(host.kubeconfig)).link);
  await root.loaded();
  await host.api.create(deployment("web"));
  await expect.poll(root.lanes).toContainEqual(expect.stringMatching(/^ {4}Pod web-/));
  await root.page.getByRole("treeitem").filter({ hasText: /^Pod/ }).click();
  await root.press("ArrowRight");
  await expect.poll(() => root.side.innerText()).toMatch(/CAUSED BY.*admin \(test\) created Deployment web/s);

  const { url, token, api } = await host.guest("pr");
  await api.create(configMap("inside"));
  const [kubeconfig, caCertificate] = [join(host.data, "guest.yaml"), readFileSync(join(host.data, "ca.crt"), "utf8")];
  writeFileSync(kubeconfig, kubeconfigText({ server: url, caCertificate, user: "admin", token }));
  await expect.poll((await open((await startUi(kubeconfig)).link)).lanes).toEqual(["ConfigMap inside"]);
});

test("a user who may see one namespace sees only that, live and in an export", async () => {
  const cluster = await clusterAfter(async (cluster) => {
    await runWeb(cluster);
    const inShop = (object) => ({ ...object, metadata: { ...object.metadata, namespace: "shop" } });
    const own = [account("ann"), binding("ann", "ClusterRole/view", ["ServiceAccount/ann"]), deployment("till")];
    await cluster.apply([namespace("shop"), ...own.map(inShop)]);
    await cluster.settle();
  });
  const { kubeconfigPath } = await cluster.serviceAccount("ann", "shop");
  const file = join(scratchFolder(onTestFinished), "shop.html");
  expect((await rowplane(["ui", "--export", file, "--kubeconfig", kubeconfigPath])).status).toBe(0);
  for (const link of [(await startUi(kubeconfigPath)).link, `${pathToFileURL(file)}#`]) {
    const { page, lanes, loaded, side, press } = await open(`${link}&system`);
    await loaded();
    expect(await lanes()).toContain("Deployment till");
    expect(await lanes()).not.toContainEqual(expect.stringMatching(/web|Node|Role/));
    expect(await page.getByLabel("namespace").locator("option").allTextContents()).toEqual(["All namespaces", "shop"]);
    await page.getByRole("treeitem").filter({ hasText: /^Pod/ }).click();
    await press("ArrowRight");
    await expect.poll(() => side.innerText()).toContain("created Deployment till");
    expect(await page.getByRole("alert").count()).toBe(0);
  }
});

test("the browser is opened through a private file, so that no command line holds the token", async () => {
  const cluster = await clusterAfter((cluster) => cluster.apply([configMap("notes"), configMap("other")]));
  const folder = scratchFolder(onTestFinished);
  const [browser, given] = [join(folder, "browser"), join(folder, "given")];
  writeFileSync(browser, `#!/bin/sh\necho "$@" > "${given}.new" && mv "${given}.new" "${given}"\n`, { mode: 0o700 });
  const copied = 'http://127.0.0.1:1/#search=notes&unknown="><b>';
  const ui = await startUi((await cluster.listen()).kubeconfigPath, [copied, "-n", "default"], { BROWSER: browser });
  await expect.poll(() => existsSync(given)).toBe(true);
  const file = readFileSync(given, "utf8").trim();
  expect(file).not.toContain(ui.token);
  expect([statSync(file).mode & 0o077, statSync(dirname(file)).mode & 0o077]).toEqual([0, 0]);

  const { page, lanes } = await open(String(pathToFileURL(file)), { mayLeave: true });
  await page.waitForURL(/^http:/);
  await expect.poll(lanes).toEqual(["ConfigMap notes"]);
  expect(await page.getByLabel("namespace").inputValue()).toBe("default");
  const taken = await rowplane([
    "ui",
    "--port",
    new URL(ui.link).port,
    "--kubeconfig",
    (await cluster.listen()).kubeconfigPath,
  ]);
  expect(taken.stderr).toContain("EADDRINUSE");
  expect((await ui.stop()).status).toBe(0);
  expect(existsSync(file)).toBe(false);
  expect(await page.getByRole("alert").innerText()).toContain("Is it still running?");
});

test.each([
  [["ui", "--port", "http"], "--port must be"],
  [["ui", "pod/web"], "at most one link"],
  [["ui", "--export", "a.html", "--port", "1"], "neither a link nor --port"],
  [["ui", "--kubeconfig", "missing"], "there is no kubeconfig"],
  [["run", "--timeline", "--", "true"], "must be followed by a file"],
])("%j is refused", async (args, cause) => {
  expect(await rowplane(args)).toMatchObject({ status: 1, stderr: expect.stringContaining(cause) });
});
