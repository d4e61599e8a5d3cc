// As much of a Worker's WebSockets as the Durable Object and a watch use, for Node.

const [open, closed] = [1, 3];

class Socket extends EventTarget {
  readyState = open;
  peer;

  accept() {}

  send(data) {
    queueMicrotask(() => this.peer.dispatchEvent(Object.assign(new Event("message"), { data })));
  }

  close() {
    if (this.readyState === closed) return;
    this.readyState = closed;
    this.peer.readyState = closed;
    queueMicrotask(() => this.peer.dispatchEvent(new Event("close")));
  }
}

function WebSocketPair() {
  const pair = [new Socket(), new Socket()];
  [pair[0].peer, pair[1].peer] = [pair[1], pair[0]];
  return pair;
}

/** Yields a function that puts Node's own globals back. */
export function installSockets() {
  const own = { Response, WebSocket: globalThis.WebSocket, WebSocketPair: undefined };
  const construct = (Plain, [body, init]) =>
    init?.webSocket ? Object.assign(new Plain(null), { webSocket: init.webSocket }) : new Plain(body, init);
  Object.assign(globalThis, { Response: new Proxy(Response, { construct }), WebSocket: { OPEN: open }, WebSocketPair });
  return () => Object.assign(globalThis, own);
}

/** A Durable Object's sockets, which outlast its memory. */
export function keptSockets({ onSend, onClose }) {
  const byTag = new Map();
  const tagsOf = new Map();
  return {
    acceptWebSocket(socket, tags) {
      if (tags.length > 10 || tags.some((tag) => tag.length > 256)) throw new Error("too many tags, or too long");
      tagsOf.set(socket, tags);
      for (const tag of tags) byTag.set(tag, (byTag.get(tag) ?? new Set()).add(socket));
      socket.peer.addEventListener("message", onSend);
      socket.addEventListener("close", () => {
        tagsOf.delete(socket);
        for (const tag of tags) byTag.get(tag).delete(socket);
        onClose(socket);
      });
    },
    getTags: (socket) => tagsOf.get(socket),
    getWebSockets: (tag?) => [...(tag ? (byTag.get(tag) ?? []) : tagsOf.keys())],
  };
}
