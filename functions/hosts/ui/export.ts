import { mkdir, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { gzipSync } from "node:zlib";
import { StatusError } from "../../model/errors.ts";
import { type HistoryReply, historyPath, type WhyReply, whyPath } from "../../model/history-replies.ts";
import { stringifyJson } from "../../model/json.ts";
import { addressOf } from "../../model/keys.ts";
import { messageOf } from "../../model/logger.ts";
import type { KubeObject } from "../../model/object.ts";
import type { About, SavedTimeline } from "../../model/saved-timeline.ts";
import { noProblems, type Problems, statusPath } from "../../model/status-replies.ts";
import { type PresentReply, presentPath, type TimelineReply, timelinePath } from "../../model/timeline-replies.ts";
import { type ApiClient, unlessMissing } from "../api-client.ts";
import { pathWith } from "../history/question.ts";
import { page } from "./page.ts";

/** What a file holds at most. Each is passed by up to one page of the API. */
export const exportLimits = { writes: 100_000, objects: 50_000, detailBytes: 64_000_000, whys: 100 };

interface Options extends About {
  namespace?: string;
  limits?: typeof exportLimits;
}

type Get = <Reply>(path: string, query?: Record<string, string | number | undefined>) => Promise<Reply>;

const shown = (count: number): string => count.toLocaleString("en");

async function readWrites(get: Get, saved: SavedTimeline, limit: number): Promise<void> {
  let count = 0;
  for (let before: number | undefined; ; ) {
    const reply = await get<TimelineReply>(timelinePath, { before });
    count += reply.marks.length;
    before = reply.next;
    saved.pages.push(count < limit ? reply : { ...reply, next: undefined });
    if (before === undefined) return;
    if (count >= limit) break;
  }
  saved.omissions.push(`This file holds only the newest ${shown(count)} writes.`);
}

async function readObjects(get: Get, saved: SavedTimeline, limit: number): Promise<void> {
  for (let next: string | undefined; saved.present.length < limit; ) {
    const reply = await get<PresentReply>(presentPath, { continue: next });
    saved.present.push(...reply.lanes);
    next = reply.continue;
    if (!next) return;
  }
  saved.omissions.push(`Besides those that changed, this file holds only ${shown(saved.present.length)} objects.`);
}

/** A namespace that is gone has a story but no status, and so has a user who may get objects only by name. */
async function readProblems(get: Get, saved: SavedTimeline): Promise<void> {
  try {
    saved.status = await get<Problems>(statusPath);
  } catch (error) {
    const hasStory = saved.pages.some(({ marks }) => marks.length > 0);
    if (!hasStory || !(error instanceof StatusError) || ![403, 404].includes(error.code)) throw error;
    if (error.code === 403)
      saved.omissions.push("Stuck objects and loops are not marked, since you may not ask for them.");
  }
}

/** Reads the bodies and causes of the writes, newest first. */
async function readDetails(get: Get, saved: SavedTimeline, limitBytes: number): Promise<void> {
  const wanted = new Set(saved.pages.flatMap(({ marks }) => marks.map(([revision]) => revision).reverse()));
  const places = new Map<string, number>();
  let bytes = 0;
  function placeOf(object: KubeObject | undefined): number | undefined {
    if (!object) return undefined;
    const text = stringifyJson(object);
    if (!places.has(text)) {
      places.set(text, saved.bodies.push(text) - 1);
      bytes += text.length;
    }
    return places.get(text);
  }
  const revisions = [...wanted];
  const [newest = 0, oldest = 0] = [revisions[0], revisions.at(-1)];
  for (let before: number | undefined = newest + 1; before !== undefined && before > oldest && bytes < limitBytes; ) {
    const reply: HistoryReply = await get(historyPath, { before, causes: "true" });
    for (const { before: was, after: is, ...step } of reply.revisions) {
      if (!wanted.has(step.revision)) continue;
      saved.changes.push({ ...step, before: placeOf(was), after: placeOf(is) });
      bytes += JSON.stringify(step).length;
    }
    before = reply.next;
  }
  if (saved.changes.length < wanted.size)
    saved.omissions.push(`Only the newest ${shown(saved.changes.length)} writes have their diffs and causes.`);
}

/** For the objects that have a problem, and then for those that changed last. */
async function readWhys(get: Get, saved: SavedTimeline, limit: number): Promise<void> {
  const keys = new Set([...saved.status.loops, ...saved.status.stuck, ...saved.changes].map(({ key }) => key));
  for (const key of [...keys].slice(0, limit)) {
    const { resource, namespace, name } = addressOf(key);
    // The definition of a custom kind may be gone.
    const reply = await get<WhyReply>(whyPath, { type: resource, namespace, name }).catch(unlessMissing);
    if (reply) saved.whys.push([key, reply]);
  }
}

/** Writes the timeline as one HTML file, of which the API has masked each Secret. It yields a report for the user. */
export async function exportTimeline(
  cluster: Pick<ApiClient, "request">,
  file: string,
  { title, namespace, limits = exportLimits }: Options,
): Promise<string> {
  const get: Get = (path, query) => cluster.request("GET", pathWith(path, { namespace, ...query }));
  const saved: SavedTimeline = {
    ...{ title, savedAt: new Date().toISOString(), status: noProblems },
    ...{ omissions: [], pages: [], present: [], changes: [], bodies: [], whys: [] },
  };
  await readWrites(get, saved, limits.writes);
  await readProblems(get, saved);
  await readObjects(get, saved, limits.objects);
  await readDetails(get, saved, limits.detailBytes);
  await readWhys(get, saved, limits.whys);
  const { html } = page(gzipSync(JSON.stringify(saved)));
  try {
    await mkdir(dirname(file), { recursive: true });
    // ConfigMaps and pods' variables are in it.
    await writeFile(file, html, { mode: 0o600 });
  } catch (error) {
    throw new Error(`cannot write the timeline: ${messageOf(error)}`);
  }
  return [`The cluster's timeline is in ${file}. Open it in a browser.`, ...saved.omissions].join(" ");
}
