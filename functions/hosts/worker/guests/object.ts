import { run } from "../../../../db/driver.ts";
import { boundsQuery } from "../../../../db/log-queries.ts";
import { insertPiece, type Piece } from "../../../../db/object-copy.ts";
import { migrateObject, objectDriver } from "../../../../db/object-driver.ts";
import type { Joining } from "../../../api/tunnel.ts";
import type { GuestReport } from "../../../kinds/rowplane/guest-cluster.ts";
import { systemClock, timestamp } from "../../../model/clock.ts";
import { messageOf } from "../../../model/logger.ts";
import { isDeleting } from "../../../model/object.ts";
import { type GuestId, type GuestRecord, parseId, readGuest, reportOn } from "../../../reconcilers/guests/records.ts";
import { Reader } from "../../../registry/reader.ts";
import { mostBytesOf } from "../../guests/condition.ts";
import { failureToMake, Guest, type GuestParts } from "../../guests/guest.ts";
import { noSuchGuest, refusalFor } from "../../guests/routing.ts";
import { setAlarm } from "../alarm.ts";
import type { Root } from "../assemble.ts";
import { guestTimes } from "../budgets.ts";
import { type DurableObjectState, type Env, upgrade } from "../platform.ts";
import { closeTunnel, tunnelsOf } from "../tunnel-stub.ts";
import { AwakeGuest } from "./awake.ts";
import { Copies } from "./copies.ts";
import { askGuest, guestHeader, joiningHeader } from "./stub.ts";

/** It is written last when the storage is made, and holds the guest's id. Storage without it serves nothing. */
const madeKey = "guest";
/** With a node's name, for each that has opened a tunnel. */
const tunnelKey = "tunnel ";
const tunnelsClosedAtOnce = 100;
const normalClosure = 1000;

/** The Durable Object of one guest, named by its UID. Only `make` writes to storage that does not exist. */
export class GuestObject {
  readonly #state: DurableObjectState;
  readonly #env: Env;
  readonly #root: () => Root;
  readonly #copies: Copies;
  #awake: Promise<AwakeGuest> | undefined;
  #isMaking = false;
  #isRemoved = false;

  constructor(state: DurableObjectState, env: Env, root: () => Root) {
    this.#state = state;
    this.#env = env;
    this.#root = root;
    this.#copies = new Copies(state.storage);
  }

