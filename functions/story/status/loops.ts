import { TooHeavy } from "../../../db/read-budget.ts";
import { hotKeysQuery, type Life, type Recent, type Stroke, shortLivesQuery } from "../../../db/status-queries.ts";
import { keyOutlinesQuery, type Outline } from "../../../db/story-queries.ts";
import { Lease } from "../../kinds/coordination/lease.ts";
import { timestamp } from "../../model/clock.ts";
import type { Writer } from "../../model/history-replies.ts";
import { addressOf, objectKey } from "../../model/keys.ts";
import type { Loop } from "../../model/status-replies.ts";
import type { Change } from "../../model/stored.ts";
import { dependentsAfter } from "../../reconcilers/garbage/owners.ts";
import { objectOf } from "../changes.ts";
import { objectName } from "../diagnosis/diagnose.ts";
import { type Asker, sourcesFor } from "../diagnosis/sources.ts";
import { pageOf } from "../trail.ts";
import { type IsFollower, type Pattern, patternIn, recreation, replacementsIn, writerId } from "./patterns.ts";
import type { Shelf } from "./reach.ts";
import type { Found } from "./stuck.ts";

const lookBack = { ms: 60 * 60_000, revisions: 50_000, freshMs: 150_000 };
const most = {
  keys: 20,
  lives: 1000,
  outlinesOfKey: 600,
  changesOfKey: 100,
  reactions: 2,
  dependents: 50,
  fields: 8,
  writers: 8,
  fieldLength: 200,
};

/** An operator that reports the progress of what it owns writes its status often, and rightly so. */
async function reportsProgress({ type, fields, changes }: Pattern, asker: Asker): Promise<boolean> {
  const middle = changes[changes.length >> 1];
  if (type !== "rewrite" || !middle || !fields.every((path) => path.startsWith("status."))) return false;
  const { read } = sourcesFor(asker);
  const dependents = await dependentsAfter(read, objectOf(middle).metadata, "", most.dependents).catch((error) =>
    error instanceof TooHeavy ? [] : Promise.reject(error),
  );
  return dependents.some(({ summary }) => Number(summary.metadata.resourceVersion) > middle.revision);
}

function loopOf(key: string, kind: string, type: Loop["type"], writes: Stroke[], fields: string[] = []): Loop {
  const writers = new Map(
    writes.map(({ actor, manager }): [string, Writer] => [writerId({ actor, manager }), { actor, manager }]),
  );
  const ids = [...writers.keys()].sort().slice(0, most.writers);
  return {
    key,
    object: objectName(key, kind),
    type,
    writers: ids.map((id) => writers.get(id) as Writer),
    fields: fields.slice(0, most.fields).map((path) => path.slice(0, most.fieldLength)),
    writes: writes.length,
    since: timestamp(writes[0]?.atMs ?? 0),
  };
}

/**
 * One edit may bring hundreds of changes of status. A follower that undoes the edit does so at once, so only its first
 * few writes after each are kept. Both lists are newest first.
 */
function telling(outlines: Outline[], isFollower: IsFollower): Outline[] {
  const reactions = new Map<string, number>();
  return outlines
    .toReversed()
    .filter(({ actor, verb }) => {
      if (isFollower(actor)) reactions.set(actor, (reactions.get(actor) ?? 0) + 1);
      else reactions.clear();
      return verb !== "update" || (reactions.get(actor) ?? 0) <= most.reactions;
    })
    .reverse();
}

/** The loops of the keys that were written most. Only their bodies are read. */
async function loopsOfKeys(asker: Asker, recent: Recent): Promise<Found<Loop>> {
  const { trail, sight, nowMs } = asker;
  const keys = await trail.read(hotKeysQuery(recent, nowMs - lookBack.freshMs, most.keys + 1));
  const isFollower = (actor: string): boolean => actor.startsWith("system:node:") || recent.followers.includes(actor);
  const items: Loop[] = [];
  for (const key of keys.slice(0, most.keys)) {
    if (trail.isSpent) return { items, isCut: true };
    const outlines = await trail.read(keyOutlinesQuery(key, "before", Number.MAX_SAFE_INTEGER, most.outlinesOfKey));
    const { visible } = await sight.among(outlines.filter(({ atMs }) => atMs >= recent.sinceMs));
    const loaded = await trail.load(pageOf(telling(visible, isFollower).slice(0, most.changesOfKey)));
    const pattern = patternIn(loaded.reverse(), isFollower, nowMs);
    if (!pattern || (await reportsProgress(pattern, asker))) continue;
    const { type, changes, fields } = pattern;
    items.push(loopOf(key, objectOf(changes[0] as Change).kind, type, changes, fields));
  }
  return { items, isCut: keys.length > most.keys };
}

/** The loops of objects with generated names, each of which is written too little to stand out. */
async function loopsOfOwners({ trail, read, sight, nowMs }: Asker, recent: Recent): Promise<Loop[]> {
  const lives = await trail.read(shortLivesQuery(recent, recreation.longestPauseMs, most.lives));
  const { visible } = await sight.among(lives.map((life) => ({ ...life, revision: life.made.revision })));
  const families = new Map<string, Life[]>();
  for (const life of visible) {
    const { resource, namespace } = addressOf(life.key);
    const id = `${resource}/${namespace}/${life.owner}`;
    families
      .set(id, families.get(id) ?? [])
      .get(id)
      ?.push(life);
  }
  const kinds = (await read.kinds()).filter(({ view }) => !view);
  const loops: Loop[] = [];
  for (const family of families.values()) {
    const writes = replacementsIn(family, nowMs);
    if (writes.length === 0 || loops.length >= most.keys) continue;
    const { key: own, owner, made } = family[0] as Life;
    const { resource, namespace } = addressOf(own);
    const [group, ownerKind, name = ""] = owner.split("/");
    const kind = kinds.find((each) => each.group === group && each.kind === ownerKind);
    const key = kind && objectKey(kind.resource, kind.namespaced ? namespace : "", name);
    const dependents = kinds.find((each) => each.resource === resource)?.kind ?? resource;
    const isShown = kind && key && (await sight.maySee({ key, revision: made.revision }));
    loops.push(
      isShown
        ? { ...loopOf(key, kind.kind, "recreate", writes), dependents }
        : loopOf(own, dependents, "recreate", writes),
    );
  }
  return loops;
}

/** `followers` are the actors of the built-in reconcilers. */
export async function findLoops(asker: Asker, shelves: Shelf[], followers: string[]): Promise<Found<Loop>> {
  const prefixes = shelves.flatMap(({ kind, prefix }) => (kind.resource !== Lease.resource && prefix) || []);
  const recent = { sinceMs: asker.nowMs - lookBack.ms, span: lookBack.revisions, prefixes, followers };
  const [ofKeys, ofOwners] = await Promise.all([loopsOfKeys(asker, recent), loopsOfOwners(asker, recent)]);
  return { items: [...ofKeys.items, ...ofOwners], isCut: ofKeys.isCut };
}
