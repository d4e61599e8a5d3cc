import { type HistoryReply, historyPath, type KeyedRevision } from "../../model/history-replies.ts";
import type { ApiClient } from "../api-client.ts";
import { jsonText } from "../terminal.ts";
import { pathWith } from "./question.ts";
import { endOfHistory, revisionsText, stepLine } from "./words.ts";

export interface HistoryRequest {
  /** The route's parameters. */
  parameters: Record<string, string | undefined>;
  form: "lines" | "diffs" | "json";
  /** Waits before it looks for more. Without it, the output ends with the newest change. */
  pause?(): Promise<unknown>;
}

/** Oldest first. */
async function* pagesOf(
  client: Pick<ApiClient, "request">,
  { parameters, form, pause }: HistoryRequest,
): AsyncGenerator<HistoryReply> {
  const bodies = String(form !== "lines");
  let { since } = parameters;
  let end: number | undefined;
  for (let after = 0; ; since = undefined) {
    const page = await client.request<HistoryReply>(
      "GET",
      pathWith(historyPath, { ...parameters, since, bodies, after }),
    );
    yield page;
    // On a busy cluster the head moves on as fast as this reads.
    end ??= page.head;
    after = page.next ?? Math.max(after, page.head);
    if (!pause && after >= end) return;
    if (page.next === undefined) await pause?.();
  }
}

/** A single JSON document, unless it follows the cluster: then one line of JSON for each change. */
async function* asJson(pages: AsyncIterable<HistoryReply>, follows: boolean): AsyncGenerator<string> {
  let separator: string | undefined;
  for await (const { object, keptSince, revisions } of pages) {
    if (!follows && separator === undefined) yield `${jsonText({ object, keptSince }).slice(0, -1)},"revisions":[`;
    separator ??= "\n";
    for (const revision of revisions) {
      yield follows ? `${jsonText(revision)}\n` : separator + jsonText(revision);
      separator = ",\n";
    }
  }
  if (!follows) yield "\n]}\n";
}

/** The text of `rowplane history`, in pieces, so that a week of it takes no more memory than a page. */
export async function* historyText(
  client: Pick<ApiClient, "request">,
  request: HistoryRequest,
): AsyncGenerator<string> {
  const { parameters, form, pause } = request;
  const pages = pagesOf(client, request);
  if (form === "json") return yield* asJson(pages, Boolean(pause));
  const { namespace, name, since, until, by, labelSelector } = parameters;
  const asksForAll = name !== undefined && !since && !until && !by && !labelSelector;
  let isFirst = true;
  let keptSince = "";
  const textOf = (revision: KeyedRevision): string =>
    form === "lines" ? stepLine(revision, namespace) : `${isFirst ? "" : "\n"}${revisionsText([revision], namespace)}`;
  for await (const page of pages) {
    keptSince = page.keptSince;
    for (const revision of page.revisions) {
      if (isFirst && asksForAll && revision.action !== "created") yield `${endOfHistory(keptSince)}\n\n`;
      yield `${textOf(revision)}\n`;
      isFirst = false;
    }
  }
  if (isFirst)
    yield `${asksForAll ? endOfHistory(keptSince) : `No change matches in the kept history, which starts at ${keptSince}.`}\n`;
}