  async fetch(request: Request): Promise<Response> {
    try {
      const named = request.headers.get(guestHeader);
      return await (named ? (await this.#wake(parseId(named))).fetch(request) : this.#answerHost(new URL(request.url)));
    } catch (error) {
      return refusalFor(error);
    }
  }

  async alarm(): Promise<void> {
    const id = this.#madeId();
    if (!id) return;
    try {
      await (await this.#wake(id)).alarm();
    } catch (error) {
      if (Object(error).code === 404) return;
      // The platform would give up after six tries.
      await setAlarm(this.#state, Date.now() + guestTimes.guardMs);
      this.#logFailure(id, error);
    }
  }

  webSocketClose(socket: WebSocket): void {
    socket.close();
  }

  async #answerHost({ pathname, searchParams }: URL): Promise<Response> {
    const { guest = "", parent, uid = "", copy = "", after } = Object.fromEntries(searchParams);
    if (pathname === "/change") return this.#changeAfter(Number(after));
    if (pathname === "/remove") return Response.json(await this.#remove(uid));
    if (pathname === "/piece") return Response.json(this.#copies.next(copy));
    if (pathname === "/copy") {
      (await this.#wake(parseId(guest))).guest.condition.noteUse();
      return Response.json(await this.#copies.begin());
    }
    // The root asks again every few seconds until it has the report. That also renews this object's CPU time.
    if (!this.#isMaking) void this.#make(parseId(guest), parent);
    return Response.json(null);
  }

  #madeId(): GuestId | undefined {
    return this.#isRemoved ? undefined : this.#state.storage.kv.get<GuestId>(madeKey);
  }

  /** Yields nothing for a guest that is gone or going. */
  async #partsOf(
    id: GuestId,
  ): Promise<Pick<GuestParts, "root" | "record" | "settings" | "shares" | "storage"> | undefined> {
    const { cluster, guests, shares } = this.#root();
    const root = cluster.services;
    const read = new Reader(root.store, root.catalog);
    const [record, settings] = await Promise.all([readGuest(read, id), guests.settings(read)]);
    if (!record || isDeleting(record.object) || this.#isRemoved) return undefined;
    const { storage } = this.#state;
    const driver = objectDriver(storage, mostBytesOf(settings.maxBytes));
    return { root, record, settings, shares, storage: { driver, usedBytes: () => storage.sql.databaseSize } };
  }

  #wake(id: GuestId): Promise<AwakeGuest> {
    this.#awake ??= this.#open(id).catch((error) => {
      this.#awake = undefined;
      throw error;
    });
    return this.#awake;
  }

  async #open(id: GuestId): Promise<AwakeGuest> {
    const parts = await this.#partsOf(id);
    if (!parts) throw noSuchGuest(id);
    try {
      if (!this.#madeId()) throw new Error("its Durable Object is empty");
      migrateObject(this.#state.storage);
      const awake = await AwakeGuest.open(this.#state, this.#env, {
        ...parts,
        copies: this.#copies,
        wakeWatches: () => this.#wakeWatches(),
        acceptTunnel: async (joining) => this.#admitTunnel(joining),
      });
      void awake.work();
      return awake;
    } catch (error) {
      const failure = { reason: "Damaged", message: `its database cannot be opened: ${messageOf(error)}` };
      await reportOn(parts.root, id, { failure });
      throw new Error(failure.message);
    }
  }

  /** The Worker opens the tunnel. Its name is kept, so that it can be closed with the guest. */
  #admitTunnel({ nodeName }: Joining): Response {
    const { kv } = this.#state.storage;
    if (this.#madeId() && !kv.get(tunnelKey + nodeName)) kv.put(tunnelKey + nodeName, nodeName);
    return new Response(null, { status: 204, headers: { [joiningHeader]: encodeURIComponent(nodeName) } });
  }

  async #changeAfter(revision: number): Promise<Response> {
    const bounds = this.#madeId() && (await run(objectDriver(this.#state.storage), boundsQuery()));
    if (bounds?.head !== revision) return new Response(null, { status: 204 });
    const { socket, response } = upgrade();
    this.#state.acceptWebSocket(socket, []);
    return response;
  }

  #wakeWatches(): number {
    const sockets = this.#state.getWebSockets().filter(({ readyState }) => readyState === WebSocket.OPEN);
    for (const socket of sockets) socket.close(normalClosure);
    return sockets.length;
  }

  /** It never rejects. */
  async #make(id: GuestId, parent: string | undefined): Promise<void> {
    this.#isMaking = true;
    try {
      const parts = await this.#partsOf(id);
      if (!parts || parts.record.object.status?.madeTime) return;
      const report: GuestReport = { failure: undefined };
      try {
        if (!this.#madeId()) await this.#fill(id, parts, parent);
        Object.assign(report, { madeTime: timestamp(Date.now()), sizeBytes: parts.storage.usedBytes() });
      } catch (error) {
        report.failure = failureToMake(error);
        await this.#state.storage.deleteAll();
      }
      await reportOn(parts.root, id, report);
    } catch (error) {
      this.#logFailure(id, error);
    } finally {
      this.#isMaking = false;
    }
  }

  async #fill(id: GuestId, parts: GuestParts, parent: string | undefined): Promise<void> {
    const { storage } = this.#state;
    // An earlier try may have been cut off.
    await storage.deleteAll();
    migrateObject(storage);
    const original = parent === undefined ? undefined : await this.#copy(parts, parent);
    const guest = await Guest.open(parts);
    await guest.make(original, () => systemClock.pause(1)).finally(() => guest.close());
    await setAlarm(this.#state, guest.dueMs);
    storage.kv.put(madeKey, id);
  }

  /** Yields the parent's record as it is after the copy, when its keys open all that the copy holds. */
  async #copy({ root }: GuestParts, parent: string): Promise<GuestRecord> {
    const id = parseId(parent);
    const copy = await askGuest<string>(this.#env, id.uid, `copy?${new URLSearchParams({ guest: parent })}`);
    const next = (): Promise<Piece | null> => askGuest(this.#env, id.uid, `piece?copy=${copy}`);
    for (let piece = await next(); piece; piece = await next()) {
      insertPiece(this.#state.storage, piece);
      // Locally the parent answers from within the same process, which reads no socket until something waits for a timer.
      await systemClock.pause(1);
    }
    const record = await readGuest(new Reader(root.store, root.catalog), id);
    if (!record) throw noSuchGuest(id);
    return record;
  }

  /** Yields whether nothing is left. */
  async #remove(uid: string): Promise<boolean> {
    if (this.#isMaking || !this.#copies.isEmpty) return false;
    const { storage } = this.#state;
    this.#isRemoved = true;
    const awake = await this.#awake?.catch(() => undefined);
    this.#awake = undefined;
    await awake?.close();
    this.#wakeWatches();
    const tunnels = [...storage.kv.list<string>({ prefix: tunnelKey, limit: tunnelsClosedAtOnce })];
    for (const [key, nodeName] of tunnels) {
      await closeTunnel(tunnelsOf(this.#env, uid), nodeName);
      storage.kv.delete(key);
    }
    if (tunnels.length === tunnelsClosedAtOnce) return false;
    await setAlarm(this.#state, undefined);
    await storage.deleteAll();
    return true;
  }

  #logFailure({ uid }: GuestId, error: unknown): void {
    this.#root().cluster.services.log("error", "a guest could not be served", { uid, error: messageOf(error) });
  }
}
