// Takes a copy of a cluster's database back to an earlier revision. Nothing else may use the copy meanwhile.

import { together } from "../../db/driver.ts";
import { historyCursor } from "../../db/floor.ts";
import { sizesQuery } from "../../db/key-queries.ts";
import { boundsQuery, changesAtQuery } from "../../db/log-queries.ts";
import { dropChangesAfter, putBackStatements, restartStatements, takeOutStatements } from "../../db/maintenance.ts";
import { objectsAtQuery } from "../../db/object-queries.ts";
import { cursorsQuery, saveCursors } from "../../db/progress.ts";
import { commitEndQuery, type Outline, outlinesQuery, revisionAtQuery } from "../../db/story-queries.ts";
import { CustomResourceDefinition } from "../kinds/custom/definition.ts";
import type { Kind } from "../kinds/kind.ts";
import { outsideWindow, type PastWanted } from "../kinds/rowplane/guest-cluster.ts";
import { timestamp } from "../model/clock.ts";
import { StatusError } from "../model/errors.ts";
import { addressOf } from "../model/keys.ts";
import type { Stored } from "../model/stored.ts";
import { LogLedger } from "../registry/log-ledger.ts";
import { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";

export interface Past {
  revision: number;
  atMs: number;
}

const slice = { changes: 5000, objects: 200, bytes: 4_000_000 };

/** The changes of one batch have landed together, so a revision among them stands for the last. */
export async function findPast({ store, clock }: Services, wanted: PastWanted): Promise<Past> {
  const asked = wanted.revision ?? (await store.read(revisionAtQuery(wanted.atMs ?? 0)));
  const [{ floor, head }, end] = await store.read(together(boundsQuery(), commitEndQuery(asked)));
  if (end && asked > floor && (wanted.atMs ?? 0) <= clock.now()) return { ...end, atMs: wanted.atMs ?? end.atMs };
  const [first] = await store.read(outlinesQuery("after", floor, 1));
  const [what, start, now] =
    wanted.atMs === undefined
      ? [`revision ${asked}`, floor + 1, head]
      : [timestamp(wanted.atMs), timestamp(first?.atMs ?? 0), timestamp(clock.now())];
  throw new StatusError(
    410,
    outsideWindow,
    `${what} is outside the watch window, which reaches from ${start} to ${now}`,
  );
}

function* slicesOf<Item>(items: Item[], bytesOf: (item: Item) => number): Generator<Item[]> {
  for (let [start, end] = [0, 0]; start < items.length; start = end) {
    for (let bytes = 0; end < items.length && end - start < slice.objects && bytes < slice.bytes; end++) {
      bytes += bytesOf(items[end] as Item);
    }
    yield items.slice(start, end);
  }
}

/** The first change after a revision of each key that has one. */
async function firstChangesAfter({ store }: Services, revision: number, pause: () => unknown): Promise<Outline[]> {
  const firsts = new Map<string, Outline>();
  for (let after: number | undefined = revision; after !== undefined; await pause()) {
    const page: Outline[] = await store.read(outlinesQuery("after", after, slice.changes));
    for (const outline of page) if (!firsts.has(outline.key)) firsts.set(outline.key, outline);
    after = page.at(-1)?.revision;
  }
  return [...firsts.values()];
}

async function takeOut({ store }: Services, all: Outline[], pause: () => unknown): Promise<void> {
  for (const some of slicesOf(all, () => 0)) {
    const keys = some.map(({ key }) => key);
    const sizes = await store.read(sizesQuery(keys));
    for (const fitting of slicesOf(keys, (key) => sizes.get(key) ?? 0)) {
      const rows = await store.read(objectsAtQuery(store.codec, fitting));
      await store.maintain(takeOutStatements(rows.filter((row) => row !== undefined)));
      await pause();
    }
  }
}

async function putBack(services: Services, firsts: Outline[], pause: () => unknown): Promise<void> {
  const { store, catalog, indexer } = services;
  for (const some of slicesOf(firsts, ({ bytes }) => bytes)) {
    const revisions = some.map(({ revision }) => revision);
    const [changes, { head }] = await store.read(together(changesAtQuery(store.codec, revisions), boundsQuery()));
    const read = new Reader(store, catalog, { remembers: true });
    const kinds = await Promise.all(changes.map(({ key }) => read.kindAt(key)));
    const rows = changes.map(({ before }, at) => {
      const { key, revision, object } = before as Stored;
      // An object whose kind is not served is kept too, indexed by its metadata.
      return { key, revision, after: store.rowFor(key, object, indexer.derive(kinds[at] ?? ({} as Kind), object)) };
    });
    await store.maintain(putBackStatements(rows, head));
    await pause();
  }
}

/**
 * Every object gets the body and the revision that it had, and the log ends there. Timers have no past, so the
 * reconcilers go through all objects and set them anew.
 */
export async function rewind(services: Services, { revision }: Past, pause: () => unknown): Promise<void> {
  const { store } = services;
  const firsts = await firstChangesAfter(services, revision, pause);
  // All go before any comes back, since a unique term may have changed hands.
  await takeOut(services, firsts, pause);
  const existed = firsts.filter(({ verb }) => verb !== "create");
  const isDefinition = ({ key }: Outline): boolean => addressOf(key).resource === CustomResourceDefinition.resource;
  await putBack(services, existed.filter(isDefinition), pause);
  await putBack(
    services,
    existed.filter((each) => !isDefinition(each)),
    pause,
  );

  const [cursorOf, { head }] = await store.read(together(cursorsQuery(), boundsQuery()));
  for (let last = head; last > revision; await pause()) {
    last = Math.max(revision, last - slice.changes);
    await store.maintain([dropChangesAfter(last)]);
  }
  const own = cursorOf(historyCursor);
  const { thinned, storyBytes } = new LogLedger(own.progress);
  const ledger = Object.assign(new LogLedger(), { measured: thinned, thinned, storyBytes });
  await store.maintain([...restartStatements(), ...saveCursors([{ ...own, progress: String(ledger) }])]);
}
