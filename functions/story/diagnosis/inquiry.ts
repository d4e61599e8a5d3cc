import { Event } from "../../kinds/core/event.ts";
import type { KindRef } from "../../kinds/kind.ts";
import type { Step } from "../../model/history-replies.ts";
import { keyOf, objectKey } from "../../model/keys.ts";
import type { Identified, KubeObject } from "../../model/object.ts";
import type { Change } from "../../model/stored.ts";
import type { Reader } from "../../registry/reader.ts";
import { eventStem } from "../../runner/events.ts";

/**
 * What is wrong with one object. Its texts may draw only on that object, on those above it in the chain, and on Events
 * that the user may get. Whatever is known from another object belongs in `cause`, which can then be withheld.
 */
export interface Verdict {
  reason: string;
  problem: string;
  next: string;
  /** Follows `problem` if no cause is shown. */
  said?: string;
  since?: Step;
  /** Until then it is merely on its way. Without this, its cause decides, and one without a cause is stuck at once. */
  stuckFromMs?: number;
  cause?: Link;
}

export interface Link extends Verdict {
  key: string;
  kind: string;
  /** It names the object above it as its owner, so to show it gives away nothing of that one. */
  isDependent?: boolean;
}

/** Yields nothing for an object that is as it should be. */
export type Examiner<T extends KubeObject = KubeObject> = (
  object: T,
  inquiry: Inquiry,
  key: string,
) => Promise<Verdict | undefined>;

/** What the diagnoses of one request share. */
export interface Sources {
  read: Reader;
  nowMs: number;
  assumed: string[];
  /** For a Secret, which the user has not named, this takes the right to list as well. */
  mayGet(key: string): Promise<boolean>;
  /** The newest change of an object that passes a test, if the story has it and the user may see it. */
  lastChange?(key: string, passes: (change: Change) => boolean): Promise<Step | undefined>;
}

/** How long something may take before it counts as stuck. */
export const patienceMs = { controller: 60_000, readiness: 120_000, start: 300_000 };
/** For a wait that someone has asked for. */
export const never = Number.POSITIVE_INFINITY;

const most = { examined: 40, compared: 3, eventsListed: 2000, eventsRead: 30 };

export function stuckFromMs({ stuckFromMs: own, cause }: Verdict): number {
  return own ?? (cause ? stuckFromMs(cause) : 0);
}

export function msOf(time: string | null | undefined): number {
  return Date.parse(time ?? "") || 0;
}

export function createdMs({ metadata }: Identified): number {
  return msOf(metadata.creationTimestamp);
}

export function seenMs({ series, lastTimestamp, eventTime }: Event): number {
  return msOf(series?.lastObservedTime ?? lastTimestamp ?? eventTime);
}

export function linkTo(kind: KindRef, namespace: string | undefined, name: string, verdict: Verdict): Link {
  return { ...verdict, key: objectKey(kind.resource, kind.namespaced ? namespace : undefined, name), kind: kind.kind };
}

/** The way from one object down to its cause. It examines each object once, and only so many in all. */
export class Inquiry {
  readonly sources: Sources;
  readonly read: Reader;
  readonly nowMs: number;
  readonly #examiner: Examiner;
  readonly #examined = new Set<string>();

  constructor(sources: Sources, examiner: Examiner) {
    this.sources = sources;
    this.read = sources.read;
    this.nowMs = sources.nowMs;
    this.#examiner = examiner;
  }

  async examine(key: string): Promise<Link | undefined> {
    if (this.#examined.has(key) || this.#examined.size >= most.examined) return undefined;
    this.#examined.add(key);
    const object = (await this.read.current(key))?.stored.object;
    const verdict = object && (await this.#examiner(object, this, key));
    return verdict && { ...verdict, key, kind: object.kind };
  }

  /** Of the first few of these objects, the one that is stuck soonest. */
  async worstOf(keys: string[], count: number = most.compared): Promise<Link | undefined> {
    const links = await Promise.all(keys.slice(0, count).map((key) => this.examine(key)));
    return links.filter((link) => link !== undefined).sort((a, b) => stuckFromMs(a) - stuckFromMs(b) || 0)[0];
  }

  async worstDependent(keys: string[], count?: number): Promise<Link | undefined> {
    const link = await this.worstOf(keys, count);
    return link && { ...link, isDependent: true };
  }

  /** The newest Events about an object that the user may get, newest first. Reporters name them after it. */
  async events({ metadata: { namespace = "default", name, uid } }: Identified): Promise<Event[]> {
    const stem = objectKey(Event.resource, namespace, eventStem(name));
    const listed = await this.read.find({ range: { after: `${stem}.`, before: `${stem}/` }, limit: most.eventsListed });
    const newest = listed
      .toSorted((a, b) => Number(b.summary.metadata.resourceVersion) - Number(a.summary.metadata.resourceVersion))
      .slice(0, most.eventsRead);
    const events = await Promise.all(
      newest.map(async ({ summary }) => {
        const key = keyOf(Event.resource, summary);
        return (await this.sources.mayGet(key)) ? ((await this.read.current(key))?.stored.object as Event) : undefined;
      }),
    );
    return events.filter((event): event is Event => event?.involvedObject.uid === uid);
  }
}
