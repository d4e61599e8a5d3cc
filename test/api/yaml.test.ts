import fc from "fast-check";
import { expect, test } from "vitest";
import { parse } from "yaml";
import { inPreferredEncoding } from "../../functions/api/yaml-replies.ts";
import { parseYamlDocuments } from "../../functions/schema/yaml.ts";
import { YamlWriter } from "../../functions/schema/yaml-writer.ts";
import { testCluster } from "../support/cluster.ts";
import { configMap } from "../support/manifests.ts";

const asYaml = { accept: "application/yaml" };
const path = "/api/v1/namespaces/default/configmaps";

function written(value, pieceLength = 1e9) {
  const writer = new YamlWriter();
  const pieces = JSON.stringify(value).match(new RegExp(`[^]{1,${pieceLength}}`, "gu"));
  return pieces.flatMap((piece) => [...writer.write(piece)]).join("");
}

test("any value is read back from its YAML, wherever its JSON was cut and however deep it lies", () => {
  const odd = ["yes", "N", "e1", "a:", "a: b", "f:x", "<<", "~", "", "1_0", "\u0085\u2028\x7f", "\\", "k".repeat(1100)];
  const text = fc.oneof(fc.constantFrom(...odd), fc.string({ unit: "grapheme" }), fc.string());
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(text, fc.integer(), fc.constantFrom(null, true, 1e21, 1.5e-7)),
      fc.array(tie("value"), { maxLength: 3 }),
      fc.dictionary(text, tie("value"), { maxKeys: 3, noNullPrototype: true }),
    ),
  }));
  const property = fc.property(
    value,
    fc.integer({ min: 1, max: 40 }),
    fc.constantFrom(0, 29, 33),
    (inner, cut, depth) => {
      const whole = { top: Array.from({ length: depth }).reduce((sum, _, at) => (at % 3 ? [sum] : { sum }), inner) };
      expect(parseYamlDocuments(written(whole, cut))[0].value).toEqual(whole);
      expect(parse(written(whole))).toEqual(whole);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 500 });
});

test("YAML is laid out as upstream's is, and nesting cannot make it much longer than the JSON", () => {
  expect(written({ a: [{ b: "c", d: [] }, [1, 2]], e: { f: "1" } })).toBe(
    'a:\n- b: c\n  d: []\n- - 1\n  - 2\ne:\n  f: "1"\n',
  );
  const deep = Array.from({ length: 250 }).reduce((sum) => ({ sum }), Array(10_000).fill(0));
  expect(written(deep).length).toBeLessThan(40_000);
});

test("a long list in YAML is whole, and comes in small parts", async () => {
  const cluster = await testCluster({ only: [] });
  const data = Object.fromEntries(Array.from({ length: 5000 }, (_, at) => [`k${at}`, "é".repeat(80)]));
  for (let at = 0; at < 6; at++) await cluster.create(configMap(`map-${at}`, {}, at % 2 ? data : { a: "x".repeat(9) }));
  const response = await cluster.raw("GET", path, undefined, asYaml);
  expect(response.headers.get("content-type")).toBe("application/yaml");
  const parts = [];
  for await (const part of response.body) parts.push(part);
  expect(Math.max(...parts.map(({ length }) => length))).toBeLessThan(200_000);
  expect(parse(Buffer.concat(parts).toString(), { uniqueKeys: false })).toEqual(await cluster.ok("GET", path));
});

test("errors and discovery come in YAML too, and a watch does not", async () => {
  const cluster = await testCluster({ only: [] });
  for (const url of [`${path}/absent`, "/api/v1/absent", "/api", "/apis", "/apis/apps", "/apis/batch/v1"]) {
    const [json, yaml] = [await cluster.request("GET", url), await cluster.request("GET", url, undefined, asYaml)];
    expect([yaml.status, yaml.headers.get("content-type")]).toEqual([json.status, "application/yaml"]);
    expect(parse(yaml.body)).toEqual(json.body);
  }
  const accept = "application/yaml;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
  expect(parse(await cluster.ok("GET", "/apis", undefined, { accept })).kind).toBe("APIGroupDiscoveryList");
  expect((await cluster.request("GET", `${path}?watch=1`, undefined, asYaml)).status).toBe(406);
  const watch = await cluster.raw("GET", `${path}?watch=1`, undefined, {
    accept: "application/yaml, application/json",
  });
  expect(watch.headers.get("content-type")).toBe("application/json");
  await watch.body.cancel();
});

test("a YAML reply that is cancelled before it is read cancels its source", async () => {
  let isCancelled = false;
  const cancel = () => {
    isCancelled = true;
  };
  const json = new Response(new ReadableStream({ cancel }), {
    status: 500,
    headers: { "Content-Type": "application/json" },
  });
  const request = new Request("https://test/api", { headers: { Accept: "application/yaml" } });
  await inPreferredEncoding(request, undefined, json).body.cancel();
  expect(isCancelled).toBe(true);
});
