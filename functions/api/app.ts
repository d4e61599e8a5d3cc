import { type Context, Hono, type Next } from "hono";
import type { Gate } from "../access/gate.ts";
import { isBuiltInVersion } from "../kinds/apiregistration/api-service.ts";
import type { Kind } from "../kinds/kind.ts";
import type { AuditSink } from "../model/audit-event.ts";
import { internalError, methodNotAllowed, noSuchPath, StatusError } from "../model/errors.ts";
import { messageOf } from "../model/logger.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo, ResourceInfo } from "../model/request-info.ts";
import { EarlyReads } from "../registry/early-reads.ts";
import type { Tail } from "../registry/feed.ts";
import { remoteApi } from "../registry/reach/aggregator.ts";
import { ReadBatcher, storeErrorOf } from "../registry/read-batcher.ts";
import { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import type { Share, Shares } from "../registry/shares.ts";
import { createSharing } from "../registry/sharing.ts";
import { AuditRecord } from "./audit.ts";
import type { Action, ApiEnv, Call, Interceptor } from "./call.ts";
import { withLongBodyPaced } from "./delivery.ts";
import { discoveryRoutes } from "./discovery/routes.ts";
import { dispatch } from "./dispatch.ts";
import { flowOf } from "./flows.ts";
import { readEarly } from "./read-early.ts";
import { requestInfo } from "./request-info.ts";
import { json } from "./responses.ts";
import { warningHeaders } from "./warnings.ts";
import { inPreferredEncoding } from "./yaml-replies.ts";

export interface ApiParts {
  services: Services;
  gate: Gate;
  shares: Pick<Shares, "open">;
  tail: Tail;
  actions: Action[];
  /** The routes that need no token. */
  health: Hono<ApiEnv>;
  /** More routes behind the gate, for paths that name no resource. */
  routes: Hono<ApiEnv>[];
  /** Told of each reply but those to health checks. `info` is absent for a path that could not be read. */
  onReply(info: RequestInfo | undefined, code: number): void;
  /** Told of the same requests. */
  auditSink?: AuditSink;
  intercept?: Interceptor;
}

const largeHeadBytes = 32_768;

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

export function createApi(parts: ApiParts): Hono<ApiEnv> {
  const { services, gate, shares, tail, actions, routes, health, onReply, auditSink, intercept } = parts;
  const answer = (call: Call): Promise<Response> => dispatch(call, actions);
  const { store, catalog, log } = services;
  const common = createSharing(store);

  function failure(thrown: unknown, c: Context<ApiEnv>): Response {
    const error = storeErrorOf(thrown);
    if (!(error instanceof StatusError)) log("error", "a request failed", { error: (error as Error).stack });
    const status = error instanceof StatusError ? error : internalError(messageOf(error));
    const audit = c.get("audit");
    if (audit) audit.refusal = status;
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
    const batcher = sharing?.reads ?? new ReadBatcher(store);
    const ahead = store.isFar ? new EarlyReads(batcher, services.clock) : undefined;
    const reads = ahead ?? batcher;
    const read = new Reader(store, catalog, { batcher: reads });
    const reauthorize = (): Promise<User> =>
      gate(new Reader(store, catalog, { batcher }), info, request.headers, connection);
    const audit = c.get("audit");
    const user = await gate(read, info, request.headers, connection, {
      witness: audit,
      readEarly:
        ahead && ((asking) => readEarly(new Reader(store, catalog, { batcher: ahead.early }), services, asking, info)),
      turnOf(asking) {
        c.get("share")?.end();
        c.set("share", shares.open(flowOf(asking, info), connection.takeTurn));
        return c.get("share")?.turn();
      },
    });
    const share = c.get("share") as Share;
    // A long selector is parsed, and an open watch keeps it, as it does its headers.
    const headBytes = request.url.length * 8 + (connection.headerLength ?? 0) * 2;
    if (headBytes > largeHeadBytes) share.setBase(headBytes);
    const { verb, resource } = info;
    if (!resource) {
      c.set("user", user);
      c.set("query", query);
      c.set("services", services);
      c.set("sharing", sharing);
      await next();
      return undefined;
    }

    const { group, version, plural, subresource, subpath, name, fieldSelector } = resource;
    const apiVersion = group ? `${group}/${version}` : version;
    const [kind, remote] = isBuiltInVersion(apiVersion)
      ? [await catalog.byPlural(read, apiVersion, plural)]
      : await Promise.all([catalog.byPlural(read, apiVersion, plural), remoteApi(read, apiVersion)]);
    if (remote) {
      c.set("isAggregated", true);
      const { serveAggregated } = await import("./aggregated/serve.ts");
      return serveAggregated({ request, connection, share, reauthorize, services }, read, remote, user, path);
    }
    if (!kind) throw noSuchPath();
    checkScope(kind, verb, resource);
    const warnings = new Set<string>();
    if (kind.custom?.deprecation) warnings.add(kind.custom.deprecation);
    const call: Call = {
      group,
      version,
      plural,
      subresource,
      subpath,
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
      reads,
      share,
      warn: (message) => void warnings.add(message),
      audit,
      reauthorize,
    };
    let response: Response;
    try {
      response = await (intercept ? intercept(call, answer) : answer(call));
    } catch (error) {
      response = failure(error, c);
    }
    if (warnings.size > 0) for (const value of warningHeaders(warnings)) response.headers.append("Warning", value);
    return response;
  }

  /** Gives a long reply its body, and ends the share of one that is complete. */
  function paced(c: Context<ApiEnv>, reply: Response): Response {
    const share = c.get("share") ?? shares.open("anonymous");
    const { method } = c.req;
    let response: Response;
    try {
      response = withLongBodyPaced({ share, connection: c.env ?? {} }, reply, method === "GET");
    } catch (error) {
      response = failure(error, c);
    }
    if (!share.isStreaming) share.end();
    // Nothing would ever read it.
    else if (method === "HEAD") void response.body?.cancel();
    return response;
  }

  // Generated clients end some paths with a slash.
  const app = new Hono<ApiEnv>({ strict: false });
  app.onError(failure);
  app.notFound((c) => failure(noSuchPath(), c));
  app.route("/", health);
  app.use(async (c, next) => {
    const audit = auditSink && new AuditRecord(auditSink, services.clock);
    if (audit) c.set("audit", audit);
    const response = paced(c, (await serve(c, next).catch((error) => failure(error, c))) ?? c.res);
    const auditId = audit?.report(c.req.raw, c.get("info"), response.status, c.get("share"), c.env?.peerAddress);
    if (auditId) response.headers.set("Audit-Id", auditId);
    onReply(c.get("info"), response.status);
    const encoded = c.get("isAggregated") ? response : inPreferredEncoding(c.req.raw, c.get("info"), response);
    // Hono would copy the headers of the reply that it holds into the new one.
    c.res = undefined;
    c.res = encoded;
  });
  for (const more of routes) app.route("/", more);
  app.route("/", discoveryRoutes(services, actions));
  return app;
}
