import { type Query, together } from "../../db/driver.ts";
import type { Filter } from "../../db/filter.ts";
import { boundsQuery } from "../../db/log-queries.ts";
import { type Page, pageQuery, smallPageQuery, supersededQuery } from "../../db/object-queries.ts";
import type { Store } from "../../db/store.ts";
import { expired, revisionTooNew } from "../model/errors.ts";
import { compareKeys } from "../model/keys.ts";
import type { Stored } from "../model/stored.ts";
import type { Scope } from "./scope.ts";

export interface SnapshotPage {
  revision: number;
  items: Stored[];
  /** The key after which more objects follow; absent at the end of the scope. */
  next?: string;
  /** The scope or the limit ends here. */
  isLast: boolean;
  /** How many objects follow `next`, where that is known. */
  remaining?: number;
}

export interface Position {
  /** The newest revision unless given. */
  revision?: number;
  after?: string;
  /** How many objects are wanted in all. */
  limit?: number;
  /** How many objects follow `after`, where that is known. */
  remaining?: number;
}

type Selection = Pick<Scope, "filter" | "passes" | "contains">;

const pageRows = 1000;
const maxBytes = 1_000_000;

type PageQuery = (filter: Filter) => Query<Page | undefined>;

/** Yields nothing if `current` does. `loaded` is how many rows fitted, before the tests that SQL leaves open. */
async function readPage(
  store: Store,
  scope: Selection,
  { revision, after }: Position,
  limit: number,
  current: PageQuery,
): Promise<(Omit<SnapshotPage, "isLast"> & { loaded: number }) | undefined> {
  const range = { ...scope.filter.range };
  if (after && compareKeys(after, range.after) > 0) range.after = after;
  const rows = current({ limit, ...scope.filter, range });
  if (revision === undefined) {
    const [{ head }, page] = await store.read(together(boundsQuery(), rows));
    return (
      page && { revision: head, items: page.items.filter(scope.passes), next: page.cutAt, loaded: page.items.length }
    );
  }

  const superseded = supersededQuery(store.codec, { revision, limit, maxBytes, ...range });
  const [{ head, floor }, now, then] = await store.read(together(boundsQuery(), rows, superseded));
  if (!now) return undefined;
  if (revision > head) throw revisionTooNew(revision, head);
  if (revision < floor) throw expired(`too old resource version: ${revision} (${floor})`);
  const [next] = [now, then].flatMap(({ cutAt }: Page) => cutAt ?? []).sort(compareKeys);
  const items = now.items.filter((stored) => stored.revision <= revision && scope.passes(stored));
  const loaded = Math.max(now.items.length, then.items.length);
  if (then.items.length === 0) return { revision, items, next, loaded };
  const merged = [...items, ...then.items.filter(scope.contains)].sort((a, b) => compareKeys(a.key, b.key));
  return { revision, items: merged.filter(({ key }) => !next || compareKeys(key, next) <= 0), next, loaded };
}

/** The scope's objects as of one revision, in key order and in pages of bounded size. Yields at least one page. */
export async function* readSnapshot(
  store: Store,
  scope: Selection,
  start: Position = {},
): AsyncGenerator<SnapshotPage, void> {
  let { revision, after, limit: wanted = Number.POSITIVE_INFINITY } = start;
  let current: PageQuery = (filter) => smallPageQuery(store.codec, filter);
  // One row more than is wanted shows whether a next page exists.
  for (let rows = Math.min(wanted + 1, pageRows); ; ) {
    const page = await readPage(store, scope, { revision, after }, rows, current);
    if (!page) {
      current = (filter) => pageQuery(store.codec, filter, maxBytes);
      continue;
    }
    if (page.items.length > wanted) {
      const items = page.items.slice(0, wanted);
      yield { revision: page.revision, items, next: items.at(-1)?.key ?? after, isLast: true };
      return;
    }
    wanted -= page.items.length;
    yield { isLast: !page.next, ...page };
    if (!page.next) return;
    ({ revision, next: after } = page);
    // SQL weighs every row up to the limit, though only two large ones may fit.
    rows = Math.min(page.loaded * 4, pageRows);
  }
}
