import type { RowWrite } from "../../db/commit-statements.ts";
import type { Kind, KindRef } from "../kinds/kind.ts";
import { forbidden, noSuchPath, StatusError } from "../model/errors.ts";
import { equal, extended } from "../model/json.ts";
import { keyOf, objectKey } from "../model/keys.ts";
import type { KubeObject } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import type { WriteContext } from "../registry/admission.ts";
import { asViewed, withDecodedStatus } from "../registry/decode.ts";
import { draftOf, narrowDraftOf, type Operation, type Target } from "../registry/operation.ts";
import { repeated } from "../registry/pipeline.ts";
import type { Reader } from "../registry/reader.ts";
import { rowWrite } from "../registry/row-write.ts";
import type { Services } from "../registry/services.ts";
import { eventOperation, eventTarget } from "./events.ts";
import type { Refusal } from "./reconciler.ts";
import type { Write } from "./writes.ts";

export interface Admitter {
  services: Services;
  /** The reader that observed, which has the bodies that it saw. */
  read: Reader;
  context: WriteContext;
}

/** A plan's writes after the pipeline. */
export interface Admitted {
  rows: RowWrite[];
  /** Left out when another key of the batch writes the same Event. */
  events: RowWrite[];
  guards: Guard[];
  refusals: Refusal[];
  /** Keys of targets that have changed since they were observed. */
  stale: string[];
}

/** Upstream, too, stops recording an object's similar Events one by one after ten. */
const eventsPerObject = 10;

/** The writes to one object, in order. */
interface Group {
  /** Its storage key. A create without a name has only its place in the plan. */
  key: string;
  target: Omit<Target, "kind"> & { kind: KindRef };
  writes: [Write, ...Write[]];
}

/** What became of a group. */
interface Folded {
  row?: RowWrite;
  guards?: Guard[];
  refusal?: Refusal;
  isStale?: boolean;
  /** Set for a create that its replicas may repeat. */
  repeatable?: { kind: Kind; created: KubeObject };
}

function targetOf(write: Write): Group["target"] {
  if (write.verb === "event") return eventTarget(write);
  const { namespace = "", name = "" } = (write.verb === "create" ? write.object : write.target).metadata ?? {};
  return { kind: write.kind, namespace: write.kind.namespaced ? namespace : "", name };
}

function groupByObject(writes: Write[]): Group[] {
  const groups = new Map<string, Group>();
  const eventCounts = new Map<string, number>();
  writes.forEach((write, at) => {
    if (write.verb === "event") {
      const count = eventCounts.get(write.target.metadata.uid) ?? 0;
      if (count === eventsPerObject) return;
      eventCounts.set(write.target.metadata.uid, count + 1);
    }
    const target = targetOf(write);
    const key = target.name ? objectKey(target.kind.resource, target.namespace, target.name) : String(at);
    if (!groups.get(key)?.writes.push(write)) groups.set(key, { key, target, writes: [write] });
  });
  return [...groups.values()];
}

/** Yields nothing for an update that changes nothing, which so costs no admission and reaches no webhook. */
function operationOf(
  write: Write,
  target: Target,
  stored: KubeObject | undefined,
  { manager, nowMs }: WriteContext,
): Operation | undefined {
  if (write.verb === "event") return eventOperation(write, target, manager, nowMs);
  if (write.verb !== "update") return write;
  const { kind } = target;
  const { subresource, isNarrow } = write;
  const current = asViewed(kind, stored as KubeObject);
  const draft = isNarrow ? narrowDraftOf(current) : draftOf(current);
  write.edit(draft);
  if (equal(draft, current)) return undefined;
  const decode = isNarrow ? () => withDecodedStatus(kind, draft) : undefined;
  return { verb: "update", subresource, draft, edit: () => draft, decode };
}

