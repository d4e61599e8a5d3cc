import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { openDatabase } from "../../db/sqlite-database.ts";
import { sqliteDriver } from "../../db/sqlite-driver.ts";
import { testCluster } from "../support/cluster.ts";
import { configMap } from "../support/manifests.ts";

test("the write-ahead log is copied once writes pause, unless it is short", async () => {
  const folder = mkdtempSync(join(tmpdir(), "rowplane-"));
  const database = openDatabase(join(folder, "rowplane.db"), "migrations");
  vi.useFakeTimers({ toFake: ["setTimeout"] });
  onTestFinished(() => {
    vi.useRealTimers();
    database.close();
    rmSync(folder, { recursive: true });
  });
  const { create } = await testCluster({ only: [], driver: sqliteDriver(database) });
  const waitingPages = () => {
    const [{ log, checkpointed }] = database.pragma("wal_checkpoint(NOOP)");
    return log - checkpointed;
  };
  database.pragma("wal_checkpoint(RESTART)");

  await create(configMap("small"));
  vi.advanceTimersByTime(1000);
  expect(waitingPages()).toBeGreaterThan(0);
  for (const name of ["a", "b", "c"]) {
    await create(configMap(name, {}, { text: "x".repeat(600_000) }));
    vi.advanceTimersByTime(200);
  }
  expect(waitingPages()).toBeGreaterThan(400);
  vi.advanceTimersByTime(100);
  expect(waitingPages()).toBe(0);
});
