import { AsyncLocalStorage } from "node:async_hooks";
import type { Driver } from "../../../db/driver.ts";
import type { Change } from "../../model/stored.ts";
import type { Dial } from "../../registry/dial.ts";

/** What one request, alarm or call has done. The cluster outlives it, and holds no reference to it. */
export class Invocation {
  /** D1 allows 1,000. A batch counts as one, and so does a call to a webhook, since the platform limits those too. */
  queries = 0;
  /** The revisions from before its first commit through its last. */
  committed: { after: number; through: number } | undefined;

  run<Result>(body: () => Result): Result {
    return current.run(this, body);
  }
}

const current = new AsyncLocalStorage<Invocation>();

export function countQuery(): void {
  const invocation = current.getStore();
  if (invocation) invocation.queries++;
}

/** A watch that has its events converted makes calls for as long as it lasts, and must end before they run out. */
export function meteredDial(dial: Dial): Dial {
  return (request, destination) => {
    countQuery();
    return dial(request, destination);
  };
}

/** Counts each batch against the invocation that sends it. */
export function metered(driver: Driver): Driver {
  const counting =
    (send: Driver["read"]): Driver["read"] =>
    (statements) => {
      countQuery();
      return send(statements);
    };
  return { ...driver, read: counting(driver.read), write: counting(driver.write) };
}

export function noteCommit(changes: Change[]): void {
  const invocation = current.getStore();
  const [first] = changes;
  if (!invocation || !first) return;
  const after = first.revision - 1;
  invocation.committed = {
    after: Math.min(after, invocation.committed?.after ?? after),
    through: Math.max(after + changes.length, invocation.committed?.through ?? 0),
  };
}
