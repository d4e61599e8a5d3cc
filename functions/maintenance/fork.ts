// Turns a copy of a cluster's database into a cluster that shares no credential with the original.

import { boundsQuery } from "../../db/log-queries.ts";
import { forgetLedger, oldestEntriesQuery, pruneThrough } from "../../db/pruning.ts";
import type { BodyPlace } from "../../db/recoding.ts";
import type { Keyring } from "../access/keyring.ts";
import { accountTokenType, Secret } from "../kinds/core/secret.ts";
import type { Kind } from "../kinds/kind.ts";
import { Token } from "../kinds/rowplane/token.ts";

import type { KubeObject } from "../model/object.ts";
import { fieldTerm } from "../model/terms.ts";
import { Reader, storageKey } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import { systemUser } from "../registry/system-objects.ts";
import { keyDigestOf } from "./restore.ts";
import { announce } from "./revisions.ts";
import { Rotation } from "./rotation.ts";

/** Waits for the next turn on the thread. */
type Pause = () => unknown;

const slice = { objects: 50, changes: 5000 };

/** It passes no admission, so that no finalizer, webhook or policy of the original's can keep a credential. */
async function rewrite<T extends KubeObject>(
  { store, catalog, indexer, clock, ids }: Services,
  kind: Kind<T>,
  terms: string[] | undefined,
  change: (object: T) => T | undefined,
  pause: Pause,
): Promise<void> {
  const read = new Reader(store, catalog);
  const refs = await read.refs(kind, { terms });
  for (let at = 0; at < refs.length; at += slice.objects) {
    const writes = [];
    for (const name of refs.slice(at, at + slice.objects)) {
      const before = await read.current(storageKey(kind, name));
      const next = before && change(before.stored.object as T);
      const key = storageKey(kind, name);
      writes.push({ key, before, after: next && store.rowFor(key, next, indexer.derive(kind, next)) });
    }
    await store.commit({ id: ids.uid(), atMs: clock.now(), actor: systemUser.username, writes, guards: [] });
    await pause();
  }
}

export function withoutToken({ data: { token: _, ...data } = {}, immutable: __, ...secret }: Secret): Secret {
  return { ...secret, data };
}

/** Encrypts the Secrets anew, those in the log too. */
export async function takeOverSecrets(
  services: Services,
  keyring: Keyring,
  parentKey: string,
  pause: Pause,
): Promise<void> {
  const own = keyring.text;
  keyring.replace(`${own},${parentKey}`);
  const rotation = new Rotation(services, keyring);
  for (const table of ["objects", "changes"] as const) {
    let after: BodyPlace | undefined;
    do {
      after = (await rotation.recode(keyDigestOf(keyring.text), table, after)).next;
      await pause();
    } while (after);
  }
  keyring.replace(own);
}

/** Deletes the Tokens, and empties the token Secrets, which their reconciler fills again. */
export async function dropCredentials(services: Services, pause: Pause): Promise<void> {
  await rewrite(services, Token, undefined, () => undefined, pause);
  await rewrite(services, Secret, [fieldTerm("type", accountTokenType)], withoutToken, pause);
}

/** Leaves one change, which says where the cluster came from. */
export async function dropHistory(
  services: Services,
  parent: string,
  settle: () => Promise<unknown>,
  pause: Pause,
): Promise<void> {
  const { store } = services;
  // Reconcilers whose cursors are past the dropped changes need not look at every object again.
  await settle();
  await announce(services, "Forked", `The cluster was forked from ${parent}`);
  const { head } = await store.read(boundsQuery());
  for (let isDone = false; !isDone; await pause()) {
    const oldest = await store.read(oldestEntriesQuery("log", slice.changes));
    const through = oldest.at(-1)?.revision ?? head;
    isDone = through >= head - 1;
    await store.maintain([pruneThrough(Math.min(through, head - 1)), forgetLedger()]);
  }
}
