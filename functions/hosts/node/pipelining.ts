import type { Server, ServerResponse } from "node:http";
import type { Socket } from "node:net";

/**
 * When a connection closes, Node tells only the reply that is being sent. Those that wait behind it would hold their
 * shares until they time out, which for a watch is an hour.
 */
export function closeQueuedReplies(server: Server): void {
  const queues = new WeakMap<Socket, Set<ServerResponse>>();

  function startQueue(socket: Socket): Set<ServerResponse> {
    const queue = new Set<ServerResponse>();
    queues.set(socket, queue);
    socket.once("close", () => {
      for (const outgoing of queue) outgoing.destroy().emit("close");
    });
    return queue;
  }

  server.on("request", ({ socket }, outgoing) => {
    if (outgoing.socket) return;
    const queue = queues.get(socket) ?? startQueue(socket);
    queue.add(outgoing);
    outgoing.once("socket", () => queue.delete(outgoing));
  });
}
