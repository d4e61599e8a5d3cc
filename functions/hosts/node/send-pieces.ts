import type { ServerResponse } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import type { Pieces } from "../../api/call.ts";

async function pump(pieces: Pieces, outgoing: ServerResponse): Promise<void> {
  for (let piece = await pieces.next(); piece !== undefined; piece = await pieces.next()) {
    if (outgoing.write(piece)) continue;
    pieces.awaitClient();
    await new Promise((resolve) => outgoing.once("drain", resolve));
  }
  outgoing.end();
}

/** Writes a streamed reply straight to its socket. For a watch's event, Node's web streams cost as much as the write. */
export function sendPieces({ status, headers }: Response, pieces: Pieces, outgoing: ServerResponse): Response {
  if (outgoing.destroyed) pieces.cancel();
  outgoing.once("close", pieces.cancel);
  outgoing.writeHead(status, Object.fromEntries(headers)).flushHeaders();
  pump(pieces, outgoing).catch((error) => {
    console.error(error);
    outgoing.destroy();
  });
  return RESPONSE_ALREADY_SENT;
}
