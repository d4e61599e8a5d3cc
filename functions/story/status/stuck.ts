import { together } from "../../../db/driver.ts";
import { keysQuery } from "../../../db/key-queries.ts";
import { TooHeavy } from "../../../db/read-budget.ts";
import { type Suspect, suspectsQuery } from "../../../db/status-queries.ts";
import { CronJob } from "../../kinds/batch/cron-job.ts";
import { Endpoints } from "../../kinds/core/endpoints.ts";
import { Service } from "../../kinds/core/service.ts";
import type { PodFacts } from "../../kinds/pod/facts.ts";
import { addressOf, objectKey } from "../../model/keys.ts";
import { canName, controllerOf, isDeleting, type Summary } from "../../model/object.ts";
import type { Finding, Stuck } from "../../model/status-replies.ts";
import { diagnose } from "../diagnosis/diagnose.ts";
import type { Sources } from "../diagnosis/inquiry.ts";
import { type Asker, roomySources, sourcesFor } from "../diagnosis/sources.ts";
import type { StateFacts } from "../state.ts";
import type { Counted } from "./census.ts";

const most = { shelves: 100, scanned: 50_000, suspects: 150, owners: 5, listed: 50, retried: 12 };

export interface Found<Item> {
  items: Item[];
  isCut: boolean;
}

/** A CronJob that is refused its Jobs shows that only in Events, so each is a suspect of the lowest rank. */
async function cronJobs({ trail }: Asker, census: Counted[]): Promise<Suspect[]> {
  const shelves = census.filter(({ kind }) => kind.resource === CronJob.resource);
  if (shelves.length === 0) return [];
  const queries = shelves.map(({ range }) => keysQuery({ range, limit: most.suspects + 1 }));
  const found = (await trail.read(together(...queries))).flat();
  return found.map(({ key }) => ({ key, state: "", created: "", count: 1, turn: Number.MAX_SAFE_INTEGER }));
}

/** From summaries alone. The small shelves are read whole, and the large ones share what is left. */
async function suspectsIn(asker: Asker, census: Counted[]): Promise<Found<Suspect>> {
  const shelves = census
    .toSorted((a, b) => b.count - a.count)
    .slice(0, most.shelves)
    .reverse();
  let [left, isCut] = [most.scanned, census.length > shelves.length];
  const queries = shelves.map(({ range, count, isMore }, at) => {
    const scanned = Math.min(count, Math.floor(left / (shelves.length - at)));
    left -= scanned;
    isCut ||= isMore || scanned < count;
    return suspectsQuery(range, scanned, most.suspects + 1, asker.nowMs);
  });
  const [found, quiet] = await Promise.all([
    queries.length > 0 ? asker.trail.read(together(...queries)) : [],
    cronJobs(asker, shelves),
  ]);
  const all = [...found.flat(), ...quiet].sort((a, b) => a.turn - b.turn || a.state.localeCompare(b.state));
  return { items: all.slice(0, most.suspects), isCut: isCut || all.length > most.suspects };
}

/** A failed pod or Job is a matter for its controller, which may long since have made up for it. */
function isOver(summary: Summary): boolean {
  const { phase, state } = (summary.facts ?? {}) as Partial<PodFacts> & StateFacts;
  return !isDeleting(summary) && Boolean(controllerOf(summary)) && (phase === "Failed" || state === "bad:Failed");
}

/** The objects that may answer for a suspect: its controllers from the top, and then itself. */
async function lineOf(suspect: string, { read, mayGet }: Sources): Promise<string[]> {
  const { resource, namespace, name } = addressOf(suspect);
  if (resource === Endpoints.resource && !(await read.summaryAt(suspect))?.metadata.deletionTimestamp) {
    const service = objectKey(Service.resource, namespace, name);
    return (await mayGet(service)) ? [service] : [];
  }
  let summary = await read.summaryAt(suspect);
  const line = summary && !isOver(summary) ? [suspect] : [];
  for (let depth = 0; summary && depth < most.owners; depth++) {
    const owner = controllerOf(summary);
    const kind = owner && canName(owner) ? await read.kindNamed(owner.apiVersion, owner.kind) : undefined;
    if (!owner || !kind?.namespaced) break;
    const key = objectKey(kind.resource, namespace, owner.name);
    summary = await read.summaryAt(key);
    if (summary?.metadata.uid !== owner.uid) break;
    if (!isOver(summary) && (await mayGet(key))) line.unshift(key);
  }
  return line;
}

/** Yields the highest object above a suspect that is stuck. Suspects of one owner share its diagnosis. */
function judge(sources: Sources): (suspect: Suspect) => Promise<Stuck | "too large" | undefined> {
  const known = new Map<string, ReturnType<typeof diagnose>>();
  async function judged({ key: own, count }: Suspect): Promise<Stuck | "too large" | undefined> {
    for (const key of await lineOf(own, sources)) {
      const pending = known.get(key) ?? diagnose(sources, key);
      known.set(key, pending);
      const found = await pending;
      if (found === "too large") return found;
      if (!found?.isStuck) continue;
      const { object } = found.diagnosis.findings[0] as Finding;
      return { key, object, diagnosis: found.diagnosis, count: key === own && count > 1 ? count : undefined };
    }
    return undefined;
  }
  return (suspect) =>
    judged(suspect).catch((error) => (error instanceof TooHeavy ? "too large" : Promise.reject(error)));
}

export async function findStuck(asker: Asker, census: Counted[]): Promise<Found<Stuck>> {
  const suspects = await suspectsIn(asker, census);
  const judgeAll = (sources: Sources) => Promise.all(suspects.items.map(judge(sources)));
  let results = await judgeAll(sourcesFor(asker));
  if (results.includes("too large")) results = await judgeAll(await roomySources(asker));
  // One large object fails the reads of all that share its batch, so the first few get a budget each.
  const failed = suspects.items.filter((_, at) => results[at] === "too large");
  const retried = await Promise.all(failed.slice(0, most.retried).map((suspect) => judge(sourcesFor(asker))(suspect)));
  const byKey = new Map<string, Stuck>();
  for (const each of [...results, ...retried]) if (typeof each === "object") byKey.set(each.key, each);
  const isPartial = failed.length > most.retried || retried.includes("too large") || byKey.size > most.listed;
  return { items: [...byKey.values()].slice(0, most.listed), isCut: suspects.isCut || isPartial };
}
