import type { Kind } from "../kinds/kind.ts";
import { StatusError } from "../model/errors.ts";
import { objectKey } from "../model/keys.ts";
import type { Draft, KubeObject, User } from "../model/object.ts";
import { BatchBuilder } from "./batch.ts";
import type { Operation } from "./pipeline.ts";
import { Reader } from "./reader.ts";
import type { Services } from "./services.ts";
import { type Author, send, submit } from "./submit.ts";

/** An object that the cluster makes for itself when it is missing. */
export interface SystemObject {
  kind: Kind;
  object: Draft<KubeObject>;
  /** For one that follows the settings in fields that are immutable: it is replaced when this says no. */
  isCurrent?(existing: KubeObject): boolean;
  /** It is small, is allocated nothing and is never replaced, so it can share a batch with its like. */
  isPlain?: boolean;
}

export function systemObject<T extends KubeObject>(
  kind: Kind<T>,
  object: NoInfer<Draft<T>>,
  isCurrent?: (existing: NoInfer<T>) => boolean,
): SystemObject {
  return { kind, object: object as Draft<KubeObject>, isCurrent };
}

export function plainObject<T extends KubeObject>(kind: Kind<T>, object: NoInfer<Draft<T>>): SystemObject {
  return { ...systemObject(kind, object), isPlain: true };
}

export const systemUser: User = { username: "system:apiserver", groups: ["system:masters", "system:authenticated"] };
export const systemAuthor: Author = { user: systemUser, manager: "kube-apiserver", warn() {} };

const lostRaces = ["AlreadyExists", "Conflict", "NotFound"];

async function isInOrder(read: Reader, { kind, object, isCurrent }: SystemObject): Promise<boolean> {
  const key = objectKey(kind.resource, object.metadata?.namespace, object.metadata?.name ?? "");
  if (!isCurrent) return (await read.summaryAt(key)) !== undefined;
  const existing = await read.current(key);
  return existing !== undefined && isCurrent(existing.stored.object);
}

async function ensureObject(
  services: Services,
  read: Reader,
  { kind, object, isCurrent }: SystemObject,
): Promise<void> {
  const { namespace = "", name = "" } = object.metadata ?? {};
  const key = objectKey(kind.resource, namespace, name);
  const write = (target: string, operation: Operation): Promise<unknown> =>
    submit(services, { kind, namespace, name: target }, operation, systemAuthor).catch((error) => {
      if (!(error instanceof StatusError && lostRaces.includes(error.reason))) throw error;
    });

  const existing = isCurrent && (await read.current(key))?.stored.object;
  if (existing) {
    if (isCurrent(existing)) return;
    await write(name, { verb: "delete", options: { preconditions: { uid: existing.metadata.uid } } });
  }
  await write("", { verb: "create", object }).catch(async (error) => {
    // A racing caller's copy may hold what this one asks for, such as its cluster IP.
    if (!(error instanceof StatusError && (await read.summaryAt(key)))) throw error;
  });
}

/**
 * Creates them in one batch, which a new cluster's many roles need in order to start quickly. Any that is
 * refused or meets a conflict is left to `ensureObject`, which also reports why.
 */
async function createTogether(services: Services, wanted: SystemObject[]): Promise<SystemObject[]> {
  if (wanted.length === 0) return [];
  const batch = new BatchBuilder(services, systemAuthor);
  const { read, ids } = batch.context;
  const left: SystemObject[] = [];
  let added = 0;
  async function add(each: SystemObject): Promise<void> {
    const { kind, object } = each;
    const namespace = object.metadata?.namespace ?? "";
    const write = await batch
      .admit({ kind, namespace, name: "" }, undefined, { verb: "create", object })
      .catch(() => {});
    if (write && batch.tryAdd({ writes: [write] })) added++;
    else left.push(each);
  }
  const [head] = await Promise.all([read.head(), ...wanted.map(add)]);
  return added === 0 || (await send(services, batch.build(ids.uid()), head)) ? left : wanted;
}

/** Creates those that are missing or out of date, cluster-wide ones first. Several callers may race. */
export async function ensureObjects(services: Services, wanted: SystemObject[]): Promise<void> {
  const read = new Reader(services.store, services.catalog);
  const inOrder = await Promise.all(wanted.map((each) => isInOrder(read, each)));
  for (const namespaced of [false, true]) {
    const group = wanted.filter(({ kind }, at) => kind.namespaced === namespaced && !inOrder[at]);
    const left = await createTogether(
      services,
      group.filter(({ isPlain }) => isPlain),
    );
    const singly = [...left, ...group.filter(({ isPlain }) => !isPlain)];
    await Promise.all(singly.map((each) => ensureObject(services, read, each)));
  }
}
