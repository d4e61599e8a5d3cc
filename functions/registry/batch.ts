import type { Batch } from "../../db/commit-statements.ts";
import type { Current, RowWrite } from "../../db/rows.ts";
import { indexCursor } from "../kinds/derive.ts";
import type { Causes } from "../model/causes.ts";
import type { StatusError } from "../model/errors.ts";
import { extended } from "../model/json.ts";
import { keyOf } from "../model/keys.ts";
import type { KubeObject } from "../model/object.ts";
import type { Guard } from "../model/stored.ts";
import { reconcilerPrefix } from "../model/users.ts";
import type { WriteContext } from "./admission.ts";
import { ChargeTotals, tightestCharges } from "./charges.ts";
import type { Operation, Outcome, Target } from "./pipeline.ts";
import { Reader } from "./reader.ts";
import type { Services } from "./services.ts";

/** One object's write, as the pipeline has let it through. */
export interface Admitted extends Outcome {
  /** Absent if nothing changes. */
  row?: RowWrite;
}

/** Writes that land together or not at all: a request's, or those of one key of a reconciler. */
export interface Part {
  writes: Admitted[];
  /** Besides those of its writes. */
  guards?: Guard[];
  cause?: Causes;
}

export type Writer = Pick<WriteContext, "user" | "manager" | "dryRun" | "followsAction" | "warn" | "audit">;

/** What is claimed by a guard: a term that must be free, or a tally that its part is about to move. */
function claimOf(guard: Guard): string | undefined {
  return "unheld" in guard ? `term ${guard.unheld}` : "tally" in guard ? `tally ${guard.tally}` : undefined;
}

function guardsOf({ writes, guards = [] }: Part): Guard[] {
  return writes.some(({ row }) => row) ? [...guards, ...writes.flatMap((write) => write.guards)] : [];
}

/**
 * Makes every batch of objects' writes. A batch tests all of its guards before its first write, so the builder sees to
 * it that no part rests on what another changes, and adds up their charges.
 */
export class BatchBuilder {
  readonly context: WriteContext;
  readonly #services: Services;
  readonly #parts = new Set<Part>();
  /** The storage keys that are written, and what guards have claimed. */
  readonly #taken = new Set<string | undefined>();
  #charged = new ChargeTotals();

  constructor(services: Services, writer: Writer, read = admissionReader(services)) {
    this.#services = services;
    const { user, manager, dryRun, followsAction, warn, audit } = writer;
    const { indexer, ids, clock } = services;
    const isRebuilding = async (): Promise<boolean> => {
      const position = await this.context.read.cursor(indexCursor);
      return indexer.isStale(() => position);
    };
    this.context = { user, manager, dryRun, followsAction, warn, audit, read, isRebuilding, ids, nowMs: clock.now() };
  }

  /** Takes a write through the pipeline, and adds nothing yet. It is folded into an `earlier` one to the same object. */
  async admit(
    target: Target,
    before: Current | undefined,
    operation: Operation,
    { earlier, context = this.context }: { earlier?: Admitted; context?: WriteContext } = {},
  ): Promise<Admitted> {
    const stored = earlier ? earlier.next : before?.stored.object;
    const { pipeline } = this.#services;
    const outcome = await pipeline.run(target, stored, operation, context);
    const { next, object, guards, isRepeatable } = outcome;
    const charges = outcome.charges.length > 0 ? await tightestCharges(outcome.charges, context) : [];
    if (earlier) guards.push(...earlier.guards);
    if (earlier) charges.push(...earlier.charges);
    return { next, object, guards, charges, isRepeatable, row: this.#rowOf(target, before, object, next) };
  }

  /** What a repeatable create yields under another generated name. The two objects share all other parts. */
  repeat(target: Target, model: Admitted, name: string): Admitted {
    const identity = { name, uid: this.context.ids.uid() };
    const next = extended(model.next as KubeObject, { metadata: extended(model.object.metadata, identity) });
    return { next, object: next, guards: [], charges: model.charges, row: this.#rowOf(target, undefined, next, next) };
  }

  /** The refusals of the writes whose charges would not fit, after the batch's and those of the writes before them. */
  overdrafts(writes: Admitted[]): Map<Admitted, StatusError> {
    const trial = new ChargeTotals(this.#charged);
    const refusals = new Map<Admitted, StatusError>();
    for (const write of writes) {
      const refusal = trial.charge(write.charges);
      if (refusal) refusals.set(write, refusal);
    }
    return refusals;
  }

  writesTo(key: string): boolean {
    return this.#taken.has(key);
  }

  /** Adds a part whole, unless it touches what the batch writes already, or its charges do not fit. */
  tryAdd(part: Part): boolean {
    const guards = guardsOf(part);
    const taken = [...part.writes.map(({ row }) => row?.key), ...guards.map(claimOf)].filter(Boolean);
    const pinned = guards.flatMap((guard) => ("revision" in guard ? guard.key : []));
    if ([...taken, ...pinned].some((key) => this.#taken.has(key)) || this.overdrafts(part.writes).size > 0)
      return false;
    for (const key of taken) this.#taken.add(key);
    for (const { charges } of part.writes) this.#charged.charge(charges);
    this.#parts.add(part);
    return true;
  }

  /** For a batch of one part. Throws the first refusal. */
  only(writes: Admitted[]): void {
    if (!this.tryAdd({ writes })) throw this.overdrafts(writes).values().next().value;
  }

  /** Takes out parts that have met a conflict. */
  remove(parts: Part[]): void {
    for (const part of parts) this.#parts.delete(part);
    this.#charged = new ChargeTotals();
    for (const { writes } of this.#parts) for (const { charges } of writes) this.#charged.charge(charges);
  }

  /** All that must hold for a part to land in this batch. */
  conditionsOf(part: Part): Guard[] {
    const revisions = part.writes.flatMap(({ row }) =>
      row ? { key: row.key, revision: row.before?.stored.revision ?? 0 } : [],
    );
    return [...guardsOf(part), ...revisions, ...this.#charged.guards(part.writes.flatMap(({ charges }) => charges))];
  }

  build(id: string): Batch {
    const parts = [...this.#parts];
    const writes = parts.flatMap(({ writes, cause }) =>
      writes.flatMap(({ row }) => (row ? { key: row.key, before: row.before, after: row.after, cause } : [])),
    );
    const guards = [...parts.flatMap(guardsOf), ...this.#charged.guards()];
    const { nowMs, user, manager } = this.context;
    // A reconciler's name tells it from the others already.
    return {
      id,
      atMs: nowMs,
      actor: user.username,
      manager: user.username.startsWith(reconcilerPrefix) ? undefined : manager,
      writes,
      guards,
    };
  }

  #rowOf({ kind }: Target, before: Current | undefined, object: KubeObject, next?: KubeObject): RowWrite | undefined {
    if (next === before?.stored.object) return undefined;
    const key = keyOf(kind.resource, object);
    if (!next) return { key, before };
    const { store, indexer } = this.#services;
    return { key, before, after: store.rowFor(key, next, indexer.derive(kind.view?.of ?? kind, next)) };
  }
}

export function admissionReader({ store, catalog }: Services): Reader {
  return new Reader(store, catalog, { remembers: true });
}
