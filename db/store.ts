import { StatusError, tooLarge } from "../functions/model/errors.ts";
import { addressOf } from "../functions/model/keys.ts";
import { messageOf } from "../functions/model/logger.ts";
import { Durations } from "../functions/model/metrics.ts";
import type { KubeObject, Summary } from "../functions/model/object.ts";
import { type Change, type IndexEntries, Stored, serializeBody } from "../functions/model/stored.ts";
import type { BodyCodec } from "./body-codec.ts";
import { checkFormat, isClosedRefusal, refuseIfClosed, restoreUnfinished } from "./closure.ts";
import { type Batch, commitStatements, type NextRow } from "./commit-statements.ts";
import { type Driver, type Query, type Row, run, type Statement } from "./driver.ts";
import { cursorsQuery } from "./progress.ts";
import { type Current, encodeSummary } from "./rows.ts";

/** D1 holds 2,000,000 bytes in a row. The rest is room for the key and a change row's own columns. */
export const maxRowBytes = 1_990_000;

/** A guard, a revision or a unique term refused the batch. Nothing was written. */
export class Conflict extends Error {}

/** The engine failed without saying whether the batch landed. It may even land later. */
export class UnknownFate extends Error {}

function classify(error: unknown): Error {
  const message = messageOf(error);
  if (/stale_write|stale_guard|UNIQUE constraint failed: terms\.term(?!,)/.test(message)) return new Conflict(message);
  if (/SQLITE_FULL|disk is full|Exceeded maximum DB size/.test(message)) {
    return new StatusError(507, "InsufficientStorage", "the database is full: nothing was written");
  }
  return new UnknownFate(message, { cause: error });
}

const utf8 = new TextEncoder();

/** Whoever keeps the newest changes in memory. */
export interface Witness {
  /** Called after each commit that changed something. */
  onCommit(changes: Change[]): void;
  /** What this revision wrote, if that is at hand. */
  writtenAt?(revision: number): Stored | undefined;
}

export class Store {
  readonly codec: BodyCodec;
  readonly commitTimes = new Durations();
  readonly #driver: Driver;
  readonly #witness: Witness;

  constructor(driver: Driver, codec: BodyCodec, witness: Witness) {
    this.#driver = driver;
    this.codec = codec;
    this.#witness = witness;
  }

  read<Result>(query: Query<Result>): Promise<Result> {
    return run(this.#driver, query);
  }

  /** The same row, with an object that is parsed already if there is one. */
  recognize(row: Current): Current {
    const known = this.#witness.writtenAt?.(row.stored.revision);
    return known?.body === row.stored.body ? { stored: known, entries: row.entries } : row;
  }

  /** Encodes an object for a batch, or refuses it as too large. The object belongs to the store from here on. */
  rowFor(key: string, object: KubeObject, summary: Summary, entries: IndexEntries): NextRow {
    const json = serializeBody(object);
    const row = { object, json, body: this.codec.encode(key, json), summary: encodeSummary(summary), entries };
    // Labels stand in the summary and, with a prefix each, among the terms.
    if (row.body.length + row.summary.length * 4 > maxRowBytes / 4) {
      const bytes = utf8.encode(row.body + row.summary + JSON.stringify(entries)).length;
      if (bytes > maxRowBytes) throw tooLarge(`the object takes ${bytes} bytes to store; the limit is ${maxRowBytes}`);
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
      const { atMs, actor } = origin;
      return {
        revision,
        key,
        resource: addressOf(key).resource,
        atMs,
        actor,
        cause,
        before: before?.stored,
        after: stored,
      };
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

  async #write(statements: Statement[]): Promise<Row[][]> {
    const startMs = performance.now();
    try {
      const results = await this.#driver.write(statements);
      this.commitTimes.observe((performance.now() - startMs) / 1000);
      return results;
    } catch (error) {
      if (!isClosedRefusal(messageOf(error))) throw classify(error);
      checkFormat(await this.read(cursorsQuery()));
      throw restoreUnfinished();
    }
  }
}
