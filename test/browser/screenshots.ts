// `npx tsx test/browser/screenshots.ts FOLDER` pictures the page, as built, in three scenes.
import { join } from "node:path";
import { createCluster } from "../../functions/hosts/package/index.ts";
import { serveUi } from "../../functions/hosts/ui/server.ts";
import { launchChromium } from "./chromium.ts";
import { fight, nodeFailure, rollingUpdate, stuckRollout } from "./scenes.ts";

const [folder = "."] = process.argv.slice(2);

const chooseWrite = (lane, text) => async (page) => {
  await page.getByRole("treeitem").filter({ hasText: lane }).last().click();
  await page
    .getByRole("region", { name: /writes/i })
    .getByRole("button", { name: text })
    .first()
    .click();
};

const pictures = [
  ["rolling-update", rollingUpdate, "light", chooseWrite("Pod", "created")],
  ["node-failure", nodeFailure, "dark", chooseWrite("sim-1", "admin")],
  ["loop", (cluster) => stuckRollout(cluster).then(() => fight(cluster)), "light"],
];

const browser = await launchChromium();
for (const [name, scene, colorScheme, act] of pictures) {
  const cluster = await createCluster({ nodes: 3 });
  await scene(cluster);
  const server = await serveUi(cluster, { title: "127.0.0.1:6443" });
  const page = await browser.newPage({ viewport: { width: 1440, height: 600 }, colorScheme });
  await page.goto(`${server.url}#token=${server.token}`);
  await page.getByText(/^Since/).waitFor();
  await act?.(page);
  await page.mouse.move(0, 0);
  await page.waitForTimeout(1500);
  await page.screenshot({ path: join(folder, `${name}.png`) });
  await Promise.all([page.close(), server.close(), cluster.close()]);
}
await browser.close();
