import type { Origin } from "../access/gate.ts";
import type { Kind } from "../kinds/kind.ts";
import type { StatusError } from "../model/errors.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo, ResourceInfo } from "../model/request-info.ts";
import type { Tail } from "../registry/feed.ts";
import type { Reads } from "../registry/read-batcher.ts";
import type { Services } from "../registry/services.ts";
import type { Share, TakeTurn } from "../registry/shares.ts";
import type { Sharing } from "../registry/sharing.ts";
import type { Runner } from "../runner/runner.ts";
import type { StructSchema } from "../schema/schema.ts";
import type { AuditRecord } from "./audit.ts";

/** What a host tells the API about one request. */
export interface Connection extends Origin {
  /** Replaces the cluster's own feed as the source of news for a watch. */
  tail?: Tail;
  /** A watch ends cleanly once this says so. */
  isSpent?(): boolean;
  /** The host's own handle on the request, for actions that the host supplies. */
  native?: unknown;
  /** The address that has connected. */
  peerAddress?: string;
  /** From a host that takes long headers. */
  headerLength?: number;
  /** From a host whose requests share one thread. */
  takeTurn?: TakeTurn;
  /** From a host that holds watches while the cluster sleeps. A watch calls the result once it has ended. */
  onParkable?(park: () => void): () => void;
  /** Resolves once the watches that such a host holds are open here again. */
  resumeWatches?(): Promise<void>;
  /** What the client has put before each path, and the host has taken off. */
  basePath?: string;
  /** Cuts the connection. */
  hangUp?(): void;
  /** From a host where the process that answers is not the whole cluster. */
  platform?: {
    databaseBytes(): Promise<number>;
    coordinationMetrics(): Promise<string>;
    runner: Pick<Runner, "health">;
  };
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
  /** It may have answers that were read while the request was authorized. */
  reads: Reads;
  share: Share;
  /** Becomes a `Warning` header, on an error too. */
  warn(message: string): void;
  /** Absent without an audit log. */
  audit?: AuditRecord;
  /** Throws if the user has lost the right to this request since it began. */
  reauthorize(): Promise<unknown>;
  /** A watch hands over the means to end it, with an error if one is given, and calls the result once it has ended. */
  onWatch?(end: (error?: StatusError) => void): () => void;
}

/** Stands between an authorized request and its handler. */
export type Interceptor = (call: Call, answer: (call: Call) => Promise<Response>) => Promise<Response>;

/** A subresource, or a whole kind, that does something other than read and write its object. */
export interface Action {
  /** The resource that it belongs to: `pods`, `tokenreviews.authentication.k8s.io`. */
  resource: string;
  subresource?: string;
  verbs: string[];
  /** What it takes and returns, for discovery and OpenAPI. The resource's own kind unless given. */
  body?: { apiVersion: string; kind: string; schema?: StructSchema };
  /** It answers in a form of its own choice, such as a stream or a table, and not just with an object in JSON. */
  streams?: boolean;
  handle(call: Call): Promise<Response>;
}

export interface ApiEnv {
  Bindings: Connection;
  Variables: {
    user: User;
    info: RequestInfo;
    query: URLSearchParams;
    services: Services;
    sharing: Sharing | undefined;
    share?: Share;
    audit?: AuditRecord;
    /** An aggregated API answers, and chooses the encoding itself. */
    isAggregated?: boolean;
  };
}
