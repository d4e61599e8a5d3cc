import { sizeOf } from "../../db/body-codec.ts";
import {
  type ChangeRow,
  changeRowsQuery,
  cursorsAheadQuery,
  integrityQuery,
  type ObjectRow,
  objectRowsQuery,
  termRowsQuery,
  wrongTalliesQuery,
} from "../../db/check-queries.ts";
import { together } from "../../db/driver.ts";
import { checkFormat, isRestoring, restoreUnfinished } from "../../db/format.ts";
import { boundsQuery } from "../../db/log-queries.ts";
import { cursorsQuery } from "../../db/progress.ts";
import { decodeEntries, encodeSummary, entriesThatFit } from "../../db/rows.ts";
import type { Store } from "../../db/store.ts";
import type { Kind } from "../kinds/kind.ts";
import { equal, parseJson } from "../model/json.ts";
import { addressOf, keyOf } from "../model/keys.ts";
import { messageOf } from "../model/logger.ts";
import type { KubeObject } from "../model/object.ts";
import { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";

export const checkParts = ["database", "objects", "terms", "tallies", "changes"] as const;
export type CheckPart = (typeof checkParts)[number];

/** One slice of one part, read from one snapshot. */
export interface CheckPage {
  rows: number;
  problems: string[];
  /** Where the part goes on; absent at its end. */
  next?: string;
}

const pageRows = 1000;
const pageBytes = 4_000_000;

async function checkDatabase({ store }: Services): Promise<CheckPage> {
  const [cursorOf, ahead] = await store.read(together(cursorsQuery(), cursorsAheadQuery()));
  checkFormat(cursorOf);
  const problems = [
    ...(await store.read(integrityQuery("quick_check"))).map((finding) => `SQLite: ${finding}`),
    ...ahead.map((name) => `the cursor of ${name} is past the end of the log: run \`rowplane jump\``),
    ...(isRestoring(cursorOf) ? [restoreUnfinished().message] : []),
  ];
  return { rows: 0, problems };
}

/** Throws unless the body holds the object that its key names. */
function readBody(key: string, json: string): KubeObject {
  let found: string;
  let object: KubeObject;
  try {
    object = parseJson(json) as KubeObject;
    found = keyOf(addressOf(key).resource, object);
  } catch {
    // The parser's message would quote the body.
    throw new Error("its body is not the JSON of an object");
  }
  if (found !== key) throw new Error(`its body is that of ${found}`);
  return object;
}

function* faultsOfObject(
  { store, indexer }: Services,
  row: ObjectRow,
  kind: Kind | undefined,
  head: number,
): Generator<string> {
  const { revision, loggedRevision, missingTerm } = row;
  if (revision > head) yield `its revision ${revision} is past the end of the log`;
  if ((loggedRevision ?? revision) !== revision) yield `it has revision ${revision}, and the log ${loggedRevision}`;
  if (missingTerm !== null) yield `the index lacks its term ${missingTerm}`;
  const json = store.codec.decode(row.key, row.body);
  const size = sizeOf(json, row.body);
  if (row.size !== size) yield `its size is given as ${row.size}, and is ${size}`;
  const object = readBody(row.key, json);
  const entries = decodeEntries(row.entries);
  // What another release derived is about to be rebuilt.
  if (!kind || entries.version !== indexer.version) return;
  const { summary, entries: derived } = indexer.derive(kind, object);
  const implied = JSON.parse(JSON.stringify(entriesThatFit(derived, row.body, row.summary)));
  if (!equal(JSON.parse(row.summary), JSON.parse(encodeSummary(summary)))) yield "its summary differs from its body";
  if (!equal([...entries.terms].sort(), implied.terms.sort())) yield "its terms differ from its body";
  if (!equal(entries.tallies, implied.tallies)) yield "its share of the tallies differs from its body";
}

function* faultsOfChange(store: Store, row: ChangeRow): Generator<string> {
  if (!row.follows) yield "the change before it is missing";
  if (row.successorSaw !== (row.size > 0 ? row.revision : 0)) yield "what follows it does not start from its result";
  if ((row.previous === null) !== (row.previousRevision === 0)) yield "its previous body and revision disagree";
  if (row.previous !== null) readBody(row.key, store.codec.decode(row.key, row.previous));
}

/** A row that cannot be read is one more problem, and the check goes on. */
function describe(subject: string, faults: Iterable<string>): string[] {
  const found: string[] = [];
  try {
    for (const fault of faults) found.push(fault);
  } catch (error) {
    found.push(messageOf(error));
  }
  return found.map((fault) => `${subject}: ${fault}`);
}

async function checkObjects(services: Services, after = ""): Promise<CheckPage> {
  const { store, catalog } = services;
  const [{ head }, rows] = await store.read(together(boundsQuery(), objectRowsQuery(after, pageRows, pageBytes)));
  const read = new Reader(store, catalog, { remembers: true });
  const kinds = await Promise.all(rows.map(({ key }) => read.kindAt(key)));
  const problems = rows.flatMap((row, at) => describe(row.key, faultsOfObject(services, row, kinds[at], head)));
  return { rows: rows.length, problems, next: rows.at(-1)?.key };
}

async function checkTerms({ store }: Services, after = '{"term":"","key":""}'): Promise<CheckPage> {
  const rows = await store.read(termRowsQuery(JSON.parse(after), pageRows * 5));
  const problems = rows.flatMap(({ term, key, isListed }) => (isListed ? [] : `${key}: the term ${term} is left over`));
  const last = rows.at(-1);
  return { rows: rows.length, problems, next: last && JSON.stringify({ term: last.term, key: last.key }) };
}

async function checkTallies({ store }: Services): Promise<CheckPage> {
  const problems = (await store.read(wrongTalliesQuery(pageRows))).map(
    ({ name, field, stored, implied }) => `the tally ${name} ${field} is ${stored}, and its objects make ${implied}`,
  );
  return { rows: 0, problems };
}

async function checkChanges({ store }: Services, after = "0"): Promise<CheckPage> {
  const [{ head }, rows] = await store.read(
    together(boundsQuery(), changeRowsQuery(Number(after), pageRows, pageBytes)),
  );
  const problems = rows.flatMap((row) => describe(`change ${row.revision} of ${row.key}`, faultsOfChange(store, row)));
  const last = rows.at(-1)?.revision ?? head;
  return { rows: rows.length, problems, next: last < head ? String(last) : undefined };
}

const checks = {
  database: checkDatabase,
  objects: checkObjects,
  terms: checkTerms,
  tallies: checkTallies,
  changes: checkChanges,
};

/** It only reads. */
export function checkPage(services: Services, part: CheckPart, after?: string): Promise<CheckPage> {
  return checks[part](services, after);
}

/** Every page of every part, wherever they are read. */
export async function* checkAll(
  readPage: (part: CheckPart, after?: string) => Promise<CheckPage>,
): AsyncGenerator<CheckPage & { part: CheckPart }> {
  for (const part of checkParts) {
    let after: string | undefined;
    do {
      const page = await readPage(part, after);
      yield { ...page, part };
      after = page.next;
    } while (after !== undefined);
  }
}
