import { keyOutlinesQuery, type Outline, outlinesQuery } from "../../db/story-queries.ts";
import { revisionsOf } from "../model/causes.ts";
import type { ChangeReply, Link } from "../model/history-replies.ts";
import { addressOf, isFleeting } from "../model/keys.ts";
import type { Change } from "../model/stored.ts";
import { narrowed, type Reasons, reasonsFor } from "./causes.ts";
import { isByReconciler } from "./changes.ts";
import type { Sources } from "./inference.ts";
import { pageOf } from "./trail.ts";
import type { MaySee } from "./visibility.ts";
import { stepOf } from "./wording.ts";

/** The log points only backwards, so effects are sought among the changes that follow. */
const searched = { changes: 5000, recorded: 100, ofKey: 10, ofClients: 20 };

interface Cause {
  cause: Change;
  basis: Link["basis"];
}

function linkTo(change: Change, basis: Link["basis"]): Link {
  return { ...stepOf(change), key: change.key, basis };
}

async function reasonsOf(sources: Sources, change: Change): Promise<Reasons | undefined> {
  const found = await reasonsFor(sources, change);
  return typeof found === "string" ? undefined : narrowed(sources, change, found);
}

/** Those that may follow from the change: by the log, as the same object's next ones, or as an operator's. */
async function candidatesAfter({ trail }: Sources, { key, revision }: Change): Promise<[Outline[], isWhole: boolean]> {
  const following = (await trail.read(outlinesQuery("after", revision, searched.changes))).filter(
    (each) => !isFleeting(each.key),
  );
  const recorded = following.filter(({ cause }) => revisionsOf(cause).includes(revision));
  const { namespace } = addressOf(key);
  const ofClients = following.filter(
    (each) => !isByReconciler(each) && (!namespace || addressOf(each.key).namespace === namespace),
  );
  const ofKey = await trail.read(keyOutlinesQuery(key, "after", revision, searched.ofKey));
  const all = [...ofKey, ...recorded.slice(0, searched.recorded), ...ofClients.slice(0, searched.ofClients)];
  const distinct = [...new Map(all.map((each) => [each.revision, each])).values()];
  const page = pageOf(distinct);
  return [page, page.length === distinct.length && recorded.length <= searched.recorded];
}

/** A change's direct causes that the user may see, the likeliest first. */
export async function causesOf(sources: Sources, maySee: MaySee, change: Change): Promise<Cause[]> {
  const reasons = await reasonsOf(sources, change);
  if (!reasons) return [];
  const causes: Cause[] = [];
  for (const revision of reasons.revisions) {
    const cause = await sources.trail.at(revision);
    if (cause && (await maySee(cause))) causes.push({ cause, basis: reasons.basis });
  }
  return causes;
}

/** A change's direct causes and effects, as far as the user may see them. One is an effect if the change is its cause. */
export async function linksOf(
  sources: Sources,
  maySee: MaySee,
  change: Change,
): Promise<Pick<ChangeReply, "causes" | "effects" | "hasMoreEffects">> {
  const { trail } = sources;
  const causes = (await causesOf(sources, maySee, change)).map(({ cause, basis }) => linkTo(cause, basis));
  const [candidates, isWhole] = await candidatesAfter(sources, change);
  const effects: Link[] = [];
  for (const candidate of await trail.load(candidates)) {
    const its = (await maySee(candidate)) ? await reasonsOf(sources, candidate) : undefined;
    if (its?.revisions.includes(change.revision)) effects.push(linkTo(candidate, its.basis));
  }
  effects.sort((a, b) => a.revision - b.revision);
  return { causes, effects, hasMoreEffects: !isWhole || trail.isSpent || undefined };
}
