import type { KindRef } from "../kinds/kind.ts";
import { alreadyExists, forbidden, isTooLarge, noSuchPath, StatusError } from "../model/errors.ts";
import { clone, equal, extended } from "../model/json.ts";
import { objectKey } from "../model/keys.ts";
import { messageOf } from "../model/logger.ts";
import type { KubeObject } from "../model/object.ts";
import { checkConfiguration } from "../registry/apply.ts";
import { type Admitted, BatchBuilder } from "../registry/batch.ts";
import { withDecodedStatus } from "../registry/decode.ts";
import { draftOf, narrowDraftOf, type Operation, type Target } from "../registry/operation.ts";
import { Reader, ReadFailure } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import { eventOperation, eventTarget } from "./events.ts";
import { managerOf, type Reconciler, reconcilerUser } from "./reconciler.ts";
import type { Write } from "./writes.ts";

/** What became of a plan's writes to one object. If none of the last five is set, they change nothing. */
export interface Decision {
  /** The storage key. A create without a name has only its place in the plan. */
  key: string;
  target: Omit<Target, "kind"> & { kind: KindRef };
  writes: Write[];
  /** The last of them that was tried. */
  write: Write;
  admitted?: Admitted;
  error?: StatusError;
  /** Its `error` is that a charge did not fit. */
  isOverdraft?: boolean;
  /** A step would have waited for another system. */
  isHeld?: boolean;
  /** The object has changed since it was observed. */
  isStale?: boolean;
}

/** Upstream, too, stops recording an object's similar Events one by one after ten. */
const eventsPerObject = 10;

const heldBack = new Error("the write must wait for another system");

function holdBack(): never {
  throw heldBack;
}

function targetOf(write: Write): Decision["target"] {
  if (write.verb === "event") return eventTarget(write);
  const { namespace = "", name = "" } = ("object" in write ? write.object : write.target).metadata ?? {};
  return { kind: write.kind, namespace: write.kind.namespaced ? namespace : "", name };
}

function groupByObject(writes: Write[]): Decision[] {
  const groups = new Map<string, Decision>();
  const eventCounts = new Map<string, number>();
  writes.forEach((write, at) => {
    if (write.verb === "event") {
      const count = eventCounts.get(write.target.metadata.uid) ?? 0;
      if (count === eventsPerObject) return;
      eventCounts.set(write.target.metadata.uid, count + 1);
    }
    const target = targetOf(write);
    const key = target.name ? objectKey(target.kind.resource, target.namespace, target.name) : String(at);
    if (!groups.get(key)?.writes.push(write)) groups.set(key, { key, target, writes: [write], write });
  });
  return [...groups.values()];
}

function modelOf({ writes, write }: Decision): Write | undefined {
  return writes.length === 1 && write.verb === "create" ? write.model : undefined;
}

/** Takes a reconciler's writes through the pipeline, for one batch. */
export class Admitter {
  readonly services: Services;
  readonly reconciler: Reconciler;
  readonly batch: BatchBuilder;
  /** For `observe`. It keeps the bodies that it has seen. */
  readonly read: Reader;
  readonly #mayWait: "writes" | "events" | undefined;

  /** `mayWait` says which writes may wait for another system. The others are held back if a step would call one. */
  constructor(services: Services, reconciler: Reconciler, mayWait?: "writes" | "events") {
    this.services = services;
    this.reconciler = reconciler;
    const writer = { user: reconcilerUser(reconciler.name), manager: managerOf(reconciler), warn(): void {} };
    this.batch = new BatchBuilder(services, writer);
    this.read = new Reader(services.store, services.catalog);
    this.#mayWait = mayWait;
  }

