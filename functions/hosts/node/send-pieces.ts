import type { ServerResponse } from "node:http";
import { RESPONSE_ALREADY_SENT } from "@hono/node-server/utils/response";
import { type Pieces, piecesOfReply } from "../../api/delivery.ts";

async function pump(pieces: Pieces, outgoing: ServerResponse): Promise<void> {
  for (let piece = await pieces.next(); piece !== undefined; piece = await pieces.next()) {
    if (outgoing.write(piece)) continue;
    pieces.awaitClient();
    await new Promise((resolve) => outgoing.once("drain", resolve));
  }
  outgoing.end();
}

/**
 * Writes a streamed reply straight to its socket, and yields any other as it is. For a watch's event, Node's web streams
 * cost as much as the write.
 */
export function sendPieces(response: Response, outgoing: ServerResponse): Response {
  const pieces = piecesOfReply(response);
  if (!pieces) return response;
  if (outgoing.destroyed) pieces.cancel();
  outgoing.once("close", pieces.cancel);
  outgoing.writeHead(response.status, Object.fromEntries(response.headers)).flushHeaders();
  pump(pieces, outgoing).catch((error) => {
    console.error(error);
    outgoing.destroy();
  });
  return RESPONSE_ALREADY_SENT;
}
