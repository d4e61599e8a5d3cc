import type { KindRef } from "../kinds/kind.ts";
import type { StatusError } from "../model/errors.ts";
import type { Ids } from "../model/ids.ts";
import type { User } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import { reconcilerPrefix } from "../model/users.ts";
import type { Reader } from "../registry/reader.ts";
import type { OnOutsideCall } from "./outside.ts";
import type { Trigger } from "./triggers.ts";
import type { Write } from "./writes.ts";

export interface KeyContext<Memo = unknown> {
  key: string;
  /** Milliseconds since the epoch. */
  now: number;
  ids: Ids;
  /** What this key's last plan left. */
  memo: Memo | undefined;
  /** How many objects one plan should write. Larger work sets `wakeAt: now`, unless its own writes bring it back. */
  slice: number;
  /** This key's last plan failed. */
  isRetry?: boolean;
  /** How far the clock has stepped back since `memo` was left. The key's timer has been moved by as much. */
  clockStepMs?: number;
}

export interface Plan<Memo = unknown> {
  /** They land together or not at all, except for those that are marked by `independently`. */
  writes?: Write[];
  /** What else must still hold when the writes land. */
  guards?: Guard[];
  /** Plan this key again at this time, if nothing triggers it sooner. */
  wakeAt?: number;
  /** Other keys of this reconciler to plan next. */
  wake?: string[];
  /** Small JSON for the next plan of this key. Leaving it out clears it. */
  memo?: Memo;
}

export interface Reconciler<Seen = unknown, Memo = unknown> {
  name: string;
  /** The source of its Events. Its name unless given. */
  component?: string;
  /** Its field manager. `kube-controller-manager` unless given, which tools such as Argo CD know by name. */
  manager?: string;
  /** A user's code, whose `observe` may wait for another system. */
  isForeign?: boolean;
  /** A built-in one whose `observe` may wait for another system. It says so first, by `onOutsideCall`. */
  callsOut?: boolean;
  /** Its timers only tidy up, and can wait until a cluster that sleeps is awake. */
  isHousekeeping?: boolean;
  /** What such a key does is caused by no change, not even by the one that last brought it up. */
  followsTimeAlone?(key: string): boolean;
  /** Told of what its code has thrown and of its refused writes, with the key if there is one. */
  onFailure?(error: unknown, key?: string): void;
  triggers: Trigger[];
  /** It has no work while no object of this kind exists. Changes of other kinds then cost it no lookup and no pass. */
  idleWithout?: KindRef;
  /**
   * The object that a key stands for: a kind, whose refs are the keys, or a function from key to kind and ref.
   * A plan lands only if that object is unchanged, or still absent. A failure is reported on it.
   */
  subject?: KindRef | ((key: string) => [kind: KindRef, name: string] | undefined);
  /** Whose turn a key takes. Unless given, the subject's namespace, or else the key's text before a slash. */
  namespaceOf?(key: string): string;
  observe(read: Reader, key: string, context: KeyContext<Memo>, onOutsideCall: OnOutsideCall): Promise<Seen>;
  /** Pure. A settled key's plan changes nothing. */
  plan(seen: Seen, context: KeyContext<Memo>): Plan<Memo>;
  /**
   * What lands in place of a plan with refused writes, beside its independent ones. Unless given, it is a Warning Event.
   * The key backs off, unless this plan has a `wakeAt`. Those of its own writes that are refused are left out.
   */
  onRefusal?(seen: Seen, refusals: Refusals, context: KeyContext<Memo>): Plan<Memo>;
  /** For a key that stands for many namespaces: a plan without writes, so that the key need not wait for a webhook. */
  insteadOfWaiting?(seen: Seen, held: Write[], context: KeyContext<Memo>): Plan<Memo> | undefined;
}

export interface Refusal {
  write: Write;
  error: StatusError;
}

/** The first refusal of a plan, and the rest of what became of it. */
export interface Refusals extends Refusal {
  all: Refusal[];
  /** Its independent writes that land nevertheless. */
  kept: Write[];
}

export function defineReconciler<Seen, Memo = undefined>(reconciler: Reconciler<Seen, Memo>): Reconciler<Seen, Memo> {
  return reconciler;
}

export function subjectOf({ subject }: Reconciler, key: string): [kind: KindRef, name: string] | undefined {
  return typeof subject === "function" ? subject(key) : subject && [subject, key];
}

/** "" for the keys that belong to no namespace. */
export function namespaceOfKey(reconciler: Reconciler, key: string): string {
  if (reconciler.namespaceOf) return reconciler.namespaceOf(key);
  const [kind, name] = subjectOf(reconciler, key) ?? [];
  const text = kind?.namespaced && name ? name : key;
  return text.slice(0, Math.max(0, text.indexOf("/")));
}

export const controllerManager = "kube-controller-manager";

export function managerOf({ manager = controllerManager }: Reconciler): string {
  return manager;
}

export function reconcilerUser(name: string): User {
  return { username: reconcilerPrefix + name, groups: ["system:masters", "system:authenticated"] };
}
