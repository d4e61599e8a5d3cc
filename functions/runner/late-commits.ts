import { endLease, saveTimers } from "../../db/progress.ts";
import { extended } from "../model/json.ts";
import { messageOf } from "../model/logger.ts";
import type { Services } from "../registry/services.ts";
import type { Admitter } from "./admit-writes.ts";
import { admitKey, conflicted, type KeyResult, type Planned, reconcilerUser, rowsOf } from "./key-work.ts";
import type { Reconciler } from "./reconciler.ts";

/** Longer than a few webhooks may take in a row. It is also how long a key stalls if its runner dies meanwhile. */
const leaseMs = 120_000;

/**
 * Admits a key's writes, unless that has to wait for another system. Then the run commits a lease in their place,
 * which keeps every runner off the key, and they follow in a batch of their own that is guarded on the lease.
 */
export function admitOrLease(admitter: Admitter, reconciler: Reconciler, task: Planned): Promise<KeyResult> {
  const { key, cause, timer, context } = task;
  return new Promise((resolve, reject) => {
    // Admission awaits a read before any step runs, so `late` is set by then.
    const onOutsideCall = (): void => {
      const lease = { ...timer, key, cause, lease: context.ids.uid(), dueMs: context.now + leaseMs };
      resolve({ task, rows: [], events: [], guards: [], wake: [], timer: lease, late });
    };
    const late = admitKey({ ...admitter, context: extended(admitter.context, { onOutsideCall }) }, reconciler, task);
    late.then(resolve, reject);
  });
}

/** Call once the lease has landed. If this fails, the lease runs out and the key is planned again. */
export async function commitLate(services: Services, name: string, { task, timer, late }: KeyResult): Promise<void> {
  const { store, clock, log } = services;
  const lease = timer?.lease as string;
  const commit = async (result: KeyResult): Promise<boolean> => {
    const nowMs = clock.now();
    const hasten = result.wake.map((key) => ({ key, cause: task.cause, dueMs: nowMs }));
    return store.tryCommit({
      id: lease,
      atMs: nowMs,
      actor: reconcilerUser(name).username,
      writes: rowsOf(result),
      guards: [{ reconciler: name, timer: task.key, lease }, ...result.guards],
      bookkeeping: [
        ...endLease(name, result.timer ?? { key: task.key }, nowMs),
        ...saveTimers(name, { put: [], remove: [], hasten }),
      ],
    });
  };
  try {
    if (!(await commit(await (late as Promise<KeyResult>)))) await commit(conflicted(task, [undefined]));
  } catch (error) {
    log("warn", "a key's writes did not land", { reconciler: name, key: task.key, error: messageOf(error) });
  }
}

/** The late commits that are under way. */
export class LateCommits {
  /** How many have ended so far. */
  ended = 0;
  #running = 0;
  #waiters: (() => void)[] = [];

  add(commits: Promise<void>[]): void {
    this.#running += commits.length;
    for (const commit of commits) void commit.then(() => this.#end());
  }

  /** Resolves when one ends; nothing if none is under way. */
  next(): Promise<void> | undefined {
    return this.#running === 0 ? undefined : new Promise((resolve) => this.#waiters.push(resolve));
  }

  #end(): void {
    this.#running--;
    this.ended++;
    for (const wake of this.#waiters.splice(0)) wake();
  }
}
