import { together } from "../../db/driver.ts";
import { checkOpen } from "../../db/format.ts";
import { boundsQuery } from "../../db/log-queries.ts";
import { jumpStatements } from "../../db/maintenance.ts";
import { cursorsQuery } from "../../db/progress.ts";
import { Event } from "../kinds/core/event.ts";
import { timestamp } from "../model/clock.ts";
import { keyOf } from "../model/keys.ts";
import type { Services } from "../registry/services.ts";
import { systemUser } from "../registry/system-objects.ts";

/** More than any cluster commits, and few enough to stay exact in a JavaScript number for two thousand years. */
const revisionsPerMs = 100;
/** Far more than a feed would catch up on: it starts over instead, and so forgets what it held. */
const shortestJump = 1_000_000;

/**
 * A revision that no client has seen. Those that were given out after a backup, or after the point that Time Travel
 * went back to, are recorded nowhere; but none of them has outrun the clock.
 */
export function unseenRevision(known: number, nowMs: number): number {
  return Math.max(known + shortestJump, Math.floor(nowMs) * revisionsPerMs);
}

/** Records what was done outside the log as an Event. That commit also rings the doorbell, which ends old watches and starts the relists. */
export async function announce(
  { store, indexer, clock, ids }: Services,
  reason: string,
  message: string,
): Promise<void> {
  const [atMs, uid] = [clock.now(), ids.uid()];
  const now = timestamp(atMs);
  const event = {
    ...{ apiVersion: "v1", kind: "Event", type: "Normal", reason, message },
    metadata: { name: `rowplane.${uid}`, namespace: "default", uid, resourceVersion: "", creationTimestamp: now },
    involvedObject: { apiVersion: "v1", kind: "Namespace", name: "default" },
    ...{ source: { component: "rowplane" }, count: 1, firstTimestamp: now, lastTimestamp: now },
  };
  const key = keyOf(Event.resource, event);
  const writes = [{ key, after: store.rowFor(key, event, indexer.derive(Event, event)) }];
  await store.commit({ id: uid, atMs, actor: systemUser.username, writes, guards: [] });
}

/** Closes the watch window and moves the revisions forward, so that every watcher lists again. Yields the new revision. */
export async function jumpRevisions(services: Services): Promise<number> {
  const { store, clock } = services;
  const [cursorOf, { head }] = await store.read(together(cursorsQuery(), boundsQuery()));
  checkOpen(cursorOf);
  const revision = unseenRevision(head, clock.now());
  await store.maintain(jumpStatements(revision, clock.now()));
  await announce(services, "RevisionsJumped", `Revisions jumped from ${head} to ${revision}`);
  return revision;
}
