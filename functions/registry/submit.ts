import type { Batch } from "../../db/commit-statements.ts";
import { together } from "../../db/driver.ts";
import { Conflict, Unavailable, UnknownFate } from "../../db/failures.ts";
import { failingGuardsQuery } from "../../db/guards.ts";
import { boundsQuery, committedQuery } from "../../db/log-queries.ts";
import { maxSends, type Store } from "../../db/store.ts";
import { alreadyExists, conflict } from "../model/errors.ts";
import { isRecord } from "../model/json.ts";
import { objectKey } from "../model/keys.ts";
import { messageOf } from "../model/logger.ts";
import type { KubeObject } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import { BatchBuilder, type Writer } from "./batch.ts";
import { conversionOf } from "./conversion/converter.ts";
import { asViewed } from "./decode.ts";
import { draftOf } from "./operation.ts";
import type { Operation, Target } from "./pipeline.ts";
import type { Reads } from "./read-batcher.ts";
import { Reader } from "./reader.ts";
import type { Services } from "./services.ts";
import type { Share } from "./shares.ts";
import type { Sharing } from "./sharing.ts";

export interface Author extends Writer {
  sharing?: Sharing;
  reads?: Reads;
  share?: Share;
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
  const [change, hasPassed, { floor }] = await store
    .read(together(committedQuery(store.codec, batch.id, key, since), failingGuardsQuery(revisions), boundsQuery()))
    .catch((error) => Promise.reject(new UnknownFate(messageOf(error))));
  if (change || (floor <= since && revisions.some(hasPassed))) return change;
  throw new UnknownFate("a reply was lost, and sending it again met a conflict");
}

/**
 * Sends a batch until its fate is known, and yields the change of its first write if it landed. It lands only once,
 * however often it is sent. `since` is a recent head of the log. While its fate is unknown, the client is asked to try
 * again only if `isRepeatable` says that a second request could not take effect beside the first.
 */
export async function send(
  { store }: Services,
  given: Batch,
  since: number,
  sharing?: Sharing,
  isRepeatable?: () => boolean,
): Promise<Change | undefined> {
  const key = given.writes[0]?.key ?? "";
  const batch = { ...given, guards: [...given.guards, { commitId: given.id, key, since }] };
  for (let sends = 1; ; sends++) {
    try {
      return (await (sharing && sends === 1 ? sharing.commits : store).commit(batch))[0];
    } catch (error) {
      if (error instanceof Conflict) return sends === 1 ? undefined : fateOfEarlierCopies(store, batch, key, since);
      if (error instanceof UnknownFate && sends < maxSends) await store.pauseAfter(sends);
      else if (sends === 1) throw error;
      else {
        // Whatever stopped this copy, an earlier one may have landed.
        const doubt = error instanceof UnknownFate ? error : new UnknownFate(messageOf(error));
        throw isRepeatable?.() ? new Unavailable(`the write may or may not happen: ${doubt.why}`) : doubt;
      }
    }
  }
}

function isNameGenerated(operation: Operation): boolean {
  const object = operation.verb === "create" ? operation.object : undefined;
  return isRecord(object) && isRecord(object.metadata) && !object.metadata.name;
}

/** Whether the request names a state that its own write ends: a free name, or an object's revision or UID. */
function takesEffectOnce(operation: Operation, old: KubeObject | undefined): boolean {
  if (operation.verb === "create") return !isNameGenerated(operation);
  if (operation.verb === "delete") {
    const { uid, resourceVersion } = operation.options.preconditions ?? {};
    return Boolean(uid || resourceVersion);
  }
  if (operation.verb === "apply" || !old) return false;
  const later = draftOf(old);
  later.metadata.resourceVersion = `${old.metadata.resourceVersion}0`;
  try {
    return (operation.edit(later) as KubeObject).metadata.resourceVersion === old.metadata.resourceVersion;
  } catch {
    // The edit tests the revision, as a JSON Patch can.
    return true;
  }
}

/** Runs one client's write through the pipeline and commits it, starting again from current state after a conflict. */
export async function submit(
  services: Services,
  target: Target,
  operation: Operation,
  author: Author,
): Promise<Submitted> {
  const { store, catalog, pipeline, ids } = services;
  const { dryRun, sharing, share } = author;
  const { kind, namespace, name } = target;
  const id = ids.uid();

  let wantedBytes = 0;

  /** Yields nothing after a conflict, and if there is no memory for the object. */
  async function attempt(): Promise<Submitted | undefined> {
    const read = new Reader(store, catalog, { remembers: true, batcher: author.reads });
    pipeline.readAhead(read, target, operation);
    // The head travels with the first read, whichever that is.
    const [before] = name
      ? await Promise.all([read.current(objectKey(kind.resource, namespace, name)), read.head()])
      : [];
    wantedBytes = (before?.stored.body.length ?? 0) * 3;
    if (share && !share.tryHold(wantedBytes)) return undefined;
    const batch = new BatchBuilder(services, author, read);
    const [admitted, since] = await Promise.all([batch.admit(target, before, operation), read.head()]);
    const { next, row } = admitted;
    if (!row) return { object: admitted.object, effect: "unchanged" };
    // The reply shows what a webhook makes of the stored form. It is asked first, so that its failure leaves no write.
    const isConverted = next && conversionOf(kind);
    const object = isConverted ? await catalog.converter.fromStored(batch.context, kind, next) : admitted.object;
    batch.only([admitted]);

    const effect = !row.after ? "removed" : before ? "updated" : "created";
    if (!dryRun) {
      const change = await send(services, batch.build(id), since, sharing, () =>
        takesEffectOnce(operation, before?.stored.object),
      );
      if (change?.after && !isConverted) return { object: asViewed(kind, change.after.object), effect, change };
      if (change) {
        const metadata = { ...object.metadata, resourceVersion: String(change.revision) };
        return { object: { ...object, metadata }, effect, change };
      }
    }
    const mustBeFree = operation.verb === "create" && !isNameGenerated(operation);
    if (mustBeFree && (await read.summaryAt(row.key))) throw alreadyExists(kind, object.metadata.name);
    return dryRun ? { object, effect } : undefined;
  }

  let submitted = await attempt();
  if (submitted) return submitted;
  const endTurn = name ? await sharing?.turns.take(objectKey(kind.resource, namespace, name)) : undefined;
  try {
    for (let round = 1; !submitted && round < maxRounds; round++) {
      await share?.reserve(wantedBytes);
      await share?.turn();
      submitted = await attempt();
    }
  } finally {
    endTurn?.();
  }
  if (!submitted) throw conflict(kind, name);
  return submitted;
}
