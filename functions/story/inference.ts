// The log names no cause for a client's write. For an operator's or a kubelet's, one is inferred here.

import { keyOutlinesQuery } from "../../db/story-queries.ts";
import { Pod } from "../kinds/pod/pod.ts";
import { equal, isRecord } from "../model/json.ts";
import { addressOf, objectKey } from "../model/keys.ts";
import { controllerOf, isDeleting, type KubeObject, ownerOf } from "../model/object.ts";
import type { Change } from "../model/stored.ts";
import { idOf, ownerTerm } from "../model/terms.ts";
import type { Reader } from "../registry/reader.ts";
import { beginsDeletion, haveSameWriter, isStatusOnly, keepsGeneration, objectOf } from "./changes.ts";
import type { Trail } from "./trail.ts";

export interface Sources {
  trail: Trail;
  read: Reader;
}

/** Behind these programs stands a person, whose request has no cause in the cluster. `helm-operator` is none of them. */
const peoplesTools = /^(kubectl\b|(helm|k9s|oc)(\.exe)?$)/;
/** An owner with more dependents than this has its status explained by its own last edit. */
const mostDependents = 10;

function isWish(change: Change): boolean {
  return beginsDeletion(change) || (!isStatusOnly(change) && !keepsGeneration(change));
}

function newest<Found extends { revision: number }>(all: (Found | undefined)[]): Found | undefined {
  return all.filter((each) => each !== undefined).sort((a, b) => b.revision - a.revision)[0];
}

/** The latest change that someone else made to one of the object's present dependents, after a revision. */
async function newsOfDependents({ trail, read }: Sources, change: Change, after: number): Promise<Change | undefined> {
  const dependents = await read.find({ terms: [ownerTerm(idOf(objectOf(change)))], limit: mostDependents + 1 });
  if (dependents.length > mostDependents || trail.isSpent) return undefined;
  const lasts = await Promise.all(
    dependents.map(({ key }) =>
      read.query(`last ${key} ${change.revision}`, () => keyOutlinesQuery(key, "before", change.revision, 1)),
    ),
  );
  const last = newest(lasts.flat());
  return last && last.revision > after ? trail.at(last.revision) : undefined;
}

function observedGeneration(object: KubeObject | undefined): unknown {
  return isRecord(object?.status) ? object.status.observedGeneration : undefined;
}

/** A status answers the object's last edit, or else what has since become of its dependents. */
async function causeOfStatus(sources: Sources, change: Change): Promise<Change | undefined> {
  const isOthers = (each: Change): boolean => !haveSameWriter(each, change);
  const edit = await sources.trail.latest(change, (each) => (isOthers(each) && !isStatusOnly(each)) || !each.before);
  const catchesUp = observedGeneration(change.before?.object) !== observedGeneration(change.after?.object);
  const since = Math.max(edit?.revision ?? 0, change.before?.revision ?? 0);
  const news =
    catchesUp || change.resource === Pod.resource ? undefined : await newsOfDependents(sources, change, since);
  return news ?? (edit && isOthers(edit) ? edit : undefined);
}

/** Whoever made a dependent, or holds its reference to its owner, is taken for its controller. */
async function isByController(trail: Trail, change: Change): Promise<boolean> {
  if (!change.before) return true;
  const creation = await trail.creationOf(change);
  if (creation) return haveSameWriter(creation, change);
  return (change.before.object.metadata.managedFields ?? []).some(
    ({ manager, fieldsV1 }) =>
      manager === change.manager && "f:ownerReferences" in Object(Object(fieldsV1)["f:metadata"]),
  );
}

/** A controller acts on its owner's latest wish, or undoes what someone else has since done to the dependent. */
async function causeThroughOwner({ trail, read }: Sources, change: Change): Promise<Change | undefined> {
  const owner = ownerOf(objectOf(change));
  const kind = owner && (await read.kindNamed(owner.apiVersion, owner.kind));
  if (!owner || !kind || !(await isByController(trail, change))) return undefined;
  const key = objectKey(kind.resource, kind.namespaced ? addressOf(change.key).namespace : "", owner.name);
  const isOfOwner = (each: Change): boolean => objectOf(each).metadata.uid === owner.uid;
  const wish = await trail.latestBefore(key, change.revision, (each) => isOfOwner(each) && isWish(each));
  const tampering = await trail.latestBefore(
    change.key,
    change.revision,
    (each) => !isStatusOnly(each) && (haveSameWriter(each, change) || !isNote(each)),
  );
  const found = newest([wish, tampering && !haveSameWriter(tampering, change) ? tampering : undefined]);
  // One program that makes both an owner and its dependent, as an installer does, has not reacted to anything.
  return found && (!haveSameWriter(found, change) || controllerOf(objectOf(found))) ? found : undefined;
}

/** What the cluster's own parts do to any dependent, such as binding a pod, is nothing that its controller would undo. */
function isNote(change: Change): boolean {
  const isOfCluster = change.actor.startsWith("system:") && !change.actor.startsWith("system:serviceaccount:");
  return isOfCluster && Boolean(change.after) && !beginsDeletion(change);
}

/** Taking an object on or letting it go: a change of its finalizers alone, or the binding of a pod. */
function isCustody({ before, after, resource }: Change): boolean {
  if (!before || !after) return false;
  const [was, is] = [before.object, after.object] as [Pod, Pod];
  if (resource === Pod.resource && !was.spec.nodeName && is.spec.nodeName) return true;
  return (
    !equal(was.metadata.finalizers, is.metadata.finalizers) &&
    equal(was.spec, is.spec) &&
    isDeleting(was) === isDeleting(is)
  );
}

/** Yields nothing for what seems to be somebody's own decision. */
export async function inferCause(sources: Sources, change: Change): Promise<Change | undefined> {
  if (peoplesTools.test(change.manager ?? "")) return undefined;
  if (isStatusOnly(change)) return causeOfStatus(sources, change);
  if (!isCustody(change)) return causeThroughOwner(sources, change);
  const found = await sources.trail.latest(change, (each) => beginsDeletion(each) || !each.before);
  return found && !haveSameWriter(found, change) ? found : undefined;
}
