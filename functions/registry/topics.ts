// A change is told only to the watches of its topics: its resource, its key, and for a pod its node.
import type { Change, Stored } from "../model/stored.ts";
import type { Pod } from "../schema/generated/core-v1.ts";

const podsOn = (node: string): string => `pods on ${node}`;

/** The narrowest topic that has every change of these objects. */
export function topicFor(resource: string, onlyKey: string | undefined, onlyNode: string | undefined): string {
  return onlyKey ?? (resource === "pods" && onlyNode ? podsOn(onlyNode) : resource);
}

function nodeOf(pod: Stored | undefined): string | undefined {
  return (pod?.object as Pod | undefined)?.spec.nodeName;
}

export function byTopic(changes: Change[], isFollowed: (topic: string) => boolean): Map<string, Change[]> {
  const filed = new Map<string, Change[]>();
  const file = (topic: string, change: Change): void => {
    if (isFollowed(topic) && !filed.get(topic)?.push(change)) filed.set(topic, [change]);
  };
  for (const change of changes) {
    file(change.resource, change);
    file(change.key, change);
    // A pod's node never changes once it is set.
    const node = change.resource === "pods" && nodeOf(change.after ?? change.before);
    if (node) file(podsOn(node), change);
  }
  return filed;
}
