import { keysQuery, type Sized } from "../../db/key-queries.ts";
import type { Outline } from "../../db/story-queries.ts";
import { Namespace } from "../kinds/core/namespace.ts";
import type { Kind } from "../kinds/kind.ts";
import type { Writer } from "../model/history-replies.ts";
import { addressOf, compareKeys, isFleeting, type KeyRange, keyRange, objectKey, rangeAround } from "../model/keys.ts";
import { mainOwnerOf, type Summary } from "../model/object.ts";
import type { Lane, Mark, PresentLane, State, TimelineReply } from "../model/timeline-replies.ts";
import type { Reader } from "../registry/reader.ts";
import type { StateFacts } from "./state.ts";
import type { Sight } from "./visibility.ts";

type LaneOf = (key: string, owner: string | undefined) => Lane;

/** A kind whose definition is gone goes by its resource. */
function laneMaker(kinds: Kind[]): LaneOf {
  const byResource = new Map(kinds.map((kind) => [kind.resource, kind]));
  const byName = new Map(kinds.map((kind) => [`${kind.group}/${kind.kind}`, kind]));
  return (key, owner) => {
    const { resource, namespace, name } = addressOf(key);
    const [group, ownerKind, ownerName = ""] = owner?.split("/") ?? [];
    const kind = byName.get(`${group}/${ownerKind}`);
    const ownerKey = kind && objectKey(kind.resource, kind.namespaced ? namespace : "", ownerName);
    return {
      key,
      kind: byResource.get(resource)?.kind ?? resource,
      namespace: namespace || undefined,
      name,
      owner: ownerKey,
    };
  };
}

/** Names each object and each writer once. The outlines must be in order, oldest first. */
export async function marksOf(
  read: Reader,
  outlines: Outline[],
): Promise<Pick<TimelineReply, "lanes" | "writers" | "marks">> {
  const lanes = new Map<string, { at: number; owner?: string }>();
  const writers = new Map<string, { at: number; writer: Writer }>();
  const marks = outlines.map(({ revision, atMs, key, actor, manager, verb, state, owner }): Mark => {
    const lane = lanes.get(key) ?? { at: lanes.size };
    if (verb !== "update") lane.owner = owner;
    lanes.set(key, lane);
    const id = `${manager ?? ""}\n${actor}`;
    const writer = writers.get(id) ?? { at: writers.size, writer: { actor, manager } };
    writers.set(id, writer);
    return [revision, atMs, lane.at, writer.at, verb, (state as State | undefined) ?? null];
  });
  const laneOf = laneMaker(lanes.size > 0 ? await read.kinds() : []);
  return {
    lanes: [...lanes].map(([key, { owner }]) => laneOf(key, owner)),
    writers: [...writers.values()].map(({ writer }) => writer),
    marks,
  };
}

/** A summary is never much longer than its body, whose length is known before either is read. */
const page = { objects: 2500, bytes: 16_000_000, resources: 50 };

/** The next keys after one, through all resources, and whether they are the last. */
async function keysAfter(
  read: Reader,
  kinds: Kind[],
  namespace: string | undefined,
  after: string,
): Promise<[Sized[], isLast: boolean]> {
  const resources = new Set(kinds.filter((kind) => !namespace || kind.namespaced).map(({ resource }) => resource));
  const ranges = [...resources].map((resource) => keyRange(resource, namespace));
  if (namespace) ranges.push(rangeAround(objectKey(Namespace.resource, "", namespace)));
  const ahead = ranges
    .filter((range) => !isFleeting(range.after) && compareKeys(after, range.before) < 0)
    .map((range) => ({ ...range, after: compareKeys(after, range.after) > 0 ? after : range.after }))
    .sort((a, b) => compareKeys(a.after, b.after));
  const keysIn = (range: KeyRange, limit: number): Promise<Sized[]> =>
    read.query(`keys ${JSON.stringify([range, limit])}`, () => keysQuery({ range, limit }));
  const firsts = await Promise.all(ahead.map((range) => keysIn(range, 1)));
  const filled = ahead.filter((_, at) => firsts[at]?.length);
  const found: Sized[] = [];
  for (const range of filled.slice(0, page.resources)) {
    if (found.push(...(await keysIn(range, page.objects - found.length))) === page.objects) break;
  }
  let bytes = 0;
  const fitting = found.filter(({ size }) => {
    bytes += size;
    return bytes - size < page.bytes;
  });
  return [fitting, fitting.length === found.length && found.length < page.objects && filled.length <= page.resources];
}

/** One page of the objects that exist now and that the user may see. `next` is a key, which the user may not be shown. */
export async function presentLanes(
  read: Reader,
  sight: Sight,
  namespace: string | undefined,
  after: string,
): Promise<{ lanes: PresentLane[]; next?: string }> {
  const kinds = await read.kinds();
  const [keys, isLast] = await keysAfter(read, kinds, namespace, after);
  const { visible, judged } = await sight.among(keys.map(({ key }) => ({ key, revision: Number.MAX_SAFE_INTEGER })));
  const summaries = await Promise.all(visible.map(({ key }) => read.summaryAt(key)));
  const laneOf = laneMaker(kinds);
  const lanes = visible.flatMap(({ key }, at): PresentLane[] => {
    const summary = summaries[at] as Summary<StateFacts | undefined> | undefined;
    if (!summary) return [];
    const { resourceVersion, creationTimestamp = "" } = summary.metadata;
    const known = {
      revision: Number(resourceVersion),
      createdMs: Date.parse(creationTimestamp),
      state: summary.facts?.state,
    };
    return [{ ...laneOf(key, mainOwnerOf(summary)), ...known }];
  });
  return { lanes, next: isLast && judged === keys.length ? undefined : keys[judged - 1]?.key };
}
