import { once } from "node:events";
import { createServer, request } from "node:http";
import { expect, onTestFinished, test } from "vitest";
import { configMap } from "../support/manifests.ts";
import { clusterAfter, uiFor, useBrowser } from "./timeline-page.ts";

const open = useBrowser();
const timeline = "rowplane/v1/timeline";

async function watchedUi() {
  const cluster = await clusterAfter((cluster) => cluster.apply(configMap("notes")));
  const asked = [];
  const ui = await uiFor({ fetch: (path, init) => asked.push([path, init.headers]) && cluster.fetch(path, init) });
  /** Unlike `fetch`, it sends any path and any Host as they are. */
  async function statusOf(path, headers = {}, method = "GET") {
    const [reply] = await once(request(ui.url, { path: `/${path}`, method, headers }).end(), "response");
    return reply.resume().statusCode;
  }
  return { ui, asked, statusOf, authorization: `Bearer ${ui.token}` };
}

test("only the page's own reads are passed on, and only with the token and under a loopback name", async () => {
  const { ui, asked, statusOf, authorization } = await watchedUi();
  expect(new URL(ui.url).hostname).toBe("127.0.0.1");
  for (const path of [timeline, "about"]) {
    expect(await statusOf(path)).toBe(401);
    expect(await statusOf(`${path}?token=${ui.token}`, { cookie: `token=${ui.token}` })).toBe(401);
    expect(await statusOf(path, { authorization: `${authorization}x` })).toBe(401);
    expect(await statusOf(path, { authorization, "sec-fetch-site": "same-site" })).toBe(403);
  }
  for (const host of ["example.test", "127.0.0.1.example.test", "localhost.example.test:80"]) {
    expect(await statusOf("", { host })).toBe(403);
    expect(await statusOf(timeline, { host, authorization })).toBe(403);
  }
  for (const path of ["api/v1/secrets", `${timeline}/../../../api/v1/secrets`, `${timeline}%2f..`, "rowplane/v1/check"])
    expect(await statusOf(path, { authorization })).toBe(404);
  for (const method of ["POST", "PUT", "PATCH", "DELETE", "OPTIONS"])
    expect(await statusOf(timeline, { authorization }, method)).toBe(404);
  expect(asked).toEqual([]);

  expect(await statusOf(timeline, { authorization, host: "localhost:9", "impersonate-user": "x" })).toBe(200);
  expect(asked).toEqual([[`/${timeline}`, { accept: "application/json" }]]);
  const reply = await fetch(ui.url);
  expect(reply.headers.get("content-security-policy")).toMatch(/^default-src 'none'; script-src 'sha256-[^ ]+';/);
  expect(await reply.text()).not.toContain(ui.token);
});

test("a browser without the token is told where to get it", async () => {
  const { ui, asked } = await watchedUi();
  const { page, lanes } = await open(ui.url);
  expect(await page.getByRole("alert").innerText()).toContain("Open the link that rowplane ui printed");
  expect(asked).toEqual([]);
  await page.goto(ui.link());
  await expect.poll(lanes).toContain("ConfigMap notes");
});

test("a page on another port of the machine can neither read nor frame it, and gets no cookie", async () => {
  const { ui } = await watchedUi();
  const cookies = [];
  const other = createServer(({ headers }, reply) => {
    cookies.push(headers.cookie);
    reply.writeHead(200, { "content-type": "text/html" }).end(`<iframe src="${ui.url}"></iframe>`);
  }).listen(0, "127.0.0.1");
  await once(other, "listening");
  onTestFinished(() => void other.close());
  const { page, loaded } = await open(ui.link(), { mayLeave: true });
  await loaded();

  await page.goto(`http://127.0.0.1:${other.address().port}/`);
  expect(await page.frames()[1].locator("#root").count()).toBe(0);
  const read = (url) =>
    fetch(url, { credentials: "include" }).then(
      () => "read",
      () => "refused",
    );
  expect(await page.evaluate(read, ui.url + timeline)).toBe("refused");
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
  expect(new Set(cookies)).toEqual(new Set([undefined]));
});
