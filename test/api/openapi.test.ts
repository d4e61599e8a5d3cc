import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { expect, test, vi } from "vitest";
import { Publication } from "../../functions/api/discovery/publication.ts";
import { v2Document } from "../../functions/api/openapi/v2.ts";
import { v3Document } from "../../functions/api/openapi/v3.ts";
import { ConfigMap } from "../../functions/kinds/core/config-map.ts";
import { paced } from "../../functions/model/pacing.ts";
import { testCluster } from "../support/cluster.ts";

function referencesIn(document) {
  return [...new Set(JSON.stringify(document).match(/(?<="\$ref":"#\/)[^"]+/g))];
}

/** The length-delimited fields with this number. */
function fieldsOf(bytes, wanted) {
  const found = [];
  for (const reader = new BinaryReader(bytes); reader.pos < reader.len; ) {
    const [number, wireType] = reader.tag();
    if (number === wanted && wireType === WireType.LengthDelimited) found.push(reader.bytes());
    else reader.skip(wireType);
  }
  return found;
}

const inside = (bytes, ...numbers) => numbers.reduce((outer, number) => fieldsOf(outer, number)[0], bytes);
const text = (bytes) => new TextDecoder().decode(bytes);
const named = (bytes, number) =>
  Object.fromEntries(fieldsOf(bytes, number).map((pair) => [text(inside(pair, 1)), inside(pair, 2)]));

test("version 3 tells kubectl the merge keys, the patch types and that fields are validated", async () => {
  const cluster = await testCluster();
  const index = await cluster.ok("GET", "/openapi/v3");
  const { paths, components } = await cluster.ok("GET", index.paths["apis/apps/v1"].serverRelativeURL);
  const { patch } = paths["/apis/apps/v1/namespaces/{namespace}/deployments/{name}"];
  const deployment = { group: "apps", version: "v1", kind: "Deployment" };
  expect(patch["x-kubernetes-group-version-kind"]).toEqual(deployment);
  expect(patch.parameters).toContainEqual({ name: "fieldValidation", in: "query", schema: { type: "string" } });
  expect(patch.requestBody.content).toHaveProperty(["application/strategic-merge-patch+json"]);
  expect(components.schemas["io.k8s.api.apps.v1.Deployment"]["x-kubernetes-group-version-kind"]).toEqual([deployment]);
  expect(components.schemas["io.k8s.api.core.v1.Container"].properties.ports).toEqual({
    type: "array",
    items: { allOf: [{ $ref: "#/components/schemas/io.k8s.api.core.v1.ContainerPort" }] },
    "x-kubernetes-list-type": "map",
    "x-kubernetes-list-map-keys": ["containerPort", "protocol"],
    "x-kubernetes-patch-merge-key": "containerPort",
    "x-kubernetes-patch-strategy": "merge",
  });
});

test("every reference in every document leads to a definition, and operations have distinct ids", async () => {
  const cluster = await testCluster();
  const { paths } = await cluster.ok("GET", "/openapi/v3");
  for (const url of ["/openapi/v2", ...Object.values(paths).map(({ serverRelativeURL }) => serverRelativeURL)]) {
    const document = await cluster.ok("GET", url);
    const dangling = referencesIn(document).filter(
      (path) => !path.split("/").reduce((inner, step) => inner?.[step], document),
    );
    expect(dangling, url).toEqual([]);
    const ids = JSON.stringify(document).match(/"operationId":"\w+"/g);
    expect(new Set(ids).size, url).toBe(ids.length);
  }
});

test("version 2 holds the same definitions as protobuf", async () => {
  const cluster = await testCluster();
  const accept = "application/com.github.proto-openapi.spec.v2@v1.0+protobuf";
  const response = await cluster.raw("GET", "/openapi/v2", undefined, { accept });
  expect(response.headers.get("content-type")).toBe(accept.replace("@", "."));
  const definitions = named(inside(new Uint8Array(await response.arrayBuffer()), 9), 1);
  expect(Object.keys(definitions)).toEqual(Object.keys((await cluster.ok("GET", "/openapi/v2")).definitions));
  const { containers } = named(inside(definitions["io.k8s.api.core.v1.PodSpec"], 25), 1);
  expect(text(inside(containers, 22, 1))).toBe("array");
  expect(text(inside(containers, 23, 1, 1))).toBe("#/definitions/io.k8s.api.core.v1.Container");
  expect(text(inside(named(containers, 31)["x-kubernetes-patch-merge-key"], 2))).toBe('"name"');
});

test("a custom kind brings its own schema, which version 2 loosens where it must", async () => {
  const spec = {
    type: "object",
    required: ["size", "owner"],
    properties: {
      size: { type: "integer", oneOf: [{ minimum: 1 }] },
      owner: { type: "string", nullable: true },
      free: { type: "object", properties: { a: { type: "string" } }, "x-kubernetes-preserve-unknown-fields": true },
    },
  };
  const widget = {
    ...{
      ...ConfigMap,
      group: "example.test",
      kind: "Widget",
      plural: "widgets",
      schema: { type: "struct", fields: new Map() },
    },
    custom: { listKind: "Widgets", openApiSchema: { type: "object", properties: { spec } } },
  };
  const { versions } = new Publication([widget], []);
  const { paths, components } = await paced(v3Document(versions[0]));
  expect(components.schemas["test.example.v1.Widget"].properties).toMatchObject({ spec, kind: { type: "string" } });
  expect(components.schemas).toHaveProperty(["test.example.v1.Widgets"]);
  expect(JSON.stringify(paths)).not.toContain("strategic");
  expect((await paced(v2Document(versions))).definitions["test.example.v1.Widget"].properties.spec).toEqual({
    type: "object",
    required: ["size"],
    properties: { size: { type: "integer" }, owner: {}, free: { "x-kubernetes-preserve-unknown-fields": true } },
  });
});

test("requests that come while a document is being built share it, and one that fails holds up no other", async () => {
  const publication = new Publication([], []);
  const send = (build) => publication.send(new Request("https://cluster.test"), "openapi/v2", build);
  const failed = send(() => Promise.reject(new Error("not this time")));
  const build = vi.fn(async () => ({ built: true }));
  const replies = Promise.all(Array.from({ length: 20 }, () => send(build)));
  await expect(failed).rejects.toThrow("not this time");
  expect((await replies).map(({ status }) => status)).toEqual(Array(20).fill(200));
  expect(build).toHaveBeenCalledTimes(1);
});
