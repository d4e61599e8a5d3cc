import { firstWhere, type Write } from "../data/story.ts";

/** A wait of at least this long is drawn as a pause. */
export const pauseMs = 1000;
const longestStep = 7;

/** Writes of one moment are a step apart, and a wait of any length adds only a few steps. */
function stepFor(waitMs: number): number {
  return waitMs < 100 ? 1 : Math.min(longestStep, 1 + Math.log2(1 + waitMs / 400) * 0.6);
}

/**
 * Places writes from left to right. On a scale of real time, a burst of a few milliseconds between hours of quiet
 * would be one dot, and under a virtual clock it would have no width at all.
 */
export class Axis {
  readonly writes: Write[];
  readonly length: number;

  constructor(writes: Write[]) {
    this.writes = writes;
    let previous: Write | undefined;
    for (const write of writes) {
      write.x = previous ? previous.x + stepFor(write.atMs - previous.atMs) : 0;
      previous = write;
    }
    this.length = previous?.x ?? 0;
  }

  xOf(revision: number): number {
    return this.#convert(revision, "revision", "x");
  }

  revisionAt(x: number): number {
    return this.#convert(x, "x", "revision");
  }

  /** Beyond either end, a revision is a step. */
  #convert(value: number, from: "x" | "revision", to: "x" | "revision"): number {
    const at = firstWhere(this.writes, (write) => write[from] >= value);
    const [low, high] = [this.writes[at - 1], this.writes[at]];
    if (low && high) return low[to] + ((value - low[from]) / (high[from] - low[from])) * (high[to] - low[to]);
    const edge = low ?? high;
    return edge ? edge[to] + value - edge[from] : 0;
  }
}
