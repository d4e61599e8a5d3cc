// What a run leaves for the background: the writes of leased keys, and Events that a webhook wants to see.

import type { BatchGuard } from "../../db/guards.ts";
import { endLease, saveTimers } from "../../db/progress.ts";
import type { Causes } from "../model/causes.ts";
import { messageOf } from "../model/logger.ts";
import type { Feed } from "../registry/feed.ts";
import type { Services } from "../registry/services.ts";
import { Admitter } from "./admit-writes.ts";
import { type Background, stuckAfterMs } from "./background.ts";
import { KeyWork } from "./key-work.ts";
import { conclude, dropLosers } from "./outcome.ts";
import { namespaceOfKey, type Reconciler } from "./reconciler.ts";
import type { Write } from "./writes.ts";

export interface RunContext {
  services: Services;
  reconciler: Reconciler;
  background: Background;
  feed: Feed;
}

/** A key that belongs to no namespace takes the share of the one that it waits for. */
function shareOf(reconciler: Reconciler, { key, heldIn = "" }: KeyWork): string {
  return namespaceOfKey(reconciler, key) || heldIn;
}

export function hasRoomInBackground({ reconciler, background }: RunContext, work: KeyWork): boolean {
  return !background.isFull(reconciler.name, shareOf(reconciler, work));
}

function commitUnderLease(
  { services, reconciler: { name }, batch }: Admitter,
  holdsLease: BatchGuard & { lease: string },
  work: KeyWork,
): Promise<boolean> {
  const { key, cause, nextTimer = { key } } = work;
  const nowMs = services.clock.now();
  const hasten = work.wake.map((woken) => ({ key: woken, cause, dueMs: nowMs }));
  const built = batch.build(holdsLease.lease);
  return services.store.tryCommit({
    ...built,
    atMs: nowMs,
    guards: [holdsLease, ...built.guards],
    bookkeeping: [...endLease(name, nextTimer, nowMs), ...saveTimers(name, { put: [], remove: [], hasten })],
  });
}

/** If this fails, the lease runs out and the key is planned again. */
function finishLeased(context: RunContext, leased: KeyWork): void {
  const { services, reconciler, background } = context;
  const { key, cause, timer, observing, wake: woken } = leased;
  const holdsLease = { reconciler: reconciler.name, timer: key, lease: leased.nextTimer?.lease as string };
  // A key that must queue is planned anew when its turn comes, and holds no objects meanwhile.
  const goesOn = observing !== undefined || (leased.context !== undefined && hasRoomInBackground(context, leased));
  const work = goesOn ? leased : new KeyWork(key, cause, timer);
  let abort = observing?.abort;

  async function finish(): Promise<void> {
    const startMs = performance.now();
    const keepAbort = (given: () => void): void => {
      abort = given;
    };
    await (goesOn ? observing?.result : work.observe(new Admitter(services, reconciler), keepAbort));
    if (background.isStopped) return;
    const admitter = new Admitter(services, reconciler, "writes");
    work.reopen();
    await conclude(admitter, [work]);
    if (work.nextTimer?.failures) work.nextTimer.isStuck = performance.now() - startMs >= stuckAfterMs || undefined;
    work.wake = work.wake.filter((each) => !woken.includes(each));
    if (work.outcome !== "open") {
      if (await commitUnderLease(admitter, holdsLease, work)) return recordHeldEvents(context, [work]);
      if (!(await dropLosers(admitter, [work], holdsLease))) return;
    }
    if (work.outcome !== "failed" && work.outcome !== "retried") work.tryAgain(2);
    admitter.batch.remove([work]);
    await commitUnderLease(admitter, holdsLease, work);
  }

  const fields = { reconciler: reconciler.name, key };
  const task = {
    ...fields,
    namespace: shareOf(reconciler, leased),
    weight: leased.plan.writes?.length ?? 0,
    run: () =>
      finish().catch((error) =>
        services.log("warn", "a key's writes did not land", { ...fields, error: messageOf(error) }),
      ),
    abort: () => abort?.(),
  };
  if (goesOn) background.start(task);
  else background.enqueue(task);
}

/** As upstream's are, these Events are lost if their webhook refuses them, or has too many waiting already. */
function recordHeldEvents({ services, reconciler, background }: RunContext, works: KeyWork[]): void {
  const { store, ids, log } = services;
  const byNamespace = new Map<string, { writes: Write[]; cause?: Causes }>();
  for (const { cause, heldEvents } of works) {
    for (const write of heldEvents) {
      const namespace = `events of ${write.target.metadata.namespace ?? "default"}`;
      if (!byNamespace.get(namespace)?.writes.push(write)) byNamespace.set(namespace, { writes: [write], cause });
    }
  }
  for (const [namespace, { writes, cause }] of byNamespace) {
    if (background.isFull(reconciler.name, namespace)) continue;
    const record = async (): Promise<void> => {
      const admitter = new Admitter(services, reconciler, "events");
      for (const { admitted } of await admitter.admit(writes))
        if (admitted) admitter.batch.tryAdd({ writes: [admitted], cause });
      const batch = admitter.batch.build(ids.uid());
      if (batch.writes.length > 0) await store.tryCommit(batch);
    };
    const run = (): Promise<void> =>
      record().catch((error) =>
        log("warn", "Events were lost", { reconciler: reconciler.name, error: messageOf(error) }),
      );
    // An Event is an eighth of a write, so that those of a few runs in a row can wait for a webhook that works.
    background.start({ reconciler: reconciler.name, namespace, weight: writes.length >> 3, run });
  }
}

/** Call once a run's batch has landed. */
export function continueInBackground(context: RunContext, works: KeyWork[]): void {
  recordHeldEvents(context, works);
  for (const work of works.filter(({ outcome }) => outcome === "leased")) finishLeased(context, work);
}
