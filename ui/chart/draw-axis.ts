import { firstWhere, type Write } from "../data/story.ts";
import { clockText, dayText, durationText, toneOf } from "../words.ts";
import { type Axis, pauseMs } from "./axis.ts";
import type { Frame } from "./frame.ts";

/** The strip at the top, which stands for all that is loaded. */
export const overviewHeight = 14;
const overviewSlots = 500;

interface Pause {
  from: number;
  to: number;
  ms: number;
  next: Write;
}

/** The waits in view that are wide enough to see, in pixels. */
export function pausesIn({ left, right, scale, pixelOf }: Frame, { writes }: Axis): Pause[] {
  const pauses: Pause[] = [];
  if (scale < 1) return pauses;
  const first = firstWhere(writes, ({ x }) => x >= left);
  for (let at = Math.max(first, 1); at < writes.length; at++) {
    const [previous, next] = [writes[at - 1], writes[at]] as [Write, Write];
    if (previous.x > right) break;
    const ms = next.atMs - previous.atMs;
    const [from, to] = [pixelOf(previous.x + 0.5), pixelOf(next.x - 0.5)];
    if (ms >= pauseMs && to - from >= 4) pauses.push({ from, to, ms, next });
  }
  return pauses;
}

const overviews = new WeakMap<Axis, ("bad-ink" | "user" | undefined)[]>();

/** Where faults began, and else where users wrote. */
function overviewOf(axis: Axis): ("bad-ink" | "user" | undefined)[] {
  let slots = overviews.get(axis);
  if (slots) return slots;
  slots = [];
  for (const { x, state, author } of axis.writes) {
    const at = Math.floor((x / (axis.length + 1)) * overviewSlots);
    if (toneOf(state) === "bad") slots[at] = "bad-ink";
    else if (author.isUser) slots[at] ??= "user";
  }
  overviews.set(axis, slots);
  return slots;
}

function drawOverview({ pen, colors, width, left, right }: Frame, axis: Axis): void {
  pen.fillStyle = colors.pause;
  pen.fillRect(0, 0, width, overviewHeight);
  const pixelOf = (x: number): number => Math.min(Math.max(x / (axis.length + 1), 0), 1) * (width - 4);
  const [from, across] = [pixelOf(left), Math.max(pixelOf(right) - pixelOf(left), 3) + 3];
  pen.fillStyle = colors.chosen;
  pen.fillRect(from, 0, across, overviewHeight);
  overviewOf(axis).forEach((color, at) => {
    pen.fillStyle = colors[color ?? "user"];
    pen.fillRect(2 + (at / overviewSlots) * (width - 4), 4, 2, overviewHeight - 8);
  });
  pen.strokeStyle = colors.muted;
  pen.lineWidth = 1;
  pen.strokeRect(Math.round(from) + 0.5, 0.5, across - 1, overviewHeight - 1);
}

/** A time is written at the first write in view, after pauses, and wherever else it has changed and there is room. */
function drawTimes(frame: Frame, { writes }: Axis, pauses: Pause[]): void {
  const { pen, colors, width, height, left, scale, pixelOf } = frame;
  let [day, last] = ["", ""];
  for (let free = 0; free < width; ) {
    const next = writes[firstWhere(writes, ({ x }) => x >= left + free / scale)];
    if (!next) return;
    const write = pauses.find(({ to }) => to > free - scale && to < free + 90)?.next ?? next;
    const pixel = Math.max(Math.round(pixelOf(write.x)), free);
    const clock = clockText(write.atMs);
    if (clock === last && dayText(write.atMs) === day) {
      free = pixel + 8;
      continue;
    }
    const text = dayText(write.atMs) === day ? clock : `${dayText(write.atMs)} ${clock}`;
    [day, last] = [dayText(write.atMs), clock];
    pen.fillStyle = colors.line;
    pen.fillRect(pixel, overviewHeight + 4, 1, height);
    pen.fillStyle = colors.text;
    pen.fillText(text, pixel + 4, overviewHeight + 12);
    free = pixel + pen.measureText(text).width + 20;
  }
}

export function drawAxis(frame: Frame, axis: Axis): void {
  const { pen, colors, width, height } = frame;
  const pauses = pausesIn(frame, axis);
  drawOverview(frame, axis);
  drawTimes(frame, axis, pauses);
  pen.fillStyle = colors.pause;
  for (const { from, to } of pauses) pen.fillRect(from, height - 16, to - from, 16);
  pen.fillStyle = colors.muted;
  let free = 0;
  for (const { from, to, ms } of pauses) {
    const text = `+${durationText(ms)}`;
    const across = pen.measureText(text).width;
    const start = (Math.max(from, 0) + Math.min(to, width) - across) / 2;
    if (start < free || (to - from < 8 && ms < 60_000)) continue;
    pen.fillText(text, start, height - 8);
    free = start + across + 6;
  }
}