  /** It adds nothing to the batch, and throws only if the store has failed. */
  async admit(writes: Write[] = []): Promise<Decision[]> {
    const decisions = groupByObject(writes);
    // A model that goes to a webhook will not be repeated, so its replicas do not wait for the answer.
    const replicas = new Set(this.#mayWait ? [] : decisions.filter(modelOf));
    const models = new Set(Array.from(replicas, modelOf));
    const firsts = decisions.filter((each) => !replicas.has(each));
    await Promise.all(firsts.map((each) => this.#admitObject(each, models.has(each.write))));
    if (replicas.size === 0) return decisions;
    const byWrite = new Map<Write | undefined, Decision>(firsts.map((each) => [each.write, each]));
    await Promise.all(Array.from(replicas, (each) => this.#admitReplica(each, byWrite.get(modelOf(each)))));
    return decisions;
  }

  async #admitReplica(decision: Decision, model: Decision | undefined): Promise<void> {
    if (model?.isHeld) decision.isHeld = true;
    else if (!model?.admitted?.isRepeatable) await this.#admitObject(decision, false);
    else decision.admitted = this.batch.repeat(model.target as Target, model.admitted, decision.target.name);
  }

  async #admitObject(decision: Decision, isModel: boolean): Promise<void> {
    try {
      decision.admitted = await this.#fold(decision, isModel);
    } catch (error) {
      if (error instanceof ReadFailure) throw error;
      if (error === heldBack) decision.isHeld = true;
      else if (error instanceof StatusError) decision.error = error;
      else {
        const fields = { reconciler: this.reconciler.name, object: decision.key, error: messageOf(error) };
        this.services.log("error", "a write failed", fields);
        decision.error = Object.assign(new StatusError(500, "InternalError", fields.error), { cause: error });
      }
    }
  }

  /** Folds one object's writes into one row. */
  async #fold(decision: Decision, isModel: boolean): Promise<Admitted | undefined> {
    const { batch, read } = this;
    const { key, writes, write: first } = decision;
    const isWaitedFor = this.#mayWait === (first.verb === "event" ? "events" : "writes");
    const context = isWaitedFor ? batch.context : extended(batch.context, { onOutsideCall: holdBack });
    // A generated name is taken to be free: the batch finds out if it is not.
    const isGenerated =
      first.verb === "create" &&
      (!decision.target.name || (first.object.metadata?.generateName && !first.hasFixedName));
    if (!isGenerated && (first.verb === "create" || first.verb === "event")) this.#readAhead(decision);
    const before = await (isGenerated ? undefined : read.lastSeen(key));
    const revision = String(before?.stored.revision);
    decision.isStale = writes.some(
      (each) => (each.verb === "update" || each.verb === "delete") && each.target.metadata.resourceVersion !== revision,
    );
    if (decision.isStale) return undefined;

    const kind = await context.read.kindOf(decision.target.kind);
    if (!kind) throw noSuchPath();
    const target = Object.assign(decision.target, { kind });
    let admitted: Admitted | undefined;
    for (const write of writes) {
      decision.write = write;
      const stored = admitted ? admitted.next : before?.stored.object;
      if (!stored && before && !("object" in write)) continue;
      const viewed = stored && write.verb === "update" ? read.converter.fromStored(context, kind, stored) : undefined;
      const operation = this.#operationOf(write, target, viewed instanceof Promise ? await viewed : viewed, isModel);
      if (!operation) continue;
      try {
        admitted = await batch.admit(target, before, operation, { earlier: admitted, context });
      } catch (error) {
        if (write.verb === "update" && write.isDispensable && isTooLarge(error)) continue;
        throw error;
      }
      const objection = write.verb === "create" && write.objection?.(admitted.object);
      if (objection) throw forbidden(kind, admitted.object.metadata.name, objection);
    }
    // A webhook may have chosen the name, and would choose it again after a conflict.
    const renamed = isWaitedFor && admitted?.row?.key !== key ? admitted?.row : undefined;
    if (renamed && (await read.summaryAt(renamed.key))) throw alreadyExists(kind, admitted?.object.metadata.name ?? "");
    return admitted;
  }

  /** Lets admission's reads travel with the one that tells whether the object exists. */
  #readAhead({ target: { kind: named, namespace } }: Decision): void {
    const { catalog, pipeline } = this.services;
    const kind = catalog.builtInAt(named.apiVersion, named.plural);
    if (kind) pipeline.readAhead(this.batch.context.read, { kind, namespace }, { verb: "create" });
  }

  /** Yields nothing for an update that changes nothing, which so costs no admission and reaches no webhook. */
  #operationOf(write: Write, target: Target, viewed: KubeObject | undefined, isModel: boolean): Operation | undefined {
    const { name, component = name } = this.reconciler;
    if (write.verb === "event") return eventOperation(write, target, component, this.batch.context.nowMs);
    if (write.verb === "create") return { verb: "create", object: write.object, isModel };
    if (write.verb === "delete") return write;
    const { kind } = target;
    if (write.verb === "apply") {
      const value = checkConfiguration(kind, { apiVersion: kind.apiVersion, kind: kind.kind, ...clone(write.object) });
      return { verb: "apply", configuration: { value, force: true } };
    }
    const { subresource } = write;
    const isNarrow = write.isNarrow && this.services.pipeline.allowsStatusCopy(kind, subresource);
    const current = viewed as KubeObject;
    const draft = isNarrow ? narrowDraftOf(current) : draftOf(current);
    write.edit(draft);
    if (equal(draft, current)) return undefined;
    const decode = isNarrow ? () => withDecodedStatus(kind, draft) : undefined;
    return { verb: "update", subresource, draft, edit: () => draft, decode };
  }
}
