import { expect, test } from "vitest";
import { configMap, ownerReference } from "../support/manifests.ts";
import { longStory } from "./long-story.ts";
import { clusterAfter, uiFor, useBrowser } from "./timeline-page.ts";

const open = useBrowser();

test("it says that it is loading, that the cluster refuses, that it is empty, and that contact is lost", async () => {
  const cluster = await clusterAfter(() => {}, { nodes: 0 });
  let release;
  const held = new Promise((resolve) => (release = resolve));
  let answer = () => held.then(() => Response.json({ message: "the token has expired" }, { status: 401 }));
  const ui = await uiFor({ fetch: (...request) => answer(...request) });
  const { page, lanes } = await open(ui.link());
  await page.getByText("Loading the timeline").waitFor();
  release();
  expect(await page.getByRole("alert").innerText()).toMatch(/cannot be loaded.*the token has expired/s);

  answer = cluster.fetch;
  await page.getByText("Nothing has happened yet").waitFor();
  await page.getByRole("button", { name: /Show \d+ built-in objects/ }).waitFor();
  await cluster.apply(configMap("first"));
  await expect.poll(lanes).toEqual(["ConfigMap first"]);

  answer = () => Promise.reject(new Error("ECONNREFUSED"));
  expect(await page.getByRole("alert").innerText()).toMatch(/out of date.*does not answer: ECONNREFUSED/s);
  await cluster.apply(configMap("second"));
  answer = cluster.fetch;
  await expect.poll(lanes).toEqual(["ConfigMap second", "ConfigMap first"]);
  await page.getByRole("alert").waitFor({ state: "detached" });
});

test("a write that is not kept any more says so", async () => {
  const ui = await uiFor(await clusterAfter(() => {}));
  const { side } = await open(ui.link("write=999999"));
  expect(await side.getByRole("alert").innerText()).toContain("999999");
});

test("objects that own each other are both shown", async () => {
  const cluster = await clusterAfter(async (cluster) => {
    await cluster.apply([configMap("hen"), configMap("egg")]);
    for (const [name, owner] of [
      ["hen", "egg"],
      ["egg", "hen"],
    ]) {
      const ownerReferences = [ownerReference(await cluster.get("ConfigMap", owner))];
      await cluster.patch("ConfigMap", name, { metadata: { ownerReferences } });
    }
  });
  const { lanes } = await open((await uiFor(cluster)).link());
  await expect.poll(lanes).toEqual(expect.arrayContaining(["ConfigMap egg", "ConfigMap hen"]));
});

test("of a million changes it loads the newest, then older ones on demand, and holds only so many", async () => {
  const ui = await uiFor(longStory(1_000_000, await clusterAfter(() => {}, { nodes: 0 })));
  const { page, text, loaded, press } = await open(ui.link());
  const writes = async () => Number(/([\d,]+) writes/.exec(await text("#counts"))[1].replaceAll(",", ""));
  await loaded();
  expect(await writes()).toBe(120_000);
  await page.getByRole("button", { name: "Load older" }).click();
  await expect.poll(writes).toBe(170_000);
  await loaded();

  for (const expected of [220_000, 210_000]) {
    await page.locator("#axis").click({ position: { x: 0, y: 6 } });
    await expect.poll(writes).toBe(expected);
    await loaded();
  }
  expect(await text("#progress")).toBe("Since 2030-01-09 10:46:41 UTC");
  await page.getByRole("button", { name: "Load newer" }).waitFor();
  await press("f");
  await expect.poll(writes).toBe(120_000);
});

test("a link into the far past loads from there", async () => {
  const ui = await uiFor(longStory(1_000_000, await clusterAfter(() => {}, { nodes: 0 })));
  const { page, marks, text } = await open(ui.link("end=3600&span=100&search=c0"));
  await page.getByRole("button", { name: "Load newer" }).waitFor();
  expect(await text("#progress")).toBe("Since 2030-01-01 00:00:01 UTC");
  expect((await marks("c0")).at(-1).text).toContain("01:00:00");
});
