import { randomBytes } from "node:crypto";
import { once } from "node:events";
import type { Server } from "node:http";
import type { AddressInfo } from "node:net";
import { createAdaptorServer } from "@hono/node-server";
import { Hono, type MiddlewareHandler } from "hono";
import { timingSafeEqual } from "hono/utils/buffer";
import { changePath, whyPath } from "../../model/history-replies.ts";
import { messageOf } from "../../model/logger.ts";
import { type About, aboutPath } from "../../model/saved-timeline.ts";
import { statusPath } from "../../model/status-replies.ts";
import { presentPath, timelinePath } from "../../model/timeline-replies.ts";
import { type ApiClient, refusalOf } from "../api-client.ts";
import { page } from "./page.ts";

export interface UiServer {
  /** With a slash at its end. */
  url: string;
  /** Every request but that for the page itself must bear it. */
  token: string;
  close(): Promise<void>;
}

const host = "127.0.0.1";
/** All that the credentials are used for. Each only reads, and none shows a Secret's value. */
const passedOn = [timelinePath, presentPath, statusPath, changePath, whyPath];

/** Another site can point its own name at this address. The port is free, since `ssh -L` may change it. */
const ownHost = /^(127\.0\.0\.1|localhost|\[::1\])(:\d+)?$/;

function guardAgainstSites(policy: string): MiddlewareHandler {
  return async (c, next) => {
    c.header("content-security-policy", `${policy}; frame-ancestors 'none'`);
    c.header("cross-origin-opener-policy", "same-origin");
    c.header("cross-origin-resource-policy", "same-origin");
    c.header("referrer-policy", "no-referrer");
    c.header("x-content-type-options", "nosniff");
    c.header("cache-control", "no-store");
    if (!ownHost.test(c.req.header("host") ?? "")) return c.text(`Use the address ${host}.`, 403);
    return next();
  };
}

/** Every user of the machine can reach the port. A cookie would not do, as browsers send it to other ports too. */
function requireToken(token: string): MiddlewareHandler {
  return async (c, next) => {
    if ((c.req.header("sec-fetch-site") ?? "same-origin") !== "same-origin")
      return c.text("Only the timeline's own page may ask this.", 403);
    if (await timingSafeEqual(c.req.header("authorization") ?? "", `Bearer ${token}`)) return next();
    return c.text("This browser has not been let in. Open the link that rowplane ui printed when it started.", 401);
  };
}

function app(cluster: Pick<ApiClient, "fetch">, about: About, token: string): Hono {
  const { html, policy } = page();
  const routes = new Hono()
    .use(guardAgainstSites(policy))
    .get("/", (c) => c.html(html))
    .use(requireToken(token))
    .get(aboutPath, (c) => c.json(about))
    .notFound((c) => c.text("rowplane ui passes on only what its page reads.", 404))
    .onError((error, c) => c.text(`The cluster does not answer: ${messageOf(error)}`, 502));
  for (const path of passedOn) {
    // None of the browser's headers goes on, and none of the cluster's comes back.
    routes.get(path, async (c) => {
      const { url, signal } = c.req.raw;
      const reply = await cluster.fetch(path + new URL(url).search, {
        headers: { accept: "application/json" },
        signal,
      });
      if (reply.ok) return c.body(await reply.arrayBuffer(), 200, { "content-type": "application/json" });
      return c.text(`The cluster refused: ${(await refusalOf(reply)).message}`, reply.status === 404 ? 404 : 502);
    });
  }
  return routes;
}

/** Serves the page on loopback, and asks the cluster on its behalf. Port 0 takes a free one. */
export async function serveUi(cluster: Pick<ApiClient, "fetch">, about: About, port = 0): Promise<UiServer> {
  const token = randomBytes(32).toString("base64url");
  const { fetch } = app(cluster, about, token);
  const server = createAdaptorServer({ fetch, overrideGlobalObjects: false }) as Server;
  await once(server.listen(port, host), "listening").catch((error) => {
    throw new Error(`cannot listen on ${host}:${port}: ${error.code ?? messageOf(error)}`);
  });
  return {
    url: `http://${host}:${(server.address() as AddressInfo).port}/`,
    token,
    async close() {
      const closed = once(server.close(), "close");
      server.closeAllConnections();
      await closed;
    },
  };
}
