import type { KeyedSummary } from "../../../db/object-queries.ts";
import { isFinished, type PodSummary } from "../../kinds/pod/facts.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { keyOf } from "../../model/keys.ts";
import { type Identified, isDeleting, type Summary } from "../../model/object.ts";
import { idOf, ownerTerm } from "../../model/terms.ts";
import type { State } from "../../model/timeline-replies.ts";
import { addressedTerm, unavailableTerm } from "../../reconcilers/endpoints/indexes.ts";
import { activePrefix } from "../../workloads/owned-pod-index.ts";
import { createdMs, type Inquiry, type Link } from "./inquiry.ts";

/** Of one owner's dependents, or one Service's pods. */
export const summariesRead = 50;

function rankOf({ facts }: Summary): number {
  const tone = (facts as { state?: State } | undefined)?.state?.split(":")[0];
  return tone === "bad" ? 0 : tone === "busy" ? 1 : 2;
}

export function isUnwell(summary: Summary): boolean {
  return rankOf(summary) < 2;
}

/** Those at fault come first, and then those that have been on their way for longest. */
export function worstFirst(found: KeyedSummary[]): string[] {
  return found
    .toSorted((a, b) => rankOf(a.summary) - rankOf(b.summary) || createdMs(a.summary) - createdMs(b.summary))
    .map(({ key }) => key);
}

export function podKeys(pods: PodSummary[]): string[] {
  return worstFirst(pods.map((summary) => ({ key: keyOf(Pod.resource, summary), summary })));
}

/** What keeps one of a controller's pods from being ready, or from leaving. Finished pods do not count. */
export async function troubledPod(controller: Identified, inquiry: Inquiry): Promise<Link | undefined> {
  const { read } = inquiry;
  const selection = { namespace: controller.metadata.namespace, limit: summariesRead };
  const owned = ownerTerm(idOf(controller));
  const [leastValuable, unavailable, unaddressed] = await Promise.all([
    read.scan(Pod, activePrefix(idOf(controller)), summariesRead),
    read.summaries(Pod, { ...selection, terms: [owned, unavailableTerm] }),
    read.summaries(Pod, { ...selection, terms: [owned], without: [addressedTerm] }),
  ]);
  const pods = [...leastValuable.map(({ summary }) => summary), ...unavailable, ...unaddressed].filter(
    (pod) => isDeleting(pod) || (pod.facts.readySinceMs === undefined && !isFinished(pod.facts.phase)),
  );
  return inquiry.worstDependent([...new Set(podKeys(pods))]);
}

/** The newest that was made since a time, among the first of a controller's pods that have no address. */
export async function failedPod(controller: Identified, inquiry: Inquiry, sinceMs = 0): Promise<Link | undefined> {
  const { namespace } = controller.metadata;
  const selection = { namespace, terms: [ownerTerm(idOf(controller))], without: [addressedTerm] };
  const pods = await inquiry.read.summaries(Pod, { ...selection, limit: summariesRead * 4 });
  const failed = pods.filter((pod) => pod.facts.phase === "Failed" && createdMs(pod) >= sinceMs);
  return inquiry.worstDependent(podKeys(failed).reverse(), 1);
}
