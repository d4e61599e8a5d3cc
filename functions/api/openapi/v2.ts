import { isRecord, type JsonRecord } from "../../model/json.ts";
import { countSteps, type Work } from "../../model/pacing.ts";
import type { ServedVersion } from "../discovery/served.ts";
import { version } from "../health.ts";
import { Definitions, type Dialect } from "./definitions.ts";
import { type PathWriter, pathsOf } from "./operations.ts";

/** Version 2 cannot say all that version 3 can. What it cannot say is left open, so that no client refuses a valid object. */
function loosened(schema: JsonRecord): JsonRecord {
  countSteps(40);
  const { allOf, anyOf, oneOf, not, nullable, ...plain } = schema;
  if (nullable || schema["x-kubernetes-preserve-unknown-fields"]) {
    plain.items = plain.properties = undefined;
    if (nullable || plain.type === "object" || plain.type === "array") plain.type = undefined;
  }
  const { items, properties, additionalProperties, required } = plain;
  if (isRecord(additionalProperties) && additionalProperties.nullable) plain.required = undefined;
  if (isRecord(items)) plain.items = loosened(items);
  if (isRecord(additionalProperties)) plain.additionalProperties = loosened(additionalProperties);
  if (!isRecord(properties)) return plain;

  const implied = schema["x-kubernetes-embedded-resource"] ? { apiVersion: {}, kind: {}, metadata: {} } : {};
  const members = Object.entries({ ...properties, ...implied }) as [string, JsonRecord][];
  const mayBeNull = members.filter(([, member]) => member.nullable).map(([name]) => name);
  return {
    ...plain,
    properties: Object.fromEntries(members.map(([name, member]) => [name, loosened(member)])),
    required: Array.isArray(required) ? required.filter((name) => !mayBeNull.includes(name)) : undefined,
  };
}

const dialect: Dialect = {
  prefix: "#/definitions/",
  field: (type, keywords) => ({ ...type, ...keywords, default: undefined }),
  stringOr: () => ({ type: "string" }),
  custom: (schema) => (schema["x-kubernetes-preserve-unknown-fields"] ? { type: "object" } : loosened(schema)),
};

const writer: PathWriter = {
  parameter: (parameter) => ({ ...parameter }),
  operation: ({ id, parameters, body, result, extensions }) => ({
    operationId: id,
    consumes: body?.mediaTypes,
    produces: ["application/json"],
    parameters: [
      ...(body ? [{ name: "body", in: "body", required: body.required, schema: body.schema }] : []),
      ...parameters,
    ],
    responses: { 200: { description: "OK", schema: result } },
    ...extensions,
  }),
};

/** The one Swagger 2.0 document of everything that is served. */
export function* v2Document(served: ServedVersion[]): Work<object> {
  const definitions = new Definitions(dialect);
  return {
    swagger: "2.0",
    info: { title: "Kubernetes", version: version.gitVersion },
    paths: yield* pathsOf(served, definitions, writer),
    definitions: definitions.all,
  };
}
