import { defineConfig } from "vitest/config";
import { sharedImports, slowestFirst } from "../support/vitest-settings.ts";

export default defineConfig({
  test: {
    include: ["test/browser/*.test.ts"],
    globalSetup: ["test/clients/build.ts"],
    env: { ROWPLANE_CLI: "dist/cli.js", ROWPLANE_WORKER_ENTRY: "test/clients/built-worker.js" },
    ...sharedImports,
    sequence: slowestFirst("command", "page"),
    maxWorkers: 2,
    testTimeout: 120_000,
    hookTimeout: 120_000,
    expect: { poll: { timeout: 20_000, interval: 50 } },
  },
});
