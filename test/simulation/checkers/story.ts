import { isFleeting } from "../../../functions/model/keys.ts";
import type { History, Paged } from "../history.ts";

function stateAt({ initial, changes }: History, { resource, revision }: Paged) {
  const objects = new Map(initial);
  for (const { key, after } of changes.filter((change) => change.revision <= revision)) {
    if (after) objects.set(key, after.object);
    else objects.delete(key);
  }
  return [...objects.keys()]
    .filter((key) => key.startsWith(`${resource}/default/`))
    .sort()
    .map((key) => `${objects.get(key).metadata.name} ${objects.get(key).metadata.resourceVersion}`);
}

/** Every page shows the revision of the first, however much of the log has since become story. */
export function pagesAreOneSnapshot(history: History) {
  return history.lists.flatMap((list) => {
    const wanted = stateAt(history, list).slice(0, list.isComplete ? undefined : list.items.length);
    const name = `the list of ${list.resource} at ${list.revision}`;
    return String(wanted) === String(list.items) ? [] : `${name} has [${list.items}] in place of [${wanted}]`;
  });
}

/** From its first row on, the log lacks only the Leases and Events that lie below its floor. */
export function storyHasNoGaps({ changes, log: { floor, revisions } }: History) {
  const kept = new Set(revisions);
  const last = revisions.at(-1);
  return changes.flatMap(({ revision, key }) => {
    const isWanted = revision > floor || (revision >= revisions[0] && !isFleeting(key));
    if (revision > last || kept.has(revision) === isWanted) return [];
    return `the change ${revision} of ${key} is ${isWanted ? "missing" : "still there"}, with the floor at ${floor}`;
  });
}
