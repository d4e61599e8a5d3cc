import { together } from "../../db/driver.ts";
import { type Cursor, dueTimersQuery, type Timer, timersQuery } from "../../db/progress.ts";
import { joinCauses } from "../model/causes.ts";
import type { Services } from "../registry/services.ts";
import { isWishForSubject } from "./causes.ts";
import type { Intake } from "./intake.ts";
import { KeyWork } from "./key-work.ts";
import { namespaceOfKey, type Reconciler } from "./reconciler.ts";

/** The first key of each namespace, then the second of each, and so on: a namespace with many delays no other. */
function byTurns(reconciler: Reconciler, keys: string[]): string[] {
  const counts = new Map<string, number>();
  const rounds: string[][] = [];
  for (const key of keys) {
    const namespace = namespaceOfKey(reconciler, key);
    const round = counts.get(namespace) ?? 0;
    counts.set(namespace, round + 1);
    if (!rounds[round]?.push(key)) rounds[round] = [key];
  }
  return rounds.flat();
}

function alternating(first: string[], second: string[]): string[] {
  const keys = new Set<string | undefined>();
  for (let at = 0; at < first.length || at < second.length; at++) keys.add(first[at]).add(second[at]);
  return [...keys].filter((key) => key !== undefined);
}

/** Due timers and newly triggered keys take turns. What does not fit, or is leased, is returned as `later`. */
export async function chooseKeys(
  { store }: Services,
  reconciler: Reconciler,
  { hasTimers }: Cursor,
  triggered: Intake["keys"],
  nowMs: number,
  limit: number,
): Promise<{ chosen: KeyWork[]; later: KeyWork[] }> {
  const { name } = reconciler;
  const fresh = byTurns(reconciler, [...triggered.keys()]);
  const first = fresh.slice(0, limit);
  const [oldest, known] = hasTimers
    ? await store.read(together(dueTimersQuery(name, nowMs, limit), timersQuery(name, first)))
    : [[], []];
  // Behind one namespace's backlog, another's unfinished key is among the newest timers.
  const newest = oldest.length === limit ? await store.read(dueTimersQuery(name, nowMs, limit, "newest")) : [];
  const due = [...oldest, ...newest].map(({ key }) => key);
  const timers = new Map([...known, ...oldest, ...newest].map((timer): [string, Timer] => [timer.key, timer]));

  function workOf(key: string): KeyWork {
    const timer = timers.get(key);
    if (reconciler.followsTimeAlone?.(key)) return new KeyWork(key, undefined, timer);
    const trigger = triggered.get(key);
    const causes = [timer?.dueMs !== undefined && timer.dueMs <= nowMs ? timer.cause : undefined, trigger?.cause];
    return new KeyWork(key, joinCauses(isWishForSubject(trigger) ? causes.reverse() : causes), timer);
  }
  const taken = new Set(byTurns(reconciler, alternating(due, first)).slice(0, limit));
  const chosen = [...taken].map(workOf);
  return {
    chosen: chosen.filter(({ timer }) => !timer?.lease),
    later: [...chosen.filter(({ timer }) => timer?.lease), ...fresh.filter((key) => !taken.has(key)).map(workOf)],
  };
}
