import { countsQuery } from "../../../db/status-queries.ts";
import type { KindCount } from "../../model/status-replies.ts";
import type { Trail } from "../trail.ts";
import type { Shelf } from "./reach.ts";

export interface Counted extends Shelf {
  count: number;
  isMore: boolean;
}

/** Each shelf is counted to the first limit. The few that are fuller share the second. */
const most = { atFirst: 250, inAll: 200_000 };

/** The shelves that hold something. Counting reads only the index of keys. */
export async function takeCensus(trail: Trail, shelves: Shelf[]): Promise<Counted[]> {
  async function count(some: Shelf[], limit: number): Promise<Counted[]> {
    const counts =
      some.length > 0
        ? await trail.read(
            countsQuery(
              some.map(({ range }) => range),
              limit + 1,
            ),
          )
        : [];
    return some.map((shelf, at) => ({
      ...shelf,
      count: Math.min(counts[at] ?? 0, limit),
      isMore: (counts[at] ?? 0) > limit,
    }));
  }
  const first = await count(shelves, most.atFirst);
  const full = first.filter(({ isMore }) => isMore);
  const second = await count(full, Math.max(most.atFirst, Math.floor(most.inAll / full.length)));
  return [...first.filter(({ count, isMore }) => count > 0 && !isMore), ...second];
}

export function countsByKind(census: Counted[]): KindCount[] {
  const byResource = new Map<string, KindCount>();
  for (const { kind, count, isMore } of census) {
    const sum = byResource.get(kind.resource);
    byResource.set(kind.resource, { kind: kind.kind, count: count + (sum?.count ?? 0), isMore: isMore || sum?.isMore });
  }
  return [...byResource.values()].sort((a, b) => b.count - a.count);
}
