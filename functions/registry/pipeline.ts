import { validateFinalizerDomains, validateMetadata } from "../kinds/validation/metadata.ts";
import { timestamp } from "../model/clock.ts";
import { alreadyExists, badRequest, invalidObject, notFound } from "../model/errors.ts";
import type { FieldError } from "../model/field-errors.ts";
import { generatedName, type Ids } from "../model/ids.ts";
import { clone, equal, extended } from "../model/json.ts";
import type { KubeObject } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import { maxCauses } from "../schema/limits.ts";
import type { AdmissionRequest, AdmissionStep, DeleteOptions, WriteContext } from "./admission.ts";
import { asViewed, blankOf, checkAddress, decodeObject } from "./decode.ts";
import { checkPreconditions, isReleased, markForDeletion } from "./deletion.ts";
import { isSameState } from "./managed-fields.ts";
import { type Operation, type Target, type Writing, wantedObject } from "./operation.ts";
import type { Reader } from "./reader.ts";

export type { Operation, Target };

export interface Outcome {
  /** What to store: `undefined` to remove the object, and the very object that was given if nothing changes. */
  next: KubeObject | undefined;
  /** The result in the form of the target's kind; for a removal, the object's last state. */
  object: KubeObject;
  guards: Guard[];
  /** A create that would have gone the same way under any other generated name. */
  isRepeatable?: boolean;
}

type Phase = "mutate" | "complete" | "validate";

/** The one path of every write, a client's or a reconciler's: default, admit, validate, finalize. It stores nothing. */
export class Pipeline {
  readonly #steps: Record<Phase | "readAhead", AdmissionStep[]>;

  constructor(steps: AdmissionStep[]) {
    const having = (phase: keyof AdmissionStep): AdmissionStep[] => steps.filter((step) => step[phase]);
    this.#steps = {
      mutate: having("mutate"),
      complete: having("complete"),
      validate: having("validate"),
      readAhead: having("readAhead"),
    };
  }

  /** Only saves a query. `read` must remember, and so tells the step that asks again of any failure. */
  readAhead(read: Reader): void {
    for (const step of this.#steps.readAhead) step.readAhead?.(read).catch(() => {});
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
    const old = asViewed(kind, stored);
    const { object, guards } =
      operation.verb === "delete"
        ? await this.#delete(target, old, operation.options, context)
        : await this.#update(target, old, operation, context);
    if (isReleased(kind, object)) {
      // What goes at once was never seen to be terminating, unless its kind has a grace period.
      const isUnmarked = operation.verb === "delete" && !kind.deletion?.gracePeriod;
      return { next: undefined, object: isUnmarked ? old : object, guards };
    }
    if (isSameState(object, old)) return { next: stored, object: old, guards };
    return { next: kind.view?.toStored(object) ?? object, object, guards };
  }

  async #create(target: Target, operation: Writing, context: WriteContext): Promise<Outcome> {
    const { kind, namespace } = target;
    const sent = wantedObject(target, undefined, operation, context);
    const { name = "", managedFields } = sent.metadata;
    const guards = [...(kind.createGuards ?? [])];
    const viaUpdate = operation.verb !== "create";
    const request: AdmissionRequest = {
      kind,
      namespace,
      name,
      verb: "create",
      object: sent,
      viaUpdate,
      context,
      guards,
    };
    await this.#mutate(request);

    const { object } = request;
    const { metadata } = object;
    if (metadata.resourceVersion) throw badRequest("resourceVersion should not be set on objects to be created");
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
    await this.#conclude(request);
    return { next: kind.view?.toStored(object) ?? object, object, guards, isRepeatable: !request.dependsOnName };
  }

  async #update(
    target: Target,
    old: KubeObject,
    operation: Writing & { verb: "update" | "apply" },
    context: WriteContext,
  ): Promise<AdmissionRequest> {
    const { kind, namespace, name } = target;
    const { subresource } = operation;
    const sent = wantedObject(target, old, operation, context);
    const { managedFields } = sent.metadata;
    const request: AdmissionRequest = {
      kind,
      namespace,
      name,
      verb: "update",
      subresource,
      object: sent,
      old,
      context,
      guards: [],
    };
    await this.#mutate(request);

    const part = subresource ? kind.subresources?.[subresource] : undefined;
    const object = part ? part.restrict(request.object, old) : request.object;
    // `old` is shared with other readers.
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
    await this.#conclude(request);
    return request;
  }

  async #delete(
    target: Target,
    old: KubeObject,
    options: DeleteOptions,
    context: WriteContext,
  ): Promise<AdmissionRequest> {
    checkPreconditions(target.kind, old, options.preconditions);
    const request: AdmissionRequest = {
      verb: "delete",
      ...target,
      object: old,
      old,
      deleteOptions: options,
      context,
      guards: [],
    };
    await this.#admit("mutate", request);
    await this.#admit("validate", request);
    return { ...request, object: markForDeletion(target.kind, old, options, context.nowMs) };
  }

  async #conclude(request: AdmissionRequest): Promise<void> {
    await this.#admit("complete", request);
    const { kind, name, subresource, object, old, context } = request;
    // A binding is the server's own doing, and a status is no wish.
    const mayRaiseGeneration = old && kind.generation && subresource !== "status" && subresource !== "binding";
    if (mayRaiseGeneration && !equal(kind.generation?.(object), kind.generation?.(old))) {
      object.metadata.generation = (old.metadata.generation ?? 0) + 1;
    }
    const errors = validationErrors(request);
    if (errors.length > 0) throw invalidObject(kind, name, errors.slice(0, maxCauses));
    await this.#admit("validate", request);
    if (!subresource) for (const warning of kind.warnings?.(object, old) ?? []) context.warn(warning);
  }

  /** Once a step has replaced the object, all steps see it once more: what a webhook adds needs their work too. */
  async #mutate(request: AdmissionRequest): Promise<void> {
    const sent = request.object;
    await this.#admit("mutate", request);
    if (request.object !== sent) await this.#admit("mutate", request);
  }

  async #admit(phase: Phase, request: AdmissionRequest): Promise<void> {
    for (const step of this.#steps[phase]) {
      if (!step.applies(request)) continue;
      if (phase === "complete") request.dependsOnName = true;
      const given = request.object;
      const pending = step[phase]?.(request);
      if (pending) await pending;
      if (request.object === given) continue;
      request.object = decodeObject(request.kind, request.object);
      checkAddress(request, request.object);
    }
  }
}

/** What a repeatable create yields for a name that differs only in its random letters. It shares all other parts. */
export function repeated<T extends KubeObject>(created: T, name: string, ids: Ids): T {
  return extended(created, { metadata: extended(created.metadata, { name, uid: ids.uid() }) });
}

function validationErrors({ kind, subresource, object, old }: AdmissionRequest): FieldError[] {
  const { finalizers } = object.metadata;
  // A subresource without rules of its own, such as `scale`, is an ordinary update.
  const part = subresource ? kind.subresources?.[subresource] : undefined;
  return [
    ...validateMetadata(object.metadata, old?.metadata, kind.nameRule),
    ...(finalizers && !kind.custom ? validateFinalizerDomains(kind.group, finalizers) : []),
    ...((part && old ? part.validate?.(object, old) : kind.validate?.(object, old)) ?? []),
  ];
}
