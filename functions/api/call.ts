import type { Kind } from "../kinds/kind.ts";
import type { User } from "../model/object.ts";
import type { ResourceInfo } from "../model/request-info.ts";
import type { Tail } from "../registry/feed.ts";
import type { Services } from "../registry/services.ts";
import type { Sharing } from "../registry/sharing.ts";
import type { StructSchema } from "../schema/schema.ts";

/** What a host tells the API about one request. */
export interface Connection {
  /** Replaces the cluster's own feed as the source of news for a watch. */
  tail?: Tail;
  /** The tail makes up for lost news within a minute, so a watch reads the log only for its bookmarks. */
  tailCatchesUp?: boolean;
  /** A watch ends cleanly once this says so. */
  isSpent?(): boolean;
  /** The host's own handle on the request, for actions that the host supplies. */
  native?: unknown;
  /** In lower case, from a host that can list them faster than `Headers` does. */
  headerNames?: string[];
  /** For `/metrics`, on a host where the process that answers is not the whole cluster. */
  platform?: { databaseBytes(): Promise<number>; coordinationMetrics(): Promise<string> };
}

/** One authorized request for a resource. */
export interface Call extends ResourceInfo {
  verb: string;
  kind: Kind;
  request: Request;
  query: URLSearchParams;
  user: User;
  services: Services;
  connection: Connection;
  tail: Tail;
  sharing: Sharing | undefined;
  /** Becomes a `Warning` header, on an error too. */
  warn(message: string): void;
  /** Throws if the user has lost the right to this request since it began. */
  reauthorize(): Promise<unknown>;
}

/** A subresource, or a whole kind, that does something other than read and write its object. */
export interface Action {
  /** The resource that it belongs to: `pods`, `tokenreviews.authentication.k8s.io`. */
  resource: string;
  subresource?: string;
  verbs: string[];
  /** What it takes and returns, for discovery and OpenAPI. The resource's own kind unless given. */
  body?: { apiVersion: string; kind: string; schema?: StructSchema };
  handle(call: Call): Promise<Response>;
}
