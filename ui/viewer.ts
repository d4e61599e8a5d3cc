import { isFleeting } from "../functions/model/keys.ts";
import { type Layout, layOut, type Row } from "./chart/layout.ts";
import { Choice } from "./data/choice.ts";
import { Loader } from "./data/loader.ts";
import type { Source } from "./data/source.ts";
import type { Write } from "./data/story.ts";
import { fragmentOf, noFilters, type View } from "./view.ts";

/** In steps of the axis. */
const spans = { least: 6, leastAtFirst: 24, mostAtFirst: 300 };
/** Of the view's width, after the newest write. There the last state has room for its words. */
const margin = 0.12;
/** While pages stream in, the layout is made again at most this often. */
const layoutMs = 250;
const linkMs = 150;

/** The page's state, and all that a user can do to it. */
export class Viewer {
  readonly source: Source;
  view: View;
  loader: Loader;
  layout: Layout;
  choice: Choice;
  /** All that were seen, also before the view was narrowed to one. */
  readonly namespaces = new Set<string>();
  kinds: string[] = [];
  /** The lane that the chart is to scroll to, once it is there. */
  sought?: { key: string; atTop: boolean };
  /** The chosen lane of a link that has just been opened. */
  linked?: string;
  /** `text` is told when words or lanes change, and `chart` also when only the view moves. */
  readonly listeners = { text: new Set<() => void>(), chart: new Set<() => void>() };
  #layoutTimer: ReturnType<typeof setTimeout> | undefined;
  #linkTimer: ReturnType<typeof setTimeout> | undefined;

  constructor(source: Source, view: View) {
    this.source = source;
    this.view = view;
    this.loader = this.#newLoader();
    this.layout = layOut(this.loader.story, this.loader.status, view);
    this.choice = this.#newChoice();
    this.#seekLinked();
  }

  get isFollowing(): boolean {
    return this.view.end === undefined;
  }

  get chosenRow(): Row | undefined {
    const row = this.layout.byKey.get(this.view.lane ?? "");
    return row && this.layout.rows[row.index];
  }

  get chosenWrite(): Write | undefined {
    return this.loader.story.writeAt(this.view.write);
  }

