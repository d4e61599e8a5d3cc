import { once } from "node:events";
import { type IncomingMessage, type RequestListener, ServerResponse } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { clearInterval, clearTimeout, setInterval, setTimeout } from "node:timers";
import type { TLSSocket } from "node:tls";
import { getRequestListener } from "@hono/node-server";
import { json } from "../../api/responses.ts";
import { socketStreamOf } from "../../api/socket-stream.ts";
import type { Cluster } from "../../cluster.ts";
import { badRequest } from "../../model/errors.ts";
import type { User } from "../../model/object.ts";
import type { TakeTurn } from "../../registry/shares.ts";
import { clientUrl, listenFailure } from "./addresses.ts";
import { type Peer, peerOf } from "./client-certificates.ts";
import { FairQueue } from "./fair-queue.ts";
import { queueHandshakes } from "./handshakes.ts";
import type { Pair } from "./issuing.ts";
import { closeQueuedReplies } from "./pipelining.ts";
import { sendPieces } from "./send-pieces.ts";
import { boundUnfinishedHeaders } from "./unfinished-headers.ts";
import type { Client } from "./web-sockets.ts";

export interface ListenOptions {
  host: string;
  /** 0 takes any free port. */
  port: number;
  tls: Pair;
  /** In PEM. With these, a client is asked for a certificate, and served without one too. */
  clientAuthorities?: string;
  /** Replaces the global `Request` and `Response` with faster ones: only for a process that is ours. */
  ownsProcess?: boolean;
}

export interface Listener {
  server: Server;
  port: number;
  /** How a client on this machine reaches it. */
  url: string;
  /** The turns that its requests take, for other work to take too. */
  takeTurn: TakeTurn;
  /** Requests wait until this is called. `connection.native` is their `{ incoming, outgoing }`. */
  serve(cluster: Pick<Cluster, "fetch">): void;
  /** Gives requests in progress a moment to finish, then cuts what is left. */
  close(): Promise<void>;
}

/** Go clients keep an idle connection for 90 s, and a write on one that the server has just closed fails. */
const keepAliveTimeout = 120_000;
const graceMs = 2000;

/** Node does not read the body of a request that asks for an upgrade, and acting without it could do harm. */
function refuseUnreadBody({ upgrade, headers }: IncomingMessage & { upgrade?: boolean }): Response | undefined {
  if (!upgrade || !(headers["transfer-encoding"] || Number(headers["content-length"]) > 0)) return undefined;
  return json(badRequest("a request with an Upgrade header may not have a body").toStatus(), 400);
}

/**
 * Hands a request for an upgrade to the handler of all others, so that it passes the same gate. An action may detach
 * the socket from the response and keep it; otherwise the response is the connection's last.
 */
function serveUpgrade(handler: RequestListener, incoming: IncomingMessage, early: Buffer): void {
  const { socket } = incoming;
  const outgoing = new ServerResponse(incoming);
  outgoing.shouldKeepAlive = false;
  outgoing.assignSocket(socket);
  outgoing.once("finish", () => socket.destroySoon());
  // The server has let go of the socket, and no longer does these.
  socket.on("error", () => socket.destroy());
  socket.on("drain", () => outgoing.emit("drain"));
  socket.unshift(early);
  handler(incoming, outgoing);
}

/** The reply to a request for an upgrade, over a WebSocket if it is a stream that can travel on one. */
async function upgraded(request: Request, reply: Response | Promise<Response>, client: Client): Promise<Response> {
  const [response, { sendOverWebSocket }] = await Promise.all([reply, import("./web-sockets.ts")]);
  const stream = socketStreamOf(request, response);
  return stream ? sendOverWebSocket(client, stream) : response;
}

export async function listen(options: ListenOptions): Promise<Listener> {
  const { host, port, tls, clientAuthorities: ca, ownsProcess = false } = options;
  const peers = new WeakMap<Socket, Peer | undefined>();
  let cluster: Pick<Cluster, "fetch"> | undefined;
  let open = (_cluster: Pick<Cluster, "fetch">): void => {};
  const opened = new Promise<Pick<Cluster, "fetch">>((resolve) => {
    open = resolve;
  });
  const { takeTurn } = new FairQueue();
  const handler = getRequestListener(
    async (request, native) => {
      const incoming = native.incoming as IncomingMessage & { upgrade?: boolean };
      const hangUp = (): void => void incoming.socket.destroy();
      const headerLength = incoming.rawHeaders.reduce((sum, { length }) => sum + length, 0);
      const peer = peers.get(incoming.socket);
      // A connection can outlast its certificate.
      const certifiedUser = peer && ((): User | undefined => (Date.now() <= peer.untilMs ? peer.user : undefined));
      const [headerNames, peerAddress] = [Object.keys(incoming.headers), incoming.socket.remoteAddress];
      const connection = { native, headerNames, headerLength, takeTurn, hangUp, certifiedUser, peerAddress };
      const reply =
        refuseUnreadBody(incoming) ??
        cluster?.fetch(request, connection) ??
        opened.then((late) => late.fetch(request, connection));
      if (incoming.upgrade) return upgraded(request, reply, native as Client);
      return sendPieces(await reply, native.outgoing as ServerResponse);
    },
    { overrideGlobalObjects: ownsProcess },
  );
  const secure = { cert: tls.cert, key: tls.key, ca, requestCert: Boolean(ca), rejectUnauthorized: false };
  // Long label selectors and continue tokens travel in the URL, which counts as a header.
  const server = createServer({ ...secure, keepAliveTimeout, maxHeaderSize: 1 << 20 }, handler);
  // Their users are not known yet, so all handshakes share one turn.
  queueHandshakes(server, () => takeTurn("handshakes"));
  if (ca) server.prependListener("secureConnection", (socket: TLSSocket) => peers.set(socket, peerOf(socket)));
  boundUnfinishedHeaders(server);
  closeQueuedReplies(server);
  server.on("upgrade", (incoming, _socket, early) => serveUpgrade(handler, incoming, early));

  // The server itself forgets sockets that were upgraded, and does not know those that never finish a handshake.
  const sockets = new Set<Socket>();
  server.on("connection", (socket: Socket) => {
    sockets.add(socket);
    socket.once("close", () => sockets.delete(socket));
  });
  await once(server.listen(port, host), "listening").catch((error) => Promise.reject(listenFailure(error, host, port)));
  const bound = (server.address() as AddressInfo).port;

  return {
    server,
    port: bound,
    takeTurn,
    url: clientUrl(host, bound),
    serve(ready) {
      cluster = ready;
      open(ready);
    },
    async close() {
      const sweep = setInterval(() => server.closeIdleConnections(), 10);
      const cut = setTimeout(() => {
        for (const socket of sockets) socket.destroy();
      }, graceMs);
      await new Promise((resolve) => server.close(resolve));
      clearInterval(sweep);
      clearTimeout(cut);
    },
  };
}
