import { firstWhere, type Write } from "./data/story.ts";
import type { Viewer } from "./viewer.ts";

function stepLane(viewer: Viewer, by: number): void {
  const { rows, byKey } = viewer.layout;
  const from = viewer.chosenRow?.index;
  const at = from === undefined ? (byKey.get(viewer.view.top ?? "")?.index ?? 0) : from + by;
  const row = rows[Math.min(Math.max(at, 0), rows.length - 1)];
  if (row) viewer.choose(row.track.key);
}

/** Without a chosen write, it starts from the edge of the view. */
function stepWrite(viewer: Viewer, writes: Write[], by: 1 | -1): void {
  const { view, range, layout } = viewer;
  const from = view.write ?? layout.axis.revisionAt(by > 0 ? range.left : range.right);
  const at = firstWhere(writes, ({ revision }) => (by > 0 ? revision > from : revision >= from));
  const write = writes[by > 0 ? at : at - 1] ?? (view.write === undefined ? writes.at(by > 0 ? -1 : 0) : undefined);
  if (write) viewer.choose(write.track.key, write.revision);
}

function stepInLane(viewer: Viewer, by: 1 | -1): void {
  stepWrite(viewer, (viewer.chosenRow ?? viewer.layout.axis).writes, by);
}

function followLink(viewer: Viewer, way: "causes" | "effects"): void {
  const [link] = viewer.choice.change?.[way] ?? [];
  if (link) viewer.choose(link.key, link.revision);
}

function nextTrouble(viewer: Viewer): void {
  const { stuck, loops } = viewer.loader.status;
  const keys = [...new Set([...loops, ...stuck].map(({ key }) => key))];
  const key = keys[(keys.indexOf(viewer.view.lane ?? "") + 1) % keys.length];
  if (key) viewer.choose(key);
}

export const searchId = "search";
export const lanesId = "lanes";

const actions: Record<string, (viewer: Viewer) => void> = {
  ArrowUp: (viewer) => stepLane(viewer, -1),
  ArrowDown: (viewer) => stepLane(viewer, 1),
  PageUp: (viewer) => stepLane(viewer, -20),
  PageDown: (viewer) => stepLane(viewer, 20),
  ArrowLeft: (viewer) => stepInLane(viewer, -1),
  ArrowRight: (viewer) => stepInLane(viewer, 1),
  Enter: (viewer) => viewer.chosenRow && viewer.toggleFolded(viewer.chosenRow),
  Escape: (viewer) => viewer.unchoose(),
  ",": (viewer) => stepWrite(viewer, viewer.layout.axis.writes, -1),
  ".": (viewer) => stepWrite(viewer, viewer.layout.axis.writes, 1),
  c: (viewer) => followLink(viewer, "causes"),
  e: (viewer) => followLink(viewer, "effects"),
  n: nextTrouble,
  o: (viewer) => viewer.set({ whole: !viewer.view.whole }),
  a: (viewer) => viewer.pan(-0.25),
  d: (viewer) => viewer.pan(0.25),
  "+": (viewer) => viewer.zoom(1 / 1.5),
  "=": (viewer) => viewer.zoom(1 / 1.5),
  "-": (viewer) => viewer.zoom(1.5),
  "0": (viewer) => viewer.fit(),
  f: (viewer) => viewer.toggleFollowing(),
  "/": () => document.getElementById(searchId)?.focus(),
  "?": (viewer) => viewer.set({ lane: undefined, write: undefined }),
};

export const keysHelp: [keys: string[], effect: string][] = [
  [["↑", "↓"], "Choose an object"],
  [["←", "→"], "Step through its writes"],
  [[",", "."], "Step through all writes"],
  [["c", "e"], "Go to the cause, or the first effect"],
  [["o"], "Show the object or the diff"],
  [["n"], "Go to the next problem"],
  [["Enter"], "Fold or unfold dependents"],
  [["+", "-", "0"], "Zoom in, out, or to fit"],
  [["a", "d"], "Pan"],
  [["f"], "Follow the newest writes"],
  [["/"], "Search"],
  [["Esc", "?"], "Go back, or to this page"],
];

export function onKey(viewer: Viewer, event: KeyboardEvent): void {
  const { key, target } = event;
  if (event.ctrlKey || event.metaKey || event.altKey || !(target instanceof Element)) return;
  if (target.id === searchId && ["Escape", "Enter", "ArrowDown"].includes(key)) {
    event.preventDefault();
    document.getElementById(lanesId)?.focus();
    if (key !== "Escape") stepLane(viewer, 0);
    return;
  }
  // Controls keep the keys that they use, and the side panel those that scroll it.
  if (target.closest("select, input[type=search]")) return;
  if (key === "Enter" && target.closest("button, summary, input")) return;
  if (/^(Page|Arrow)(Up|Down)$/.test(key) && target.matches("aside")) return;
  const action = actions[key];
  if (!action) return;
  event.preventDefault();
  action(viewer);
}
