import { together } from "../../db/driver.ts";
import { checkFormat, isRestoring, restoreCursor } from "../../db/format.ts";
import { boundsQuery } from "../../db/log-queries.ts";
import {
  beginRestoreStatements,
  dropLogStatements,
  endRestoreStatements,
  jumpStatements,
  loadStatements,
  objectCountQuery,
  type RestoredRow,
} from "../../db/maintenance.ts";
import { cursorsQuery } from "../../db/progress.ts";
import { Conflict } from "../../db/store.ts";
import { sha256Hex } from "../access/cryptography.ts";
import type { Keyring } from "../access/keyring.ts";
import { rootCertificateMap } from "../kinds/core/service-account.ts";
import type { Kind } from "../kinds/kind.ts";
import { VirtualClock } from "../model/clock.ts";
import { StatusError } from "../model/errors.ts";
import { parseJson } from "../model/json.ts";
import { addressOf } from "../model/keys.ts";
import type { KubeObject } from "../model/object.ts";
import type { Stored } from "../model/stored.ts";
import { authenticationMapName } from "../reconcilers/identity/authentication-map.ts";
import { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import { managerOf, type Reconciler } from "../runner/reconciler.ts";
import { readEverything, type SavedObject } from "./backup.ts";
import { announce, unseenRevision } from "./revisions.ts";

/** What a cluster is told of the backup that it is to hold. */
export interface BackupLabel {
  id: string;
  revision: number;
  objectCount: number;
  keyDigest: string;
  /** The time of its virtual clock, to which a virtual clock here is set. */
  nowMs?: number;
}

/** The steps of a restore. Until `finish`, each may be repeated, and the cluster takes no other write. */
export interface RestoreTarget {
  begin(label: BackupLabel): Promise<void>;
  load(id: string, objects: SavedObject[]): Promise<void>;
  finish(label: BackupLabel): Promise<void>;
}

export function keyDigestOf(clusterKey: string): string {
  return sha256Hex(clusterKey);
}

/** How the refusals of a cluster that is in use begin. */
export const holdsData = "the cluster has data";
export const holdsOtherKey = "this cluster has another key";

function refusal(message: string): StatusError {
  return new StatusError(409, "Conflict", message);
}

const systemManager = "kube-apiserver";
const maxAttempts = 20;

/** Whether a new cluster makes this object for itself, and nobody else has changed it. */
function isInitial({ key, object }: Stored, ownManagers: Set<string | undefined>): boolean {
  const { resource, name } = addressOf(key);
  const managers = object.metadata.managedFields?.map(({ manager }) => manager) ?? [];
  const isExpected =
    managers.includes(systemManager) ||
    resource === "events" ||
    (resource === "serviceaccounts" && name === "default") ||
    (resource === "configmaps" && [rootCertificateMap, authenticationMapName].includes(name));
  return isExpected && managers.every((manager) => ownManagers.has(manager));
}

export class Restore implements RestoreTarget {
  readonly #services: Services;
  readonly #keyring: Keyring;
  readonly #ownManagers: Set<string | undefined>;

  constructor(services: Services, keyring: Keyring, builtIn: Reconciler[]) {
    this.#services = services;
    this.#keyring = keyring;
    // An empty cluster of format 1 may name its reconcilers as their Events do.
    this.#ownManagers = new Set([
      systemManager,
      ...builtIn.flatMap((each) => [managerOf(each), each.component ?? each.name]),
    ]);
  }

  async begin(label: BackupLabel): Promise<void> {
    const { store, clock } = this.#services;
    if (label.keyDigest !== keyDigestOf(this.#keyring.text)) {
      throw refusal(`${holdsOtherKey} than the backup: make it from the keys that --keys-only writes`);
    }
    for (let attempt = 0; attempt < maxAttempts; attempt++) {
      const [cursorOf, { head }] = await store.read(together(cursorsQuery(), boundsQuery()));
      checkFormat(cursorOf);
      if (isRestoring(cursorOf)) return void (await this.#requireRestoring(label.id));
      await this.#requireNoData();
      const jump = jumpStatements(unseenRevision(Math.max(head, label.revision), clock.now()), clock.now());
      try {
        return await store.maintain([...beginRestoreStatements(label.id, head), ...jump, ...dropLogStatements()]);
      } catch (error) {
        // A new cluster's reconcilers may still be at work.
        if (!(error instanceof Conflict)) throw error;
      }
    }
    throw refusal("the cluster keeps changing, so it was left as it is");
  }

  async load(id: string, objects: SavedObject[]): Promise<void> {
    const { store, catalog, indexer } = this.#services;
    const head = await this.#requireRestoring(id);
    const read = new Reader(store, catalog, { remembers: true });
    const rows = await Promise.all(
      objects.map(async ([key, revision, json]): Promise<RestoredRow[]> => {
        const [loaded, served] = await Promise.all([read.summaryAt(key), read.kindAt(key)]);
        if (loaded) return [];
        // An object whose kind is not served is kept too, indexed by its metadata.
        const kind = served ?? ({} as Kind);
        const object = parseJson(json) as KubeObject;
        return [{ key, revision, after: store.rowFor(key, object, indexer.derive(kind, object)) }];
      }),
    );
    await store.maintain(loadStatements(rows.flat(), head)).catch((error) => {
      throw error instanceof Conflict ? refusal("another restore is writing to this cluster") : error;
    });
  }

  async finish({ id, objectCount, nowMs }: BackupLabel): Promise<void> {
    const { store, clock } = this.#services;
    const head = await this.#requireRestoring(id);
    const count = await store.read(objectCountQuery());
    if (count !== objectCount) throw refusal(`the cluster holds ${count} of the backup's ${objectCount} objects`);
    // This second jump is for whoever listed the cluster while it was being loaded.
    const revision = unseenRevision(head, clock.now());
    if (nowMs !== undefined && clock instanceof VirtualClock) clock.set(nowMs);
    const jump = jumpStatements(revision, clock.now());
    await store.maintain([...endRestoreStatements(), ...jump]);
    await announce(this.#services, "Restored", `Restored ${count} objects from the backup ${id}`);
  }

  /** Yields the head of the log. */
  async #requireRestoring(id: string): Promise<number> {
    const [cursorOf, { head }] = await this.#services.store.read(together(cursorsQuery(), boundsQuery()));
    checkFormat(cursorOf);
    const { progress } = cursorOf(restoreCursor);
    if (progress === undefined) throw refusal("no restore is under way");
    if (progress !== id) throw refusal(`the cluster holds part of another backup, ${progress}: finish that restore`);
    return head;
  }

  async #requireNoData(): Promise<void> {
    for await (const { items } of readEverything(this.#services.store)) {
      const data = items.find((stored) => !isInitial(stored, this.#ownManagers));
      if (data) throw refusal(`${holdsData}, such as ${data.key}: restore into a new one`);
    }
  }
}
