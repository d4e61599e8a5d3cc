import type { TermPosition } from "../../../db/object-queries.ts";
import type { Index } from "../../kinds/derive.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { hashText } from "../../model/hash.ts";
import { sortable } from "../../model/terms.ts";
import { awaitedNodeOf, namespaceQueuePrefix, nominatedTerm, type PlacementFacts } from "./pod-index.ts";
import { roomRules, rules } from "./rule-order.ts";

/** What an unschedulable pod shares with others that must fail as it did: its input to `roomRules`, or to all rules. */
export type Likeness = "room" | "rules";

/** Unschedulable pods of one priority are tried in the order of their ages, but only to within this time. */
const ageStepMs = 600_000;

/** Makes unschedulable pods that are alike neighbours in their queue. */
function likenessOf(pod: Pod): string {
  const inputs = rules.map((rule) => rule.input(pod));
  const room = [inputs.slice(0, roomRules.length), pod.spec.preemptionPolicy, awaitedNodeOf(pod)];
  const age = sortable(Date.parse(pod.metadata.creationTimestamp) / ageStepMs).slice(-5);
  return `/${age}/${hashText(JSON.stringify(room))}/${hashText(JSON.stringify(inputs.slice(roomRules.length)))}`;
}

/** The place in the queue after all the pods that are like the one with this term. */
export function pastLikes(term: string, likeness: Likeness): TermPosition {
  const end = likeness === "room" ? term.lastIndexOf("/") : term.indexOf(":", term.lastIndexOf("/"));
  return { term: `${term.slice(0, end)}~`, key: "" };
}

export const queueIndex: Index<Pod, PlacementFacts> = {
  name: "scheduling queues",
  kinds: [Pod],
  terms(pod, { facts: { queue, priority = 0 } }) {
    if (!queue) return [];
    const { namespace, creationTimestamp } = pod.metadata;
    const rank = sortable(2 ** 31 - priority) + (queue === "new" ? "" : likenessOf(pod));
    const place = `${namespaceQueuePrefix(queue, namespace)}${rank}:${creationTimestamp}`;
    return awaitedNodeOf(pod) ? [place, nominatedTerm] : [place];
  },
};
