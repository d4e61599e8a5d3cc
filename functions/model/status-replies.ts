import type { ObjectName, Step, Writer } from "./history-replies.ts";

/** What the API answers about the present. docs/debugging.md describes it to other clients. */

/** Takes `namespace`. */
export const statusPath = "/rowplane/v1/status";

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
  findings: (Finding | { hidden: true })[];
  /** What to do about it. */
  next: string;
}

export interface Stuck {
  /** As in a timeline's lane. */
  key: string;
  object: ObjectName;
  diagnosis: Diagnosis;
}

/** An object that is rewritten without end. */
export interface Loop {
  key: string;
  object: ObjectName;
  /** In a `fight`, writers undo each other's field. */
  type: "rewrite" | "fight";
  writers: Writer[];
  fields: string[];
  writes: number;
  since: string;
}

export interface StatusReply {
  stuck: Stuck[];
  loops: Loop[];
}
