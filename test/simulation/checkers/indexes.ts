import { plainBodies } from "../../../db/body-codec.ts";
import { encodeSummary } from "../../../db/rows.ts";
import { assembleCluster } from "../../../functions/cluster.ts";
import { equal } from "../../../functions/model/json.ts";
import { addressOf } from "../../../functions/model/keys.ts";
import { Stored } from "../../../functions/model/stored.ts";
import type { History } from "../history.ts";

const { catalog, indexer } = assembleCluster({ secrets: { clusterKey: "A".repeat(43) } }).services;

function compareRows(what, stored, implied) {
  const [has, needs] = [stored, implied].map((rows) => new Set(rows.map((row) => row.join(" "))));
  return [
    ...[...has].filter((row) => !needs.has(row)).map((row) => `no body implies the ${what} ${row}`),
    ...[...needs].filter((row) => !has.has(row)).map((row) => `the ${what} ${row} is missing`),
  ];
}

/** Index rows, summaries and tallies equal what the bodies imply. */
export function indexesMatchBodies({ tables }: History) {
  const [problems, terms, sums] = [[], [], new Map()];
  for (const [key, revision, summary, , body] of tables.objects) {
    const { resource } = addressOf(key);
    // A custom kind derives nothing of its own.
    const kind = catalog.builtIn.find((each) => each.resource === resource && !each.view) ?? { resource };
    const { object } = new Stored(key, revision, plainBodies.decode(key, body));
    const { summary: implied, entries } = indexer.derive(kind, object);
    if (!equal(JSON.parse(summary), JSON.parse(encodeSummary(implied))))
      problems.push(`the summary of ${key} is wrong`);
    terms.push(...entries.terms.map((term) => [term, key]));
    for (const [name, fields] of Object.entries(entries.tallies ?? {})) {
      for (const [field, value] of Object.entries(fields)) {
        sums.set(`${name} ${field}`, (sums.get(`${name} ${field}`) ?? 0) + value);
      }
    }
  }
  const tallies = [...sums].filter(([, sum]) => sum !== 0);
  return [...problems, ...compareRows("term", tables.terms, terms), ...compareRows("tally", tables.tallies, tallies)];
}
