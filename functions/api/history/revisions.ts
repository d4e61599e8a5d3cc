import { revisionAtQuery } from "../../../db/story-queries.ts";
import { parseMoment } from "../../model/duration.ts";
import { badRequest, StatusError } from "../../model/errors.ts";
import type { ChangeReply, HistoryReply, KeyedRevision } from "../../model/history-replies.ts";
import { parseLabelSelector } from "../../model/selector-syntax.ts";
import { matches } from "../../model/selectors.ts";
import type { Change } from "../../model/stored.ts";
import { reconcilerPrefix } from "../../model/users.ts";
import { causesOf, linksOf } from "../../story/links.ts";
import { type Search, search } from "../../story/search.ts";
import { pageOf } from "../../story/trail.ts";
import { shownStates, stepOf } from "../../story/wording.ts";
import { kindCalled } from "../kind-called.ts";
import { leftNoTrace, namedIn, type Question, required, revisionIn, segment, startIn } from "./question.ts";

const revisionsPerPage = { ofObject: 100, ofMany: 500 };
const mostKinds = 50;

/** The last revision up to the time in a parameter, or just before it. */
async function revisionAtTime(
  { query, trail, nowMs }: Question,
  parameter: string,
  offsetMs: number,
): Promise<number | undefined> {
  const text = query.get(parameter);
  if (!text) return undefined;
  const atMs = parseMoment(text, nowMs);
  if (atMs === undefined)
    throw badRequest(`${parameter} must be an age such as 90m or 2d, or a time such as 2030-01-31T09:00:00Z`);
  return trail.read(revisionAtQuery(atMs + offsetMs));
}

async function spanIn(question: Question): Promise<Pick<Search, "direction" | "from" | "until">> {
  const { direction, from } = startIn(question);
  const after = (await revisionAtTime(question, "since", -1)) ?? 0;
  // A time is shown in whole seconds, and stands for all of that second.
  const before = Math.min((await revisionAtTime(question, "until", 999)) ?? question.head, question.head) + 1;
  return direction === "after"
    ? { direction, from: Math.max(from, after), until: before }
    : { direction, from: Math.min(from, before), until: after };
}

async function resourcesIn({ read, query }: Question): Promise<string[] | undefined> {
  const types = query.getAll("kind").flatMap((text) => text.split(","));
  if (types.length > mostKinds) throw badRequest(`at most ${mostKinds} kinds may be named`);
  const kinds = await Promise.all(types.map((type) => kindCalled(read, type)));
  return kinds.length > 0 ? kinds.map(({ resource }) => resource) : undefined;
}

/** A reconciler may be named as it is printed, in brackets. */
function writerIn(query: URLSearchParams): string | undefined {
  return query.get("by")?.replace(/^\[(.+)\]$/, `${reconcilerPrefix}$1`) || undefined;
}

/** It stops early once the request's budget is spent. */
async function revisionsOf(question: Question, changes: Change[]): Promise<KeyedRevision[]> {
  const { query, trail, sight } = question;
  const revisions: KeyedRevision[] = [];
  for (const change of changes) {
    const causes = query.get("causes") === "true" ? await causesOf(question, sight.about(change.key), change) : [];
    if (trail.isSpent && revisions.length > 0) break;
    revisions.push({
      ...stepOf(change),
      key: change.key,
      causes: causes.length > 0 ? causes.map(({ cause, basis }) => ({ revision: cause.revision, basis })) : undefined,
      ...(query.get("bodies") !== "false" && shownStates(change)),
    });
  }
  return revisions;
}

/** The changes of one object, of a namespace or of the cluster. */
export async function history(question: Question): Promise<HistoryReply> {
  const { query, trail, sight, read, head, keptSince } = question;
  const named = query.has("type") || query.has("name") ? await namedIn(question) : undefined;
  const selector = parseLabelSelector(query.get("labelSelector") ?? "");
  const scope = named
    ? { key: named.key }
    : { namespace: segment(query, "namespace"), resources: await resourcesIn(question) };
  const limit = named ? revisionsPerPage.ofObject : revisionsPerPage.ofMany;
  const wanted = { ...(await spanIn(question)), ...scope, writer: writerIn(query), limit };
  const { outlines, next } = await search(trail, sight, wanted);
  if (
    named &&
    outlines.length === 0 &&
    !query.has("before") &&
    !revisionIn(query, "after") &&
    !(await read.summaryAt(named.key))
  ) {
    const whole = await search(trail, sight, {
      direction: "before",
      from: head + 1,
      until: 0,
      key: named.key,
      limit: 1,
    });
    if (whole.outlines.length === 0) throw leftNoTrace(question, named);
  }

  const page = pageOf(outlines);
  const isSelected = ({ before, after }: Change): boolean =>
    [before, after].some((stored) => stored && matches(selector, stored.object.metadata.labels));
  const changes = (await trail.load(page)).filter(isSelected);
  const revisions = await revisionsOf(question, changes);
  const cutAt =
    revisions.length < changes.length ? revisions.at(-1) : page.length < outlines.length ? page.at(-1) : undefined;
  return { object: named?.object, keptSince, head, revisions, next: cutAt?.revision ?? next };
}

/** One change, with its causes and its effects. One that the user may not see is like one that is gone. */
export async function change(question: Question): Promise<ChangeReply> {
  const { query, trail, sight, keptSince } = question;
  const revision = required(revisionIn(query, "revision"), "revision");
  const found = await trail.at(revision);
  if (!(found?.before || found?.after) || !(await sight.mayFind(found))) {
    const message = `there is no revision ${revision} that you may read in the history, which starts at ${keptSince}`;
    throw new StatusError(404, "NotFound", message);
  }
  return {
    ...stepOf(found),
    key: found.key,
    ...shownStates(found),
    ...(await linksOf(question, sight.mayFind, found)),
  };
}
