// A user's suite, of which export.test.ts expects one test to fail.
import { test as base, expect } from "vitest";
import { clusterFixture } from "../../../dist/index.js";

const wish = { apiVersion: "v1", kind: "ConfigMap", metadata: { name: "wish" } };
const test = base.extend({
  cluster: clusterFixture({ timelines: process.env.TIMELINES }, (cluster) => cluster.apply(wish)),
});

test("a wish is made", async ({ cluster }) => {
  expect(await cluster.get("ConfigMap", "wish")).toBeDefined();
});

test("../a wish is granted", async ({ cluster }) => {
  expect(await cluster.get("ConfigMap", "granted")).toBeDefined();
});
