import { type Context, Hono, type Next } from "hono";
import type { Gate } from "../access/gate.ts";
import type { Kind } from "../kinds/kind.ts";
import { internalError, methodNotAllowed, noSuchPath, StatusError } from "../model/errors.ts";
import { messageOf } from "../model/logger.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo, ResourceInfo } from "../model/request-info.ts";
import type { Tail } from "../registry/feed.ts";
import { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import { createSharing } from "../registry/sharing.ts";
import type { Action, Call, Connection } from "./call.ts";
import { discoveryRoutes } from "./discovery/routes.ts";
import { dispatch } from "./dispatch.ts";
import { healthRoutes } from "./health.ts";
import { requestInfo } from "./request-info.ts";
import { json } from "./responses.ts";
import { warningHeaders } from "./warnings.ts";

export interface ApiEnv {
  Bindings: Connection;
  Variables: { user: User; info: RequestInfo; query: URLSearchParams; services: Services };
}

export interface ApiParts {
  services: Services;
  gate: Gate;
  tail: Tail;
  actions: Action[];
  /** More routes behind the gate, for paths that name no resource. */
  routes: Hono<ApiEnv>[];
  /** Told of each reply but those to health checks. `info` is absent for a path that could not be read. */
  onReply(info: RequestInfo | undefined, code: number): void;
}

function splitUrl(url: string): { path: string; query: URLSearchParams } {
  const pathAt = url.indexOf("/", "https://".length);
  const queryAt = url.indexOf("?", pathAt);
  if (queryAt < 0) return { path: url.slice(pathAt), query: new URLSearchParams() };
  return { path: url.slice(pathAt, queryAt), query: new URLSearchParams(url.slice(queryAt + 1)) };
}

/** A right that was granted in one namespace must not reach a cluster-wide object through that namespace's path. */
function checkScope(kind: Kind, verb: string, { namespace, name }: ResourceInfo): void {
  if (!kind.namespaced) {
    if (namespace && !(kind.resource === "namespaces" && name === namespace)) throw noSuchPath();
  } else if (!namespace && verb !== "list" && verb !== "watch") throw name ? noSuchPath() : methodNotAllowed();
}

export function createApi({ services, gate, tail, actions, routes, onReply }: ApiParts): Hono<ApiEnv> {
  const { store, catalog, log } = services;
  const common = createSharing(store);

  function failure(error: unknown): Response {
    if (!(error instanceof StatusError)) log("error", "a request failed", { error: (error as Error).stack });
    const status = error instanceof StatusError ? error : internalError(messageOf(error));
    const response = json(status.toStatus(), status.code);
    const retryAfter = status.details?.retryAfterSeconds;
    if (retryAfter) response.headers.set("Retry-After", String(retryAfter));
    return response;
  }

  async function serve(c: Context<ApiEnv>, next: Next): Promise<Response | undefined> {
    const request = c.req.raw;
    const { path, query } = splitUrl(request.url);
    const info = requestInfo(request.method, path, query);
    c.set("info", info);
    const connection = c.env ?? {};
    // A request with a budget of its own is a Worker's invocation, which may not wait for a promise of another.
    const sharing = connection.isSpent ? undefined : common;
    const read = new Reader(store, catalog, { batcher: sharing?.reads });
    const reauthorize = (): Promise<User> => gate.admit(read, info, request.headers, connection.headerNames);
    const user = await reauthorize();
    const { verb, resource } = info;
    if (!resource) {
      c.set("user", user);
      c.set("query", query);
      c.set("services", services);
      await next();
      return undefined;
    }

    const { group, version, plural, subresource, name, fieldSelector } = resource;
    const kind = await catalog.byPlural(read, group ? `${group}/${version}` : version, plural);
    if (!kind) throw noSuchPath();
    checkScope(kind, verb, resource);
    const warnings = new Set<string>();
    if (kind.custom?.deprecation) warnings.add(kind.custom.deprecation);
    const call: Call = {
      group,
      version,
      plural,
      subresource,
      namespace: kind.namespaced ? resource.namespace : "",
      name,
      fieldSelector,
      verb,
      kind,
      request,
      query,
      user,
      services,
      connection,
      tail: connection.tail ?? tail,
      sharing,
      warn: (message) => void warnings.add(message),
      reauthorize,
    };
    let response: Response;
    try {
      response = await dispatch(call, actions);
    } catch (error) {
      response = failure(error);
    }
    if (warnings.size > 0) for (const value of warningHeaders(warnings)) response.headers.append("Warning", value);
    return response;
  }

  // Generated clients end some paths with a slash.
  const app = new Hono<ApiEnv>({ strict: false });
  app.onError(failure);
  app.notFound(() => failure(noSuchPath()));
  app.route("/", healthRoutes(services));
  app.use(async (c, next) => {
    const response = await serve(c, next).catch(failure);
    onReply(c.get("info"), (response ?? c.res).status);
    return response;
  });
  for (const more of routes) app.route("/", more);
  app.route("/", discoveryRoutes(services, actions));
  return app;
}
