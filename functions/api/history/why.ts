import { StatusError } from "../../model/errors.ts";
import type { Chain, WhyReply } from "../../model/history-replies.ts";
import type { KubeObject } from "../../model/object.ts";
import type { Change } from "../../model/stored.ts";
import { endOf } from "../../story/causes.ts";
import { chainTo, turningPoints } from "../../story/chains.ts";
import { diagnosisOf } from "../../story/diagnosis/sources.ts";
import { changesField, describeField, fieldValues, lastChangeOfField, parseFieldPath } from "../../story/field.ts";
import { leftNoTrace, type Named, namedIn, type Question } from "./question.ts";

async function aboutField(
  question: Question,
  { kind, key, object }: Named,
  last: Change | undefined,
  path: string,
): Promise<Pick<WhyReply, "field" | "chains">> {
  const { trail, read, sight } = question;
  const words = parseFieldPath(path);
  const latest = (last?.after ?? last?.before ?? (await read.current(key))?.stored)?.object as KubeObject;
  const field = describeField(kind.resource, latest, path, words);
  const change = last && (await lastChangeOfField(trail, last, words));
  if (change ? !changesField(change, words) : field.value === undefined) {
    const message = `${object.kind} ${object.name} has no field ${path}, and had none in the kept history`;
    throw new StatusError(404, "NotFound", message);
  }
  const chain = await chainTo(question, sight.about(key), "field", change ?? endOf(trail));
  return { field: { ...field, was: change && fieldValues(change, words)[0] }, chains: [chain] };
}

export async function why(question: Question, assumed: string[]): Promise<WhyReply> {
  const { trail, read, sight, query, head, keptSince } = question;
  const named = await namedIn(question);
  const [[newest], current] = await Promise.all([trail.page(named.key, head + 1, 1), read.summaryAt(named.key)]);
  const last = newest && (await sight.maySee(newest)) ? newest : undefined;
  if (!current && !last) throw leftNoTrace(question, named);
  const heading = { object: named.object, keptSince };
  const path = query.get("field");
  if (path !== null) return { ...heading, ...(await aboutField(question, named, last, path)) };

  const diagnosis = await diagnosisOf({ ...question, assumed }, named.key, named.object.kind);
  const chains: Chain[] = [];
  // The latest chain is the likeliest to be wanted, so it has the first claim on the trail's budget.
  for (const [explains, start] of (await turningPoints(trail, last)).reverse()) {
    chains.unshift(await chainTo(question, sight.about(named.key), explains, start));
  }
  return { ...heading, diagnosis, chains };
}
