import { type Context, Hono } from "hono";
import { oldestEntriesQuery } from "../../../db/pruning.ts";
import { authorize } from "../../access/authorize.ts";
import { timestamp } from "../../model/clock.ts";
import { badRequest, notFound, StatusError } from "../../model/errors.ts";
import { type Chain, type HistoryReply, historyPath, type WhyReply, whyPath } from "../../model/history-replies.ts";
import { objectKey } from "../../model/keys.ts";
import { pathSegment } from "../../model/names.ts";
import type { Change } from "../../model/stored.ts";
import { Reader } from "../../registry/reader.ts";
import { followCauses, turningPoints } from "../../story/causes.ts";
import { Trail } from "../../story/trail.ts";
import { type MaySee, requestToGet, visibilityFor } from "../../story/visibility.ts";
import { shownStates, stepOf } from "../../story/wording.ts";
import type { ApiEnv } from "../call.ts";
import { kindCalled } from "../kind-called.ts";
import { json } from "../responses.ts";

const revisionsPerPage = 100;

/** An object that the user may read, and that exists or has left a trace. */
interface Question {
  maySee: MaySee;
  trail: Trail;
  /** The first page of its changes. */
  changes: Change[];
  heading: Omit<WhyReply, "chains">;
}

function segment(query: URLSearchParams, parameter: string, fallback = ""): string {
  const text = query.get(parameter) || fallback;
  const [problem] = text ? pathSegment(text) : ["is required"];
  if (problem) throw badRequest(`the ${parameter} ${problem}`);
  return text;
}

async function readQuestion(c: Context<ApiEnv>, limit: number): Promise<Question> {
  const { user, query, services } = c.var;
  const { store, catalog } = services;
  const read = new Reader(store, catalog, { remembers: true });
  const kind = await kindCalled(read, segment(query, "type"));
  const name = segment(query, "name");
  const namespace = kind.namespaced ? segment(query, "namespace", "default") : undefined;
  const before = query.get("before");
  if (before !== null && !/^\d{1,15}$/.test(before)) throw badRequest("before must be a revision");
  const key = objectKey(kind.resource, namespace, name);
  await authorize(read, user, requestToGet(key));

  const trail = new Trail(store);
  const [page, current, [oldest]] = await Promise.all([
    trail.page(key, Number(before ?? Number.MAX_SAFE_INTEGER), limit),
    read.summaryAt(key),
    store.read(oldestEntriesQuery("log", 1)),
  ]);
  const maySee = visibilityFor(store, read, user);
  const visible = await Promise.all(page.map(maySee));
  const changes = page.filter((_, at) => visible[at]);
  const keptSince = timestamp(oldest?.atMs ?? 0);
  if (!current && changes.length === 0 && before === null) {
    const { code, reason, message, details } = notFound(kind, name);
    throw new StatusError(code, reason, `${message}, nor in the history, which starts at ${keptSince}`, details);
  }
  return { maySee, trail, changes, heading: { object: { kind: kind.kind, namespace, name }, keptSince } };
}

async function why({ maySee, trail, changes: [last], heading }: Question): Promise<WhyReply> {
  const chains: Chain[] = [];
  // The latest chain is the likeliest to be wanted, so it has the first claim on the trail's budget.
  for (const [explains, start] of (await turningPoints(trail, last)).reverse()) {
    const steps: Chain["steps"] = [];
    const origin = await followCauses(trail, start, async (change) => {
      if (await maySee(change)) steps.unshift(stepOf(change));
      else if (!("hidden" in (steps[0] ?? {}))) steps.unshift({ hidden: true });
    });
    chains.unshift({ explains, steps, origin });
  }
  return { ...heading, chains };
}

function history({ changes, heading }: Question): HistoryReply {
  return { ...heading, revisions: changes.map((change) => ({ ...stepOf(change), ...shownStates(change) })) };
}

export function historyRoutes(): Hono<ApiEnv> {
  return new Hono<ApiEnv>()
    .get(whyPath, async (c) => json(await why(await readQuestion(c, 1))))
    .get(historyPath, async (c) => json(history(await readQuestion(c, revisionsPerPage))));
}
