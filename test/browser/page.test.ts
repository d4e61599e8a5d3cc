import { expect, test } from "vitest";
import { configMap, namespace } from "../support/manifests.ts";
import { deployment, patchAs, rollingUpdate, runWeb, webPath } from "./scenes.ts";
import { clusterAfter, uiFor, useBrowser } from "./timeline-page.ts";

const open = useBrowser();

async function pageAfter(scene, view = "", options = {}) {
  const cluster = await clusterAfter(scene);
  const ui = await uiFor(cluster);
  const page = await open(ui.link(view), options);
  await page.loaded();
  return { ...page, cluster, ui };
}

const kindsOf = (lanes) => lanes.map((lane) => lane.replace(/ \S+$/, ""));
const nameOf = (lane) => lane.split(" ").at(-1);

test("lanes nest by owner, with bars for states and marks for writes, though a virtual clock gives them one time", async () => {
  const { lanes, tones, marks, lane, page } = await pageAfter(rollingUpdate);
  const all = await lanes();
  const family = ["  ReplicaSet", "    Pod", "    Pod", "    Pod"];
  expect(kindsOf(all)).toEqual(["Deployment", ...family, ...family, "Node", "Node", "Node"]);
  const [oldPod, newPod] = [nameOf(all[2]), nameOf(all[6])];
  expect(await tones(oldPod)).toEqual(["busy", "good", "busy"]);
  expect(await tones(newPod)).toEqual(["busy", "good"]);
  const [created, bound] = await marks(newPod);
  expect(created.text).toContain(`replica-sets controller created Pod ${newPod}\n01:00:00.000`);
  expect(bound.text).toContain(`scheduler controller changed Pod ${newPod}\n01:00:00.000`);
  expect(bound.x).toBeGreaterThan(created.x + 4);
  expect((await marks(oldPod)).at(-1).text).toContain("deleted Pod");

  await lane("web").locator(".fold").click();
  await expect.poll(async () => kindsOf(await lanes())).toEqual(["Deployment", "Node", "Node", "Node"]);
  await expect.poll(async () => (await marks("web")).some(({ text }) => text.includes(newPod))).toBe(true);
  await page.getByLabel("Built-in").check();
  await expect.poll(lanes).toContainEqual(expect.stringMatching(/^ClusterRole/));
});

test("a lane with many dependents starts folded, and unfolds for one that is chosen", async () => {
  const { lanes, side, press } = await pageAfter(async (cluster) => {
    await cluster.apply(deployment("web", { replicas: 31 }, { nodeSelector: { gpu: "true" } }));
    await cluster.advance("15m");
  });
  expect(kindsOf(await lanes())).toEqual(["Deployment", "  ReplicaSet", "Node", "Node", "Node"]);
  await side.getByRole("button", { name: /^Pod web-/ }).click();
  await expect.poll(async () => (await lanes()).filter((lane) => lane.includes("Pod"))).toHaveLength(31);
  await press("?");
  await side.getByText("How to read this").waitFor();
});

test("the view zooms and pans by buttons, wheel, drag and the overview", async () => {
  const { page, marks, view } = await pageAfter(rollingUpdate);
  const request = async () => (await marks("web")).find(({ text }) => text.includes("kubectl-set"));
  const [atFirst, count] = [await request(), (await marks("web")).length];
  await page.mouse.move(atFirst.x, atFirst.y);
  await page.keyboard.down("Control");
  for (let turn = 0; turn < 4; turn++) await page.mouse.wheel(0, -100);
  await page.keyboard.up("Control");
  await expect.poll(async () => (await marks("web")).length).toBeLessThan(count / 2);
  const zoomed = await request();
  expect(Math.abs(zoomed.x - atFirst.x)).toBeLessThan(25);

  await page.mouse.down();
  await page.mouse.move(atFirst.x + 100, atFirst.y, { steps: 4 });
  await page.mouse.up();
  expect((await request()).x - zoomed.x).toBeCloseTo(100, -1);
  await page.locator("#axis").click({ position: { x: 3, y: 6 } });
  expect((await marks("web"))[0].text).toContain("created Deployment");

  await page.getByRole("button", { name: "Fit" }).click();
  expect(await marks("web")).toHaveLength(count);
  await page.waitForTimeout(300);
  const whole = Number(view().span);
  await page.getByRole("button", { name: "Zoom in" }).click();
  await expect.poll(() => Number(view().span)).toBeCloseTo(whole / 1.5, 1);
});

test("search and the filters by namespace, kind and writer narrow the lanes", async () => {
  const { page, lanes } = await pageAfter(async (cluster) => {
    await runWeb(cluster, 1);
    await cluster.apply([namespace("shop"), configMap("prices", { namespace: "shop" }), configMap("notes")]);
    await patchAs(cluster, "gitops", "/api/v1/namespaces/default/configmaps/notes", { data: { a: "b" } });
  });
  await page.getByLabel("Search").fill("deployment WEB");
  await expect.poll(async () => kindsOf(await lanes())).toEqual(["Deployment", "  ReplicaSet", "    Pod"]);
  await page.getByLabel("Search").fill("nothing-like-it");
  await page.getByRole("button", { name: "Clear the filters" }).click();
  expect(await page.getByLabel("Search").inputValue()).toBe("");

  await page.getByLabel("kind").selectOption("Pod");
  await expect.poll(async () => kindsOf(await lanes())).toEqual(["Pod"]);
  await page.getByLabel("kind").selectOption("");
  await page.getByLabel("writer").selectOption("admin (gitops)");
  await expect.poll(lanes).toEqual(["ConfigMap notes"]);
  await page.getByLabel("writer").selectOption("");
  await page.getByLabel("namespace").selectOption("shop");
  await expect.poll(lanes).toContain("ConfigMap prices");
  expect(await lanes()).not.toContain("ConfigMap notes");
  await page.getByLabel("namespace").selectOption("default");
  await expect.poll(lanes).toContain("ConfigMap notes");
});

