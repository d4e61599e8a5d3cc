import { plainBodies } from "../../db/body-codec.ts";
import { run } from "../../db/driver.ts";
import { boundsQuery, logQuery } from "../../db/log-queries.ts";
import { objectsQuery } from "../../db/object-queries.ts";
import { openDatabase } from "../../db/sqlite-database.ts";
import { sqliteDriver } from "../../db/sqlite-driver.ts";
import { assembleCluster } from "../../functions/cluster.ts";
import { VirtualClock } from "../../functions/model/clock.ts";
import { seededIds } from "../../functions/model/ids.ts";
import { everyKey } from "../../functions/model/keys.ts";
import { settle } from "../../functions/runner/settle.ts";
import { apiClient } from "../support/client.ts";
import { servers } from "../support/conversion.ts";
import { anything, customClient, withSpec } from "../support/definitions.ts";
import { namespace, pod } from "../support/manifests.ts";
import { injected, Network } from "./network.ts";
import { answerWebhook, someWebhooks } from "./webhooks.ts";

const startMs = Date.UTC(2030, 0, 1);
const token = "simulation";
export const nodeNames = ["sim-1", "sim-2", "sim-3"];
export const forgerNamespace = "forger";
export const widgets = withSpec(anything);
export const widget = customClient({}, widgets);
const serverDefinition = servers({ url: "https://webhook.test/convert" });
/** Not in the version in which it is stored. */
export const server = customClient({}, serverDefinition, "v2");

function assemble(options) {
  const secrets = { adminToken: token, clusterKey: "A".repeat(43) };
  const cluster = assembleCluster({
    secrets,
    settings: { nodes: nodeNames.length },
    log() {},
    dial: answerWebhook,
    ...options,
  });
  return { ...cluster, client: apiClient(cluster.fetch, token, cluster.services.catalog.builtIn) };
}

let newCluster: Promise<Buffer> | undefined;

/** Every run starts from a copy of one settled cluster. */
async function makeNewCluster() {
  const database = openDatabase(":memory:", "migrations");
  const cluster = assemble({ driver: sqliteDriver(database), clock: new VirtualClock(startMs), ids: seededIds(-1) });
  await cluster.bootstrap();
  await cluster.client.create({
    kind: "ServiceAccount",
    metadata: { name: "ledger" },
    imagePullSecrets: [{ name: "first" }],
  });
  await cluster.client.create(namespace(forgerNamespace));
  await cluster.client.create(widgets);
  await cluster.client.create(serverDefinition);
  await settle(cluster.runner);
  const image = database.serialize();
  // The code that calls webhooks is loaded on first use. In a run, that would take a time that no seed decides.
  await cluster.client.create(someWebhooks({ pick: ([first]) => first, below: () => 0 }));
  await cluster.client.create(pod("first"));
  await cluster.client.ok("POST", cluster.client.path(server.kind), server.manifest("first"));
  return image;
}

/** One database, its clock, and the processes around it. Everything that lands is recorded. */
export async function createWorld(seed: number) {
  newCluster ??= makeNewCluster();
  const database = openDatabase(await newCluster, "migrations");
  const direct = sqliteDriver(database);
  const clock = new VirtualClock(startMs);
  const dice = seededIds(seed);
  const bounds = () => run(direct, boundsQuery());
  const record = { changes: [], errors: [], batches: 0, head: (await bounds()).head };

  async function write(statements) {
    const rows = await direct.write(statements);
    record.batches++;
    for (const head = rows.at(-1)[0][0]; record.head < head; ) {
      const page = await run(direct, logQuery(plainBodies, record.head, everyKey, 1000));
      // Writes that waited for a webhook land beside the others, so two callers may have read this page.
      record.changes.push(...page.changes.filter(({ revision }) => revision > record.head));
      record.head = Math.max(record.head, page.through);
    }
    return rows;
  }

  const driver = { read: direct.read, write };
  const network = new Network(driver, dice.below);
  const history = { maxChanges: [20, 60, 100_000][dice.below(3)], storyBytes: [100_000, 1e9][dice.below(2)] };
  const log = (level, message, fields) => {
    if (level === "error" && !JSON.stringify(fields).includes(injected)) record.errors.push({ message, ...fields });
  };
  const start = (options) => assemble({ clock, ids: seededIds(dice.below(2 ** 31)), log, history, ...options });

  return {
    ...{ clock, network, record, bounds, below: dice.below },
    pick: (items) => items[dice.below(items.length)],
    /** The production code in a process of its own, behind the network. For odd seeds it works as it does on D1. */
    spawn(options = {}) {
      const process = network.spawn();
      return {
        process,
        ...start({ ...options, driver: { ...process.driver, isFar: seed % 2 === 1 }, dial: process.dial }),
      };
    },
    /** The same, with nothing between it and the database. */
    connect: () => start({ driver }),
    async objects() {
      const rows = await run(direct, objectsQuery(plainBodies, { range: everyKey, limit: 100_000 }));
      return new Map(rows.map(({ stored }) => [stored.key, stored.object]));
    },
    table: (sql) => database.prepare(sql).raw().all(),
    close: () => database.close(),
  };
}
