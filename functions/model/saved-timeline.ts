import type { KeyedRevision, WhyReply } from "./history-replies.ts";
import type { Problems } from "./status-replies.ts";
import type { PresentLane, TimelineReply } from "./timeline-replies.ts";

/** What the timeline's page is given besides its script. */

/** Where the server of `rowplane ui` names its cluster. */
export const aboutPath = "/about";
/** The element of an exported page that holds its `SavedTimeline`, as JSON in gzip in base64. */
export const savedElementId = "saved";

export interface About {
  /** The cluster's address, or the test that it served. */
  title: string;
}

export interface SavedChange extends Omit<KeyedRevision, "before" | "after"> {
  /** Places in `bodies`. */
  before?: number;
  after?: number;
}

export interface SavedTimeline extends About {
  savedAt: string;
  /** Sentences on what the limits have left out. */
  omissions: string[];
  /** Newest first. */
  pages: TimelineReply[];
  present: PresentLane[];
  status: Problems;
  changes: SavedChange[];
  /** Objects as JSON text. One change's `after` is the next one's `before`, and is kept once. */
  bodies: string[];
  whys: [key: string, reply: WhyReply][];
}
