import { type Direction, keyOutlinesQuery, type Outline, outlinesQuery } from "../../db/story-queries.ts";
import { addressOf, isFleeting } from "../model/keys.ts";
import { reconcilerPrefix } from "../model/users.ts";
import type { Trail } from "./trail.ts";
import { type Sight, scopeOf } from "./visibility.ts";

export interface Search {
  direction: Direction;
  /** The changes next to this revision come first. */
  from: number;
  /** The search ends at this revision, which it leaves out. */
  until: number;
  key?: string;
  namespace?: string;
  /** Leases and Events are found only if they are named, here or by `key`. */
  resources?: string[];
  /** A user, a field manager or a reconciler. */
  writer?: string;
  limit: number;
}

export interface Found {
  outlines: Outline[];
  /** Where to go on from. Absent at the end. */
  next?: number;
}

/** One read takes a few tens of milliseconds at most, and a request ends after a few, however little it has found. */
const scan = { rows: 5000, reads: 4 };

function isWanted({ key, namespace, resources, writer }: Search, outline: Outline): boolean {
  if (resources ? !resources.includes(addressOf(outline.key).resource) : !key && isFleeting(outline.key)) return false;
  if (namespace && scopeOf(outline.key) !== namespace) return false;
  const { actor, manager } = outline;
  return !writer || actor === writer || manager === writer || actor === reconcilerPrefix + writer;
}

/** The changes that fit and that the user may see, nearest first. */
export async function search(trail: Trail, sight: Sight, wanted: Search): Promise<Found> {
  const { direction, until, key, limit } = wanted;
  const outlines: Outline[] = [];
  let next = wanted.from;
  // Most searches want nearly every row, and so start with few.
  for (let [reads, rows] = [0, Math.min(limit * 2, scan.rows)]; reads < scan.reads; reads++, rows = scan.rows) {
    const page = await trail.read(
      key ? keyOutlinesQuery(key, direction, next, rows) : outlinesQuery(direction, next, rows),
    );
    const within = page.filter(({ revision }) => (direction === "after" ? revision < until : revision > until));
    const fitting = within.filter((outline) => isWanted(wanted, outline));
    const { visible, judged } = await sight.among(fitting, sight.about(key));
    if (outlines.push(...visible) > limit)
      return { outlines: outlines.slice(0, limit), next: outlines[limit - 1]?.revision };
    if (judged < fitting.length) return { outlines, next: fitting[judged - 1]?.revision ?? next };
    if (within.length < rows) return { outlines };
    next = within.at(-1)?.revision ?? next;
    if (outlines.length === limit) break;
  }
  return { outlines, next };
}
