import { firstWhere, type Write } from "../data/story.ts";
import type { Viewer } from "../viewer.ts";
import { clockText, stateText, verbText } from "../words.ts";
import { rowHeight } from "./frame.ts";
import type { Row } from "./layout.ts";

export interface Parts {
  scroller: HTMLElement;
  lanes: HTMLCanvasElement;
  axis: HTMLCanvasElement;
  tip: HTMLElement;
}

/** In pixels: how near a write the pointer must be, and how far it must move to drag. */
const reach = 12;
const slack = 4;

function partOf(canvas: HTMLElement, { clientX }: MouseEvent): number {
  return (clientX - canvas.getBoundingClientRect().left) / canvas.clientWidth;
}

function hit(viewer: Viewer, { lanes, scroller }: Parts, event: MouseEvent): { row?: Row; write?: Write } {
  const y = event.clientY - lanes.getBoundingClientRect().top + scroller.scrollTop;
  const row = viewer.layout.rows[Math.floor(y / rowHeight)];
  if (!row) return {};
  const { left, span } = viewer.range;
  const x = left + span * partOf(lanes, event);
  const at = firstWhere(row.writes, (write) => write.x >= x);
  const distance = (write: Write): number => (Math.abs(write.x - x) / span) * lanes.clientWidth;
  const near = row.writes.slice(Math.max(at - 1, 0), at + 1).filter((write) => distance(write) <= reach);
  return { row, write: near.sort((a, b) => distance(a) - distance(b))[0] };
}

function showTip({ tip, lanes }: Parts, write: Write | undefined, { clientX, clientY }: MouseEvent): void {
  tip.hidden = !write;
  lanes.style.cursor = write ? "pointer" : "";
  if (!write) return;
  const { author, verb, track, atMs, state } = write;
  const outcome = state && verb !== "delete" ? ` · ${stateText(state)}` : "";
  tip.textContent = `${author.text} ${verbText[verb]} ${track.kind} ${track.name}\n${clockText(atMs, true)}${outcome}`;
  tip.style.left = `${Math.max(Math.min(clientX + 12, innerWidth - tip.offsetWidth - 8), 0)}px`;
  tip.style.top = `${clientY + 18}px`;
}

/** A click chooses, a drag pans, and the wheel zooms over the axis or with Ctrl, as a pinch does. */
export function listenToPointer(viewer: Viewer, parts: Parts): void {
  const { scroller, lanes, axis, tip } = parts;
  let drag: { x: number; y: number; hasMoved: boolean } | undefined;

  lanes.onpointerdown = (event) => {
    if (event.button !== 0) return;
    drag = { x: event.clientX, y: event.clientY, hasMoved: false };
    lanes.setPointerCapture(event.pointerId);
  };
  lanes.onpointermove = (event) => {
    showTip(parts, drag ? undefined : hit(viewer, parts, event).write, event);
    if (!drag) return;
    const [across, down] = [drag.x - event.clientX, drag.y - event.clientY];
    if (!drag.hasMoved && Math.hypot(across, down) < slack) return;
    drag = { x: event.clientX, y: event.clientY, hasMoved: true };
    if (across !== 0) viewer.pan(across / lanes.clientWidth);
    scroller.scrollTop += down;
  };
  lanes.onpointerup = (event) => {
    const isClick = drag && !drag.hasMoved;
    drag = undefined;
    if (!isClick) return;
    const { row, write } = hit(viewer, parts, event);
    if (row) viewer.choose((write ?? row).track.key, write?.revision);
    else viewer.set({ lane: undefined, write: undefined });
  };
  lanes.onpointercancel = () => {
    drag = undefined;
  };
  lanes.onpointerleave = () => {
    tip.hidden = true;
  };

  const jump = (event: PointerEvent): void => {
    if (event.buttons === 1) viewer.moveTo(viewer.layout.axis.length * partOf(axis, event) + viewer.range.span / 2);
  };
  axis.onpointerdown = (event) => {
    axis.setPointerCapture(event.pointerId);
    jump(event);
  };
  axis.onpointermove = jump;

  for (const canvas of [lanes, axis]) {
    canvas.onwheel = (event) => {
      const { deltaX, deltaY, shiftKey } = event;
      if (shiftKey || Math.abs(deltaX) > Math.abs(deltaY)) viewer.pan((deltaX || deltaY) / canvas.clientWidth);
      else if (event.ctrlKey || event.metaKey || canvas === axis)
        viewer.zoom(Math.exp(Math.min(Math.max(deltaY, -30), 30) / 100), partOf(canvas, event));
      else return;
      event.preventDefault();
    };
  }
}
