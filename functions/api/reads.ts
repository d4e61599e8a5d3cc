import { boundsQuery } from "../../db/log-queries.ts";
import { objectQuery } from "../../db/object-queries.ts";
import { badRequest, methodNotAllowed, notFound, revisionTooNew, StatusError } from "../model/errors.ts";
import { objectKey } from "../model/keys.ts";
import { parseFieldSelector, parseLabelSelector } from "../model/selector-syntax.ts";
import type { Stored } from "../model/stored.ts";
import { Reader } from "../registry/reader.ts";
import { type Scope, scopeOf } from "../registry/scope.ts";
import { type Position, readSnapshot } from "../registry/snapshot.ts";
import type { Call } from "./call.ts";
import { ExpiredContinue, positionOf } from "./continue-token.ts";
import { converted, convertedPages } from "./converted.ts";
import { listOptionsOf } from "./list-options.ts";
import type { ListOptions } from "./list-options-schema.ts";
import { listResponse } from "./list-response.ts";
import { checkSameNamespace } from "./namespace-reach.ts";
import { inTurns, type Pages } from "./pages.ts";
import { Presenter } from "./presentation.ts";
import { withRemainingCount } from "./remaining-count.ts";
import { jsonText } from "./responses.ts";
import { WatchSession } from "./watch-session.ts";

export function scopeOfCall({ kind, namespace, name, query }: Call): Scope {
  const fields = parseFieldSelector(query.get("fieldSelector") ?? "");
  if (name) fields.push({ path: "metadata.name", value: name, negated: false });
  return scopeOf(kind, namespace, parseLabelSelector(query.get("labelSelector") ?? ""), fields);
}

export async function currentObject(call: Call): Promise<Stored> {
  const { kind, namespace, name, share, reads } = call;
  const { store, catalog } = call.services;
  const key = objectKey(kind.resource, namespace, name);
  const current = await share.holding(
    // A store that is at hand answers faster than a batch is gathered.
    () =>
      store.isFar
        ? new Reader(store, catalog, { batcher: reads }).current(key)
        : store.read(objectQuery(store.codec, key)),
    (found) => (found?.stored.body.length ?? 0) * 2,
  );
  if (!current) throw notFound(kind, name);
  return current.stored;
}

/** The newest revision. There is no cache to wait for, so one that is not there yet is refused at once. */
async function headAtLeast({ services }: Call, wanted = 0): Promise<number> {
  const { head } = await services.store.read(boundsQuery());
  if (wanted > head) throw revisionTooNew(wanted, head);
  return head;
}

export async function get(call: Call): Promise<Response> {
  const presenter = new Presenter(call, "object");
  const wanted = call.query.has("resourceVersion") && (await listOptionsOf(call)).resourceVersion;
  if (wanted) await headAtLeast(call, wanted);
  return jsonText(presenter.stored(await converted(call, await currentObject(call))));
}

function startOfList(options: ListOptions): Position {
  const { resourceVersion, resourceVersionMatch } = options;
  const limit = options.limit && options.limit > 0 ? options.limit : undefined;
  if (options.continue) {
    if (resourceVersion) throw badRequest("specifying resource version is not allowed when using continue");
    return { ...positionOf(options.continue), limit };
  }
  // Before `resourceVersionMatch` existed, a revision with a limit meant exactly that revision. It still does.
  const isExact = resourceVersionMatch ? resourceVersionMatch === "Exact" : limit && resourceVersion;
  return { revision: isExact ? resourceVersion : undefined, limit };
}

/** A list that is made of another kind's objects gives their scope, and what to `show` for them. */
export async function list(call: Call, given?: Scope, show?: (pages: Pages) => Pages): Promise<Response> {
  const presenter = new Presenter(call, "list");
  const options = await listOptionsOf(call);
  const scope = given ?? scopeOfCall(call);
  const start = startOfList(options);
  if (options.resourceVersion && !start.revision) await headAtLeast(call, options.resourceVersion);
  try {
    await checkSameNamespace(call, start.revision);
    const pages = await inTurns(call, () =>
      withRemainingCount(call, start, readSnapshot(call.services.store, scope, start)),
    );
    return await listResponse(call, presenter, show?.(pages) ?? convertedPages(call, scope, pages));
  } catch (error) {
    throw options.continue && error instanceof StatusError && error.code === 410 ? new ExpiredContinue(start) : error;
  }
}

export async function watch(call: Call): Promise<Response> {
  // Nothing would ever read or cancel the stream of a HEAD.
  if (call.request.method !== "GET") throw methodNotAllowed();
  const presenter = new Presenter(call, "object");
  const options = await listOptionsOf(call);
  const scope = scopeOfCall(call);
  const { resourceVersion, sendInitialEvents: sendsState = !resourceVersion } = options;
  const revision = resourceVersion && !sendsState ? resourceVersion : await headAtLeast(call, resourceVersion);
  return new WatchSession(call, scope, options, presenter, { revision, sendsState }).open();
}
