import type { Kind } from "../kinds/kind.ts";
import { badRequest, StatusError } from "../model/errors.ts";
import { lazily } from "../model/memoized.ts";
import type { KubeObject } from "../model/object.ts";
import { thenPause } from "../model/pacing.ts";
import { decodeObject, undecodable } from "../registry/decode.ts";
import { type Document, maxReportedFields, parseJsonDocument } from "../schema/document.ts";
import { maxBodyValues, maxYamlTokens } from "../schema/limits.ts";
import type { StructSchema } from "../schema/schema.ts";
import type { Call } from "./call.ts";
import { readBytes, readText } from "./upload.ts";

const loadProtobuf = lazily(() => import("../schema/protobuf.ts"));

const protobuf = "application/vnd.kubernetes.protobuf";
const longestReportedPath = 256;

export function mediaTypeOf({ request }: Call): string {
  return (request.headers.get("content-type") ?? "").replace(/;.*/, "").trim().toLowerCase();
}

export function unsupportedMediaType(accepted: string[]): StatusError {
  const message = `the body of the request was in an unknown format - accepted media types include: ${accepted.join(", ")}`;
  return new StatusError(415, "UnsupportedMediaType", message);
}

export function parseJsonBody(text: string): Document | Promise<Document> {
  return thenPause(() => parseJsonDocument(text, maxBodyValues));
}

export async function parseYamlBody(call: Call, text: string): Promise<Document> {
  // kubectl and helm send JSON under YAML's media types, and the JSON parser is many times faster.
  if (/^\s*\{\s*"/.test(text)) {
    try {
      return await parseJsonBody(text);
    } catch (error) {
      // YAML's flow style can start in the same way.
      if ((error as StatusError).code !== 400) throw error;
    }
  }
  const { parseYamlDocuments } = await import("../schema/yaml.ts");
  const [first, second] = await thenPause(() => parseYamlDocuments(text, maxYamlTokens));
  if (second) call.warn(`only the first YAML document was read: the rest, from line ${second.line}, was ignored`);
  return first ?? { value: undefined, duplicates: [] };
}

/** The request's body, from JSON, YAML or protobuf. Its value is `undefined` if the body is empty. */
export async function readDocument(call: Call, schema: StructSchema): Promise<Document> {
  const mediaType = mediaTypeOf(call) || "application/json";
  const isText = mediaType === "application/json" || mediaType === "application/yaml";
  const body = await (isText ? readText(call) : readBytes(call));
  if (body.length === 0) return { value: undefined, duplicates: [] };
  if (typeof body === "string")
    return mediaType === "application/json" ? parseJsonBody(body) : parseYamlBody(call, body);
  // Only the table's types have field numbers.
  const takesProtobuf = schema.name !== undefined;
  if (mediaType !== protobuf || !takesProtobuf) {
    throw unsupportedMediaType(["application/json", "application/yaml", ...(takesProtobuf ? [protobuf] : [])]);
  }
  const { decodeProtobuf } = await loadProtobuf();
  return { value: await thenPause(() => decodeProtobuf(schema, body)), duplicates: [] };
}

/** As `readDocument`, for a request that must have a body. */
export async function readRequiredDocument(call: Call, schema: StructSchema): Promise<Document> {
  const document = await readDocument(call, schema);
  if (document.value === undefined) throw badRequest("the request has no body");
  return document;
}

function describe(problem: string, paths: string[]): string[] {
  return paths.map((path) => `${problem} field ${JSON.stringify(path.slice(0, longestReportedPath))}`);
}

/** Refuses, warns of or ignores duplicate and unknown fields, as the request's `fieldValidation` asks. */
export function reportFields(call: Call, duplicates: string[], unknown: string[], kind?: Kind): void {
  const mode = call.query.get("fieldValidation");
  if (duplicates.length + unknown.length === 0 || mode === "Ignore") return;
  const problems = [...describe("duplicate", duplicates), ...describe("unknown", unknown)];
  if (mode === "Strict") {
    const why = `strict decoding error: ${problems.join(", ")}`;
    throw kind ? undecodable(kind, why) : badRequest(why);
  }
  for (const problem of problems) call.warn(problem);
}

/** Decodes what a client sent, given the duplicate and unknown keys that were found in its text. */
export function decodeSent(
  call: Call,
  kind: Kind,
  value: unknown,
  duplicates: string[],
  strays: string[] = [],
): KubeObject {
  const unknown = [...strays];
  const object = decodeObject(kind, value, (path) => {
    if (unknown.length < maxReportedFields) unknown.push(path);
  });
  reportFields(call, duplicates, unknown, kind);
  return object;
}

/** The body as a normalized object of the kind, for a request that does not simply store it. */
export async function readSent<T>(call: Call, kind: Kind = call.kind): Promise<T & KubeObject> {
  const { value, duplicates } = await readRequiredDocument(call, kind.schema);
  return decodeSent(call, kind, value ?? {}, duplicates) as T & KubeObject;
}
