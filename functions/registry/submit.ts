import type { Batch } from "../../db/commit-statements.ts";
import { together } from "../../db/driver.ts";
import { failingGuardsQuery } from "../../db/guards.ts";
import { boundsQuery, committedQuery } from "../../db/log-queries.ts";
import { Conflict, type Store, UnknownFate } from "../../db/store.ts";
import { alreadyExists, conflict, StatusError } from "../model/errors.ts";
import { isRecord } from "../model/json.ts";
import { keyOf, objectKey } from "../model/keys.ts";
import type { KubeObject } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import type { WriteContext } from "./admission.ts";
import { asViewed } from "./decode.ts";
import type { Operation, Target } from "./pipeline.ts";
import { Reader } from "./reader.ts";
import { rowWrite } from "./row-write.ts";
import type { Services } from "./services.ts";
import type { Sharing } from "./sharing.ts";

export interface Author extends Pick<WriteContext, "user" | "manager" | "dryRun" | "warn"> {
  sharing?: Sharing;
}

export interface Submitted {
  /** In the form of the target's kind; for a removal, the object's last state. */
  object: KubeObject;
  effect: "created" | "updated" | "removed" | "unchanged";
  /** Absent for a dry run, and when nothing changed. */
  change?: Change;
}

/** Each round has a winner, so this many racing writers all land without turns. It also fits a Worker's query budget. */
const maxRounds = 200;
const maxSends = 4;

function inDoubt(why: string): StatusError {
  return new StatusError(504, "Timeout", `the database did not confirm the write, which may or may not happen: ${why}`);
}

/**
 * After a resend met a conflict: the change if an earlier copy landed, or nothing if none ever can. Only a revision
 * that has passed proves that. Any other obstacle, such as a taken name, may be gone when a copy arrives.
 * And only a log that reaches back to `since` proves that none has landed.
 */
async function fateOfEarlierCopies(
  store: Store,
  batch: Batch,
  key: string,
  since: number,
): Promise<Change | undefined> {
  const revisions = batch.writes.flatMap(({ key, before }) =>
    before ? { key, revision: before.stored.revision } : [],
  );
  const [change, hasPassed, { floor }] = await store.read(
    together(committedQuery(store.codec, batch.id, key, since), failingGuardsQuery(revisions), boundsQuery()),
  );
  if (change || (floor <= since && revisions.some(hasPassed))) return change;
  throw inDoubt("a reply was lost, and sending it again met a conflict");
}

/**
 * Sends a batch until its fate is known, and yields the change of its first write if it landed. It lands only once,
 * however often it is sent. `since` is a recent head of the log.
 */
export async function send(
  { store }: Services,
  given: Batch,
  since: number,
  sharing?: Sharing,
): Promise<Change | undefined> {
  const key = given.writes[0]?.key ?? "";
  const batch = { ...given, guards: [...given.guards, { commitId: given.id, key, since }] };
  for (let sends = 1; ; sends++) {
    try {
      return (await (sharing && sends === 1 ? sharing.commits : store).commit(batch))[0];
    } catch (error) {
      if (error instanceof Conflict) return sends === 1 ? undefined : fateOfEarlierCopies(store, batch, key, since);
      if (!(error instanceof UnknownFate)) throw error;
      if (sends === maxSends) throw inDoubt(error.message);
    }
  }
}

function isNameGenerated(operation: Operation): boolean {
  const object = operation.verb === "create" ? operation.object : undefined;
  return isRecord(object) && isRecord(object.metadata) && !object.metadata.name;
}

/** Runs one client's write through the pipeline and commits it, starting again from current state after a conflict. */
export async function submit(
  services: Services,
  target: Target,
  operation: Operation,
  { user, manager, dryRun, warn, sharing }: Author,
): Promise<Submitted> {
  const { store, catalog, pipeline, clock, ids } = services;
  const { kind, namespace, name } = target;
  const id = ids.uid();

  /** Yields nothing after a conflict. */
  async function attempt(): Promise<Submitted | undefined> {
    const read = new Reader(store, catalog, { remembers: true, batcher: sharing?.reads });
    pipeline.readAhead(read);
    // The head travels with the first read, whichever that is.
    const [before] = name
      ? await Promise.all([read.current(objectKey(kind.resource, namespace, name)), read.head()])
      : [];
    const context = { user, manager, dryRun, warn, read, ids, nowMs: clock.now() };
    const [{ next, object, guards }, since] = await Promise.all([
      pipeline.run(target, before?.stored.object, operation, context),
      read.head(),
    ]);
    const key = keyOf(kind.resource, object);
    const write = rowWrite(store, kind, key, before, next);
    if (!write) return { object, effect: "unchanged" };

    const effect = !next ? "removed" : before ? "updated" : "created";
    if (!dryRun) {
      const batch = { id, atMs: context.nowMs, actor: user.username, writes: [write], guards };
      const change = await send(services, batch, since, sharing);
      if (change?.after) return { object: asViewed(kind, change.after.object), effect, change };
      if (change) {
        const metadata = { ...object.metadata, resourceVersion: String(change.revision) };
        return { object: { ...object, metadata }, effect, change };
      }
    }
    const mustBeFree = operation.verb === "create" && !isNameGenerated(operation);
    if (mustBeFree && (await read.summaryAt(key))) throw alreadyExists(kind, object.metadata.name);
    return dryRun ? { object, effect } : undefined;
  }

  let submitted = await attempt();
  if (submitted) return submitted;
  const endTurn = name ? await sharing?.turns.take(objectKey(kind.resource, namespace, name)) : undefined;
  try {
    for (let round = 1; !submitted && round < maxRounds; round++) submitted = await attempt();
  } finally {
    endTurn?.();
  }
  if (!submitted) throw conflict(kind, name);
  return submitted;
}
