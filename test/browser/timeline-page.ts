// Drives the timeline's page as a user does, and reads back what its canvas shows.
import { afterAll, expect, onTestFinished } from "vitest";
import { createCluster } from "../../functions/hosts/package/index.ts";
import { serveUi } from "../../functions/hosts/ui/server.ts";
import { launchChromium } from "./chromium.ts";

/** A cluster for this test, on which `scene` has been played. */
export async function clusterAfter(scene, options = {}) {
  const cluster = await createCluster({ nodes: 3, ...options });
  onTestFinished(() => cluster.close());
  await scene(cluster);
  return cluster;
}

export async function uiFor(cluster) {
  const server = await serveUi(cluster, { title: "test" });
  onTestFinished(() => server.close());
  return { ...server, link: (view = "") => `${server.url}#token=${server.token}&${view}` };
}

/** Runs in the page. It notes the lanes' arrows of the last frame, which alone are 1.75 pixels wide. */
function noteArrows() {
  const { stroke, setTransform } = CanvasRenderingContext2D.prototype;
  CanvasRenderingContext2D.prototype.setTransform = function (...args) {
    if (this.canvas.id === "bars") window.arrows = [];
    setTransform.apply(this, args);
  };
  CanvasRenderingContext2D.prototype.stroke = function () {
    if (this.lineWidth === 1.75) window.arrows.push([this.strokeStyle, this.getLineDash()[0] ?? 0]);
    stroke.call(this);
  };
}

function readers(page) {
  const lane = (name) => page.getByRole("treeitem").filter({ has: page.getByText(name, { exact: true }) });
  const colorNames = (names) =>
    page.evaluate((all) => {
      const style = getComputedStyle(document.documentElement);
      const pen = document.createElement("canvas").getContext("2d");
      return Object.fromEntries(
        all.map((name) => [Object.assign(pen, { fillStyle: style.getPropertyValue(`--${name}`) }).fillStyle, name]),
      );
    }, names);
  return {
    page,
    lane,
    side: page.getByRole("complementary"),
    /** Such as `  ReplicaSet web-1`, with two spaces for each owner. */
    lanes: () =>
      page.getByRole("treeitem").evaluateAll((items) =>
        items.map((item) => {
          const [kind, name] = [".kind", ".name"].map((part) => item.querySelector(part).textContent);
          return `${"  ".repeat(item.ariaLevel - 1)}${kind} ${name}`;
        }),
      ),
    text: (selector) => page.locator(selector).first().innerText(),
    /** The view that the address holds. */
    view: () => Object.fromEntries(new URLSearchParams(new URL(page.url()).hash.slice(1))),
    /** The tones of a lane's bars from left to right, by the canvas's pixels. */
    async tones(name) {
      const [{ y }, names] = [
        await lane(name).boundingBox(),
        await colorNames(["good", "busy", "bad", "done", "plain"]),
      ];
      const colors = await page.locator("#bars").evaluate((canvas, top) => {
        const { data } = canvas
          .getContext("2d")
          .getImageData(0, top + 4 - canvas.getBoundingClientRect().y, canvas.width, 1);
        const hex = (at) => [...data.slice(at * 4, at * 4 + 3)].map((part) => part.toString(16).padStart(2, "0"));
        return Array.from({ length: canvas.width }, (_, at) => `#${hex(at).join("")}`);
      }, y);
      return colors.flatMap((color) => names[color] ?? []).filter((tone, at, all) => tone !== all[at - 1]);
    },
    /** A lane's marks in view, found by moving the pointer along it: each with its tip and its place. */
    async marks(name) {
      const { y } = await lane(name).boundingBox();
      return page.locator("#bars").evaluate((canvas, clientY) => {
        const { left, right } = canvas.getBoundingClientRect();
        const [tip, found] = [document.querySelector(".tip"), []];
        for (let clientX = Math.ceil(left); clientX < right; clientX++) {
          canvas.dispatchEvent(new PointerEvent("pointermove", { clientX, clientY }));
          const last = found.at(-1);
          if (tip.hidden) continue;
          if (last?.text === tip.textContent && last.to === clientX - 1) last.to = clientX;
          else found.push({ text: tip.textContent, from: clientX, to: clientX });
        }
        canvas.dispatchEvent(new PointerEvent("pointerleave"));
        return found.map(({ text, from, to }) => ({ text, x: (from + to) / 2, y: clientY }));
      }, y + 18);
    },
    /** Such as `cause dashed`. */
    async arrows() {
      const names = await colorNames(["cause", "effect"]);
      const styles = { 0: "solid", 7: "dashed", 2: "dotted" };
      return (await page.evaluate(() => window.arrows)).map(([color, dash]) => `${names[color]} ${styles[dash]}`);
    },
    async press(...keys) {
      for (const key of keys) await page.keyboard.press(key);
    },
    /** Resolves once all is loaded and drawn. */
    async loaded() {
      await page.locator("#progress", { hasText: /^(Since|Saved)/ }).waitFor();
      await page.waitForTimeout(300);
    },
  };
}

/** Gives a test file its browser. A page fails its test if it throws, breaks its policy or asks another origin. */
export function useBrowser() {
  const browser = launchChromium();
  afterAll(async () => (await browser).close());
  return async function open(url, options = {}) {
    const context = await (await browser).newContext({ viewport: { width: 1440, height: 900 }, ...options });
    context.setDefaultTimeout(20_000);
    const faults = [];
    onTestFinished(async () => {
      await context.close();
      expect(faults).toEqual([]);
    });
    const { origin } = new URL(url);
    context.on("weberror", (error) => faults.push(error.error().stack));
    context.on("console", (line) => {
      if (!options.mayLeave && /Content.Security|Trusted/i.test(line.text())) faults.push(line.text());
    });
    context.on("request", (request) => {
      const isOwn = request.isNavigationRequest() || new URL(request.url()).origin === origin;
      if (!isOwn && !options.mayLeave) faults.push(`asked ${request.url()}`);
      if (request.method() !== "GET" && !options.mayLeave) faults.push(`sent ${request.method()}`);
    });
    await context.addInitScript(`(${noteArrows})()`);
    const page = await context.newPage();
    await page.goto(url);
    return { ...readers(page), context, readers };
  };
}
