import type { Writer } from "../../functions/model/history-replies.ts";
import type { Lane, Mark, PresentLane, State, TimelineReply } from "../../functions/model/timeline-replies.ts";
import { isSystem, writerText } from "../words.ts";

export interface Author extends Writer {
  text: string;
  /** A person or a program of the user's own, as opposed to the cluster itself. */
  isUser: boolean;
}

export interface Write {
  revision: number;
  atMs: number;
  track: Track;
  author: Author;
  verb: Mark[4];
  state: State | null;
  /** Its place on the axis, while its lane is shown. */
  x: number;
}

/** A lane with all that is loaded of it. */
export interface Track extends Lane {
  /** Oldest first. */
  writes: Write[];
  present?: PresentLane;
  /** Its newest revision when the page opened, or else first met it. By this order, lanes stay put. */
  rank: number;
}

/** The first place in a sorted list whose item passes the test. */
export function firstWhere<Item>(items: Item[], passes: (item: Item) => boolean): number {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(items[middle] as Item)) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** An unbroken stretch of the cluster's changes, which can grow and shrink at both ends. */
export class Story {
  readonly tracks = new Map<string, Track>();
  readonly authors = new Map<string, Author>();
  /** Oldest first. */
  writes: Write[] = [];
  /** The newest revision of the first page. What is newer came while the page was open. */
  firstHead = 0;
  keptSince = "";

  add(page: TimelineReply, end: "older" | "newer"): void {
    this.keptSince = page.keptSince;
    this.firstHead ||= page.head;
    const tracks = page.lanes.map((lane) => this.#track(lane, end === "newer"));
    const authors = page.writers.map((writer) => this.#author(writer));
    const added = page.marks.map(([revision, atMs, lane, writer, verb, state]): Write => {
      return { revision, atMs, track: tracks[lane] as Track, author: authors[writer] as Author, verb, state, x: 0 };
    });
    if (added.length === 0) return;
    const byTrack = new Map(tracks.map((track): [Track, Write[]] => [track, []]));
    for (const write of added) byTrack.get(write.track)?.push(write);
    const joined = (had: Write[], more: Write[]): Write[] => (end === "older" ? more.concat(had) : had.concat(more));
    for (const [track, writes] of byTrack) {
      track.writes = joined(track.writes, writes);
      this.#rank(track, writes.at(-1)?.revision ?? 0);
    }
    this.writes = joined(this.writes, added);
  }

  addPresent(lanes: PresentLane[]): void {
    for (const lane of lanes) {
      const track = this.#track(lane, true);
      track.present = lane;
      this.#rank(track, lane.revision);
    }
  }

  /** Keeps only `count` writes, and forgets the lanes and the authors of which nothing is left. */
  trim(count: number, drop: "older" | "newer"): void {
    this.writes = drop === "older" ? this.writes.slice(-count) : this.writes.slice(0, count);
    const [first = 0, last = 0] = [this.writes[0]?.revision, this.writes.at(-1)?.revision];
    for (const track of this.tracks.values()) {
      const newest = track.writes.at(-1);
      if (newest && newest.revision < first && newest.revision >= (track.present?.revision ?? 0)) {
        const { key, kind, name, present } = track;
        const createdMs = present?.createdMs ?? 0;
        const state = newest.state ?? undefined;
        track.present =
          newest.verb === "delete" ? undefined : { key, kind, name, createdMs, revision: newest.revision, state };
      }
      track.writes = track.writes.filter(({ revision }) => revision >= first && revision <= last);
      if (track.writes.length === 0 && !track.present) this.tracks.delete(track.key);
    }
    this.authors.clear();
    for (const { author } of this.writes) this.authors.set(author.text, author);
  }

  writeAt(revision: number | undefined): Write | undefined {
    if (revision === undefined) return undefined;
    const write = this.writes[firstWhere(this.writes, (each) => each.revision >= revision)];
    return write?.revision === revision ? write : undefined;
  }

  #track({ key, kind, namespace, name, owner }: Lane, isNewer: boolean): Track {
    const track = this.tracks.get(key) ?? { key, kind, namespace, name, owner, writes: [], rank: 0 };
    if (owner && (isNewer || !track.owner)) track.owner = owner;
    this.tracks.set(key, track);
    return track;
  }

  #rank(track: Track, revision: number): void {
    if (track.rank === 0 || revision <= this.firstHead) track.rank = Math.max(track.rank, revision);
  }

  #author(writer: Writer): Author {
    const text = writerText(writer);
    const author = this.authors.get(text) ?? { ...writer, text, isUser: !isSystem(writer) };
    this.authors.set(text, author);
    return author;
  }
}
