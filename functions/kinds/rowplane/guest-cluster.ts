import { type Condition, findCondition } from "../../model/conditions.ts";
import { parseDuration } from "../../model/duration.ts";
import { hostSeparator } from "../../model/guests.ts";
import { dnsLabel } from "../../model/names.ts";
import { isDeleting, type KubeObject } from "../../model/object.ts";
import { type Schema, structNamed, structOf } from "../../schema/schema.ts";
import { ageColumn, since } from "../columns.ts";
import { type Kind, statusSubresource } from "../kind.ts";
import { checkUnchanged } from "../validation/common.ts";
import { errorsOf, type FieldPath } from "../validation/field-path.ts";

export interface GuestSpec {
  /** How many simulated nodes it starts with. */
  nodes?: number;
  /** The guest in the same namespace of which it is a fork: as it is now, or as it was at a revision or a time. */
  from?: { name: string; revision?: number | string; time?: string };
  clock?: "Real" | "Virtual";
  deleteAfterIdle?: string;
}

export interface GuestFailure {
  reason: string;
  message: string;
}

/** What the host that keeps a guest says about it. */
export interface GuestReport {
  /** Since when its storage exists. Storage that is missing after that is never made anew. */
  madeTime?: string;
  lastUsedTime?: string;
  sizeBytes?: number;
  failure?: GuestFailure;
}

/** A whole cluster inside this one, with a database, keys, users and controllers of its own. */
export interface GuestCluster extends KubeObject {
  spec: GuestSpec;
  status?: GuestReport & { server?: string; conditions?: (Condition & { observedGeneration?: number })[] };
}

export const storageFinalizer = "rowplane.dev/guest-storage";
/** `rowplane restore` supplies the keys and the data of a guest that has it. */
export const restoringAnnotation = "rowplane.dev/restoring";
/** The reason of a fork whose parent's watch window does not hold the wanted past. Trying again would not help. */
export const outsideWindow = "OutsideWindow";
const maxGuestNodes = 1000;

const text: Schema = { type: "string" };
const time: Schema = { type: "time" };

export function kubeconfigSecretName(guest: string): string {
  return `${guest}-kubeconfig`;
}

/** A revision, or else a time. */
export interface PastWanted {
  revision?: number;
  atMs?: number;
}

export function pastOf({ from }: GuestSpec): PastWanted | undefined {
  if (from?.revision !== undefined) return { revision: Number(from.revision) };
  return from?.time ? { atMs: Date.parse(from.time) } : undefined;
}

export const longestUseStepMs = 60_000;

/** `lastUsedTime` is written again only after so long, since each time is a write to the root. */
export function useStepMs({ deleteAfterIdle = "" }: GuestSpec): number {
  return Math.min(longestUseStepMs, (parseDuration(deleteAfterIdle) ?? Number.POSITIVE_INFINITY) / 10);
}

export function sizeText(bytes: number | undefined): string {
  return bytes === undefined ? "<none>" : `${(bytes / 1e6).toFixed(1)}MB`;
}

/** One word, for a table. */
export function stateOf(guest: GuestCluster): string {
  return isDeleting(guest) ? "Terminating" : (findCondition(guest.status, "Ready")?.reason ?? "Creating");
}

function checkSpec({ nodes = 0, from, clock, deleteAfterIdle }: GuestSpec, at: FieldPath): void {
  if (nodes < 0 || nodes > maxGuestNodes) at.invalid("nodes", nodes, `must be between 0 and ${maxGuestNodes}`);
  if (from && !from.name) at.required("from.name");
  if (from?.revision !== undefined && !/^[1-9]\d{0,14}$/.test(String(from.revision))) {
    at.invalid("from.revision", from.revision, "must be a resourceVersion of the parent");
  }
  if (from?.revision !== undefined && from.time) at.invalid("from.time", from.time, "may not be given with a revision");
  if (clock !== "Real" && clock !== "Virtual") at.invalid("clock", clock, 'must be "Real" or "Virtual"');
  if (deleteAfterIdle !== undefined && (parseDuration(deleteAfterIdle) ?? 0) < 1000) {
    at.invalid("deleteAfterIdle", deleteAfterIdle, "must be a duration of a second or more, such as 24h");
  }
}

export const GuestCluster: Kind<GuestCluster, { isMade: boolean; useStepMs: number }> = {
  group: "rowplane.dev",
  version: "v1",
  apiVersion: "rowplane.dev/v1",
  kind: "GuestCluster",
  plural: "guestclusters",
  singular: "guestcluster",
  shortNames: ["guest", "guests"],
  resource: "guestclusters.rowplane.dev",
  namespaced: true,
  verbs: ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"],
  schema: structOf({
    apiVersion: text,
    kind: text,
    metadata: structNamed("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"),
    spec: structOf(
      {
        nodes: { type: "int32" },
        from: structOf({ name: text, revision: { type: "intOrString" }, time }),
        clock: text,
        deleteAfterIdle: text,
      },
      ["from"],
    ),
    status: structOf(
      {
        server: text,
        madeTime: time,
        lastUsedTime: time,
        sizeBytes: { type: "int64" },
        failure: structOf({ reason: text, message: text }),
        conditions: {
          type: "list",
          items: structNamed("io.k8s.apimachinery.pkg.apis.meta.v1.Condition"),
          listType: "atomic",
        },
      },
      ["failure"],
    ),
  }),
  nameRule: (name, isPrefix) => [
    ...dnsLabel(name, isPrefix),
    ...(name.includes(hostSeparator) ? [`must not contain "${hostSeparator}"`] : []),
  ],
  subresources: { status: statusSubresource() },
  prepare(guest, old) {
    const { metadata } = guest;
    guest.spec = { ...guest.spec, clock: guest.spec?.clock || old?.spec.clock || "Real" };
    const { finalizers = [] } = metadata;
    if (!isDeleting(guest) && !finalizers.includes(storageFinalizer))
      metadata.finalizers = [...finalizers, storageFinalizer];
  },
  validate: ({ spec }, old) => [
    ...errorsOf(spec, "spec", checkSpec),
    ...(old ? checkUnchanged(spec.nodes ?? 0, old.spec.nodes ?? 0, "spec.nodes") : []),
    ...(old
      ? (["from", "clock"] as const).flatMap((name) => checkUnchanged(spec[name], old.spec[name], `spec.${name}`))
      : []),
  ],
  generation: ({ spec }) => spec,
  facts: ({ spec, status }) => ({ isMade: Boolean(status?.madeTime), useStepMs: useStepMs(spec ?? {}) }),
  columns: [
    { name: "Status", cell: stateOf },
    { name: "Clock", cell: ({ spec }) => spec.clock },
    { name: "Size", cell: ({ status }) => sizeText(status?.sizeBytes) },
    {
      name: "Last Used",
      cell: ({ status }, nowMs) => (status?.lastUsedTime ? since(status.lastUsedTime, nowMs) : "<never>"),
    },
    ageColumn,
    { name: "From", priority: 1, cell: ({ spec }) => spec.from?.name ?? "<none>" },
    { name: "Server", priority: 1, cell: ({ status }) => status?.server ?? "<none>" },
  ],
};
