import { expect, test } from "vitest";
import { clientFor, clusterBinding } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { onBothEngines } from "../support/engines.ts";
import { configMap, workload } from "../support/manifests.ts";

/** Keeps one example of each statement that passes through a driver. */
function recording(driver) {
  const seen = new Map();
  const through = (send) => (statements) => {
    for (const statement of statements) seen.set(statement.sql, statement);
    return send(statements);
  };
  return { seen, driver: { read: through(driver.read), write: through(driver.write) } };
}

/** The lines of a statement's plan that name a stored table, by its name or alias. */
async function tableAccesses(driver, { sql, params }) {
  const [rows] = await driver.read([{ sql: `explain query plan ${sql}`, params }]);
  const details = rows.map((row) => row[3]);
  const subqueries = details.flatMap((line) => line.match(/^(?:CO-ROUTINE|MATERIALIZE) (.+)/)?.[1] ?? []);
  // A budgeted read goes through the rows that it has found, as `f`.
  if (subqueries.includes("found")) subqueries.push("f");
  return details.filter((line) => {
    const name = line.match(/^(?:SCAN|SEARCH) (\S+)/)?.[1];
    return name && !subqueries.includes(name) && !/VIRTUAL TABLE|CONSTANT ROW|VALUES CLAUSE/.test(line);
  });
}

/** The log's oldest rows are read from its start under a limit. */
const fromTheStart = /order by revision limit cast\(\? as integer\)$/;

onBothEngines((engine) => {
  test.each(["a=1", "a=1,b=2", "a in (1,2)", "a in (1,2),b=2", "a", "a=1,b!=2", "a=1,!c", "a>0"])(
    "the selector %s starts from the index of terms, and scans no table",
    async (labelSelector) => {
      const given = await engine();
      const { seen, driver } = recording(given.driver);
      const { create, list } = await testCluster({ only: [], ...given, driver });
      await create(configMap("one", { labels: { a: "1", b: "2" } }));
      seen.clear();
      await list("ConfigMap", { labelSelector });
      const statement = [...seen.values()].find(({ sql }) => sql.includes("objects"));
      const accesses = await tableAccesses(given.driver, statement);
      expect(accesses.filter((line) => line.startsWith("SCAN"))).toEqual([]);
      expect(accesses).toContainEqual(expect.stringMatching(/USING PRIMARY KEY \(term[=>]/));
      expect(accesses).not.toContainEqual(expect.stringMatching(/objects_by_key \(key[<>]/));
    },
  );

  test("no statement of a rollout and its deletion scans a table that grows", async () => {
    const given = await engine();
    const { seen, driver } = recording(given.driver);
    const { create, remove, settle, advance, ok } = await testCluster({ ...given, driver, settings: { nodes: 2 } });
    await create(workload("Deployment", "web", { replicas: 3 }));
    await create(workload("DaemonSet", "agent"));
    await settle();
    await remove("Node", "sim-1");
    await remove("Deployment", "web", { propagationPolicy: "Foreground" });
    await advance(3 * 3_600_000);
    const story = [
      "why?type=deploy&name=web",
      "history?since=2d&causes=true",
      "timeline",
      "timeline/objects",
      "change?revision=90",
    ];
    for (const route of story) await ok("GET", `/rowplane/v1/${route}`);
    await advance(8 * 86_400_000);
    expect(seen.size).toBeGreaterThan(25);
    const scans = [];
    for (const statement of seen.values()) {
      // There is a cursor for each reconciler.
      if (fromTheStart.test(statement.sql)) continue;
      const found = (await tableAccesses(given.driver, statement)).filter((line) => /^SCAN (?!cursors)/.test(line));
      if (found.length > 0) scans.push([statement.sql, found]);
    }
    expect(scans).toEqual([]);
  });

  test("no statement of status scans the objects, the index or the log", async () => {
    const given = await engine();
    const { seen, driver } = recording(given.driver);
    const cluster = await testCluster({ ...given, driver });
    await cluster.create(workload("Deployment", "web"));
    await cluster.create(clusterBinding("viewer", "ClusterRole/view", ["User/viewer"]));
    await cluster.settle();
    const viewer = await clientFor(cluster, "viewer");
    seen.clear();
    await viewer.get("Deployment", "web");
    const ofEveryRequest = [...seen.keys()];
    expect((await viewer.ok("GET", "/rowplane/v1/status")).stuck).toHaveLength(1);
    const own = [...seen.values()].filter(({ sql }) => !ofEveryRequest.includes(sql) && !fromTheStart.test(sql));
    const accesses = await Promise.all(own.map((statement) => tableAccesses(given.driver, statement)));
    // It asks for stuck reconcilers as `/readyz?verbose` does.
    expect(accesses.flat().filter((line) => line.startsWith("SCAN"))).toEqual(["SCAN timers"]);
  });
});
