import type { Database } from "better-sqlite3";
import { openDatabase } from "../../../db/sqlite-database.ts";
import { sqliteDriver } from "../../../db/sqlite-driver.ts";
import type { Controls } from "../../api/controls/controls.ts";
import type { RandomChoice } from "../../api/controls/random-faults.ts";
import { Unsettled } from "../../api/controls/stepper.ts";
import { maintenancePath } from "../../api/maintenance.ts";
import { assembleCluster, type Cluster as Core } from "../../cluster.ts";
import type { PastWanted } from "../../kinds/rowplane/guest-cluster.ts";
import { findPast, rewind } from "../../maintenance/rewind.ts";
import type { AuditSink } from "../../model/audit-event.ts";
import { type Clock, systemClock, VirtualClock } from "../../model/clock.ts";
import type { Rights } from "../../model/controls.ts";
import { type Ids, seededIds } from "../../model/ids.ts";
import { stringifyJson } from "../../model/json.ts";
import type { OidcSettings } from "../../model/oidc-settings.ts";
import type { Secrets } from "../../model/settings.ts";
import { type ApiClient, apiClient } from "../api-client.ts";
import { chosenReconcilers } from "../choices.ts";
import { accountAccess } from "../credentials.ts";
import { jsonLogger } from "../json-logger.ts";
import { applyManifests } from "../manifests/apply.ts";
import { isFoundation } from "../manifests/order.ts";
import { certifyUnder } from "../node/certificates.ts";
import { nodeDial } from "../node/dial.ts";
import { Doorbell } from "../node/doorbell.ts";
import type { Pair } from "../node/issuing.ts";
import { packagePath } from "../node/package.ts";
import type { Cluster, Listening } from "./cluster-types.ts";
import type { Loopback } from "./loopback.ts";
import { objectsApi } from "./objects-api.ts";
import type { Reconciler } from "./reconciler-types.ts";
import { waitFor } from "./wait-for.ts";

/** All that a cluster is made from, besides its database. */
export interface Recipe {
  nodes: number;
  assumeExists: string[];
  reconcilers: Reconciler[];
  disabled: string[];
  /** Absent for the real clock. */
  startMs: number | undefined;
  seed: number;
  faults?: RandomChoice;
  onFailure?(error: Error): void;
  audit?: AuditSink;
  oidc?: OidcSettings;
  secrets: Required<Secrets>;
  /** Signs its clients' certificates. */
  authority(): Promise<Pair>;
}

const origin = "https://rowplane.invalid";
const log = jsonLogger("warn");

