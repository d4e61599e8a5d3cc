import type { Diagnosis, ObjectName, Writer } from "./history-replies.ts";

export type { Diagnosis, Finding } from "./history-replies.ts";

/** What the API answers about the present. docs/debugging.md describes it to other clients. */

/** Takes `namespace`. Without one, it covers all that the user may get. */
export const statusPath = "/rowplane/v1/status";

export interface Stuck {
  /** As in a timeline's lane. */
  key: string;
  object: ObjectName;
  diagnosis: Diagnosis;
  /** If it stands for others of the same owner too: how many they are in all. */
  count?: number;
}

/** An object that is rewritten without end. */
export interface Loop {
  key: string;
  object: ObjectName;
  /** In a `fight`, writers undo each other's field. `recreate` is an object that is deleted and made again and again. */
  type: "rewrite" | "fight" | "recreate";
  writers: Writer[];
  fields: string[];
  /** In a `recreate`, set if it is not the object that comes and goes, but its dependents of this kind. */
  dependents?: string;
  /** How many of its writes were read, and the time of the first of those. The loop may be older. */
  writes: number;
  since: string;
}

export interface KindCount {
  kind: string;
  count: number;
  /** Counting stopped there. */
  isMore?: boolean;
}

export interface LaggingReconciler {
  name: string;
  lagSeconds: number;
  failingKeys: number;
}

export interface StatusReply {
  /** By the cluster's clock. */
  time: string;
  namespace?: string;
  /** As `/readyz` tells everyone. */
  health: { isHalted: boolean; stuckReconcilers: string[] };
  /** Only for a user who may get `/metrics`. */
  cluster?: { databaseBytes: number; watches: number; lagging: LaggingReconciler[] };
  /** The kinds that the user may get, most numerous first, without Events. */
  objects: KindCount[];
  stuck: Stuck[];
  loops: Loop[];
  /** The lists for which there was more to look at than one request may read. */
  cutShort: ("stuck" | "loops")[];
}

export type Problems = Pick<StatusReply, "stuck" | "loops" | "cutShort">;

/** Also those of a namespace that is gone, which has a story but no status. */
export const noProblems: Problems = { stuck: [], loops: [], cutShort: [] };
