import type { Kind, Propagation } from "../kinds/kind.ts";
import type { Ids } from "../model/ids.ts";
import type { KubeObject, User } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import type { Reader } from "./reader.ts";

export interface DeleteOptions {
  gracePeriodSeconds?: number;
  propagationPolicy?: Propagation;
  preconditions?: { uid?: string; resourceVersion?: string };
}

/** Who writes, and with what. One is shared by the writes of a request's attempt or of a reconciler's run. */
export interface WriteContext {
  user: User;
  /** The name under which fields are owned. */
  manager: string;
  /** Remembers its answers. */
  read: Reader;
  ids: Ids;
  nowMs: number;
  dryRun?: boolean;
  warn(message: string): void;
  /** A step calls this before it waits for another system, so that a reconciler's run can go on without the write. */
  onOutsideCall?(): void;
}

export interface AdmissionRequest<T extends KubeObject = KubeObject> {
  verb: "create" | "update" | "delete";
  kind: Kind;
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
  /** Set by a step that might decide otherwise for the same object under another generated name. */
  dependsOnName?: boolean;
  context: WriteContext;
  /** Conditions for the write to land. A step adds those that its decision rests on. */
  guards: Guard[];
}

/** Part of the write pipeline that may read other objects. A step refuses by throwing a `StatusError`. */
export interface AdmissionStep<T extends KubeObject = KubeObject> {
  name: string;
  applies(request: AdmissionRequest): boolean;
  /** Starts a read that nearly every write needs, so that it travels with the request's first. */
  readAhead?(read: Reader): Promise<unknown>;
  /** Changes `request.object` in place, keeping it normalized and defaulted, or replaces it with any value. */
  mutate?(request: AdmissionRequest<T>): void | Promise<void>;
  /** Runs after every `mutate` and after the kind's `prepare`, when the name is known: for allocations. */
  complete?(request: AdmissionRequest<T>): void | Promise<void>;
  /** Runs last, on a valid object. */
  validate?(request: AdmissionRequest<T>): void | Promise<void>;
}
