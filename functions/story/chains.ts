import type { Chain, ChainStep, Hidden } from "../model/history-replies.ts";
import { isDeleting } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import { endOf, narrowed, type Origin, type Reasons, reasonsFor } from "./causes.ts";
import { beginsDeletion, isEdit } from "./changes.ts";
import type { Sources } from "./inference.ts";
import type { Trail } from "./trail.ts";
import type { MaySee } from "./visibility.ts";
import { stepOf } from "./wording.ts";

/** A change to explain, or why it cannot be found. */
export type Start = Change | Origin;

function pushOnce<Item extends object>(items: (Item | Hidden)[], item: Item | Hidden): void {
  if (!("hidden" in item && "hidden" in (items.at(-1) ?? {}))) items.push(item);
}

/** Follows the likeliest causes back from a change, and then looks up their rivals with what is left of the budget. */
export async function chainTo(
  sources: Sources,
  maySee: MaySee,
  explains: Chain["explains"],
  start: Start,
): Promise<Chain> {
  const { trail } = sources;
  const steps: Chain["steps"] = [];
  const visited = new Set<number>();
  const doubtful: [ChainStep, Reasons][] = [];
  /** Of the hidden steps since the last one that was shown. */
  let doubt: Hidden["basis"];
  let next = start;
  while (typeof next !== "string") {
    const found = await reasonsFor(sources, next);
    const reasons = typeof found === "string" ? undefined : await narrowed(sources, next, found);
    const step: ChainStep | Hidden = (await maySee(next))
      ? { ...stepOf(next), basis: reasons?.basis }
      : { hidden: true };
    visited.add(next.revision);
    if (doubt && !("hidden" in step)) Object.assign(steps.at(-1) as Hidden, { basis: doubt });
    if (!("hidden" in step)) doubt = undefined;
    else if (reasons && reasons.basis !== "recorded") doubt = reasons.basis;
    pushOnce(steps, step);
    if (reasons?.basis === "possible" && !("hidden" in step)) doubtful.push([step, reasons]);
    next = reasons ? ((await trail.at(reasons.revisions[0] as number)) ?? endOf(trail)) : (found as Origin);
  }
  for (const [step, { revisions, unlisted }] of doubtful) {
    const rivals: NonNullable<ChainStep["rivals"]> = [];
    let missing = unlisted;
    for (const revision of revisions.slice(1).filter((each) => !visited.has(each))) {
      const rival = await trail.at(revision);
      if (rival) pushOnce(rivals, (await maySee(rival)) ? stepOf(rival) : { hidden: true });
      else missing++;
    }
    Object.assign(step, rivals.length + missing > 0 ? { rivals, unlisted: missing } : { basis: "recorded" });
  }
  return { explains, steps: steps.reverse(), origin: next };
}

/** What is worth explaining about an object whose newest kept change is `last`. */
export async function turningPoints(trail: Trail, last: Change | undefined): Promise<[Chain["explains"], Start][]> {
  if (!last) return [["creation", "pruned"]];
  const points: [Chain["explains"], Start][] = [["creation", (await trail.creationOf(last)) ?? endOf(trail)]];
  if (!last.after) return [...points, ["deletion", last]];
  if (isDeleting(last.after.object)) {
    return [...points, ["deletion", (await trail.latest(last, beginsDeletion)) ?? endOf(trail)]];
  }
  const edit = await trail.latest(last, isEdit);
  return edit?.before ? [...points, ["change", edit]] : points;
}
