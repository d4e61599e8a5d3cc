import type { Link } from "../../functions/model/history-replies.ts";
import type { Viewer } from "../viewer.ts";
import { markY } from "./draw-lanes.ts";
import type { Frame } from "./frame.ts";

interface Point {
  x: number;
  y: number;
}

type End = Pick<Link, "key" | "revision">;

export const dashes: Record<Link["basis"], number[]> = { recorded: [], inferred: [7, 4], possible: [2, 3] };
/** Dashing a line takes time by its length, so an end far outside the view is brought near. */
const farthest = 3000;

function drawArrow({ pen }: Frame, from: Point, to: Point, color: string, basis: Link["basis"]): void {
  // It leaves downwards or upwards and arrives from the left. Within one lane it hangs below the bar. A short one is straight.
  const isLevel = from.y === to.y;
  const bend = isLevel ? { x: (from.x + to.x) / 2, y: from.y + 15 } : { x: from.x, y: to.y };
  const towards = to.x - from.x < (isLevel ? 26 : 14) ? from : bend;
  const angle = Math.atan2(to.y - towards.y, to.x - towards.x);
  const back = (length: number, turn = 0): [number, number] => [
    to.x - Math.cos(angle + turn) * length,
    to.y - Math.sin(angle + turn) * length,
  ];
  pen.strokeStyle = color;
  pen.fillStyle = color;
  pen.lineWidth = 1.75;
  pen.setLineDash(dashes[basis]);
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  if (towards === from) pen.lineTo(...back(9));
  else pen.quadraticCurveTo(bend.x, bend.y, ...back(9));
  pen.stroke();
  pen.setLineDash([]);
  pen.beginPath();
  pen.moveTo(...back(3));
  pen.lineTo(...back(11, 0.36));
  pen.lineTo(...back(11, -0.36));
  pen.fill();
}

/** Rings the chosen write, and joins it to its chain of causes and to its effects. */
export function drawArrows(frame: Frame, { layout, view, choice, chosenWrite }: Viewer, scrollTop: number): void {
  const { pen, colors } = frame;
  const near = (value: number): number => Math.min(Math.max(value, -farthest), farthest * 2);
  function pointOf({ key, revision }: End): Point | undefined {
    const row = layout.byKey.get(key);
    return row && { x: near(frame.pixelOf(layout.axis.xOf(revision))), y: near(markY(row.index, scrollTop)) };
  }
  function join(cause: End, effect: End, color: string, basis: Link["basis"]): void {
    const [from, to] = [pointOf(cause), pointOf(effect)];
    if (from && to) drawArrow(frame, from, to, color, basis);
  }

  const { change, earlier } = choice;
  if (change && view.write === change.revision) {
    for (const effect of change.effects) join(change, effect, colors.effect, effect.basis);
    for (const cause of change.causes) join(cause, change, colors.cause, cause.basis);
    for (const [at, cause] of earlier.entries()) {
      join(cause, earlier[at + 1] ?? change.causes[0] ?? change, colors.cause, cause.basis);
    }
  }
  const chosen = chosenWrite && pointOf({ key: chosenWrite.track.key, revision: chosenWrite.revision });
  if (!chosen) return;
  pen.beginPath();
  pen.arc(chosen.x, chosen.y, 8, 0, Math.PI * 2);
  pen.strokeStyle = colors.text;
  pen.lineWidth = 2;
  pen.stroke();
}