test("it follows the cluster, until the user looks elsewhere", async () => {
  const { page, cluster, lanes, marks, text, press } = await pageAfter((cluster) => runWeb(cluster, 1));
  await cluster.apply(configMap("news"));
  await expect.poll(async () => (await lanes())[0]).toBe("ConfigMap news");
  expect(await marks("news")).toHaveLength(1);

  const follow = page.getByRole("button", { name: "Follow" });
  await follow.click();
  await expect.poll(() => follow.getAttribute("aria-pressed")).toBe("false");
  const [held, counts] = [await marks("web"), await text("#counts")];
  await cluster.apply(Array.from({ length: 30 }, (_, at) => configMap("news", {}, { at: `${at}` })));
  await expect.poll(() => text("#counts")).not.toBe(counts);
  expect(await marks("web")).toEqual(held);
  await press("f");
  await expect.poll(() => follow.getAttribute("aria-pressed")).toBe("true");
  expect(await marks("web")).not.toEqual(held);
});

test("a link restores the view in another tab, and holds no token", async () => {
  const first = await pageAfter(rollingUpdate, "", { permissions: ["clipboard-read", "clipboard-write"] });
  await first.page.getByLabel("Search").fill("web");
  await first.press("Enter", "ArrowRight", "ArrowRight", "ArrowRight", "+", "+", "o");
  await first.side.locator("pre").waitFor();
  await first.page.getByRole("button", { name: "Copy link" }).click();
  const link = await first.page.evaluate(() => navigator.clipboard.readText());
  expect(link + first.page.url()).not.toContain(first.ui.token);

  const second = first.readers(await first.context.newPage());
  await second.page.goto(link);
  await second.loaded();
  expect(await second.lanes()).toEqual(await first.lanes());
  expect(await second.marks("web")).toEqual(await first.marks("web"));
  await expect.poll(() => second.side.innerText()).toBe(await first.side.innerText());
  expect(await second.page.getByLabel("Search").inputValue()).toBe("web");

  await second.page.goto(`${first.ui.url}#kind=Node&end=oops&span=-4&write=1e9`);
  await expect.poll(async () => kindsOf(await second.lanes())).toEqual(["Node", "Node", "Node"]);
});

test("only the lanes in view are elements, and a link keeps the place among them", async () => {
  const many = Array.from({ length: 200 }, (_, at) => configMap(`c${at}`));
  const { page, lanes, view, loaded } = await pageAfter((cluster) => cluster.apply(many));
  expect((await lanes()).length).toBeLessThan(50);
  await page.mouse.move(600, 400);
  await page.mouse.wheel(0, 2600);
  await expect.poll(() => view().top).toMatch(/^configmaps/);
  const [shown, { top }] = [await lanes(), view()];
  expect(shown).toContain(`ConfigMap ${top.split("/")[2]}`);
  await page.reload();
  await loaded();
  expect(await lanes()).toEqual(shown);
});

test("the keyboard reaches lanes, writes, causes and effects", async () => {
  const { press, page, lanes, text, view } = await pageAfter(async (cluster) => {
    await runWeb(cluster, 1);
    await patchAs(cluster, "kubectl", webPath, { metadata: { labels: { tier: "front" } } });
  });
  const heading = () => text("aside h2");
  await press("ArrowDown", "ArrowDown", "ArrowDown");
  await expect.poll(heading).toMatch(/^Pod web-/);
  await expect.poll(() => page.getByRole("treeitem", { selected: true }).innerText()).toContain("Pod");
  await press("ArrowRight");
  await expect.poll(heading).toContain("replica-sets controller created Pod");
  await press("c");
  await expect.poll(heading).toContain("deployments controller created ReplicaSet");
  await press("e");
  await expect.poll(heading).toContain("replica-sets controller");
  await press(",");
  await expect.poll(heading).toContain("deployments controller");
  await press("Escape", "Escape", "ArrowDown", "Enter");
  await expect.poll(async () => kindsOf(await lanes())).not.toContain("  ReplicaSet");
  await press("+", "+", "+");
  await page.waitForTimeout(300);
  const { end } = view();
  await press("d");
  await expect.poll(() => Number(view().end)).toBeGreaterThan(Number(end));
  await press("/", "s", "i", "m", "-", "2");
  await expect.poll(lanes).toEqual(["Node sim-2"]);
});

test("it is light or dark as the system is, until the user chooses", async () => {
  const { page, tones, loaded } = await pageAfter((cluster) => cluster.apply(deployment("web")), "", {
    colorScheme: "dark",
  });
  const brightness = () =>
    page.locator("#bars").evaluate((canvas) => {
      const [onCanvas] = canvas.getContext("2d").getImageData(canvas.width - 2, canvas.height - 2, 1, 1).data;
      const [onPage] = getComputedStyle(document.body).backgroundColor.match(/\d+/);
      return [onCanvas, onPage].map((red) => (red > 128 ? "light" : "dark")).join();
    });
  expect(await brightness()).toBe("dark,dark");
  expect(await tones("sim-1")).toContain("good");
  await page.emulateMedia({ colorScheme: "light" });
  await expect.poll(brightness).toBe("light,light");
  await page.getByRole("button", { name: "Light or dark" }).click();
  await expect.poll(brightness).toBe("dark,dark");
  await page.reload();
  await loaded();
  expect(await brightness()).toBe("dark,dark");
});
