/** How much of the log is kept beyond the watch window, for people to read. */
export interface StoryLimits {
  storyAgeMs: number;
  storyBytes: number;
}

/** What bounds the watch window, which is the part of the log that watches, pages and cursors read, and the story. */
export interface HistoryLimits extends StoryLimits {
  maxAgeMs: number;
  maxChanges: number;
  maxBytes: number;
  /** The count and the size prune nothing younger, so that one tenant cannot flush the others out. */
  minAgeMs: number;
  /** Past this size, or past what `maxBytes` allows if that is more, writes are refused. */
  ceilingBytes: number;
}

export const defaultHistory: HistoryLimits = {
  maxAgeMs: 3_600_000,
  maxChanges: 100_000,
  maxBytes: 256_000_000,
  minAgeMs: 300_000,
  ceilingBytes: 2_000_000_000,
  storyAgeMs: 7 * 86_400_000,
  storyBytes: 1_000_000_000,
};

/** A namespace that is not among so many of the largest holds too little to matter. */
const namespacesKept = 40;

/** What the pruner knows of the log's size. It is stored as JSON, in the `progress` of its cursor. */
export class LogLedger {
  /** The rows through this revision are counted. */
  measured: number;
  /** The rows through this revision belong to the story. */
  thinned: number;
  storyBytes: number;
  windowBytes: number;
  /** The window's bytes, for its largest namespaces. */
  readonly #byNamespace: Map<string, number>;

  constructor(text = "{}") {
    const { measured = 0, thinned = 0, storyBytes = 0, windowBytes = 0, namespaces } = JSON.parse(text);
    this.measured = measured;
    this.thinned = thinned;
    this.storyBytes = storyBytes;
    this.windowBytes = windowBytes;
    this.#byNamespace = new Map(namespaces);
  }

  /** Takes out bytes if they are negative. */
  addToWindow(namespace: string, bytes: number): void {
    this.windowBytes = Math.max(0, this.windowBytes + bytes);
    this.#byNamespace.set(namespace, (this.#byNamespace.get(namespace) ?? 0) + bytes);
  }

  /** At the ceiling this holds for the largest namespace, then for ever smaller ones, and a quarter above it for all. */
  isClosedTo(namespace: string, { ceilingBytes, maxBytes }: HistoryLimits): boolean {
    const ceiling = Math.max(ceilingBytes, maxBytes * 1.25);
    if (this.windowBytes <= ceiling) return false;
    const largest = Math.max(0, ...this.#byNamespace.values());
    const roomLeft = 1 - (this.windowBytes - ceiling) / (ceiling / 4);
    return (this.#byNamespace.get(namespace) ?? 0) >= Math.max(largest * roomLeft, 1) || roomLeft <= 0;
  }

  toString(): string {
    const largest = [...this.#byNamespace].filter(([, held]) => held > 0).sort(([, a], [, b]) => b - a);
    return JSON.stringify({ ...this, namespaces: largest.slice(0, namespacesKept) });
  }
}
