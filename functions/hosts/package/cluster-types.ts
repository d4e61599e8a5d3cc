import type { AuditEvent } from "../../model/audit-event.ts";
import type { Fault, FaultReport, Rights } from "../../model/controls.ts";
import type { Draft } from "../../model/object.ts";
import type { OidcSettings } from "../../model/oidc-settings.ts";
import type { BuiltIn } from "./built-in-types.ts";
import type { Kind, ListOptions, Reconciler } from "./reconciler-types.ts";

export interface ClusterOptions {
  /** How many simulated nodes it has. None unless given. */
  nodes?: number;
  /** Secrets and ConfigMaps that simulated pods do not wait for, such as `secret/tls` or `configmap/shop/settings-*`. */
  assumeExists?: string[];
  /** Your own, which run beside the built-in ones. */
  reconcilers?: Reconciler[];
  /** Is told when one of them throws or has a write refused. Without it, the next `settle` throws that. */
  onFailure?(error: Error): void;
  /** Built-in reconcilers to switch off. `all` spares the one that finishes a CustomResourceDefinition's deletion. */
  disableReconcilers?: string[] | "all";
  /** When the virtual clock starts, or `real` for the machine's clock. 2025-01-01T00:00:00Z unless given. */
  clock?: Date | "real";
  /** The source of generated names and UIDs: a whole number below 2^31. 0 unless given. */
  seed?: number;
  /** An issuer whose ID tokens are accepted, by the machine's clock. */
  oidc?: OidcSettings;
  /** Disturbs requests at random, as a real cluster may: those of `users`, or everyone's but `apply`'s. */
  faults?: { seed: number; users?: string[] };
  /** Is given an audit event for each request but health checks. */
  audit?(event: AuditEvent): void;
}

export interface FixtureOptions extends ClusterOptions {
  /** A folder in which each test that fails leaves its cluster's timeline. */
  timelines?: string;
}

/** How any client reaches a cluster. */
export interface Listening {
  url: string;
  /** The kubeconfig's text. */
  kubeconfig: string;
  /** A file that holds it until the cluster is closed. */
  kubeconfigPath: string;
}

/** A built-in kind's name, or what `builtInKind` or `customKind` returns. */
type KindGiven = keyof BuiltIn | Kind;
type ObjectOf<Given> = Given extends keyof BuiltIn ? BuiltIn[Given] : Given extends Kind<infer T> ? T : never;

/** In a merge patch, `null` removes a field. */
type Patch<T> = T extends unknown[] ? Draft<T> : T extends object ? { [Key in keyof T]?: Patch<T[Key]> | null } : T;

/** A key is `namespace/name`, or a name in `default` or of a cluster-wide object. A refusal is thrown, with its `code`. */
export interface ObjectsApi {
  /** Yields `undefined` if there is no such object. */
  get<Given extends KindGiven>(kind: Given, key: string): Promise<ObjectOf<Given> | undefined>;
  list<Given extends KindGiven>(kind: Given, options?: ListOptions): Promise<ObjectOf<Given>[]>;
  /** A JSON merge patch, which replaces lists whole. Its `status` goes through the subresource. */
  patch<Given extends KindGiven>(kind: Given, key: string, patch: Patch<ObjectOf<Given>>): Promise<ObjectOf<Given>>;
  delete(
    kind: KindGiven,
    key: string,
    options?: { gracePeriodSeconds?: number; propagationPolicy?: "Background" | "Foreground" | "Orphan" },
  ): Promise<void>;
  /** What `rowplane why` prints: what holds an object up and what led to it, or who last set a `field`. */
  why(kind: KindGiven, key: string, options?: { field?: string }): Promise<string>;
}

/** A cluster in this process's memory. Its reconcilers run in `settle`, `advance` and `waitFor`, or while it listens. */
export interface Cluster extends ObjectsApi {
  /** Takes a path or a URL. Unless the request has its own, it sends the admin token, and the content type of JSON or of a patch in it. */
  fetch(input: string | URL | Request, init?: RequestInit): Promise<Response>;
  /** Applies YAML or JSON text, an object or a list of objects on the server's side, status included. It throws at the first refusal. */
  apply(manifests: string | object): Promise<void>;
  /** Runs the reconcilers until none has work at the present time. It throws if that never comes, or if one of yours has failed. */
  settle(): Promise<void>;
  /** Moves the virtual clock on by a duration such as `90s` or `1h30m`, settling at each timer on the way. */
  advance(duration: string): Promise<void>;
  /** Settles and asks, again and again, until the answer is truthy or the assertions pass. A throw counts as no. The timeout is in real time. */
  waitFor<T>(
    predicate: () => T | Promise<T>,
    options?: { timeoutMs?: number },
  ): Promise<NonNullable<Exclude<T, false>>>;
  /** Serves HTTPS on a free loopback port, and yields the administrator's way in. */
  listen(): Promise<Listening>;
  /** Listens too, and yields the way in of a ServiceAccount, which must exist. */
  serviceAccount(name: string, namespace?: string): Promise<Listening & { user: string; token: string }>;
  /** Disturbs the next requests that match, or ends the open watches that do. */
  fault(fault: Fault): Promise<void>;
  /** The requests that were disturbed, and the faults that still wait. */
  faults(): FaultReport;
  /** The smallest roles that cover what a user has done, and what was refused. */
  rights(user: string): Promise<Rights>;
  /** An independent copy, with the same objects, history, timers and time. It does not listen. */
  fork(): Promise<Cluster>;
  /** The same, as the cluster was at a revision or a time within its watch window. A virtual clock goes back too. */
  fork(past: { revision: number | string } | { time: Date | string }): Promise<Cluster>;
  /** Writes all that has happened as one HTML file, as `rowplane ui --export` does. `title` heads the page. */
  saveTimeline(file: string, title?: string): Promise<void>;
  /** Ends its watches, and frees its port, files and memory. */
  close(): Promise<void>;
}

export interface RowplaneWorker {
  /** The module's default export. */
  worker: {
    fetch(request: Request, env: object, context: object): Promise<Response>;
    scheduled(controller: unknown, env: object): Promise<void>;
  };
  /** The Durable Object's class, to export under the name that wrangler.toml binds. */
  Coordinator: new (
    state: never,
    env: never,
  ) => object;
  /** Export it under this name too, and bind it as `TUNNELS`, so that the Worker can reach nodes and pods. */
  Tunnel: new (
    state: never,
  ) => object;
  /** Export it under this name too, and bind it as `GUESTS`, so that the Worker can keep guest clusters. */
  Guest: new (
    state: never,
    env: never,
  ) => object;
}
