// What the routes of the story share: their reads, and their parameters.
import type { Context } from "hono";
import { oldestEntriesQuery } from "../../../db/pruning.ts";
import { authorize } from "../../access/authorize.ts";
import type { Kind } from "../../kinds/kind.ts";
import { timestamp } from "../../model/clock.ts";
import { badRequest, notFound, StatusError } from "../../model/errors.ts";
import type { ObjectName } from "../../model/history-replies.ts";
import { objectKey } from "../../model/keys.ts";
import { pathSegment } from "../../model/names.ts";
import { Reader } from "../../registry/reader.ts";
import type { Share } from "../../registry/shares.ts";
import type { Sources } from "../../story/inference.ts";
import { Trail } from "../../story/trail.ts";
import { requestToGet, Sight } from "../../story/visibility.ts";
import type { ApiEnv } from "../call.ts";
import { kindCalled } from "../kind-called.ts";

export interface Question extends Sources {
  sight: Sight;
  share?: Share;
  query: URLSearchParams;
  nowMs: number;
  head: number;
  keptSince: string;
}

export async function readQuestion(c: Context<ApiEnv>): Promise<Question> {
  const { user, query, services, share } = c.var;
  const { store, catalog, clock } = services;
  const read = new Reader(store, catalog, { remembers: true });
  const [head, [oldest]] = await Promise.all([read.head(), read.query("oldest", () => oldestEntriesQuery("log", 1))]);
  const [trail, sight] = [new Trail(store, share), new Sight(read, user, share)];
  return { read, trail, sight, share, query, nowMs: clock.now(), head, keptSince: timestamp(oldest?.atMs ?? 0) };
}

export function segment(query: URLSearchParams, parameter: string): string | undefined {
  const text = query.get(parameter) || undefined;
  const [problem] = text ? pathSegment(text) : [];
  if (problem) throw badRequest(`the ${parameter} ${problem}`);
  return text;
}

export function required<Value>(value: Value | undefined, parameter: string): Value {
  if (value === undefined) throw badRequest(`the ${parameter} is required`);
  return value;
}

export function revisionIn(query: URLSearchParams, parameter: string): number | undefined {
  const text = query.get(parameter);
  if (text !== null && !/^\d{1,15}$/.test(text)) throw badRequest(`${parameter} must be a revision`);
  return text === null ? undefined : Number(text);
}

/** Going forward from `after`, or else back from `before` or the head. */
export function startIn({ query, head }: Question): { direction: "after" | "before"; from: number } {
  const [after, before] = [revisionIn(query, "after"), revisionIn(query, "before")];
  if (after !== undefined && before !== undefined) throw badRequest("give either before or after");
  return after === undefined ? { direction: "before", from: before ?? head + 1 } : { direction: "after", from: after };
}

/** An object that the user may read. It need not exist. */
export interface Named {
  kind: Kind;
  key: string;
  object: ObjectName;
}

export async function namedIn({ read, query, sight }: Question): Promise<Named> {
  const kind = await kindCalled(read, required(segment(query, "type"), "type"));
  const name = required(segment(query, "name"), "name");
  const namespace = kind.namespaced ? (segment(query, "namespace") ?? "default") : undefined;
  const key = objectKey(kind.resource, namespace, name);
  await authorize(read, sight.user, requestToGet(key));
  return { kind, key, object: { kind: kind.kind, namespace, name } };
}

export function leftNoTrace({ keptSince }: Question, { kind, object }: Named): StatusError {
  const { code, reason, message, details } = notFound(kind, object.name);
  return new StatusError(code, reason, `${message}, nor in the history, which starts at ${keptSince}`, details);
}
