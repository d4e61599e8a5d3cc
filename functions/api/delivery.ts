import { afterRealTime } from "../model/clock.ts";
import { outOfMemory } from "../registry/shares.ts";
import type { Call } from "./call.ts";
import { longBodyOf, streamHeaders } from "./responses.ts";

/** Small enough that a slow client shows progress, and large enough that a fast one needs few turns. */
const pieceBytes = 262_144;
const hurriedPatienceMs = 2000;
const utf8 = new TextEncoder();
const nothing = new Uint8Array();

/** A reply's content, made as it is asked for. */
export interface Source {
  /** Yields nothing at the end. */
  next(): Promise<string | Uint8Array | undefined>;
  /** It has nothing at hand, and takes a turn of its own once it has. */
  isWaiting?(): boolean;
  /** The reply has ended early. A waiting `next` must return. */
  cancel?(): void;
}

type Recipient = Pick<Call, "share" | "connection">;

export interface Delivery {
  body: ReadableStream<Uint8Array>;
  /** From now on, a client that stops reading is cut off within moments. */
  hurry(): void;
}

/** Sends content as the client takes it, each piece in its user's turn. The share ends with the reply. */
export function deliver({ share, connection }: Recipient, source: Source): Delivery {
  let controller: ReadableStreamDefaultController<Uint8Array>;
  let rest: Uint8Array = nothing;
  let hasEnded = false;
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
    stopWaiting = isHurried ? afterRealTime(hurriedPatienceMs, cutOff) : share.awaitClient(cutOff);
  }

  function hurry(): void {
    isHurried = true;
    if (hasEnded || !stopWaiting) return;
    stopWaiting();
    awaitClient();
  }

  function cutOff(): void {
    end();
    if (connection.hangUp) connection.hangUp();
    else controller.error(new Error("the client did not read its reply"));
  }

  async function pull(): Promise<void> {
    stopWaiting?.();
    stopWaiting = undefined;
    if (rest.length > 0 || !source.isWaiting?.()) await share.turn();
    while (rest.length === 0 && !hasEnded) {
      const next = await source.next();
      if (next !== undefined) rest = typeof next === "string" ? utf8.encode(next) : next;
      else if (!hasEnded) {
        end();
        controller.close();
      }
    }
    if (hasEnded) return;
    const piece = rest.subarray(0, pieceBytes);
    rest = rest.length > pieceBytes ? rest.subarray(pieceBytes) : nothing;
    awaitClient();
    controller.enqueue(piece);
  }

  share.isStreaming = true;
  awaitClient();
  const body = new ReadableStream<Uint8Array>(
    {
      start(given) {
        controller = given;
      },
      pull: () =>
        pull().catch((error) => {
          end();
          throw error;
        }),
      cancel: end,
    },
    { highWaterMark: 0 },
  );
  return { body, hurry };
}

export function streamedJson(body: ReadableStream<Uint8Array>): Response {
  return new Response(body, { headers: streamHeaders });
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
  const { body } = deliver(recipient, {
    async next() {
      const whole = content;
      content = undefined;
      return whole;
    },
  });
  const headers = new Headers(response.headers);
  headers.set("Transfer-Encoding", "chunked");
  return new Response(body, { status: response.status, headers });
}
