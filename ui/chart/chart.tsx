import { useEffect, useRef, useState } from "hono/jsx/dom";
import type { JSX } from "hono/jsx/dom/jsx-runtime";
import { lanesId } from "../keys.ts";
import { colors } from "../theme.ts";
import type { Viewer } from "../viewer.ts";
import { counted } from "../words.ts";
import { drawArrows } from "./draw-arrows.ts";
import { drawAxis } from "./draw-axis.ts";
import { drawLanes } from "./draw-lanes.ts";
import { frameOf, rowHeight } from "./frame.ts";
import type { Row } from "./layout.ts";
import { listenToPointer, type Parts } from "./pointer.ts";

function Label({ row, viewer }: { row: Row; viewer: Viewer }): JSX.Element {
  const { track, depth, children, isFolded, trouble, index } = row;
  const { key, kind, namespace, name } = track;
  const isGone = track.writes.at(-1)?.verb === "delete";
  const fold = (event: Event): void => {
    event.stopPropagation();
    viewer.toggleFolded(row);
  };
  return (
    // biome-ignore lint/a11y/useKeyWithClickEvents: the tree takes the keys, in keys.ts.
    <div
      id={`lane-${index}`}
      role="treeitem"
      tabIndex={-1}
      aria-level={depth + 1}
      aria-selected={row === viewer.chosenRow ? "true" : "false"}
      aria-expanded={children.length === 0 ? undefined : isFolded ? "false" : "true"}
      class={["label", depth === 0 && "root", trouble && "troubled", isGone && "gone"].filter(Boolean).join(" ")}
      style={{ top: `${index * rowHeight}px`, paddingLeft: `${depth * 12}px` }}
      title={`${kind} ${namespace ? `${namespace}/` : ""}${name}${isGone ? " (deleted)" : ""}`}
      onClick={() => viewer.choose(key)}
    >
      <span class="fold" aria-hidden="true" onClick={fold}>
        {children.length === 0 ? "" : isFolded ? "▸" : "▾"}
      </span>
      <span class="kind">{kind}</span>
      <span class="name">
        <bdi>{name}</bdi>
      </span>
      {depth === 0 && namespace && namespace !== "default" && !viewer.view.namespace && (
        <span class="namespace">{namespace}</span>
      )}
      {isFolded && <span class="namespace">+{children.length}</span>}
      {trouble && <span class="badge">{trouble}</span>}
    </div>
  );
}

/** Scrolls to the lane that the viewer seeks, if that is loaded. */
function seek(viewer: Viewer, scroller: HTMLElement): void {
  const { sought, layout } = viewer;
  const row = sought && layout.byKey.get(sought.key);
  if (!row && viewer.loader.isLoading) return;
  viewer.sought = undefined;
  if (!row) return;
  const [top, { scrollTop, clientHeight }] = [row.index * rowHeight, scroller];
  if (sought.atTop) scroller.scrollTop = top + (viewer.view.top ? scrollTop % rowHeight : 0);
  else if (top < scrollTop - clientHeight || top > scrollTop + 2 * clientHeight)
    scroller.scrollTop = top - clientHeight / 3;
  else scroller.scrollTop = Math.min(Math.max(scrollTop, top + rowHeight - clientHeight), top);
}

/** Keeps the canvases drawn, at most once a frame. `onRows` is told which lanes are in view. */
function animate(viewer: Viewer, parts: Parts, onRows: (first: number, count: number) => void): void {
  const { scroller, lanes, axis } = parts;
  let isDue = false;
  function draw(): void {
    isDue = false;
    const { rows } = viewer.layout;
    const { clientHeight } = scroller;
    (scroller.firstElementChild as HTMLElement).style.height =
      `${Math.max(rows.length * rowHeight + 8, clientHeight)}px`;
    lanes.style.height = `${clientHeight}px`;
    axis.style.width = `${lanes.clientWidth}px`;
    seek(viewer, scroller);
    if (viewer.linked && !viewer.loader.isLoading) {
      viewer.sought = { key: viewer.linked, atTop: false };
      viewer.linked = undefined;
      seek(viewer, scroller);
    }
    const { scrollTop } = scroller;
    const first = Math.floor(scrollTop / rowHeight);
    const top = first > 0 ? rows[first]?.track.key : undefined;
    if (!viewer.sought && top !== viewer.view.top) viewer.scrolledTo(top);
    onRows(first, Math.ceil(clientHeight / rowHeight) + 1);
    const frame = frameOf(lanes, viewer, colors());
    drawLanes(frame, viewer, scrollTop);
    drawArrows(frame, viewer, scrollTop);
    drawAxis(frameOf(axis, viewer, colors()), viewer.layout.axis);
  }
  function drawSoon(): void {
    if (!isDue) requestAnimationFrame(draw);
    isDue = true;
  }
  viewer.listeners.chart.add(drawSoon);
  scroller.onscroll = drawSoon;
  new ResizeObserver(drawSoon).observe(scroller);
}

/** The lanes' names are elements and the rest is a canvas. Both hold only what is in view. */
export function Chart({ viewer }: { viewer: Viewer }): JSX.Element {
  const [scroller, tip] = [useRef<HTMLDivElement>(null), useRef<HTMLDivElement>(null)];
  const [lanes, axis] = [useRef<HTMLCanvasElement>(null), useRef<HTMLCanvasElement>(null)];
  const [first, setFirst] = useState(0);
  const [count, setCount] = useState(50);
  useEffect(() => {
    const parts = { scroller: scroller.current, lanes: lanes.current, axis: axis.current, tip: tip.current } as Parts;
    listenToPointer(viewer, parts);
    animate(viewer, parts, (nextFirst, nextCount) => {
      setFirst(nextFirst);
      setCount(nextCount);
    });
  }, []);

  const { layout, chosenRow } = viewer;
  return (
    <div class="chart">
      <div class="head">
        <div class="corner">
          <span id="counts">
            {counted(layout.byKey.size, "object")}, {counted(layout.axis.writes.length, "write")}
          </span>
          <span>UTC</span>
        </div>
        <canvas ref={axis} id="axis" role="img" aria-label="Time. Pauses are squeezed." />
      </div>
      <div
        ref={scroller}
        id={lanesId}
        role="tree"
        tabIndex={0}
        aria-label="Objects"
        aria-activedescendant={chosenRow && `lane-${chosenRow.index}`}
      >
        <div class="sheet">
          <div class="labels">
            {layout.rows.slice(Math.max(first - 4, 0), first + count + 4).map((row) => (
              <Label key={row.track.key} row={row} viewer={viewer} />
            ))}
          </div>
          <canvas ref={lanes} id="bars" />
        </div>
      </div>
      <div ref={tip} class="tip" role="tooltip" hidden />
    </div>
  );
}
