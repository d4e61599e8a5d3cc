import type { Kind } from "../kinds/kind.ts";
import { validateFinalizerDomains, validateMetadata } from "../kinds/validation/metadata.ts";
import { timestamp } from "../model/clock.ts";
import { alreadyExists, badRequest, invalidObject, notFound } from "../model/errors.ts";
import type { FieldError } from "../model/field-errors.ts";
import { generatedName } from "../model/ids.ts";
import { clone, equal, extended } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import { paced } from "../model/pacing.ts";
import type { Guard } from "../model/stored.ts";
import { maxCauses } from "../schema/limits.ts";
import type { AdmissionRequest, AdmissionStep, DeleteOptions, WriteContext } from "./admission.ts";
import { AdmissionChain, stepsSeeing } from "./admission-chain.ts";
import { conversionOf } from "./conversion/converter.ts";
import { wantedAcrossVersions } from "./conversion/ownership.ts";
import { asViewed, blankOf } from "./decode.ts";
import { checkPreconditions, isReleased, markForDeletion } from "./deletion.ts";
import { isSameState } from "./managed-fields.ts";
import { draftOf, type Operation, type Target, type Writing, wantedObject } from "./operation.ts";
import type { Reader } from "./reader.ts";

export type { Operation, Target };

export interface Outcome {
  /** What to store: `undefined` to remove the object, and the very object that was given if nothing changes. */
  next: KubeObject | undefined;
  /** The result in the form of the target's kind; for a removal, the object's last state. */
  object: KubeObject;
  guards: Guard[];
  charges: AdmissionRequest["charges"];
  /** A model that would have gone the same way under any other generated name. */
  isRepeatable?: boolean;
}

type Attempt = Omit<AdmissionRequest, keyof Target | "context" | "guards" | "charges">;

/** A request to which no step has added anything yet. */
function requestFor({ kind, namespace, name }: Target, context: WriteContext, write: Attempt): AdmissionRequest {
  return { kind, namespace, name, context, guards: [], charges: [], ...write };
}

/** The one path of every write, a client's or a reconciler's: default, admit, validate, finalize. It stores nothing. */
export class Pipeline {
  readonly #steps: ReturnType<typeof stepsSeeing>;

  constructor(steps: AdmissionStep[]) {
    this.#steps = stepsSeeing(steps);
  }

