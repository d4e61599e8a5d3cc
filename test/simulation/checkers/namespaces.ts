import { revisionsOf } from "../../../functions/model/causes.ts";
import { addressOf } from "../../../functions/model/keys.ts";
import type { History } from "../history.ts";
import { controllerUid, isActive } from "./pods.ts";

const reconcilerOf = ({ actor }) => /^system:reconciler:(.+)/.exec(actor)?.[1];

/** Their keys are volumes or all waiting pods, which namespaces share by design. */
const sharers = ["scheduler", "volume-binder"];

function causedFromOutside({ changes }: History) {
  const keys = new Map(changes.map(({ revision, key }) => [revision, key]));
  return changes.flatMap((change) => {
    const { key, revision } = change;
    const [cause] = revisionsOf(change.cause);
    if (!keys.has(cause) || sharers.includes(reconcilerOf(change))) return [];
    const [here, there] = [key, keys.get(cause)].map((each) => addressOf(each).namespace);
    return here && there && here !== there ? `revision ${revision}: ${key} changed because of ${keys.get(cause)}` : [];
  });
}

const counters = ["replicasets.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch"];
const counts = ["replicas", "readyReplicas", "currentNumberScheduled", "numberReady", "active", "ready"];

/** A status may lag behind, so it is held against all the pods that its object has had so far. */
function countedFromOutside({ changes }: History) {
  const [pods, sets, everOwned] = [new Map(), new Map(), new Map()];
  const podsOf = (namespace, uid) =>
    [...pods.values()].filter((pod) => pod.metadata.namespace === namespace && controllerUid(pod) === uid);
  return changes.flatMap((change) => {
    const { resource, key, revision, before, after } = change;
    const { object } = after ?? before;
    const { namespace, uid } = object.metadata;
    if (counters.includes(resource)) {
      sets.set(uid, object);
      const had = everOwned.get(`${namespace}/${uid}`)?.size ?? 0;
      const excessive = counts.filter((field) => object.status?.[field] > had);
      return excessive.map((field) => `revision ${revision}: ${key} reports ${field} beyond its ${had} pods`);
    }
    if (resource !== "pods") return [];
    const ownerUid = controllerUid(object);
    const active = podsOf(namespace, ownerUid).filter(isActive).length;
    if (after) pods.set(key, object);
    else pods.delete(key);
    const id = `${namespace}/${ownerUid}`;
    everOwned.set(id, (everOwned.get(id) ?? new Set()).add(uid));
    const isDropped =
      reconcilerOf(change) === "replica-sets" && before && isActive(before.object) && !(after && isActive(object));
    return isDropped && active <= sets.get(ownerUid)?.spec.replicas
      ? `revision ${revision}: ${key} was deleted, though its set had no pod too many`
      : [];
  });
}

/** No object is changed or counted because of another namespace's object. `specsAreMet` has the final counts. */
export function namespacesAreIsolated(history: History) {
  return [...causedFromOutside(history), ...countedFromOutside(history)];
}
