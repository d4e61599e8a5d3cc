import { bytesOfChange, type Change, Stored } from "../../model/stored.ts";
import type { News } from "../../registry/feed.ts";

type SentState = [revision: number, body: string];
type SentChange = Omit<Change, "before" | "after"> & { before?: SentState; after?: SentState };

/**
 * Where a watch asks for news. Change it whenever tags or messages change their meaning: during a deploy, a Worker and a
 * Durable Object of two releases meet, and a watch that misreads its news skips events without a word.
 */
export const newsPath = "news";

/** Says that the grounds of a watch's right may have changed. */
export const doubtMessage = "doubt";

function sent(stored: Stored | undefined): SentState | undefined {
  return stored && [stored.revision, stored.body];
}

export function sizeOfNews(changes: Change[]): number {
  return changes.reduce((sum, change) => sum + bytesOfChange(change), 0);
}

/** A socket loses nothing while it is open, so this follows on from all that it has been sent. It holds Secrets: never log it. */
export function encodeNews(changes: Change[], through: number): string {
  const all = changes.map(
    (change): SentChange => ({ ...change, before: sent(change.before), after: sent(change.after) }),
  );
  return JSON.stringify({ after: 0, through, changes: all });
}

/** A watch that has not come this far reads on from SQL. */
export function gapMessage(through: number): string {
  return JSON.stringify({ after: through, through, changes: [] });
}

export function decodeNews(message: string): News {
  const news = JSON.parse(message) as Omit<News, "changes"> & { changes: SentChange[] };
  const changes = news.changes.map(({ before, after, ...change }) => ({
    ...change,
    before: before && new Stored(change.key, ...before),
    after: after && new Stored(change.key, ...after),
  }));
  return { ...news, changes };
}
