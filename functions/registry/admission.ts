import type { Index } from "../kinds/derive.ts";
import type { Kind, KindRef, Propagation } from "../kinds/kind.ts";
import type { StatusError } from "../model/errors.ts";
import type { Ids } from "../model/ids.ts";
import type { KubeObject, User } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import type { Reader } from "./reader.ts";

export interface DeleteOptions {
  gracePeriodSeconds?: number;
  propagationPolicy?: Propagation;
  preconditions?: { uid?: string; resourceVersion?: string };
}

/** Who writes, and with what. One is shared by the writes of a batch. */
export interface WriteContext {
  user: User;
  /** The name under which fields are owned. */
  manager: string;
  /** Remembers its answers. */
  read: Reader;
  ids: Ids;
  nowMs: number;
  dryRun?: boolean;
  /** The write carries out an action, such as an eviction. Webhooks and policies have seen that action in its place. */
  followsAction?: boolean;
  warn(message: string): void;
  /** Annotates the request's audit event; a key keeps its first value. Absent if there is no event, as for a reconciler. */
  audit?(key: string, value: string): void;
  /** Whether the indexes are being rebuilt. Until that ends, stored objects may be missing from a new one. */
  isRebuilding(): Promise<boolean>;
  /** A step calls this before it waits for another system. In a reconciler's run it throws, and the write is made beside the run. */
  onOutsideCall?(): void;
}

/** Says that a write raises a sum of tallies, which must stay within a limit however many writes race. */
export interface Charge {
  /** The same for all charges on one sum. */
  sumId: string;
  /** The sum as it was read. */
  used: number;
  amount: number;
  limit: number;
  /** Holds while the sum is at most this. */
  guard(max: number): Guard;
  /** The refusal if it does not fit. `used` includes the earlier writes of its batch, and `addedTo` tells what they add to any sum. */
  refuse(used: number, addedTo: (sumId: string) => number): StatusError;
}

export type WriteVerb = "create" | "update" | "delete";

/** An action posts an object that is not stored, such as an Eviction, or connects with options, such as those of `exec`. */
export type ActionVerb = "post" | "connect";

export interface AdmissionRequest<T extends KubeObject = KubeObject> {
  verb: WriteVerb | ActionVerb;
  kind: Kind;
  /** For an action, the kind of `object`. The options of a connection have no `metadata`. */
  body?: Kind;
  subresource?: string;
  namespace: string;
  /** Empty while a name is still to be generated. */
  name: string;
  /** For a delete, the object as it stands, which must not be changed. */
  object: T;
  old?: T;
  deleteOptions?: DeleteOptions;
  /** A create that was asked for as an update or a patch. */
  viaUpdate?: boolean;
  context: WriteContext;
  /** Conditions for the write to land. A step adds those that its decision rests on. */
  guards: Guard[];
  /** A step adds these in `validate`. */
  charges: Charge[];
}

/** Writes that a step sees. */
export interface Match {
  /** Each in every version that shares its storage, and in the form of the version that is written. */
  kinds: KindRef[] | "*";
  verbs: (WriteVerb | ActionVerb)[];
  /** Only the object itself unless given. In a list, "" stands for the object itself. */
  subresources?: string[] | "*";
}

export const everyWrite: Match = { kinds: "*", verbs: ["create", "update", "delete"], subresources: "*" };
export const everyAction: Match = { kinds: "*", verbs: ["post", "connect"], subresources: "*" };

/** Bulk work takes a shortcut only if every step that sees the write allows it. */
export interface Shortcuts<T extends KubeObject = KubeObject> {
  /**
   * The step would do the same to a copy that differs only in its UID and the random letters of its name. One of a
   * ReplicaSet's new pods is then admitted for all. A function is asked before each of the step's phases.
   */
  replicas?: boolean | { ask(request: AdmissionRequest<T>): boolean | Promise<boolean> }["ask"];
  /** In a write to a subresource, the step changes nothing outside `status` in place. Only `status` is then copied. */
  statusCopy?: boolean;
}

export const everyShortcut: Shortcuts = { replicas: true, statusCopy: true };

/** Part of the write pipeline that may read other objects. A step refuses by throwing a `StatusError`. */
export interface AdmissionStep<T extends KubeObject = KubeObject> {
  name: string;
  sees: Match[];
  /** None unless given, which is always right and only slower. */
  shortcuts?: Shortcuts<T>;
  /** The terms and tallies that it reads. */
  indexes?: Index[];
  /** Starts a read that nearly every write which it sees needs, so that it travels with that write's first. */
  readAhead?(read: Reader, namespace: string, kind: Kind, verb: AdmissionRequest["verb"]): Promise<unknown> | undefined;
  /** Changes `request.object` in place, keeping it normalized and defaulted, or replaces it with any value. */
  mutate?(request: AdmissionRequest<T>): void | Promise<void>;
  /** Runs after every `mutate` and after the kind's `prepare`, when the name is known: for allocations. Not for a delete. */
  complete?(request: AdmissionRequest<T>): void | Promise<void>;
  /** Runs last, on a valid object, which it must not change. */
  validate?(request: AdmissionRequest<T>): void | Promise<void>;
}
