import { type Driver, run } from "../../../db/driver.ts";
import { historyCursor } from "../../../db/floor.ts";
import { cursorsQuery } from "../../../db/progress.ts";
import { logBytesQuery } from "../../../db/pruning.ts";
import { type GuestFailure, type GuestReport, sizeText } from "../../kinds/rowplane/guest-cluster.ts";
import { timestamp } from "../../model/clock.ts";
import { messageOf } from "../../model/logger.ts";
import { type GuestRecord, reportOn } from "../../reconcilers/guests/records.ts";
import { LogLedger } from "../../registry/log-ledger.ts";
import type { Services } from "../../registry/services.ts";

export interface GuestStorage {
  driver: Driver;
  /** Without the pages that are free. */
  usedBytes(): number;
}

/** Admission keeps to `maxBytes`. This is for what passes no admission, and leaves room for history and deletions. */
export function mostBytesOf(maxBytes: number): number {
  return 2 * maxBytes + 32e6;
}

/** Watches a guest's storage and its use, and says on its object in the root what has changed. */
export class GuestCondition {
  /** The storage's own, which also notices damage. */
  readonly driver: Driver;
  readonly #root: Services;
  readonly #record: GuestRecord;
  readonly #storage: GuestStorage;
  readonly #maxBytes: number;
  #reported: GuestReport;
  #damage: GuestFailure | undefined;
  #reporting: Promise<unknown> = Promise.resolve();

  constructor(root: Services, record: GuestRecord, storage: GuestStorage, maxBytes: number, damage?: GuestFailure) {
    this.#root = root;
    this.#record = record;
    this.#storage = storage;
    this.#maxBytes = maxBytes;
    this.#damage = damage;
    const { lastUsedTime, sizeBytes, failure } = record.object.status ?? {};
    this.#reported = { lastUsedTime, sizeBytes, failure };
    const noticed = (error: unknown): never => {
      if (/SQLITE_(CORRUPT|NOTADB)/.test(`${Object(error).code} ${messageOf(error)}`)) {
        this.#damage = { reason: "Damaged", message: `its database is damaged: ${messageOf(error)}` };
        this.#tell({ failure: this.#damage });
      }
      throw error;
    };
    const { read, write } = storage.driver;
    this.driver = {
      read: (statements) => read(statements).catch(noticed),
      write: (statements) => write(statements).catch(noticed),
    };
  }

  get isDamaged(): boolean {
    return this.#damage !== undefined;
  }

  /** History is left out, so that a deletion makes room at once. It has limits of its own. */
  readonly fullness = async (): Promise<string | undefined> => {
    let bytes = this.#storage.usedBytes();
    if (bytes > this.#maxBytes) {
      const { measured, windowBytes, storyBytes } = new LogLedger(
        (await run(this.driver, cursorsQuery()))(historyCursor).progress,
      );
      bytes -= windowBytes + storyBytes;
      for (const [, held] of await run(this.driver, logBytesQuery(measured, Number.MAX_SAFE_INTEGER))) bytes -= held;
    }
    const why = `the guest cluster has reached its size limit of ${sizeText(this.#maxBytes)}: delete objects to make room`;
    const isFull = bytes > this.#maxBytes;
    this.#tell({ failure: this.#damage ?? (isFull ? { reason: "Full", message: why } : undefined) });
    return isFull ? why : undefined;
  };

  /** A use within `stepMs` of the recorded one is not written. */
  noteUse(stepMs = 1000): void {
    const nowMs = this.#root.clock.now();
    const sinceMs = nowMs - (Date.parse(this.#reported.lastUsedTime ?? "") || 0);
    if (sinceMs < stepMs) return;
    this.#tell({ lastUsedTime: timestamp(nowMs), sizeBytes: this.#storage.usedBytes() });
  }

  /** Resolves once the object is up to date. Call it before the guest sleeps. */
  async settle(): Promise<void> {
    await this.fullness().catch(() => {});
    const [bytes, { sizeBytes = 0 }] = [this.#storage.usedBytes(), this.#reported];
    // A guest that wakes each minute for a CronJob is not worth a write to the root each time.
    if (Math.abs(bytes - sizeBytes) > sizeBytes / 20) this.#tell({ sizeBytes: bytes });
    await this.#reporting;
  }

  #tell(report: GuestReport): void {
    const next = { ...this.#reported, ...report };
    if (JSON.stringify(next) === JSON.stringify(this.#reported)) return;
    this.#reported = next;
    const { namespace, name } = this.#record;
    this.#reporting = this.#reporting
      .then(() => reportOn(this.#root, this.#record, report))
      .catch((error) => {
        this.#reported = {};
        this.#root.log("warn", "a guest's status could not be written", {
          guest: `${namespace}/${name}`,
          error: messageOf(error),
        });
      });
  }
}
