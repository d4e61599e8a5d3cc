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

export interface Chain {
  explains: "creation" | "change" | "deletion";
  /** Causes before their effects. `hidden` stands for one or more changes to objects that the caller may not read. */
  steps: (Step | { hidden: true })[];
  /** Why nothing comes before the first step. */
  origin: "request" | "pruned" | "unrecorded" | "limit";
}

interface Reply {
  object: ObjectName;
  /** The time of the oldest change that the cluster has kept. */
  keptSince: string;
}

export interface WhyReply extends Reply {
  chains: Chain[];
}

export interface Revision extends Step {
  before?: KubeObject;
  after?: KubeObject;
}

export interface HistoryReply extends Reply {
  /** Newest first. An empty page is the last. */
  revisions: Revision[];
}

/** A change that led to another, or followed from it. */
export interface Link extends Step {
  /** As in a timeline's lane. */
  key: string;
  /** `possible` is for one of several changes that reached a reconciler together. */
  basis: "recorded" | "possible" | "inferred";
}

export interface ChangeReply extends Revision {
  key: string;
  causes: Link[];
  effects: Link[];
  /** Set if there are further effects, past what one request may read. */
  hasMoreEffects?: boolean;
}
