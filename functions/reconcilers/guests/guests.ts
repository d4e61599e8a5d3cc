import { Secret } from "../../kinds/core/secret.ts";
import {
  GuestCluster,
  type GuestFailure,
  kubeconfigSecretName,
  longestUseStepMs,
  outsideWindow,
  restoringAnnotation,
  storageFinalizer,
  useStepMs,
} from "../../kinds/rowplane/guest-cluster.ts";
import { timestamp } from "../../model/clock.ts";
import { findCondition, setCondition } from "../../model/conditions.ts";
import { parseDuration } from "../../model/duration.ts";
import { encoded } from "../../model/encodings.ts";
import type { GuestName } from "../../model/guests.ts";
import { controllerOf, isDeleting } from "../../model/object.ts";
import { newSecrets } from "../../model/settings.ts";
import { type Reader, ref } from "../../registry/reader.ts";
import type { OnOutsideCall } from "../../runner/outside.ts";
import { defineReconciler, type Plan, type Reconciler } from "../../runner/reconciler.ts";
import { type Keys, on } from "../../runner/triggers.ts";
import { create, remove, update, updateStatus, type Write } from "../../runner/writes.ts";
import {
  type GuestRecord,
  guestAnnotation,
  idOf,
  idText,
  keysNamespace,
  keysRef,
  keysSecret,
  keysType,
  parseId,
  readGuest,
  recordFrom,
} from "./records.ts";

/** Keeps guests' storage. Each call may be repeated. */
export interface GuestHost {
  /** Changes whenever the guests' kubeconfigs do. */
  addresses: string;
  accessTo(guest: GuestName, adminToken: string): { server: string; kubeconfig: string };
  /** Why it can keep no guests, if that is so. */
  lack?: GuestFailure;
  /** From a host that must read its own address. The result stands in for these two members. */
  located?(read: Reader): Promise<Located>;
  /** Sees to it that the storage comes to exist, whole or not at all. The host reports the outcome on the guest's object. */
  make(guest: GuestRecord, parent: GuestRecord | undefined, onOutsideCall: OnOutsideCall): void | Promise<void>;
  /** Yields whether the storage is gone. */
  remove(uid: string, onOutsideCall: OnOutsideCall): Promise<boolean>;
}

type Located = Pick<GuestHost, "accessTo" | "lack">;

type Seen =
  | { state: "going"; guest?: GuestCluster; keys?: Secret; isRemoved: boolean }
  | { state: "keyless"; guest: GuestCluster }
  | { state: "kept"; record: GuestRecord; kubeconfig?: Secret; obstacle?: GuestFailure; located: Located };

export const guestsName = "guests";
/** A host's report brings the key back. These are for a report that is lost, and for storage that is still being made. */
const recheckMs = { making: 10_000, parent: 250, removal: 100 };
const suffix = kubeconfigSecretName("");

/** It is not ready, forked or taken for idle until its data is back. */
function restoreOf({ metadata }: GuestCluster): GuestFailure | undefined {
  const message = "it waits for its data; if that was cut off, run `rowplane restore` again";
  return metadata.annotations?.[restoringAnnotation] ? { reason: "Restoring", message } : undefined;
}

function keysOfSecret({ metadata: { namespace = "", name, annotations }, type }: Secret): Keys {
  if (namespace === keysNamespace && type === keysType) return [annotations?.[guestAnnotation] ?? ""];
  if (!name.endsWith(suffix)) return [];
  const owner = ref(namespace, name.slice(0, -suffix.length));
  const find = async (read: Reader): Promise<string[]> => {
    const guest = await read.summary(GuestCluster, owner);
    return guest ? [idText(idOf(guest))] : [];
  };
  return [{ id: owner, find }];
}

