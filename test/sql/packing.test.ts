import { createHash } from "node:crypto";
import fc from "fast-check";
import { expect, test } from "vitest";
import { pack, unpack } from "../../functions/model/packing.ts";
import { phrases } from "../../functions/model/phrases.ts";
import { testCluster } from "../support/cluster.ts";
import { workload } from "../support/manifests.ts";

test("any text comes back whole, also one of markers, codes and parts of phrases", () => {
  const phrase = fc.constantFrom(...phrases);
  const part = fc.oneof(
    phrase,
    phrase.map(pack),
    phrase.map((text) => text.slice(1)),
    fc.string({ unit: "binary", maxLength: 3 }),
  );
  const text = fc.array(part).map((parts) => parts.join(""));
  fc.assert(
    fc.property(text, (given) => unpack(pack(given)) === given),
    { seed: 1, numRuns: 500 },
  );
});

test("the codes of stored bodies keep their meaning", () => {
  const codes = phrases.slice(0, 156).map((phrase) => pack(phrase) + phrase);
  expect(createHash("sha256").update(codes.join("\n")).digest("hex").slice(0, 16)).toMatchInlineSnapshot(
    `"189d7a6ce48d7dd7"`,
  );
});

test("a pod is stored in a quarter of its length, and budgets count the whole", async () => {
  const cluster = await testCluster({ settings: { nodes: 1 } });
  await cluster.create(workload("ReplicaSet", "web", { replicas: 1 }));
  await cluster.settle();
  const [[key, body, size]] = await cluster.sql("select key, body, size from objects where key like 'pods/%'");
  expect(size).toBe(cluster.services.store.codec.decode(key, body).length);
  expect(body.length).toBeLessThan(size / 4);
});
