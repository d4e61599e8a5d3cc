import { launchChromium } from "../browser/chromium.ts";
import { launch } from "../support/hosts.ts";
import { configMap, workload } from "../support/manifests.ts";
import { format, inParallel, median, percentile, printTable } from "./measure.ts";
import { apps } from "./pod-work.ts";
import { rowplane, using } from "./servers.ts";

const [families, replicas, mapCount, changes] = [50, 48, 2500, 100_000];
const maps = "/api/v1/namespaces/default/configmaps";

/** Half of the objects are Deployments with their dependents. The others are ConfigMaps, which are cheap to edit. */
async function fill(client) {
  await inParallel(families, 4, (at) =>
    client.send("POST", `${apps}/deployments`, workload("Deployment", `app-${at}`, { replicas })),
  );
  const isReady = ({ status }) => status.readyReplicas === replicas;
  while (!(await client.send("GET", `${apps}/deployments`))().items.every(isReady))
    await new Promise((resolve) => setTimeout(resolve, 500));
  await inParallel(mapCount, 16, (at) => client.send("POST", maps, configMap(`map-${at}`)));
  const written = async () => {
    let count = 0;
    for (let before = ""; before !== undefined; ) {
      const { marks, next } = (await client.send("GET", `/rowplane/v1/timeline${before && `?before=${before}`}`))();
      [count, before] = [count + marks.length, next];
    }
    return count;
  };
  // What is built in is hidden, so a few more are needed.
  await inParallel(changes + 200 - (await written()), 16, (at) => {
    const patch = { data: { edit: `${at}` } };
    return client.send("PATCH", `${maps}/map-${at % mapCount}`, patch, "application/merge-patch+json");
  });
}

/** Runs in the page: the times between 240 frames, in each of which the wheel pans and the lanes scroll. */
const panning = `(async () => {
  const [bars, lanes, times] = [document.getElementById("bars"), document.getElementById("lanes"), []];
  for (let last = await new Promise(requestAnimationFrame); times.length < 240; ) {
    bars.dispatchEvent(new WheelEvent("wheel", { deltaX: times.length % 40 < 20 ? -12 : 12, cancelable: true }));
    lanes.scrollTop += 13;
    const now = await new Promise(requestAnimationFrame);
    times.push(now - last);
    last = now;
  }
  return times;
})()`;

/** Runs in the page: the time since navigation began, once lanes and their marks have been drawn. */
const firstView = `window.firstView = (async () => {
  while (!/ [1-9][\\d,]* writes/.test(document.getElementById("counts")?.textContent)) await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  return performance.now();
})()`;

async function measure(browser, link) {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  await page.addInitScript(firstView);
  await page.goto(link);
  const firstMs = await page.evaluate("firstView");
  const whileLoading = await page.evaluate(panning);
  await page.getByText(/^Since/).waitFor({ timeout: 120_000 });
  await page.waitForTimeout(500);
  const counts = await page.locator("#counts").innerText();
  const [objects, writes] = counts.match(/\d[\d,]*/g).map((text) => Number(text.replaceAll(",", "")));
  if (objects < 5000 || writes < changes) throw new Error(`the page shows only ${counts}`);
  const near = await page.evaluate(panning);
  await page.keyboard.press("0");
  const far = await page.evaluate(panning);
  await page.close();
  return { counts, firstMs, whileLoading, near, far };
}

export async function timeline(rounds) {
  await using(
    () => rowplane(["--nodes", "50"]),
    async ({ client, kubeconfig }) => {
      await fill(client);
      const ui = launch(process.execPath, ["dist/cli.js", "ui", "--no-open", "--kubeconfig", kubeconfig]);
      const browser = await launchChromium();
      try {
        const [link] = await ui.prints(/http:\S+(?=\n)/);
        const runs = [];
        for (let round = 0; round < rounds; round++) runs.push(await measure(browser, link));
        const frames = (name) => {
          const times = runs.flatMap((run) => run[name]);
          return [median(times), percentile(times, 0.99), Math.max(...times)].map(format);
        };
        console.log(
          `${runs[0].counts}. First view after ${runs.map(({ firstMs }) => format(firstMs)).join(", ")} ms.\n`,
        );
        printTable(
          ["Frames while panning and scrolling, in ms", "Median", "99th percentile", "Longest"],
          [
            ["Right after the first view, while the rest loads", ...frames("whileLoading")],
            ["At the first view's zoom", ...frames("near")],
            ["With all writes in view", ...frames("far")],
          ],
        );
      } finally {
        await Promise.all([browser.close(), ui.stop()]);
      }
    },
  );
}
