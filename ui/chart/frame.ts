import type { Colors } from "../theme.ts";
import type { Viewer } from "../viewer.ts";

export const rowHeight = 26;

/** A canvas that is ready to be drawn on, in CSS pixels. */
export interface Frame {
  pen: CanvasRenderingContext2D;
  colors: Colors;
  width: number;
  height: number;
  /** The stretch of the axis in view. */
  left: number;
  right: number;
  /** Pixels for each step of the axis. */
  scale: number;
  pixelOf(x: number): number;
}

export function frameOf(canvas: HTMLCanvasElement, { range }: Viewer, colors: Colors): Frame {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) Object.assign(canvas, { width: across, height: down });
  const pen = canvas.getContext("2d", { alpha: false }) as CanvasRenderingContext2D;
  pen.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  pen.fillStyle = colors.page;
  pen.fillRect(0, 0, width, height);
  pen.font = `11px ${colors.font}`;
  pen.textBaseline = "middle";
  const { left, right, span } = range;
  const scale = width / span;
  return { pen, colors, width, height, left, right, scale, pixelOf: (x) => (x - left) * scale };
}
