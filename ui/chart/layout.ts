import type { Problems } from "../../functions/model/status-replies.ts";
import type { Story, Track, Write } from "../data/story.ts";
import type { View } from "../view.ts";
import { Axis } from "./axis.ts";
import { isBuiltIn } from "./built-in.ts";

export type Trouble = "stuck" | "loop";

export interface Row {
  track: Track;
  parent?: Row;
  children: Row[];
  depth: number;
  /** Its place from the top. Inside a folded lane, it is that lane's place. */
  index: number;
  isFolded: boolean;
  /** Its own, or when folded a dependent's. */
  trouble?: Trouble;
  /** Its own, and when folded its dependents' too. */
  writes: Write[];
  rank: number;
}

export interface Layout {
  rows: Row[];
  /** Also those inside folded lanes. */
  byKey: Map<string, Row>;
  axis: Axis;
  /** Built-in objects that would be shown if the view asked for them. */
  builtInCount: number;
}

/** Owners can form a ring, or a chain of any length. */
const deepest = 12;
/** With more dependents, such as a CronJob's Jobs of a week, a lane starts folded and has the newest first. */
const crowd = 30;

/** Nearest first. A lane in a ring, or at the end of too long a chain, has none. */
function ownersOf(story: Story, track: Track): Track[] {
  const owners: Track[] = [];
  for (let owner = story.tracks.get(track.owner ?? ""); owner; owner = story.tracks.get(owner.owner ?? "")) {
    if (owners.push(owner) > deepest) return [];
  }
  return owners;
}

/** The status names only a stuck family's top owner. Its findings lead down to the dependents that hold it up. */
function troublesIn({ stuck, loops }: Problems): (track: Track, owners: Track[]) => Trouble | undefined {
  const looping = new Set(loops.map(({ key }) => key));
  const findingsByKey = new Map(stuck.map(({ key, diagnosis }) => [key, diagnosis.findings]));
  return ({ key, kind, name }, owners) => {
    if (looping.has(key)) return "loop";
    const findings = owners.flatMap((owner) => findingsByKey.get(owner.key) ?? []);
    const isNamed = findings.some((each) => "object" in each && each.object.kind === kind && each.object.name === name);
    return isNamed || findingsByKey.has(key) ? "stuck" : undefined;
  };
}

function passesFilters(track: Track, { namespace, kind, writer }: View): boolean {
  if (namespace && (track.kind === "Namespace" ? track.name : track.namespace) !== namespace) return false;
  if (kind && track.kind !== kind) return false;
  return !writer || track.writes.some(({ author }) => author.text === writer);
}

/** What an owner's name matches is found with it, so that a search for a Deployment shows its pods. */
function matches(family: Track[], words: string[]): boolean {
  return family.some(({ kind, namespace = "", name }) => {
    const text = `${kind}/${name} ${namespace}/${name}`.toLowerCase();
    return words.every((word) => text.includes(word));
  });
}

const bornAt = ({ track }: Row): number => track.writes[0]?.revision ?? 0;
const byKey = (a: Row, b: Row): number => (a.track.key < b.track.key ? -1 : 1);

/** Chooses the lanes to show, nests them by owner, and puts the families that changed last at the top. */
export function layOut(story: Story, status: Problems, view: View): Layout {
  const troubleOf = troublesIn(status);
  const words = view.search.toLowerCase().split(/\s+/).filter(Boolean);
  const showsBuiltIn = view.system || words.length > 0 || view.kind !== "" || view.writer !== "";
  const shown = new Map<string, Row>();
  const ownersByRow = new Map<Row, Track[]>();
  let builtInCount = 0;
  for (const track of story.tracks.values()) {
    const owners = ownersOf(story, track);
    if (!passesFilters(track, view) || (words.length > 0 && !matches([track, ...owners], words))) continue;
    const trouble = troubleOf(track, owners);
    if (!showsBuiltIn && !trouble && owners.length === 0 && isBuiltIn(track)) {
      builtInCount++;
      continue;
    }
    const { writes, rank } = track;
    const row: Row = { track, children: [], depth: 0, index: 0, isFolded: false, trouble, writes, rank };
    shown.set(track.key, row);
    ownersByRow.set(row, owners);
  }

  const roots: Row[] = [];
  for (const [row, owners] of ownersByRow) {
    const above = owners.flatMap(({ key }) => shown.get(key) ?? []);
    row.parent = above[0];
    (row.parent?.children ?? roots).push(row);
    const root = above.at(-1);
    if (root && row.rank <= story.firstHead) root.rank = Math.max(root.rank, row.rank);
  }

  const [folded, unfolded] = [new Set(view.folded), new Set(view.unfolded)];
  const rows: Row[] = [];
  function place(row: Row, depth: number, within?: Row): void {
    row.depth = depth;
    row.index = within?.index ?? rows.push(row) - 1;
    const isCrowded = row.children.length > crowd;
    const startsFolded = isCrowded && !unfolded.has(row.track.key);
    row.isFolded = !within && row.children.length > 0 && (startsFolded || folded.has(row.track.key));
    if (row.isFolded) row.writes = [...row.writes];
    if (within) {
      within.trouble ??= row.trouble;
      for (const write of row.writes) within.writes.push(write);
    }
    row.children.sort((a, b) => (bornAt(a) - bornAt(b)) * (isCrowded ? -1 : 1) || byKey(a, b));
    for (const child of row.children) place(child, depth + 1, within ?? (row.isFolded ? row : undefined));
    if (row.isFolded) row.writes.sort((a, b) => a.revision - b.revision);
  }
  for (const root of roots.sort((a, b) => b.rank - a.rank || byKey(a, b))) place(root, 0);

  const tracks = new Set([...ownersByRow.keys()].map(({ track }) => track));
  const axis = new Axis(story.writes.filter(({ track }) => tracks.has(track)));
  return { rows, byKey: shown, axis, builtInCount };
}
