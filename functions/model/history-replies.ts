import type { KubeObject } from "./object.ts";

/** What the API answers about an object's past. docs/history.md describes it to other clients. */

export const whyPath = "/rowplane/v1/why";
export const historyPath = "/rowplane/v1/history";
/** Takes `revision`. */
export const changePath = "/rowplane/v1/change";

export interface ObjectName {
  kind: string;
  namespace?: string;
  name: string;
}

export interface Writer {
  /** A user's name, or `system:reconciler:NAME`. */
  actor: string;
  /** The request's field manager, or else the program in its user agent. */
  manager?: string;
}

/** One change, in words. */
export interface Step extends Writer {
  revision: number;
  time: string;
  object: ObjectName;
  /** Such as `scaled`. The object's name follows it, and then `detail`. */
  action: string;
  detail?: string;
}

/** Stands for one or more changes to objects that the caller may not read. */
export interface Hidden {
  hidden: true;
  /** In a chain, if it is not certain that they follow from the step before. */
  basis?: Exclude<Basis, "recorded">;
}

/** How it is known that one change led to another. `possible` is for several that reached a reconciler together. */
export type Basis = "recorded" | "possible" | "inferred";

export interface ChainStep extends Step {
  /** How it follows from the step before. */
  basis?: Basis;
  /** The other changes that may have led to it, in place of the step before. */
  rivals?: (Step | Hidden)[];
  /** How many more rivals there were. */
  unlisted?: number;
}

export interface Chain {
  explains: "creation" | "change" | "deletion" | "field";
  /** Causes before their effects. */
  steps: (ChainStep | Hidden)[];
  /** Why nothing comes before the first step. */
  origin: "request" | "pruned" | "unrecorded" | "limit";
}

export interface FieldAnswer {
  path: string;
  /** Absent if the field is unset. */
  value?: unknown;
  /** Before its last change. */
  was?: unknown;
  /** The field managers that own it. */
  managers: string[];
}

/** One link on the way from an object down to what holds it up. */
export interface Finding {
  object: ObjectName;
  /** It follows the object's kind and name, as in `has 1 of 3 pods available`. */
  problem: string;
  /** The change behind it, such as the one that added a finalizer. */
  since?: Step;
}

/** Why an object is not as it should be. */
export interface Diagnosis {
  /** For programs, such as `Unschedulable`. It describes the last finding. */
  reason: string;
  /** From the object that was asked about down to the cause. `hidden` stands for what the user may not read. */
  findings: (Finding | Hidden)[];
  /** What to do about it. */
  next: string;
}

export interface WhyReply {
  object: ObjectName;
  /** The time of the oldest change that the cluster has kept. */
  keptSince: string;
  /** Absent if the object is gone or as it should be, or if a field was asked about. */
  diagnosis?: Diagnosis;
  chains: Chain[];
  /** If a field was asked about. */
  field?: FieldAnswer;
}

export interface Revision extends Step {
  before?: KubeObject;
  after?: KubeObject;
}

export interface KeyedRevision extends Revision {
  /** As in a timeline's lane. */
  key: string;
  /** If they were asked for. The likeliest comes first. */
  causes?: { revision: number; basis: Basis }[];
}

export interface HistoryReply {
  /** If one object was asked about. */
  object?: ObjectName;
  keptSince: string;
  head: number;
  /** Nearest first: newest first, unless `after` was given. A page can be empty and still have a `next`. */
  revisions: KeyedRevision[];
  /** The `before` or `after` of the next page. Absent at the end. */
  next?: number;
}

/** A change that led to another, or followed from it. */
export interface Link extends Step {
  /** As in a timeline's lane. */
  key: string;
  basis: Basis;
}

export interface ChangeReply extends Revision {
  key: string;
  causes: Link[];
  effects: Link[];
  /** Set if there are further effects, past what one request may read. */
  hasMoreEffects?: boolean;
}
