import { resolve } from "node:path";
import { defineConfig } from "vitest/config";
import { entries } from "./scripts/bundle.ts";
import { sharedImports, slowestFirst } from "./test/support/vitest-settings.ts";

export default defineConfig({
  // Examples import the package by its name. Here they get its source, and in test/package what is installed.
  resolve: {
    alias: {
      "rowplane/reconciler": resolve(entries.reconciler),
      "rowplane/worker": resolve(entries.worker),
      rowplane: resolve(entries.index),
    },
  },
  test: {
    include: ["test/**/*.test.ts", "examples/**/*.test.ts"],
    exclude: ["test/{browser,clients,kubelet,package,reliability}/**", "**/node_modules/**"],
    ...sharedImports,
    sequence: slowestFirst("worker", "serve", "resource-quota", "restore", "tunnel", "charges", "shortcuts"),
    // The default leaves a core free, which on two cores is half of them.
    maxWorkers: "100%",
    testTimeout: 60_000,
    hookTimeout: 60_000,
  },
});
