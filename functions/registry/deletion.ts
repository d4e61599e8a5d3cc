import type { Kind } from "../kinds/kind.ts";
import { timestamp } from "../model/clock.ts";
import { conflict } from "../model/errors.ts";
import { foregroundFinalizer, orphanFinalizer } from "../model/finalizers.ts";
import { clone, extended } from "../model/json.ts";
import { isDeleting, type KubeObject, type Metadata } from "../model/object.ts";
import type { DeleteOptions } from "./admission.ts";

const propagationFinalizers: Record<string, string | undefined> = {
  Orphan: orphanFinalizer,
  Foreground: foregroundFinalizer,
};

export function checkPreconditions(kind: Kind, { metadata }: KubeObject, wanted: DeleteOptions["preconditions"]): void {
  for (const [field, label, hint] of [
    ["uid", "UID", "deleted and then recreated"],
    ["resourceVersion", "ResourceVersion", "modified"],
  ] as const) {
    if (wanted?.[field] === undefined || wanted[field] === metadata[field]) continue;
    const why = `the ${label} in the precondition (${wanted[field]}) does not match the ${label} in record (${metadata[field]}). The object might have been ${hint}`;
    throw conflict({ ...kind, plural: kind.kind }, metadata.name, why);
  }
}

/** Its deletion has started, and nothing keeps it any longer. */
export function isReleased(kind: Kind, object: KubeObject): boolean {
  const { finalizers, deletionGracePeriodSeconds } = object.metadata;
  return isDeleting(object) && !finalizers?.length && !deletionGracePeriodSeconds && !kind.deletion?.isHeld?.(object);
}

/** A request's policy wins over the finalizer that the object has, and that wins over the kind's default. */
function finalizersFor(kind: Kind, { finalizers = [] }: Metadata, { propagationPolicy }: DeleteOptions): string[] {
  const others = finalizers.filter((name) => name !== orphanFinalizer && name !== foregroundFinalizer);
  if (!propagationPolicy && others.length < finalizers.length) return finalizers;
  const wanted = propagationFinalizers[propagationPolicy ?? kind.deletion?.defaultPropagation ?? "Background"];
  if (!wanted) return others;
  return finalizers.includes(wanted) ? finalizers : [...others, wanted];
}

/** The object after a delete request. Asking again can only shorten its grace period. */
export function markForDeletion(kind: Kind, old: KubeObject, options: DeleteOptions, nowMs: number): KubeObject {
  const asked = options.gracePeriodSeconds;
  const requested = asked !== undefined && asked < 0 ? 1 : asked;
  const { creationTimestamp, deletionTimestamp, deletionGracePeriodSeconds: running = 0, generation } = old.metadata;
  if (deletionTimestamp && running > 0 && (requested === undefined || requested >= running)) return old;

  const object =
    deletionTimestamp || !kind.deletion?.begin ? extended(old, { metadata: extended(old.metadata) }) : clone(old);
  const { metadata } = object;
  const finalizers = finalizersFor(kind, metadata, options);
  metadata.finalizers = finalizers.length > 0 ? finalizers : undefined;
  if (deletionTimestamp && running === 0) return object;

  const seconds = deletionTimestamp ? (requested ?? 0) : (kind.deletion?.gracePeriod?.(old, requested) ?? 0);
  const beganMs = deletionTimestamp ? Date.parse(deletionTimestamp) - running * 1000 : nowMs;
  // A period that ran past the last time that can be written no longer tells when it began.
  const startMs = beganMs < Date.parse(creationTimestamp ?? "") ? nowMs : Math.min(nowMs, beganMs);
  metadata.deletionGracePeriodSeconds = seconds;
  metadata.deletionTimestamp = timestamp(startMs + seconds * 1000);
  if (!deletionTimestamp) {
    if (generation) metadata.generation = generation + 1;
    kind.deletion?.begin?.(object, nowMs);
  }
  return object;
}
