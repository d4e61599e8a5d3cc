import { sha256Hex } from "../../access/cryptography.ts";
import type { Change } from "../../model/stored.ts";
import type { Feed } from "../../registry/feed.ts";
import { byTopic } from "../../registry/topics.ts";
import { doubtMessage, encodeNews, gapMessage, sizeOfNews } from "./news.ts";
import type { DurableObjectState } from "./platform.ts";

/** A socket takes ten tags, and one is its topic's. */
export const mostGrounds = 9;
/** A longer way is left to the watches, each of which reads only its own part of the log. */
const mostBehind = 5000;
const pageSize = 1000;
/** Well within one WebSocket message, and within what a watch will queue. */
const maxCharacters = 4_000_000;
/** A socket takes all that it is sent, so the copies for every watch are in memory at once. */
const maxCharactersInAll = 24_000_000;
const positionKey = "relayed";

/** A key can be longer than a tag may be. */
const short = (text: string): string => (/^[ -~]{0,240}$/.test(text) ? text : sha256Hex(text));
const topicTag = (topic: string): string => `topic ${short(topic)}`;
const groundTag = (key: string): string => `ground ${short(key)}`;

export function tagsOf(topic: string, grounds: string[]): string[] {
  return [topicTag(topic), ...grounds.map(groundTag)];
}

/**
 * Sends each change to the sockets of its topics, in order, and casts doubt on those whose right rests on its object.
 * Whatever it skips, it tells every socket of. Its place in the log outlasts hibernation, or else each waking would make
 * every watch read the log.
 */
export class Relay {
  readonly #state: DurableObjectState;
  readonly #feed: Feed;
  #through: number | undefined;
  #toldEveryone = 0;
  #sending: Promise<unknown> = Promise.resolve();

  constructor(state: DurableObjectState, feed: Feed) {
    this.#state = state;
    this.#feed = feed;
    if (this.#hasSockets()) this.#through = state.storage.kv.get<number | null>(positionKey) ?? undefined;
    this.#toldEveryone = this.#through ?? 0;
  }

  accept(socket: WebSocket, tags: string[]): void {
    if (!this.#hasSockets()) this.#save();
    this.#state.acceptWebSocket(socket, tags);
  }

  /** Passes on the changes up to a revision. If it does not know its place, it starts at `from`. */
  passOn(head: number, from: number): Promise<void> {
    return this.#inOrder(() => this.#passOn(head, from));
  }

  /** Catches up with the log's head as `readHead` finds it, and shows every watch that nothing was lost. */
  vouch(readHead: () => Promise<number>): Promise<void> {
    return this.#inOrder(async () => {
      if (!this.#hasSockets()) return;
      const head = await readHead();
      if (head < (this.#through ?? 0)) {
        // The database has gone back. The clients resume, and are told so.
        for (const socket of this.#state.getWebSockets()) socket.close();
        this.#through = undefined;
      }
      await this.#passOn(head, head);
      this.#tellProgress();
    });
  }

  #inOrder(work: () => Promise<void>): Promise<void> {
    const done = this.#sending.then(work);
    this.#sending = done.catch(() => {});
    return done;
  }

  async #passOn(head: number, from: number): Promise<void> {
    const before = this.#through;
    if (!this.#hasSockets()) {
      this.#through = Math.max(head, before ?? 0);
      return;
    }
    let through = before ?? this.#skipTo(from);
    if (head - through > mostBehind) through = this.#skipTo(head);
    await this.#feed.catchUp(head, through);
    while (through < head) {
      const page = await this.#feed.changesAfter(through, pageSize);
      if (page.through === through) break;
      if (through < page.floor) this.#skipTo(page.through);
      else this.#route(page.changes, page.through);
      through = page.through;
      this.#through = through;
    }
    if (this.#through !== before) this.#save();
    // Pruning must not overtake the watches of quiet topics.
    if (through - this.#toldEveryone >= pageSize) this.#tellProgress();
  }

  #route(changes: Change[], through: number): void {
    let room = maxCharactersInAll;
    for (const [topic, its] of byTopic(changes, () => true)) {
      send(this.#state.getWebSockets(groundTag(topic)), doubtMessage);
      const sockets = this.#state.getWebSockets(topicTag(topic));
      if (sockets.length === 0) continue;
      const size = sizeOfNews(its);
      const fits = size <= maxCharacters && size * sockets.length <= room;
      if (fits) room -= size * sockets.length;
      send(sockets, fits ? encodeNews(its, through) : gapMessage(through));
    }
  }

  #skipTo(revision: number): number {
    for (const message of [doubtMessage, gapMessage(revision)]) send(this.#state.getWebSockets(), message);
    this.#through = revision;
    this.#toldEveryone = revision;
    return revision;
  }

  #tellProgress(): void {
    this.#toldEveryone = this.#through ?? 0;
    send(this.#state.getWebSockets(), encodeNews([], this.#toldEveryone));
  }

  #hasSockets(): boolean {
    return this.#state.getWebSockets().length > 0;
  }

  #save(): void {
    this.#state.storage.kv.put(positionKey, this.#through ?? null);
  }
}

function send(sockets: WebSocket[], message: string): void {
  for (const socket of sockets) {
    try {
      if (socket.readyState === WebSocket.OPEN) socket.send(message);
    } catch {
      // Its watch must not hear the next news as if none were missing. The others must still be told.
      socket.close();
    }
  }
}
