import type { ObjectName, Writer } from "./history-replies.ts";

/** What the API answers about all objects at once, without their bodies. docs/history.md describes it to other clients. */

/** Takes `namespace`, `limit`, and `before=REVISION` for older changes or `after=REVISION` for newer ones. */
export const timelinePath = "/rowplane/v1/timeline";
/** Takes `namespace` and `continue`. */
export const presentPath = "/rowplane/v1/timeline/objects";

/** `good` is as it should be, `busy` on its way, `bad` at fault, and `done` finished. */
export type Tone = "good" | "busy" | "bad" | "done";

/** A tone and a few words, such as `bad:CrashLoopBackOff`. An object without a status has none. */
export type State = `${Tone}:${string}`;

/** All the objects that have had one name. */
export interface Lane extends ObjectName {
  /** `RESOURCE/NAMESPACE/NAME`, such as `deployments.apps/default/web`. `why` takes the resource as its `type`. */
  key: string;
  /** The key of its controller, or else of its first owner. A page of changes knows it for a creation or a deletion. */
  owner?: string;
}

/** One change. `lane` and `writer` are places in the lists of its page, and `state` is the one that it led to. */
export type Mark = [
  revision: number,
  atMs: number,
  lane: number,
  writer: number,
  verb: "create" | "update" | "delete",
  state: State | null,
];

/** It leaves out Leases and Events, and all that the user may not get. */
export interface TimelineReply {
  /** By the cluster's clock. */
  nowMs: number;
  head: number;
  keptSince: string;
  lanes: Lane[];
  writers: Writer[];
  /** Oldest first. A page can be empty and still have a `next`. */
  marks: Mark[];
  /** The `before` or `after` of the next page in the same direction. Absent once that end is reached. */
  next?: number;
}

export interface PresentLane extends Lane {
  revision: number;
  createdMs: number;
  state?: State;
}

export interface PresentReply {
  lanes: PresentLane[];
  continue?: string;
}
