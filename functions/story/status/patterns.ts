// Tells a loop from ordinary work, given one object's recent changes, oldest first.

import type { Life, Stroke } from "../../../db/status-queries.ts";
import type { Writer } from "../../model/history-replies.ts";
import { equal } from "../../model/json.ts";
import { isDeleting } from "../../model/object.ts";
import type { Loop } from "../../model/status-replies.ts";
import type { Change } from "../../model/stored.ts";
import { beginsDeletion } from "../changes.ts";
import { differences, withoutBookkeeping } from "../wording.ts";

/** A loop has ended once it has been quiet for so many of its longest pauses, and for at least so long. */
const ended = { pauses: 2.5, quietMs: 30_000 };
const fight = { leastReturns: 4, longestPauseMs: 11 * 60_000 };
const rewrite = { leastWrites: 20, leastSwings: 12, fastPauseMs: 5000, longestPauseMs: 150_000 };
export const recreation = { leastCreations: 5, longestPauseMs: 150_000 };
const mostFields = 200;

/** They change with every write, or are meant to be renewed for ever. */
const unremarkable =
  /^metadata\.generation$|last-applied-configuration$|\.lastHeartbeatTime$|control-plane\.alpha\.kubernetes\.io\/leader$/;

export interface Pattern {
  type: Loop["type"];
  changes: Change[];
  fields: string[];
}

/** Says of an actor that it is a built-in reconciler or a kubelet, whose writes only follow from those of others. */
export type IsFollower = (actor: string) => boolean;

interface FieldWrite {
  change: Change;
  value: unknown;
}

export function writerId({ actor, manager }: Writer): string {
  return JSON.stringify([actor, manager]);
}

/** The newest writes that follow each other without a longer pause, if they still go on. */
function streak<T extends { change: Stroke }>(writes: T[], longestPauseMs: number, nowMs: number): T[] {
  const pauses = writes.slice(1).map(({ change }, at) => change.atMs - (writes[at] as T).change.atMs);
  const start = pauses.findLastIndex((pause) => pause > longestPauseMs) + 1;
  const quietMs = nowMs - (writes.at(-1)?.change.atMs ?? 0);
  const isOn = quietMs <= Math.max(ended.quietMs, ended.pauses * Math.max(0, ...pauses.slice(start).slice(-8)));
  return isOn ? writes.slice(start) : [];
}

/** A Secret's values are compared as they are stored. Only paths leave this file. */
function writesByField(changes: Change[]): Map<string, FieldWrite[]> {
  const byField = new Map<string, FieldWrite[]>();
  for (const change of changes) {
    const [before, after] = [change.before, change.after].map((stored) => stored && withoutBookkeeping(stored.object));
    if (!before || !after) byField.clear();
    else {
      const found = differences(before, after).filter(({ path }) => !unremarkable.test(path));
      for (const { path, is } of found.slice(0, mostFields)) {
        byField.set(path, [...(byField.get(path) ?? []), { change, value: is }]);
      }
    }
  }
  return byField;
}

/** Again and again, a writer puts back the value that it had set, after another has changed it. */
function fightOver(all: FieldWrite[], isFollower: IsFollower, nowMs: number): FieldWrite[] {
  const writes = streak(all, fight.longestPauseMs, nowMs);
  const lastSet = new Map<string, FieldWrite>();
  const returns = writes.flatMap((write, at) => {
    const earlier = lastSet.get(writerId(write.change));
    lastSet.set(writerId(write.change), write);
    return earlier && earlier !== writes[at - 1] && equal(earlier.value, write.value) ? { ...write, earlier } : [];
  });
  const [first] = streak(returns, fight.longestPauseMs, nowMs);
  if (!first || returns.length < fight.leastReturns) return [];
  const fought = writes.slice(writes.indexOf(first.earlier));
  return fought.every(({ change }) => isFollower(change.actor)) ? [] : fought;
}

/**
 * A status that is written slowly is a heartbeat, a number of replicas that drifts is an autoscaler's work, and kubectl
 * is a person. Those count only when they come fast.
 */
function rewritesOf(path: string, all: FieldWrite[], isFollower: IsFollower, nowMs: number): FieldWrite[] {
  const led = all.filter(({ change }) => !isFollower(change.actor));
  const fast = streak(led, rewrite.fastPauseMs, nowMs);
  if (fast.length >= rewrite.leastWrites) return fast;
  const slow = streak(led, rewrite.longestPauseMs, nowMs);
  if (path.startsWith("status.") || slow.some(({ change }) => change.manager?.startsWith("kubectl"))) return [];
  const swings = slow.slice(-rewrite.leastSwings);
  const isSwinging = swings.every(({ value }, at) => at < 2 || equal(value, swings[at - 2]?.value));
  if (isSwinging && swings.length === rewrite.leastSwings) return slow;
  const isSettings = /^(spec|metadata)\./.test(path) && path !== "spec.replicas";
  return isSettings && slow.length >= rewrite.leastWrites ? slow : [];
}

function patternOf(type: Loop["type"], byField: [string, FieldWrite[]][]): Pattern | undefined {
  const found = byField.filter(([, writes]) => writes.length > 0);
  const changes = new Set(found.flatMap(([, writes]) => writes.map(({ change }) => change)));
  if (changes.size === 0) return undefined;
  return { type, changes: [...changes].sort((a, b) => a.revision - b.revision), fields: found.map(([path]) => path) };
}

function recreations(changes: Change[], isFollower: IsFollower, nowMs: number): Pattern | undefined {
  const turns = changes.filter(
    (change) => !change.before || beginsDeletion(change) || (!change.after && !isDeleting(change.before.object)),
  );
  const recent = streak(
    turns.map((change) => ({ change })),
    recreation.longestPauseMs,
    nowMs,
  ).map(({ change }) => change);
  const isLoop =
    recent.filter(({ before }) => !before).length >= recreation.leastCreations &&
    recent.some(({ actor }) => !isFollower(actor));
  return isLoop ? { type: "recreate", changes: recent, fields: [] } : undefined;
}

export function patternIn(changes: Change[], isFollower: IsFollower, nowMs: number): Pattern | undefined {
  const fields = [...writesByField(changes)];
  return (
    recreations(changes, isFollower, nowMs) ??
    patternOf(
      "fight",
      fields.map(([path, writes]) => [path, fightOver(writes, isFollower, nowMs)]),
    ) ??
    patternOf(
      "rewrite",
      fields.map(([path, writes]) => [path, rewritesOf(path, writes, isFollower, nowMs)]),
    )
  );
}

/**
 * The writes by which one owner's dependents replace each other without end, whatever their names. Only one that was
 * made after the last had gone counts, so deleting many at once is a single round.
 */
export function replacementsIn(lives: Life[], nowMs: number): Stroke[] {
  const rounds: Life[] = [];
  for (const life of lives.toSorted((a, b) => a.ended.revision - b.ended.revision)) {
    if (life.made.revision > (rounds.at(-1)?.ended.revision ?? 0)) rounds.push(life);
  }
  const recent = streak(
    rounds.map((life) => ({ ...life, change: life.ended })),
    recreation.longestPauseMs,
    nowMs,
  );
  return recent.length >= recreation.leastCreations ? recent.flatMap(({ made, ended }) => [made, ended]) : [];
}