async function jsonTypeOf(request: Request): Promise<string> {
  if (request.method !== "PATCH") return "application/json";
  return /^\s*\[/.test(await request.clone().text()) ? "application/json-patch+json" : "application/merge-patch+json";
}

/** Adds the diffs that show what a cluster which never settles keeps changing. */
async function withDiffs(error: unknown): Promise<never> {
  if (!(error instanceof Unsettled)) throw error;
  const { revisionsText } = await import("../history/words.ts");
  throw new Error([error.message, revisionsText(error.lastChanges)].filter(Boolean).join("\nIts last changes:\n\n"));
}

function readPast(given: unknown): PastWanted {
  const { revision, time, ...rest } = Object(given);
  const past = time === undefined ? { revision: Number(revision) } : { atMs: new Date(time).getTime() };
  const isSound = Number.isSafeInteger(past.revision ?? past.atMs) && (time === undefined || revision === undefined);
  if (isSound && Object.keys(rest).length === 0) return past;
  throw new Error("fork takes { revision } with a resourceVersion, or { time } with a Date, or nothing");
}

/** Its methods are bound, so that `cluster.fetch` can be handed to a client library. */
export class MemoryCluster implements Cluster {
  readonly #recipe: Recipe;
  readonly #database: Database;
  readonly #clock: Clock;
  readonly #core: Core;
  /** Apart from the cluster's own ids, so that a fork changes no name in its parent. */
  readonly #forkSeeds: Ids;
  readonly #controls: Controls;
  #doorbell: Doorbell | undefined;
  #loopback: Promise<Loopback> | undefined;
  #closing: Promise<void> | undefined;

  /** The database of a new cluster, once it has settled. */
  static async firstImage(recipe: Recipe): Promise<Buffer> {
    const cluster = new MemoryCluster(recipe, ":memory:");
    try {
      await cluster.#core.bootstrap();
      await cluster.settle();
      return cluster.#database.serialize();
    } finally {
      await cluster.close();
    }
  }

  constructor(recipe: Recipe, image: Buffer | ":memory:") {
    const { nodes, reconcilers, disabled, startMs, seed, secrets } = recipe;
    this.#recipe = recipe;
    this.#clock = startMs === undefined ? systemClock : new VirtualClock(startMs);
    this.#forkSeeds = seededIds(~seed);
    this.#database = openDatabase(image, packagePath("migrations"));
    try {
      this.#core = assembleCluster({
        driver: sqliteDriver(this.#database),
        clock: this.#clock,
        ids: seededIds(seed),
        // What is cut short by `close` is no failure.
        log: (...entry) => void (this.#closing ?? log(...entry)),
        secrets,
        audit: recipe.audit,
        certify: certifyUnder(recipe.authority),
        settings: { nodes, assumeExists: recipe.assumeExists, clientAuthorities: "", oidc: recipe.oidc },
        controls: { random: recipe.faults, onFailure: recipe.onFailure },
        reconcilers: chosenReconcilers(disabled, reconcilers),
        dial: nodeDial(),
        ring: (changes) => this.#doorbell?.ring(changes),
      });
    } catch (error) {
      this.#database.close();
      throw error;
    }
    this.#controls = this.#core.controls as Controls;
  }

  readonly fetch: Cluster["fetch"] = async (input, init) => {
    this.#checkOpen();
    const request = new Request(typeof input === "string" ? new URL(input, origin) : input, init);
    const { headers } = request;
    if (!headers.has("authorization")) headers.set("authorization", `Bearer ${this.#recipe.secrets.adminToken}`);
    // A body of text gets this type when it is given none.
    if (headers.get("content-type") === "text/plain;charset=UTF-8")
      headers.set("content-type", await jsonTypeOf(request));
    return this.#core.fetch(request);
  };

  readonly apply: Cluster["apply"] = async (given) => {
    this.#checkOpen();
    const { parseManifests } = await import("../manifests/parse.ts");
    const text = typeof given === "string" ? given : [given].flat().map(stringifyJson).join("\n---\n");
    const manifests = parseManifests(text, typeof given === "string" ? "manifest" : "objects");
    if (manifests.length === 0) throw new Error("there is no object to apply: give a manifest's text, or objects");
    // Namespaces and definitions are made ready for use. The rest is left for the caller to see unreconciled.
    await applyManifests(this.#client(), manifests, {
      settle: ([first]) => first && isFoundation(first.object) && this.settle(),
      setsStatus: true,
      log,
    });
  };

  readonly settle: Cluster["settle"] = () => this.#controls.stepper.settle().catch(withDiffs);

  readonly advance: Cluster["advance"] = (duration) => this.#controls.stepper.advance(duration).catch(withDiffs);

  readonly #objects = objectsApi(() => this.#client());
  readonly get = this.#objects.get;
  readonly list = this.#objects.list;
  readonly patch = this.#objects.patch;
  readonly delete = this.#objects.delete;
  readonly why = this.#objects.why;

  readonly fault: Cluster["fault"] = async (fault) => {
    await this.#client().request("POST", `${maintenancePath}/faults`, fault);
  };

  readonly faults: Cluster["faults"] = () => this.#controls.faults.report();

  readonly rights: Cluster["rights"] = async (user) => {
    const path = `${maintenancePath}/rights?${new URLSearchParams({ user })}`;
    return (await this.#client().request<{ users: [Rights] }>("GET", path)).users[0];
  };

  readonly serviceAccount: Cluster["serviceAccount"] = async (name, namespace = "default") => {
    const access = await accountAccess(this.#client(), namespace, name);
    await this.listen();
    return {
      user: access.user,
      token: access.token,
      ...(await (this.#loopback as Promise<Loopback>)).listeningFor(access),
    };
  };

  readonly waitFor: Cluster["waitFor"] = (check, { timeoutMs = 4000 } = {}) =>
    waitFor(this.settle, check, timeoutMs) as Promise<never>;

  readonly listen: Cluster["listen"] = async (): Promise<Listening> => {
    this.#checkOpen();
    this.#loopback ??= this.#startListening();
    const { url, kubeconfig, kubeconfigPath } = await this.#loopback;
    return { url, kubeconfig, kubeconfigPath };
  };

  readonly fork: Cluster["fork"] = (given?: unknown) =>
    this.#controls.stepper.betweenPasses(async () => {
      const past = given === undefined ? undefined : await findPast(this.#core.services, readPast(given));
      const startMs = this.#clock instanceof VirtualClock ? (past?.atMs ?? this.#clock.now()) : undefined;
      const seed = this.#forkSeeds.below(2 ** 31);
      const copy = new MemoryCluster({ ...this.#recipe, startMs, seed }, this.#database.serialize());
      if (past) await rewind(copy.#core.services, past, () => {});
      return copy;
    });

  readonly saveTimeline: Cluster["saveTimeline"] = async (file, title = "") => {
    if (typeof file !== "string" || !file) throw new Error("saveTimeline takes a file's name");
    const { exportTimeline } = await import("../ui/export.ts");
    await exportTimeline(this.#client(), file, { title });
  };

  readonly close: Cluster["close"] = () => {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  };

  #client(): ApiClient {
    this.#checkOpen();
    return apiClient(this.#core.fetch, origin, this.#recipe.secrets.adminToken);
  }

  async #startListening(): Promise<Loopback> {
    this.#doorbell = new Doorbell(this.#controls.stepper, this.#clock, this.#core.services.log);
    void this.#doorbell.wake();
    const { secrets, authority } = this.#recipe;
    return (await import("./loopback.ts")).serveOnLoopback(this.#core, secrets.adminToken, (await authority()).cert);
  }

  async #shutDown(): Promise<void> {
    await Promise.all([this.#doorbell?.stop(), this.#controls.stepper.stop()]);
    this.#core.runner.stop();
    const loopback = await this.#loopback?.catch(() => undefined);
    this.#core.feed.close();
    await loopback?.close();
    // A watch may have begun while the listener drained.
    this.#core.feed.close();
    this.#database.close();
  }

  #checkOpen(): void {
    if (this.#closing) throw new Error("the cluster is closed");
  }
}
