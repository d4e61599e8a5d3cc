import { afterRealTime } from "../model/clock.ts";
import { outOfMemory } from "../registry/shares.ts";
import type { Call } from "./call.ts";
import { longBodyOf, streamHeaders } from "./responses.ts";

/** Small enough that a slow client shows progress, and large enough that a fast one needs few turns. */
const pieceLength = 262_144;
const hurriedPatienceMs = 2000;
const utf8 = new TextEncoder();
const nothing = new Uint8Array();

type Piece = string | Uint8Array;

const bytesOf = (piece: Piece): Uint8Array => (typeof piece === "string" ? utf8.encode(piece) : piece);

/** A reply's content, made as it is asked for. */
export interface Source {
  /** Yields nothing at the end. */
  next(): Promise<Piece | undefined>;
  /** It has nothing at hand, and takes a turn of its own once it has. */
  isWaiting?(): boolean;
  /** The reply has ended early. A waiting `next` must return. */
  cancel?(): void;
}

type Recipient = Pick<Call, "share" | "connection">;

/** The content of a streamed reply, for a host that sends it without reading its body. */
export interface Pieces {
  /** Yields nothing at the end. */
  next(): Promise<Piece | undefined>;
  /** Call it when the client has not taken the last piece. It is cut off unless `next` follows in time. */
  awaitClient(): void;
  cancel(): void;
}

const piecesByResponse = new WeakMap<Response, Pieces>();

/** Nothing for a reply that was made from a delivered one, as by recoding it. */
export function piecesOfReply(response: Response): Pieces | undefined {
  return piecesByResponse.get(response);
}

export interface Delivery {
  response: Response;
  /** From now on, a client that stops reading is cut off within moments. */
  hurry(): void;
}

/** Sends content as the client takes it, each piece in its user's turn. The share ends with the reply. */
export function deliver(
  { share, connection }: Recipient,
  source: Source,
  init: ResponseInit = { headers: streamHeaders },
): Delivery {
  let controller: ReadableStreamDefaultController<Uint8Array>;
  let rest: Uint8Array = nothing;
  let hasEnded = false;
  let isCancelled = false;
  let isHurried = false;
  let stopWaiting: (() => void) | undefined;

  function end(): void {
    if (hasEnded) return;
    hasEnded = true;
    rest = nothing;
    stopWaiting?.();
    source.cancel?.();
    share.end();
  }

  function awaitClient(): void {
    if (hasEnded) return;
    stopWaiting = isHurried ? afterRealTime(hurriedPatienceMs, cutOff) : share.awaitClient(cutOff);
  }

  function hurry(): void {
    isHurried = true;
    if (hasEnded || !stopWaiting) return;
    stopWaiting();
    awaitClient();
  }

  function cutOff(): void {
    cancel();
    if (connection.hangUp) connection.hangUp();
    else controller.error(new Error("the client did not read its reply"));
  }

  async function next(): Promise<Piece | undefined> {
    stopWaiting?.();
    stopWaiting = undefined;
    try {
      if (rest.length > 0 || !source.isWaiting?.()) await share.turn();
      while (rest.length === 0 && !hasEnded) {
        const part = await source.next();
        if (part === undefined) end();
        else if (part.length > 0 && part.length <= pieceLength && !hasEnded) return part;
        else rest = bytesOf(part);
      }
    } catch (error) {
      end();
      throw error;
    }
    if (hasEnded) return undefined;
    const piece = rest.subarray(0, pieceLength);
    rest = rest.length > pieceLength ? rest.subarray(pieceLength) : nothing;
    return piece;
  }

  function cancel(): void {
    isCancelled = true;
    end();
  }

  async function pull(): Promise<void> {
    const piece = await next();
    if (isCancelled) return;
    if (piece === undefined) return controller.close();
    awaitClient();
    controller.enqueue(bytesOf(piece));
  }

  share.isStreaming = true;
  awaitClient();
  const start = (given: typeof controller): void => {
    controller = given;
  };
  const body = new ReadableStream<Uint8Array>({ start, pull, cancel }, { highWaterMark: 0 });
  const response = new Response(body, init);
  piecesByResponse.set(response, { next, awaitClient, cancel });
  return { response, hurry };
}

/** A long reply holds memory until its client has read it, so it is counted, and sent as a stream. */
export function withLongBodyPaced(recipient: Recipient, response: Response, mayRefuse: boolean): Response {
  let content = longBodyOf(response);
  if (content === undefined) return response;
  const { share } = recipient;
  if (!share.tryHold(content.length)) {
    if (mayRefuse) throw outOfMemory();
    share.hold(content.length);
  }
  async function next(): Promise<Piece | undefined> {
    const whole = content;
    content = undefined;
    return whole;
  }
  const headers = new Headers(response.headers);
  headers.set("Transfer-Encoding", "chunked");
  return deliver(recipient, { next }, { status: response.status, headers }).response;
}
