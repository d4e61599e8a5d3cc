export type SqlValue = string | number | null;

export interface Statement {
  sql: string;
  params: SqlValue[];
}

/** A row's values in the order of its columns. */
export type Row = SqlValue[];

/** An SQLite engine. Each call is one atomic batch, and yields the rows of each statement. */
export interface Driver {
  /** Each call is a round trip over a network, so it pays to read ahead, even what may not be needed. */
  isFar?: boolean;
  read(statements: Statement[]): Promise<Row[][]>;
  /** Resolves once the batch is durable. After a rejection that names no constraint, it may still have landed. */
  write(statements: Statement[]): Promise<Row[][]>;
}

/** Statements that are read from one snapshot, and the meaning of their rows. */
export interface Query<Result> {
  statements: Statement[];
  decode(results: Row[][]): Result;
}

export async function run<Result>(driver: Driver, query: Query<Result>): Promise<Result> {
  return query.decode(await driver.read(query.statements));
}

export function single<Result>(statement: Statement, decode: (rows: Row[]) => Result): Query<Result> {
  return { statements: [statement], decode: ([rows = []]) => decode(rows) };
}

/** For a statement that is sent in parts, whose rows are read as one list. */
export function merged<Result>(statements: Statement[], decode: (rows: Row[]) => Result): Query<Result> {
  return { statements, decode: (results) => decode(results.flat()) };
}

/** Joins queries into one, so that they see one snapshot. */
export function together<Results extends unknown[]>(
  ...queries: { [At in keyof Results]: Query<Results[At]> }
): Query<Results> {
  const statements: Statement[] = [];
  for (const query of queries) statements.push(...query.statements);
  return {
    statements,
    decode(results) {
      let end = 0;
      return queries.map(({ statements, decode }) => {
        end += statements.length;
        return decode(results.slice(end - statements.length, end));
      }) as Results;
    },
  };
}