  /** The stretch of the axis that is in view. */
  get range(): { left: number; right: number; span: number } {
    const { axis } = this.layout;
    const fitting = Math.min(Math.max(this.#wholeSpan, spans.leastAtFirst), spans.mostAtFirst);
    const span = Math.max(this.view.span ?? fitting, spans.least);
    const newest = axis.length + span * margin;
    const end = this.view.end === undefined ? newest : axis.xOf(this.view.end);
    const right = Math.min(Math.max(end, span / 2), axis.length + span / 2);
    return { left: right - span, right, span };
  }

  get #wholeSpan(): number {
    return (this.layout.axis.length + 1) / (0.97 - margin);
  }

  /** Takes the view of a link. */
  open(view: View): void {
    this.view = view;
    this.#reload();
    this.set({ lane: view.lane });
    this.#seekLinked();
  }

  set(changes: Partial<View>): void {
    const { namespace } = this.view;
    this.view = { ...this.view, ...changes };
    // The cluster picks out a namespace's changes, which may lie far apart among the others.
    if (this.view.namespace !== namespace && !this.source.saved) this.#reload();
    if ("lane" in changes || "write" in changes) {
      this.choice.stop();
      this.choice = this.#newChoice();
    }
    const needsLayout = ["system", "folded", ...Object.keys(noFilters)].some((name) => name in changes);
    if (needsLayout) this.#layOut();
    else this.notify();
    this.#saveLink();
  }

  /** Shows all that passes the new filters, wherever the view was. */
  filter(changes: Partial<View>): void {
    const wasBehind = this.loader.isBehind;
    this.set({ ...changes, ...(!wasBehind && { end: undefined }), span: undefined, top: undefined });
    const key = this.layout.rows[0]?.track.key;
    this.sought = key === undefined ? undefined : { key, atTop: true };
  }

  scrolledTo(top: string | undefined): void {
    this.view = { ...this.view, top };
    this.#saveLink();
  }

  moveTo(right: number, span = this.range.span): void {
    const wasFollowing = this.isFollowing;
    this.view = { ...this.view, end: this.layout.axis.revisionAt(right), span };
    this.view.end = this.layout.axis.revisionAt(this.range.right);
    if (right - span < -span / 4) this.loader.wantOlder();
    if (wasFollowing) this.notify();
    else for (const listener of this.listeners.chart) listener();
    this.#saveLink();
  }

  /** By a part of the view's width. */
  pan(part: number): void {
    const { right, span } = this.range;
    this.moveTo(right + span * part);
  }

  /** The point at this part of the width stays where it is. Without one, that is the chosen write or the newest. */
  zoom(factor: number, part?: number): void {
    const { left, span } = this.range;
    const next = Math.min(Math.max(span * factor, spans.least), Math.max(this.#wholeSpan * 1.5, spans.leastAtFirst));
    if (part === undefined && this.isFollowing) {
      this.set({ span: next });
      return;
    }
    const chosen = this.view.write === undefined ? -1 : (this.layout.axis.xOf(this.view.write) - left) / span;
    const fixed = part ?? (chosen >= 0 && chosen <= 1 ? chosen : 0.5);
    this.moveTo(left + span * fixed + next * (1 - fixed), next);
  }

  fit(): void {
    const span = Math.max(this.#wholeSpan, spans.leastAtFirst);
    if (this.isFollowing) this.set({ span });
    else this.moveTo(this.layout.axis.length + span * margin, span);
  }

  toggleFollowing(): void {
    if (this.isFollowing) {
      this.pan(0);
      return;
    }
    this.view = { ...this.view, end: undefined };
    if (this.loader.isBehind) this.#reload();
    this.set({});
  }

  toggleFolded({ track: { key }, children, isFolded }: Row): void {
    if (children.length === 0) return;
    const others = (keys: string[]): string[] => keys.filter((each) => each !== key);
    const [folded, unfolded] = [others(this.view.folded), others(this.view.unfolded)];
    (isFolded ? unfolded : folded).push(key);
    this.set({ folded, unfolded });
  }

  /** Chooses a lane, or one of its writes, and brings that into view even if a filter hides it. */
  choose(lane: string, write?: number): void {
    if (!this.layout.byKey.has(lane) && !isFleeting(lane)) this.#unfilter(lane);
    this.sought = { key: lane, atTop: false };
    this.set({ lane, write });
    if (write !== undefined) this.#bringIntoView(write);
    // A folded lane shows its dependents' writes, but not their states.
    else for (let row = this.chosenRow; row && row.track.key !== lane; row = this.chosenRow) this.toggleFolded(row);
  }

  unchoose(): void {
    this.set(this.view.write === undefined ? { lane: undefined } : { write: undefined });
  }

  notify(): void {
    for (const listener of [...this.listeners.text, ...this.listeners.chart]) listener();
  }

  #unfilter(lane: string): void {
    const isLoaded = this.loader.story.tracks.has(lane);
    this.set({ ...noFilters, namespace: isLoaded && !this.source.saved ? this.view.namespace : "" });
    if (isLoaded && !this.layout.byKey.has(lane)) this.set({ system: true });
  }

  #bringIntoView(revision: number): void {
    const { left, right, span } = this.range;
    if (this.loader.covers(revision)) {
      const x = this.layout.axis.xOf(revision);
      this.moveTo(x < left + span / 50 || x > right - span / 50 ? x + span / 2 : right);
    } else if (!this.source.saved) {
      this.set({ end: revision + 2, span });
      this.#reload();
    }
  }

  /** Lanes may be in another order than when a link was made, so its chosen lane is sought too, once all is there. */
  #seekLinked(): void {
    const { top, lane } = this.view;
    this.sought = top ? { key: top, atTop: true } : undefined;
    this.linked = lane;
  }

  #newLoader(): Loader {
    const { namespace, end } = this.view;
    const focus = (): number | undefined => this.view.end;
    const from = end === undefined ? undefined : Math.max(Math.ceil(end), 1);
    const listeners = { onChange: () => this.#layOutSoon(), onStatus: () => this.choice.refresh() };
    return new Loader(this.source, { namespace, from, focus, ...listeners });
  }

  #newChoice(): Choice {
    return new Choice(this.source, this.view, () => this.notify());
  }

  #reload(): void {
    this.loader.stop();
    this.loader = this.#newLoader();
    this.#layOut();
  }

  #layOutSoon(): void {
    // What comes first is shown at once.
    const waitMs = this.layout.axis.writes.length === 0 ? 0 : layoutMs;
    this.#layoutTimer ??= setTimeout(() => this.#layOut(), waitMs);
  }

  #layOut(): void {
    clearTimeout(this.#layoutTimer);
    this.#layoutTimer = undefined;
    const { story, status } = this.loader;
    const kinds = new Set<string>();
    for (const { kind, namespace } of story.tracks.values()) {
      kinds.add(kind);
      if (namespace) this.namespaces.add(namespace);
    }
    this.kinds = [...kinds];
    this.layout = layOut(story, status, this.view);
    // Lanes that arrive above the view must not push it down.
    if (this.view.top) this.sought ??= { key: this.view.top, atTop: true };
    this.notify();
  }

  /** Browsers refuse to change the address many times a second. */
  #saveLink(): void {
    clearTimeout(this.#linkTimer);
    this.#linkTimer = setTimeout(() => history.replaceState(null, "", fragmentOf(this.view)), linkMs);
  }
}