/** Has the host make the storage, unless something stands in the way. */
async function start(
  read: Reader,
  host: GuestHost,
  record: GuestRecord,
  onOutsideCall: OnOutsideCall,
): Promise<GuestFailure | undefined> {
  const { failure } = record.object.status ?? {};
  if (failure?.reason === outsideWindow) return failure;
  const from = restoreOf(record.object) ? undefined : record.object.spec.from?.name;
  const named = from ? await read.summary(GuestCluster, ref(record.namespace, from)) : undefined;
  if (from && (!named || isDeleting(named))) {
    return { reason: "ParentGone", message: `the guest ${from} was deleted before it was forked` };
  }
  const parent = named?.facts.isMade ? await readGuest(read, idOf(named)) : undefined;
  if (named && (!parent || restoreOf(parent.object)))
    return { reason: "WaitingForParent", message: `the guest ${from} does not exist yet` };
  await host.make(record, parent, onOutsideCall);
  return undefined;
}

/** Until `deleteAfterIdle` was changed, uses were recorded in steps that may have been longer. This allows for them, once. */
function lastUse({ metadata, status }: GuestCluster, now: number): string | undefined {
  const recorded = status?.lastUsedTime;
  if (!recorded || findCondition(status, "Ready")?.observedGeneration === metadata.generation) return recorded;
  const recordedMs = Date.parse(recorded);
  return timestamp(Math.max(recordedMs, Math.min(now, recordedMs + longestUseStepMs)));
}

function withReadiness(guest: GuestCluster, obstacle: GuestFailure | undefined, now: number, server?: string): Write {
  const ready = { type: "Ready", status: obstacle ? "False" : "True", reason: "Ready", message: "", ...obstacle };
  return updateStatus(GuestCluster, guest, (draft) => {
    draft.status = { ...draft.status, server, lastUsedTime: lastUse(guest, now) };
    setCondition(draft.status, { ...ready, observedGeneration: guest.metadata.generation }, now);
  });
}

function idleEndMs(guest: GuestCluster, now: number): number | undefined {
  const { metadata, spec, status } = guest;
  const idleMs = parseDuration(spec.deleteAfterIdle ?? "");
  const sinceMs = Date.parse(lastUse(guest, now) ?? status?.madeTime ?? metadata.creationTimestamp);
  // The last use may be a step later than the recorded one, which is in whole seconds.
  return idleMs === undefined ? undefined : sinceMs + useStepMs(spec) + 1000 + idleMs;
}

function planKept(
  { record, kubeconfig: found, obstacle, located }: Seen & { state: "kept" },
  now: number,
): Plan<undefined> {
  const { object: guest, namespace, name, uid } = record;
  const { madeTime, failure } = guest.status ?? {};
  const { server, kubeconfig } = located.accessTo(record, record.secrets.adminToken);
  if (!madeTime) {
    const why = obstacle ?? failure ?? restoreOf(guest);
    const parentMs = Math.max(recheckMs.parent, (now - Date.parse(guest.metadata.creationTimestamp)) / 10);
    const waitMs = obstacle ? obstacle.reason === "WaitingForParent" && Math.ceil(parentMs) : recheckMs.making;
    // A guest that is made in a moment costs no write for the meantime.
    return { writes: why ? [withReadiness(guest, why, now)] : [], wakeAt: waitMs ? now + waitMs : undefined };
  }
  const secretName = kubeconfigSecretName(name);
  const owner = found && controllerOf(found);
  // A Secret that an earlier guest of this name has left is taken over.
  if (
    found &&
    !(owner?.kind === GuestCluster.kind && owner.apiVersion === GuestCluster.apiVersion && owner.name === name)
  ) {
    const taken = { reason: "SecretTaken", message: `the Secret ${secretName} exists, and is not this guest's` };
    return { writes: [withReadiness(guest, taken, now, server)] };
  }
  const ownerReferences = [
    { apiVersion: GuestCluster.apiVersion, kind: GuestCluster.kind, name, uid, controller: true },
  ];
  const data = { value: encoded(kubeconfig, "base64") };
  const metadata = { namespace, name: secretName, labels: { "cluster.x-k8s.io/cluster-name": name }, ownerReferences };
  const secret = found
    ? update(Secret, found, (draft) => Object.assign(draft, { data, metadata: { ...draft.metadata, ownerReferences } }))
    : create(Secret, { metadata, type: "cluster.x-k8s.io/secret", data });
  return { writes: [secret, withReadiness(guest, located.lack ?? restoreOf(guest) ?? failure, now, server)] };
}

