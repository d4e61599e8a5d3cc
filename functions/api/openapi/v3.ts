import type { Work } from "../../model/pacing.ts";
import type { ServedVersion } from "../discovery/served.ts";
import { version } from "../health.ts";
import { Definitions, type Dialect } from "./definitions.ts";
import { type PathWriter, pathsOf } from "./operations.ts";

const dialect: Dialect = {
  prefix: "#/components/schemas/",
  // In this version a `$ref` hides whatever stands beside it.
  field: (type, keywords) => (type.$ref ? { allOf: [type], ...keywords } : { ...type, ...keywords }),
  stringOr: (type) => ({ oneOf: [{ type: "string" }, { type }] }),
  custom: (schema) => schema,
};

const writer: PathWriter = {
  parameter: ({ type, ...rest }) => ({ ...rest, schema: { type } }),
  operation: ({ id, parameters, body, result, extensions }) => ({
    operationId: id,
    parameters: parameters.map(writer.parameter),
    requestBody: body && {
      content: Object.fromEntries(body.mediaTypes.map((type) => [type, { schema: body.schema }])),
      required: body.required,
    },
    responses: { 200: { description: "OK", content: { "application/json": { schema: result } } } },
    ...extensions,
  }),
};

/** The OpenAPI 3.0 document of one version of one group. */
export function* v3Document(served: ServedVersion): Work<object> {
  const definitions = new Definitions(dialect);
  return {
    openapi: "3.0.0",
    info: { title: "Kubernetes", version: version.gitVersion },
    paths: yield* pathsOf([served], definitions, writer),
    components: { schemas: definitions.all },
  };
}