  /** Whether an update of this subresource may start from `narrowDraftOf`. */
  allowsStatusCopy(kind: Kind, subresource: string | undefined): boolean {
    return new AdmissionChain(this.#steps, { kind, verb: "update", subresource }).allowsStatusCopy;
  }

  /** Lets the steps' reads travel with that of the stored object. Until that is known, an apply may also be a create. */
  readAhead(
    read: Reader,
    { kind, namespace }: Omit<Target, "name">,
    { verb: given, subresource }: { verb: Operation["verb"]; subresource?: string },
  ): void {
    const verbs = given === "apply" ? (["create", "update"] as const) : [given];
    for (const verb of verbs) new AdmissionChain(this.#steps, { kind, verb, subresource }).readAhead(read, namespace);
  }

  /** Shows an action to the steps that see it, and yields its object as they leave it. */
  async admitAction(target: Target, action: Attempt, context: WriteContext): Promise<KubeObject> {
    const request = requestFor(target, context, action);
    const chain = new AdmissionChain(this.#steps, request);
    await chain.mutate(request);
    await chain.run("validate", request);
    return request.object;
  }

  /** `stored` is the object as it stands. A create's caller checks that its name is free. */
  async run(
    target: Target,
    stored: KubeObject | undefined,
    operation: Operation,
    context: WriteContext,
  ): Promise<Outcome> {
    const { kind, name } = target;
    if (!stored) {
      if (operation.verb === "delete") throw notFound(kind, name);
      return this.#create(target, operation, context);
    }
    if (operation.verb === "create") throw alreadyExists(kind, stored.metadata.name);
    const { converter } = context.read;
    const old = conversionOf(kind) ? await converter.fromStored(context, kind, stored) : asViewed(kind, stored);
    const { object, guards, charges } =
      operation.verb === "delete"
        ? await this.#delete(target, old, operation.options, context)
        : await this.#update(target, old, operation, context);
    if (isReleased(kind, object)) {
      // What goes at once was never seen to be terminating, unless its kind has a grace period.
      const isUnmarked = operation.verb === "delete" && !kind.deletion?.gracePeriod;
      return { next: undefined, object: isUnmarked ? old : object, guards, charges };
    }
    const unchanged = { next: stored, object: old, guards, charges: [] };
    // Any update moves a custom object to the storage version. That is how objects are migrated.
    const migrates =
      operation.verb !== "delete" && kind.custom && kind.view && kind.view.of.apiVersion !== stored.apiVersion;
    if (!migrates && isSameState(object, old)) return unchanged;
    if (!conversionOf(kind)) return { next: kind.view?.toStored(object) ?? object, object, guards, charges };
    const next = await converter.toStored(context, kind, object);
    return isSameState(next, stored) ? unchanged : { next, object, guards, charges };
  }

  async #create(target: Target, operation: Writing, context: WriteContext): Promise<Outcome> {
    const { kind, namespace } = target;
    const sent = await paced(wantedObject(target, undefined, operation, context));
    const { name = "", managedFields } = sent.metadata;
    const viaUpdate = operation.verb !== "create";
    const request = requestFor({ kind, namespace, name }, context, { verb: "create", object: sent, viaUpdate });
    const { guards, charges } = request;
    guards.push(...(kind.createGuards ?? []));
    const chain = new AdmissionChain(this.#steps, request, !viaUpdate && operation.isModel);
    await chain.mutate(request);

    const { object } = request;
    const { metadata } = object;
    metadata.name ??= metadata.generateName ? generatedName(metadata.generateName, context.ids) : "";
    metadata.uid = context.ids.uid();
    metadata.creationTimestamp = timestamp(context.nowMs);
    metadata.managedFields = managedFields;
    if (kind.generation) metadata.generation = 1;
    for (const field of ["deletionTimestamp", "deletionGracePeriodSeconds", "selfLink"] as const) {
      if (field in metadata) delete metadata[field];
    }
    if (kind.subresources?.status && !kind.keepsStatusOnCreate) object.status = clone(blankOf(kind).status);
    kind.prepare?.(object, undefined, context.nowMs);
    request.name = metadata.name;
    await this.#conclude(chain, request);
    if (metadata.resourceVersion && !context.dryRun) {
      // Upstream's storage makes this check: after validation, never in a dry run, and only of a positive number.
      if (/^0*[1-9]\d*$/.test(metadata.resourceVersion)) {
        throw badRequest("resourceVersion should not be set on objects to be created");
      }
      delete (metadata as Partial<typeof metadata>).resourceVersion;
    }
    const next = kind.view ? await context.read.converter.toStored(context, kind, object) : object;
    return { next, object, guards, charges, isRepeatable: chain.isRepeatable };
  }

  async #update(
    target: Target,
    old: KubeObject,
    operation: Writing & { verb: "update" | "apply" },
    context: WriteContext,
  ): Promise<AdmissionRequest> {
    const { kind } = target;
    const { subresource } = operation;
    const sent = await (conversionOf(kind)
      ? wantedAcrossVersions(target, old, operation, context)
      : paced(wantedObject(target, old, operation, context)));
    const { managedFields } = sent.metadata;
    const request = requestFor(target, context, { verb: "update", subresource, object: sent, old });
    const chain = new AdmissionChain(this.#steps, request);
    await chain.mutate(request);

    const part = subresource ? kind.subresources?.[subresource] : undefined;
    // `old` is shared with other readers.
    const object = part ? part.restrict(request.object, chain.allowsStatusCopy ? old : draftOf(old)) : request.object;
    if (object.metadata === old.metadata) object.metadata = extended(old.metadata);
    const { metadata } = object;
    metadata.uid ??= old.metadata.uid;
    metadata.resourceVersion = old.metadata.resourceVersion;
    metadata.creationTimestamp = old.metadata.creationTimestamp;
    metadata.generation = old.metadata.generation;
    metadata.managedFields = managedFields;
    if (metadata.selfLink) metadata.selfLink = undefined;
    if (old.metadata.deletionTimestamp) {
      metadata.deletionTimestamp = old.metadata.deletionTimestamp;
      metadata.deletionGracePeriodSeconds ??= old.metadata.deletionGracePeriodSeconds;
    }
    if (!part) {
      if (kind.subresources?.status) object.status = clone(old.status);
      kind.prepare?.(object, old, context.nowMs);
    }
    request.object = object;
    await this.#conclude(chain, request);
    return request;
  }

  async #delete(
    target: Target,
    old: KubeObject,
    options: DeleteOptions,
    context: WriteContext,
  ): Promise<AdmissionRequest> {
    checkPreconditions(target.kind, old, options.preconditions);
    const request = requestFor(target, context, { verb: "delete", object: old, old, deleteOptions: options });
    const chain = new AdmissionChain(this.#steps, request);
    await chain.run("mutate", request);
    await chain.run("validate", request);
    return { ...request, object: markForDeletion(target.kind, old, options, context.nowMs) };
  }

  async #conclude(chain: AdmissionChain, request: AdmissionRequest): Promise<void> {
    await chain.run("complete", request);
    const { kind, name, subresource, object, old, context } = request;
    // A binding is the server's own doing, and a status is no wish.
    const mayRaiseGeneration = old && kind.generation && subresource !== "status" && subresource !== "binding";
    if (mayRaiseGeneration && !equal(kind.generation?.(object), kind.generation?.(old))) {
      object.metadata.generation = (old.metadata.generation ?? 0) + 1;
    }
    const errors = await validationErrors(request);
    if (errors.length > 0) throw invalidObject(kind, name, errors.slice(0, maxCauses));
    await chain.run("validate", request);
    if (!subresource) for (const warning of kind.warnings?.(object, old) ?? []) context.warn(warning);
  }
}

async function validationErrors({ kind, subresource, object, old }: AdmissionRequest): Promise<FieldError[]> {
  const { finalizers } = object.metadata;
  // A subresource without rules of its own, such as `scale`, is an ordinary update.
  const part = subresource ? kind.subresources?.[subresource] : undefined;
  return [
    ...validateMetadata(object.metadata, old?.metadata, kind.nameRule),
    ...(finalizers && !kind.custom ? validateFinalizerDomains(kind.group, finalizers) : []),
    ...((await (part && old ? part.validate?.(object, old) : kind.validate?.(object, old))) ?? []),
  ];
}
