import { BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import { joinedBytes } from "../../model/encodings.ts";
import { type JsonRecord, stringifyJson } from "../../model/json.ts";
import { countSteps, isPauseDue, type Work } from "../../model/pacing.ts";

// Go clients read the Swagger document as the message `openapi.v2.Document` of the gnostic project. The tables below
// give the field number of each keyword that those clients use; other keywords are in the JSON form only.

/** Writes a value as the field with this number. */
type Encoder = (writer: BinaryWriter, field: number, value: unknown) => void;
type Fields = Record<string, [field: number, encode: Encoder]>;

function nested(writer: BinaryWriter, field: number, writeContent: () => void): void {
  countSteps(30);
  writer.tag(field, WireType.LengthDelimited).fork();
  writeContent();
  writer.join();
}

const text: Encoder = (writer, field, value) => void writer.tag(field, WireType.LengthDelimited).string(String(value));
const flag: Encoder = (writer, field, value) => void writer.tag(field, WireType.Varint).bool(Boolean(value));

/** A message that holds nothing but the value, in its field `inner`. */
function wrapped(inner: number, encode: Encoder): Encoder {
  return (writer, field, value) => nested(writer, field, () => encode(writer, inner, value));
}

function repeated(encode: Encoder): Encoder {
  return (writer, field, values) => {
    for (const value of values as unknown[]) encode(writer, field, value);
  };
}

/** A JSON object as repeated pairs of a name and a value. */
function pairs(encode: Encoder): Encoder {
  return (writer, field, record) => {
    for (const [name, value] of Object.entries(record as JsonRecord)) {
      if (value === undefined) continue;
      nested(writer, field, () => {
        text(writer, 1, name);
        encode(writer, 2, value);
      });
    }
  };
}

/** Any value, as YAML, of which JSON is a part. */
const any: Encoder = wrapped(2, (writer, field, value) => text(writer, field, stringifyJson(value)));

/** `extensions` is the field for the keywords that start with `x-`. */
function message(fields: Fields, extensions?: number): Encoder {
  const known = Object.entries(fields);
  return (writer, field, value) =>
    nested(writer, field, () => {
      const record = value as JsonRecord;
      for (const [name, [inner, encode]] of known) if (record[name] !== undefined) encode(writer, inner, record[name]);
      const extra = Object.entries(record).filter(([name]) => name.startsWith("x-"));
      if (extensions) pairs(any)(writer, extensions, Object.fromEntries(extra));
    });
}

const innerSchema: Encoder = (writer, field, value) => schema(writer, field, value);

const schemaOrFlag: Encoder = (writer, field, value) =>
  (typeof value === "boolean" ? wrapped(2, flag) : wrapped(1, innerSchema))(writer, field, value);

const schema: Encoder = message(
  {
    $ref: [1, text],
    format: [2, text],
    description: [4, text],
    default: [5, any],
    required: [19, repeated(text)],
    enum: [20, repeated(any)],
    additionalProperties: [21, schemaOrFlag],
    type: [22, wrapped(1, text)],
    items: [23, wrapped(1, innerSchema)],
    properties: [25, wrapped(1, pairs(innerSchema))],
  },
  31,
);

const parametersByPlace = {
  body: wrapped(1, message({ name: [2, text], in: [3, text], required: [4, flag], schema: [5, schema] })),
  query: wrapped(2, wrapped(3, message({ in: [2, text], name: [4, text], type: [6, text] }))),
  path: wrapped(2, wrapped(4, message({ required: [1, flag], in: [2, text], name: [4, text], type: [5, text] }))),
};

const parameters: Encoder = repeated(
  wrapped(1, (writer, field, value) =>
    parametersByPlace[(value as { in: keyof typeof parametersByPlace }).in](writer, field, value),
  ),
);

const response: Encoder = wrapped(1, message({ description: [1, text], schema: [2, wrapped(1, schema)] }));

const operation: Encoder = message(
  {
    operationId: [5, text],
    produces: [6, repeated(text)],
    consumes: [7, repeated(text)],
    parameters: [8, parameters],
    responses: [9, wrapped(1, pairs(response))],
  },
  13,
);

const pathItem: Encoder = message({
  get: [2, operation],
  put: [3, operation],
  post: [4, operation],
  delete: [5, operation],
  patch: [8, operation],
  parameters: [9, parameters],
});

/** As `wrapped(inner, pairs(encode))`, with pauses between the pairs. */
function* manyPairs(writer: BinaryWriter, [field, inner]: [number, number], encode: Encoder, record: unknown): Work {
  const parts: Uint8Array[] = [];
  for (const [name, value] of Object.entries(record as JsonRecord)) {
    const own = new BinaryWriter();
    pairs(encode)(own, inner, { [name]: value });
    parts.push(own.finish());
    if (isPauseDue()) yield;
  }
  writer.tag(field, WireType.LengthDelimited).bytes(joinedBytes(parts));
}

export function* encodeV2(document: object): Work<Uint8Array> {
  const { swagger, info, paths, definitions } = document as JsonRecord;
  const writer = new BinaryWriter();
  text(writer, 1, swagger);
  message({ title: [1, text], version: [2, text] })(writer, 2, info);
  yield* manyPairs(writer, [8, 2], pathItem, paths);
  yield* manyPairs(writer, [9, 1], schema, definitions);
  return writer.finish();
}
