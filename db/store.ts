import { waitMs } from "../functions/model/back-off.ts";
import type { Clock } from "../functions/model/clock.ts";
import { tooLarge } from "../functions/model/errors.ts";
import type { Ids } from "../functions/model/ids.ts";
import { addressOf } from "../functions/model/keys.ts";
import { messageOf } from "../functions/model/logger.ts";
import { Durations } from "../functions/model/metrics.ts";
import { isDeleting, type KubeObject, type Summary } from "../functions/model/object.ts";
import { type Change, type IndexEntries, Stored, serializeBody } from "../functions/model/stored.ts";
import type { BodyCodec } from "./body-codec.ts";
import { type Batch, commitStatements } from "./commit-statements.ts";
import type { Driver, Query, Row, Statement } from "./driver.ts";
import { Conflict, classify, Unavailable } from "./failures.ts";
import { checkFormat, isClosedRefusal, refuseIfClosed, restoreUnfinished } from "./format.ts";
import { cursorsQuery } from "./progress.ts";
import { type Current, encodeSummary, maxGrownRowBytes, type NextRow } from "./rows.ts";

export { Conflict };

/** D1 holds 2,000,000 bytes in a row. The rest is room for the key and a change row's own columns. */
export const maxRowBytes = 1_990_000;

/** How often a batch is sent before a passing error is given up on. */
export const maxSends = 4;
const backOff = { firstMs: 100, longestMs: 400 };

/** What the store needs in order to wait between two sends. */
export interface Pacing {
  clock: Pick<Clock, "pause">;
  ids: Pick<Ids, "below">;
}

const utf8 = new TextEncoder();

/** Whoever keeps the newest changes in memory. */
export interface Witness {
  /** Called after each commit that changed something. */
  onCommit(changes: Change[]): void;
  /** The change with this revision, if it is at hand. */
  changeAt?(revision: number): Change | undefined;
}

export class Store {
  readonly codec: BodyCodec;
  readonly commitTimes = new Durations();
  readonly #driver: Driver;
  readonly #witness: Witness;
  readonly #pacing: Pacing;

  constructor(driver: Driver, codec: BodyCodec, witness: Witness, pacing: Pacing) {
    this.#driver = driver;
    this.codec = codec;
    this.#witness = witness;
    this.#pacing = pacing;
  }

  get isFar(): boolean {
    return Boolean(this.#driver.isFar);
  }

  async read<Result>(query: Query<Result>): Promise<Result> {
    for (let sends = 1; ; sends++) {
      let results: Row[][];
      try {
        results = await this.#driver.read(query.statements);
      } catch (error) {
        await this.#pauseOrThrow(classify(error, false), sends);
        continue;
      }
      return query.decode(results);
    }
  }

  /** Waits after a batch has failed this many times. The jitter keeps those that failed together apart. */
  pauseAfter(sends: number): Promise<void> {
    const halfMs = waitMs(backOff, sends) / 2;
    return this.#pacing.clock.pause(halfMs + this.#pacing.ids.below(halfMs));
  }

  /** The same row, with an object that is parsed already if there is one. */
  recognize(row: Current): Current {
    const known = this.#witness.changeAt?.(row.stored.revision)?.after;
    return known?.body === row.stored.body ? { stored: known, entries: row.entries } : row;
  }

  /** The newest of the changes after one revision and up to another, as far as they are in memory. Oldest first. */
  heldChanges(after: number, through: number): Change[] {
    const held: Change[] = [];
    for (let revision = through; revision > after; revision--) {
      const change = this.#witness.changeAt?.(revision);
      if (!change) break;
      held.push(change);
    }
    return held.reverse();
  }

  /** Encodes an object for a batch, or refuses it as too large. The object belongs to the store from here on. */
  rowFor(key: string, object: KubeObject, { summary, entries }: { summary: Summary; entries: IndexEntries }): NextRow {
    const json = serializeBody(object);
    const body = this.codec.encode(key, json);
    const state = (summary.facts as { state?: string } | undefined)?.state;
    const row = {
      object,
      json,
      body,
      summary: encodeSummary(summary),
      state,
      entries,
      entriesText: JSON.stringify(entries),
    };
    // A UTF-16 unit takes at most 3 bytes, so nearly every row passes without being encoded.
    if ((row.body.length + row.summary.length + row.entriesText.length) * 3 > maxRowBytes) {
      const bytes = utf8.encode(row.body + row.summary + row.entriesText).length;
      const limit = isDeleting(object) ? maxGrownRowBytes : maxRowBytes;
      if (bytes > limit) throw tooLarge(`the object takes ${bytes} bytes to store; the limit is ${limit}`);
    }
    return row;
  }

  /** The one way to write. Yields a change for each write, in order. */
  async commit(batch: Batch): Promise<Change[]> {
    const results = await this.#write([refuseIfClosed(), ...commitStatements(batch)]);
    const first = (results.at(-1)?.[0]?.[0] as number) - batch.writes.length + 1;
    const changes = batch.writes.map(({ key, before, after, cause, origin = batch }, at): Change => {
      const revision = first + at;
      if (after) after.object.metadata.resourceVersion = String(revision);
      const stored = after && new Stored(key, revision, after.json, after.object);
      const { atMs, actor, manager } = origin;
      const { resource } = addressOf(key);
      return { revision, key, resource, atMs, actor, manager, cause, before: before?.stored, after: stored };
    });
    if (changes.length > 0) this.#witness.onCommit(changes);
    return changes;
  }

  /** Whether the batch landed, or else met a conflict. */
  async tryCommit(batch: Batch): Promise<boolean> {
    try {
      await this.commit(batch);
      return true;
    } catch (error) {
      if (error instanceof Conflict) return false;
      throw error;
    }
  }

  /** For the batches of a restore or a jump, which the log does not record. */
  async maintain(statements: Statement[]): Promise<void> {
    await this.#write(statements);
  }

  /** Sends a batch again only if it has not run. One whose fate is unknown is left to the caller. */
  async #write(statements: Statement[]): Promise<Row[][]> {
    for (let sends = 1; ; sends++) {
      const startMs = performance.now();
      try {
        const results = await this.#driver.write(statements);
        this.commitTimes.observe((performance.now() - startMs) / 1000);
        return results;
      } catch (error) {
        if (isClosedRefusal(messageOf(error))) break;
        await this.#pauseOrThrow(classify(error, true), sends);
      }
    }
    checkFormat(await this.read(cursorsQuery()));
    throw restoreUnfinished();
  }

  #pauseOrThrow(failure: Error, sends: number): Promise<void> {
    if (!(failure instanceof Unavailable) || sends === maxSends) throw failure;
    return this.pauseAfter(sends);
  }
}
