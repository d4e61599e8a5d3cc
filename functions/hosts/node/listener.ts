import { once } from "node:events";
import type { IncomingMessage, RequestListener } from "node:http";
import { createServer, type Server } from "node:https";
import type { AddressInfo, Socket } from "node:net";
import { getRequestListener } from "@hono/node-server";
import type { Cluster } from "../../cluster.ts";
import { clientUrl, listenFailure } from "./addresses.ts";
import type { Pair } from "./certificates.ts";
import { refuseUnreadBody, serveUpgrade } from "./upgrades.ts";

export interface ListenOptions {
  host: string;
  /** 0 takes any free port. */
  port: number;
  tls: Pair;
  /** Replaces the global `Request` and `Response` with faster ones: only for a process that is ours. */
  ownsProcess?: boolean;
}

export interface Listener {
  server: Server;
  port: number;
  /** How a client on this machine reaches it. */
  url: string;
  /** Requests wait until this is called. `connection.native` is their `{ incoming, outgoing }`. */
  serve(cluster: Pick<Cluster, "fetch">): void;
  /** Gives requests in progress a moment to finish, then cuts what is left. */
  close(): Promise<void>;
}

/** Go clients keep an idle connection for 90 s, and a write on one that the server has just closed fails. */
const keepAliveTimeout = 120_000;
const graceMs = 2000;

/**
 * Node feeds its HTTP parser straight from TLS, and drops the connection ("Parse Error: Paused") if a request of several
 * records arrives while a long reply is still draining. A `data` listener makes it parse from the stream, which can wait.
 */
function parseFromStream(socket: Socket): void {
  const ignore = (): void => {};
  socket.on("data", ignore).off("data", ignore);
}

/**
 * Starts the requests that arrive in one turn of the event loop together. They then pass through each stage one after
 * another, while its code is in the processor's caches, and share their reads and their commit.
 */
function inStep(handler: RequestListener): RequestListener {
  const arrived: Parameters<RequestListener>[] = [];
  const start = (): void => {
    for (const [incoming, outgoing] of arrived.splice(0)) handler(incoming, outgoing);
  };
  return (incoming, outgoing) => {
    if (arrived.push([incoming, outgoing]) === 1) setImmediate(start);
  };
}

export async function listen({ host, port, tls, ownsProcess = false }: ListenOptions): Promise<Listener> {
  let cluster: Pick<Cluster, "fetch"> | undefined;
  let open = (_cluster: Pick<Cluster, "fetch">): void => {};
  const opened = new Promise<Pick<Cluster, "fetch">>((resolve) => {
    open = resolve;
  });
  const handler = getRequestListener(
    (request, native) => {
      const incoming = native.incoming as IncomingMessage;
      const connection = { native, headerNames: Object.keys(incoming.headers) };
      return (
        refuseUnreadBody(incoming) ??
        cluster?.fetch(request, connection) ??
        opened.then((late) => late.fetch(request, connection))
      );
    },
    { overrideGlobalObjects: ownsProcess },
  );
  // Long label selectors and continue tokens travel in the URL, which counts as a header.
  const server = createServer(
    { cert: tls.cert, key: tls.key, keepAliveTimeout, maxHeaderSize: 1 << 20 },
    inStep(handler),
  );
  server.on("secureConnection", parseFromStream);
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
