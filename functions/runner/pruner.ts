import { type Query, together } from "../../db/driver.ts";
import { historyCursor } from "../../db/floor.ts";
import type { LogBounds } from "../../db/log-queries.ts";
import { type Cursor, saveCursors } from "../../db/progress.ts";
import { type LogEntry, logBytesQuery, oldestEntriesQuery, pruneThrough } from "../../db/pruning.ts";
import { addressOf } from "../model/keys.ts";
import { type HistoryLimits, LogLedger } from "../registry/log-ledger.ts";
import type { Services } from "../registry/services.ts";
import { holdsSecret, mostSecretsToThin, storyBytesOf, thin } from "./thinning.ts";

/** SQLite reads a row's pages to free them, so a batch is bounded in bytes too. */
const batch = { rows: 2000, bytes: 32_000_000 };
/** Carrying a cursor writes a row. One that is behind by fewer changes than this costs less to catch up after each start. */
const lagWorthCarrying = 100;

/** The first row of the window, and that of the story. */
export type Oldest = [window: LogEntry[], story: LogEntry[]];

export function oldestQuery(): Query<Oldest> {
  return together(oldestEntriesQuery("window", 1), oldestEntriesQuery("story", 1));
}

export interface HistoryState extends LogBounds {
  own: Cursor;
  oldest: Oldest;
  /** Where each reconciler could stand: past the changes that gave it no key. `stored` is where it stands. */
  carried: (Pick<Cursor, "name" | "version" | "revision" | "progress"> & { stored: number })[];
}

function stepOf({ maxChanges }: HistoryLimits): number {
  return Math.min(1000, maxChanges);
}

/** A row that is dated far ahead was written before the clock stepped back, and its age cannot be known. */
function protectedUntilMs({ minAgeMs }: HistoryLimits, { atMs }: LogEntry, nowMs: number, slack = 1): number {
  return atMs > nowMs + minAgeMs ? nowMs : atMs + minAgeMs * slack;
}

function windowDueMs(limits: HistoryLimits, state: HistoryState, ledger: LogLedger, nowMs: number): number {
  const { head, floor } = state;
  const [[oldest]] = state.oldest;
  if (!oldest || oldest.revision >= head) return Number.POSITIVE_INFINITY;
  if (oldest.revision <= floor) return nowMs;
  const expiresMs = oldest.atMs + limits.maxAgeMs * 1.1;
  const isOver = head - floor >= limits.maxChanges + stepOf(limits) || ledger.windowBytes > limits.maxBytes * 1.05;
  return isOver ? Math.min(expiresMs, protectedUntilMs(limits, oldest, nowMs, 1.1)) : expiresMs;
}

/** When the oldest row is to be pruned. Waiting a little longer than it must stay gathers rows into one batch. */
export function pruneDueMs(limits: HistoryLimits, state: HistoryState, nowMs: number): number | undefined {
  const ledger = new LogLedger(state.own.progress);
  const [, [oldest]] = state.oldest;
  const isOver = ledger.storyBytes > limits.storyBytes * 1.05;
  const storyDueMs = oldest ? (isOver ? nowMs : oldest.atMs + limits.storyAgeMs * 1.02) : Number.POSITIVE_INFINITY;
  const dueMs = Math.min(windowDueMs(limits, state, ledger, nowMs), storyDueMs);
  return Number.isFinite(dueMs) ? dueMs : undefined;
}

export function needsPruning(limits: HistoryLimits, state: HistoryState, nowMs: number): boolean {
  const dueMs = pruneDueMs(limits, state, nowMs);
  const unmeasured = state.head - new LogLedger(state.own.progress).measured;
  return dueMs !== undefined && (nowMs >= dueMs || unmeasured >= stepOf(limits));
}

/** One batch of the oldest entries that `isOver` lets go. `take` hears of each before the next is judged. */
function leaving(
  entries: LogEntry[],
  isOver: (entry: LogEntry) => boolean,
  take: (entry: LogEntry) => void,
): LogEntry[] {
  let bytes = 0;
  const end = entries.findIndex((entry) => {
    if (bytes >= batch.bytes || !isOver(entry)) return true;
    bytes += entry.bytes;
    take(entry);
    return false;
  });
  return end < 0 ? entries : entries.slice(0, end);
}

/**
 * Measures the log, and carries quiet cursors forward. Of the rows that are over a limit, it moves one batch from the
 * window to the story, and removes one from the story.
 */
export async function prune({ store, clock }: Services, limits: HistoryLimits, state: HistoryState): Promise<void> {
  const { head, own, carried } = state;
  const nowMs = clock.now();
  const ledger = new LogLedger(own.progress);
  for (const [namespace, bytes] of await store.read(logBytesQuery(ledger.measured, head))) {
    ledger.addToWindow(namespace, bytes);
  }
  ledger.measured = head;

  let secrets = 0;
  const leavesWindow = (entry: LogEntry): boolean => {
    const isTooMuch = head - entry.revision >= limits.maxChanges || ledger.windowBytes > limits.maxBytes;
    const isTooOld = entry.atMs + limits.maxAgeMs <= nowMs || entry.revision <= state.floor;
    const isOver = isTooOld || (isTooMuch && protectedUntilMs(limits, entry, nowMs) <= nowMs);
    return entry.revision < head && isOver && secrets < mostSecretsToThin;
  };
  const leavesStory = ({ atMs }: LogEntry): boolean =>
    atMs + limits.storyAgeMs <= nowMs || ledger.storyBytes > limits.storyBytes;
  const [inWindow, inStory] = state.oldest;
  const rows = [inWindow.some(leavesWindow), inStory.some(leavesStory)].map((isOver) => (isOver ? batch.rows : 0));
  const [ofWindow, ofStory] = rows.some(Boolean)
    ? await store.read(together(oldestEntriesQuery("window", rows[0] ?? 0), oldestEntriesQuery("story", rows[1] ?? 0)))
    : [[], []];
  const removed = leaving(ofStory, leavesStory, (entry) => {
    ledger.storyBytes = Math.max(0, ledger.storyBytes - storyBytesOf(entry));
  });
  const moved = leaving(ofWindow, leavesWindow, (entry) => {
    ledger.addToWindow(addressOf(entry.key).namespace, -entry.bytes);
    ledger.thinned = entry.revision;
    if (holdsSecret(entry)) secrets++;
  });
  const thinned = await thin(store, moved);
  ledger.storyBytes += thinned.bytes;

  const floor = Math.max(state.floor, ledger.thinned);
  const mayStay = (stored: number): boolean =>
    moved.length + removed.length > 0 && stored >= floor && head - stored < lagWorthCarrying;
  const cursors = [
    ...carried.filter(({ stored }) => !mayStay(stored)),
    { ...own, revision: floor, progress: String(ledger) },
  ];
  const guards = cursors.map(({ name, version }) => ({ cursor: name, version }));
  const bookkeeping = [...saveCursors(cursors), ...thinned.statements, pruneThrough(removed.at(-1)?.revision ?? 0)];
  await store.tryCommit({ id: historyCursor, atMs: nowMs, actor: historyCursor, writes: [], guards, bookkeeping });
}