/** Folds one object's writes into one row. */
async function admitObject({ services, read, context }: Admitter, { key, target, writes }: Group): Promise<Folded> {
  let [write] = writes;
  // A generated name is taken to be free: the batch finds out if it is not.
  const isGenerated = write.verb === "create" && (write.object.metadata?.generateName || !target.name);
  const before = await (isGenerated ? undefined : read.lastSeen(key));
  const isStale = (each: Write): boolean =>
    (each.verb === "update" || each.verb === "delete") &&
    each.target.metadata.resourceVersion !== String(before?.stored.revision);
  if (writes.some(isStale)) return { isStale: true };

  try {
    const kind = await context.read.kindOf(target.kind);
    if (!kind) throw noSuchPath();
    const served = { kind, namespace: target.namespace, name: target.name };
    const guards: Guard[] = [];
    let object = before?.stored.object;
    let repeatable: Folded["repeatable"];
    for (write of writes) {
      if (!object && before && write.verb !== "create") continue;
      const operation = operationOf(write, served, object, context);
      if (!operation) continue;
      const outcome = await services.pipeline.run(served, object, operation, context);
      const objection = write.verb === "create" && write.objection?.(outcome.object);
      if (objection) throw forbidden(kind, outcome.object.metadata.name, objection);
      object = outcome.next;
      guards.push(...outcome.guards);
      repeatable = outcome.isRepeatable && object ? { kind, created: object } : undefined;
    }
    const rowKey = object ? keyOf(kind.resource, object) : key;
    return { row: rowWrite(services.store, kind, rowKey, before, object), guards, repeatable };
  } catch (error) {
    if (!(error instanceof StatusError)) throw error;
    return { refusal: write.verb === "event" ? undefined : { write, error } };
  }
}

function modelOf({ writes }: Group): Write | undefined {
  return writes.length === 1 && writes[0].verb === "create" ? writes[0].model : undefined;
}

/** The pipeline would only come to the same end again, unless the model was refused or a step looked at its name. */
function admitReplica(admitter: Admitter, group: Group, model: Folded | undefined): Folded | Promise<Folded> {
  if (!model?.repeatable) return admitObject(admitter, group);
  const { kind, created } = model.repeatable;
  const object = repeated(created, group.target.name, admitter.context.ids);
  return { row: rowWrite(admitter.services.store, kind, keyOf(kind.resource, object), undefined, object) };
}

/** The same admitter, and a promise of its first call to another system. */
function watchingOutsideCalls(admitter: Admitter): [Admitter, Promise<void>] {
  const context = extended(admitter.context);
  const outsideCall = new Promise<void>((resolve) => {
    context.onOutsideCall = () => {
      admitter.context.onOutsideCall?.();
      resolve();
    };
  });
  return [extended(admitter, { context }), outsideCall];
}

export async function admitWrites(admitter: Admitter, writes: Write[]): Promise<Admitted> {
  const groups = groupByObject(writes);
  const foldedBy = new Map<Write | undefined, Folded>();
  const fold = async (some: Group[], admit: (group: Group) => Folded | Promise<Folded>): Promise<void> => {
    const results = await Promise.all(some.map(admit));
    some.forEach(({ writes }, at) => void foldedBy.set(writes[0], results[at] as Folded));
  };
  const replicas = groups.filter(modelOf);
  const others = groups.filter((group) => !modelOf(group));
  if (replicas.length === 0) await fold(others, (group) => admitObject(admitter, group));
  else {
    // A model that goes to a webhook will not be repeated, so its replicas do not wait for the answer.
    const [watched, outsideCall] = watchingOutsideCalls(admitter);
    const first = fold(others, (group) => admitObject(watched, group));
    await Promise.race([first, outsideCall]);
    await Promise.all([first, fold(replicas, (group) => admitReplica(admitter, group, foldedBy.get(modelOf(group))))]);
  }

  const admitted: Admitted = { rows: [], events: [], guards: [], refusals: [], stale: [] };
  for (const { key, writes } of groups) {
    const { row, guards = [], refusal, isStale } = foldedBy.get(writes[0]) as Folded;
    if (row) (writes.at(-1)?.verb === "event" ? admitted.events : admitted.rows).push(row);
    admitted.guards.push(...guards);
    if (refusal) admitted.refusals.push(refusal);
    if (isStale) admitted.stale.push(key);
  }
  return admitted;
}
