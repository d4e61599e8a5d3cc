import { type ChangeReply, changePath, type WhyReply, whyPath } from "../../functions/model/history-replies.ts";
import { parseJson } from "../../functions/model/json.ts";
import { addressOf } from "../../functions/model/keys.ts";
import { type About, aboutPath, type SavedTimeline } from "../../functions/model/saved-timeline.ts";
import { noProblems, type Problems, statusPath } from "../../functions/model/status-replies.ts";
import {
  type PresentReply,
  presentPath,
  type TimelineReply,
  timelinePath,
} from "../../functions/model/timeline-replies.ts";

/** Where the page gets its answers: a running cluster, or the file that it was exported in. */
export interface Source {
  saved?: Pick<SavedTimeline, "savedAt" | "omissions">;
  about(): Promise<About>;
  timeline(query: { namespace: string; before?: number; after?: number; limit?: number }): Promise<TimelineReply>;
  present(query: { namespace: string; continue?: string }): Promise<PresentReply>;
  status(query: { namespace: string }): Promise<Problems>;
  change(revision: number): Promise<ChangeReply>;
  /** Nothing if an export does not hold the answer. */
  why(key: string): Promise<WhyReply | undefined>;
}

const timeoutMs = 30_000;

class NotFound extends Error {}

export function liveSource(token: string): Source {
  async function get<Reply>(path: string, query: Record<string, string | number | undefined> = {}): Promise<Reply> {
    const given = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
    const url = `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
    const init = { headers: { authorization: `Bearer ${token}` }, signal: AbortSignal.timeout(timeoutMs) };
    const response = await fetch(url, init).catch(() => {
      throw new Error("rowplane ui does not answer. Is it still running?");
    });
    const text = await response.text();
    if (response.status === 404) throw new NotFound(text);
    if (!response.ok) throw new Error(text || `The request failed with status ${response.status}.`);
    // Only a change holds objects, whose 64-bit integers need the slower parser.
    return (path === changePath ? parseJson(text) : JSON.parse(text)) as Reply;
  }

  return {
    about: () => get(aboutPath),
    timeline: (query) => get(timelinePath, query),
    present: (query) => get(presentPath, query),
    status: (query) =>
      get<Problems>(statusPath, query).catch((error) =>
        error instanceof NotFound ? noProblems : Promise.reject(error),
      ),
    change: (revision) => get(changePath, { revision }),
    why(key) {
      const { resource, namespace, name } = addressOf(key);
      return get(whyPath, { type: resource, namespace, name });
    },
  };
}
