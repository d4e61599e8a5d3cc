import { type Query, type Row, together } from "../../db/driver.ts";
import { type ReadBudget, TooHeavy } from "../../db/read-budget.ts";
import type { Store } from "../../db/store.ts";
import { untilGathered } from "../model/gather.ts";
import { messageOf } from "../model/logger.ts";

/** The database did not answer. It says nothing about the object that was being read. */
export class ReadFailure extends Error {}

/** The store's own error if a read failed, which says what to tell a client. */
export function storeErrorOf(error: unknown): unknown {
  return error instanceof ReadFailure ? error.cause : error;
}

/** The query for some names must be able to pick its results from the rows of one for more. */
export type Make<Result> = (names: string[]) => Query<Result[]>;

/** Answers reads. Those of one group share a query, and equal ids must mean equal queries. */
export interface Reads {
  among<Result>(groupId: string, name: string, make: Make<Result>): Promise<Result>;
}

interface Asker {
  resolve(result: unknown): void;
  reject(error: unknown): void;
}

/** Reads that one query answers: a result for each name. */
interface Group {
  answers: Map<string, Promise<unknown>>;
  askers: Asker[];
  make: Make<unknown>;
}

/** A row that cannot be decoded, such as a damaged Secret, fails only those who asked for it. */
function answerEach({ answers, askers, make }: Group, query: Query<unknown[]>, rows: Row[][]): void {
  try {
    const results = query.decode(rows);
    askers.forEach(({ resolve }, at) => void resolve(results[at]));
  } catch {
    for (const [at, name] of [...answers.keys()].entries()) {
      try {
        askers[at]?.resolve(make([name]).decode(rows)[0]);
      } catch (error) {
        askers[at]?.reject(error);
      }
    }
  }
}

/** Sends the reads that start together as one batch, and a repeated one only once. */
export class ReadBatcher implements Reads {
  readonly #store: Store;
  readonly #budget: ReadBudget | undefined;
  #groups = new Map<string, Group>();
  #waiting = 0;

  /** If a batch is over the budget, all of its reads fail with `TooHeavy`. */
  constructor(store: Store, budget?: ReadBudget) {
    this.#budget = budget;
    this.#store = store;
  }

  among<Result>(groupId: string, name: string, make: Make<Result>): Promise<Result> {
    let group = this.#groups.get(groupId);
    if (!group) {
      group = { answers: new Map(), askers: [], make };
      this.#groups.set(groupId, group);
    }
    const { answers, askers } = group;
    let answer = answers.get(name);
    if (!answer) {
      answer = new Promise((resolve, reject) => askers.push({ resolve, reject }));
      answers.set(name, answer);
      if (++this.#waiting === 1) void this.#flush();
    }
    return answer as Promise<Result>;
  }

  async #flush(): Promise<void> {
    await untilGathered(() => this.#waiting);
    const groups = [...this.#groups.values()];
    this.#groups = new Map();
    this.#waiting = 0;
    try {
      const queries = groups.map((group): Query<void> => {
        const query = group.make([...group.answers.keys()]);
        return { statements: query.statements, decode: (rows) => answerEach(group, query, rows) };
      });
      const batch = together(...queries);
      await (this.#budget?.read(this.#store, batch) ?? this.#store.read(batch));
    } catch (cause) {
      const failure = cause instanceof TooHeavy ? cause : new ReadFailure(messageOf(cause), { cause });
      for (const { askers } of groups) for (const { reject } of askers) reject(failure);
    }
  }
}

/** Answers a repeated read as it did the first time. */
export class RememberedReads implements Reads {
  readonly #source: Reads;
  readonly #answers = new Map<string, Map<string, Promise<unknown>>>();

  constructor(source: Reads) {
    this.#source = source;
  }

  among<Result>(groupId: string, name: string, make: Make<Result>): Promise<Result> {
    const known = this.#answers.get(groupId)?.get(name);
    if (known) return known as Promise<Result>;
    const answer = this.#source.among(groupId, name, make);
    this.#answers.set(groupId, (this.#answers.get(groupId) ?? new Map()).set(name, answer));
    return answer;
  }
}
