import type { State } from "../../functions/model/timeline-replies.ts";
import { firstWhere, type Story, type Track, type Write } from "../data/story.ts";
import type { Viewer } from "../viewer.ts";
import { stateText, toneOf } from "../words.ts";
import { pausesIn } from "./draw-axis.ts";
import { type Frame, rowHeight } from "./frame.ts";
import type { Row } from "./layout.ts";

const barHeight = 18;
/** Marks sit on a bar's lower edge, clear of its words. */
const markDrop = 7;

export function markY(index: number, scrollTop: number): number {
  return (index + 0.5) * rowHeight - scrollTop + markDrop;
}

/** `null` is a state that is not known or not there, and `undefined` stands for no object. */
type Held = State | null | undefined;

function stateBefore({ writes, present }: Track, at: number, story: Story): Held {
  const write = writes[at - 1];
  if (write) return write.verb === "delete" ? undefined : write.state;
  if (writes[0]) return writes[0].verb === "create" ? undefined : null;
  if (!present) return undefined;
  const newest = story.writes.at(-1);
  if (!newest || present.revision <= newest.revision) return present.state ?? null;
  return present.createdMs > newest.atMs ? undefined : null;
}

function drawBar({ pen, colors, width }: Frame, state: Held, from: number, to: number, middle: number): void {
  if (state === undefined) return;
  const [start, end] = [Math.max(from, 0), Math.min(to, width)];
  const tone = toneOf(state);
  pen.fillStyle = colors[tone];
  pen.fillRect(start, middle - barHeight / 2, Math.max(end - start - 1, 1), barHeight);
  const text = stateText(state);
  if (!text || end - start < 24) return;
  let shown = text;
  for (let length = text.length - 2; pen.measureText(shown).width > end - start - 8; length--) {
    if (length < 4) return;
    shown = `${text.slice(0, length)}…`;
  }
  pen.fillStyle = colors[`${tone}-ink`];
  pen.fillText(shown, start + 5, middle - 2);
}

function drawBars(frame: Frame, track: Track, middle: number, story: Story): void {
  const { writes } = track;
  const first = firstWhere(writes, ({ x }) => x >= frame.left);
  let state = stateBefore(track, first, story);
  let from = 0;
  for (let at = first; at < writes.length; at++) {
    const write = writes[at] as Write;
    if (write.x > frame.right) break;
    const next = write.verb === "delete" ? undefined : write.state;
    if (next === state) continue;
    const to = frame.pixelOf(write.x);
    // A state that lasts less than a pixel is skipped, so a lane costs no more than the screen is wide.
    if (to - from >= 1 || state === undefined) {
      drawBar(frame, state, from, to, middle);
      from = to;
    }
    state = next;
  }
  drawBar(frame, state, from, frame.width + 1, middle);
}

function drawMark({ pen, colors, scale }: Frame, { verb, author }: Write, x: number, y: number): void {
  const size = scale < 1.5 ? 2 : 3;
  const color = author.isUser ? colors.user : colors.text;
  // Thousands of marks can be in view, and a rectangle is far cheaper to paint than a path.
  if (scale < 0.5 && verb === "update") {
    pen.fillStyle = color;
    pen.fillRect(Math.round(x) - 1, Math.round(y) - 3, 2, 6);
    return;
  }
  pen.beginPath();
  if (verb === "delete") {
    for (const way of [1, -1]) {
      pen.moveTo(x - size - 1, y - (size + 1) * way);
      pen.lineTo(x + size + 1, y + (size + 1) * way);
    }
    pen.strokeStyle = color;
    pen.lineWidth = 2;
    pen.stroke();
    return;
  }
  if (author.isUser) {
    const reach = size * 2;
    pen.moveTo(x - reach, y);
    pen.lineTo(x, y - reach);
    pen.lineTo(x + reach, y);
    pen.lineTo(x, y + reach);
    pen.closePath();
  } else pen.arc(x, y, size, 0, Math.PI * 2);
  const isHollow = verb === "create";
  pen.fillStyle = isHollow ? colors.page : color;
  pen.fill();
  pen.strokeStyle = isHollow ? color : colors.page;
  pen.lineWidth = isHollow ? 1.5 : 0.75;
  pen.stroke();
}

function drawMarks(frame: Frame, { writes }: Row, y: number, writer: string): void {
  const { pen, left, right, scale } = frame;
  const drawn = { user: -9, other: -9, faint: -9 };
  for (let at = firstWhere(writes, ({ x }) => x >= left - 6 / scale); at < writes.length; at++) {
    const write = writes[at] as Write;
    if (write.x > right) break;
    const sort = writer && write.author.text !== writer ? "faint" : write.author.isUser ? "user" : "other";
    const pixel = frame.pixelOf(write.x);
    if (pixel - drawn[sort] < (scale < 1.5 ? 5 : 1)) continue;
    drawn[sort] = pixel;
    pen.globalAlpha = sort === "faint" ? 0.2 : 1;
    drawMark(frame, write, pixel, y);
  }
  pen.globalAlpha = 1;
}

/** Draws only the lanes and the writes in view. */
export function drawLanes(frame: Frame, viewer: Viewer, scrollTop: number): void {
  const { pen, colors, width, height } = frame;
  const { layout, chosenRow, loader, view } = viewer;
  const rows = layout.rows.slice(Math.floor(scrollTop / rowHeight), Math.ceil((scrollTop + height) / rowHeight));
  pen.fillStyle = colors.pause;
  for (const { from, to } of pausesIn(frame, layout.axis)) pen.fillRect(from, 0, to - from, height);
  for (const row of rows) {
    const top = row.index * rowHeight - scrollTop;
    if (row === chosenRow || row.trouble) {
      pen.fillStyle = row === chosenRow ? colors.chosen : colors.trouble;
      pen.fillRect(0, top, width, rowHeight);
    }
    if (row.depth === 0 && row.index > 0) {
      pen.fillStyle = colors.line;
      pen.fillRect(0, top, width, 1);
    }
    drawBars(frame, row.track, top + rowHeight / 2, loader.story);
  }
  for (const row of rows) drawMarks(frame, row, markY(row.index, scrollTop), view.writer);
}