/** Gives each GuestCluster its keys, its storage and its kubeconfig, and takes them away again. A key is `NAMESPACE/NAME/UID`. */
export function guestClusters(host: GuestHost): Reconciler {
  return defineReconciler<Seen>({
    name: guestsName,
    callsOut: true,
    subject: (key) => [GuestCluster, key.slice(0, key.lastIndexOf("/"))],
    triggers: [on(GuestCluster, (guest) => [idText(idOf(guest))]), on(Secret, keysOfSecret)],
    async observe(read, key, _context, onOutsideCall) {
      const { namespace, name, uid } = parseId(key);
      const [named, keys, kubeconfig] = await Promise.all([
        read.get(GuestCluster, ref(namespace, name)),
        read.get(Secret, keysRef(uid)),
        read.get(Secret, ref(namespace, kubeconfigSecretName(name))),
      ]);
      const guest = named?.metadata.uid === uid ? named : undefined;
      // The keys come before the storage and go after it, so storage is found even if the finalizer was taken off.
      if (!guest || isDeleting(guest)) {
        const isMade = Boolean(guest?.status?.madeTime);
        const isRemoved = host.lack ? !isMade : (!keys && !isMade) || (await host.remove(uid, onOutsideCall));
        return { state: "going", guest, keys, isRemoved };
      }
      if (!keys) return { state: "keyless", guest };
      const record = recordFrom(guest, keys);
      const located = (await host.located?.(read)) ?? host;
      const obstacle = guest.status?.madeTime
        ? undefined
        : (located.lack ?? (await start(read, host, record, onOutsideCall)));
      return { state: "kept", record, kubeconfig, obstacle, located };
    },
    plan(seen, { key, now }) {
      if (seen.state === "going") {
        const { guest, keys, isRemoved } = seen;
        if (!isRemoved) return host.lack ? {} : { wakeAt: now + recheckMs.removal };
        const release = ({ metadata }: GuestCluster): void => {
          metadata.finalizers = metadata.finalizers?.filter((each) => each !== storageFinalizer);
        };
        return {
          writes: [...(keys ? [remove(Secret, keys)] : []), ...(guest ? [update(GuestCluster, guest, release)] : [])],
        };
      }
      if (seen.state === "keyless") {
        const { guest } = seen;
        const restore = restoreOf(guest);
        if (restore) return { writes: [withReadiness(guest, restore, now, guest.status?.server)] };
        if (!guest.status?.madeTime) return { writes: [create(Secret, keysSecret(parseId(key), newSecrets()))] };
        const message = `the Secret ${keysRef(guest.metadata.uid)} is gone: restore it from a backup of the root`;
        return { writes: [withReadiness(guest, { reason: "KeysMissing", message }, now, guest.status.server)] };
      }
      const { object: guest } = seen.record;
      const endMs = restoreOf(guest) ? undefined : idleEndMs(guest, now);
      if (endMs !== undefined && now >= endMs) return { writes: [remove(GuestCluster, guest)] };
      const plan = planKept(seen, now);
      return { ...plan, wakeAt: plan.wakeAt ?? endMs };
    },
    onRefusal(seen, { error }, { now }) {
      const guest = seen.state === "kept" ? seen.record.object : seen.guest;
      return {
        writes: guest && [
          withReadiness(guest, { reason: "Refused", message: error.message }, now, guest.status?.server),
        ],
      };
    },
  });
}
