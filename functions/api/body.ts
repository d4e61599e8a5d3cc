import type { Kind } from "../kinds/kind.ts";
import { badRequest, StatusError, tooLarge } from "../model/errors.ts";
import type { KubeObject } from "../model/object.ts";
import { type Document, parseJsonDocument } from "../schema/document.ts";
import { maxBodyValues, maxRequestBytes, maxYamlTokens } from "../schema/limits.ts";
import type { StructSchema } from "../schema/schema.ts";
import type { Call } from "./call.ts";
import { decodeSent } from "./field-validation.ts";

const protobuf = "application/vnd.kubernetes.protobuf";
/** A body that is too large is read this far and dropped: under `wrangler dev`, a half-read one fails the next request. */
const maxDrainedBytes = 10 * maxRequestBytes;
const utf8 = new TextDecoder();

export function mediaTypeOf({ request }: Call): string {
  return (request.headers.get("content-type") ?? "").replace(/;.*/, "").trim().toLowerCase();
}

export function unsupportedMediaType(accepted: string[]): StatusError {
  const message = `the body of the request was in an unknown format - accepted media types include: ${accepted.join(", ")}`;
  return new StatusError(415, "UnsupportedMediaType", message);
}

function checkSize(bytes: number): void {
  if (bytes > maxRequestBytes) throw tooLarge(`limit is ${maxRequestBytes}`);
}

/** Never holds more than the limit. */
async function receive({ request }: Call): Promise<Uint8Array> {
  const declared = request.headers.get("content-length");
  if (declared !== null) checkSize(Number(declared));
  const stream = declared === null ? request.body : null;
  if (!stream) {
    const whole = new Uint8Array(await request.arrayBuffer());
    checkSize(whole.length);
    return whole;
  }
  const chunks: Uint8Array[] = [];
  let size = 0;
  // Cancelling would close the connection before the refusal is sent.
  for await (const chunk of stream.values({ preventCancel: true })) {
    size += chunk.length;
    if (size <= maxRequestBytes) chunks.push(chunk);
    else if (size > maxDrainedBytes) break;
  }
  checkSize(size);
  const whole = new Uint8Array(size);
  let at = 0;
  for (const chunk of chunks) {
    whole.set(chunk, at);
    at += chunk.length;
  }
  return whole;
}

/** A client that goes away in the middle of its body is no fault of the server's. */
function brokenOff(error: unknown): never {
  throw error instanceof StatusError ? error : badRequest("the body of the request broke off");
}

function readBytes(call: Call): Promise<Uint8Array> {
  return receive(call).catch(brokenOff);
}

export async function readText(call: Call): Promise<string> {
  const declared = call.request.headers.get("content-length");
  if (declared === null) return utf8.decode(await readBytes(call));
  checkSize(Number(declared));
  const text = await call.request.text().catch(brokenOff);
  checkSize(text.length);
  return text;
}

export function parseJsonBody(text: string): Document {
  return parseJsonDocument(text, maxBodyValues);
}

export async function parseYamlBody(call: Call, text: string): Promise<Document> {
  // kubectl and helm send JSON under YAML's media types, and the JSON parser is many times faster.
  if (/^\s*\{\s*"/.test(text)) {
    try {
      return parseJsonBody(text);
    } catch (error) {
      // YAML's flow style can start in the same way.
      if ((error as StatusError).code !== 400) throw error;
    }
  }
  const { parseYamlDocuments } = await import("../schema/yaml.ts");
  const [first, second] = parseYamlDocuments(text, maxYamlTokens);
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
  const { decodeProtobuf } = await import("../schema/protobuf.ts");
  return { value: decodeProtobuf(schema, body), duplicates: [] };
}

/** As `readDocument`, for a request that must have a body. */
export async function readRequiredDocument(call: Call, schema: StructSchema): Promise<Document> {
  const document = await readDocument(call, schema);
  if (document.value === undefined) throw badRequest("the request has no body");
  return document;
}

/** The body as a normalized object of the kind, for a request that does not simply store it. */
export async function readSent<T>(call: Call, kind: Kind = call.kind): Promise<T & KubeObject> {
  const { value, duplicates } = await readRequiredDocument(call, kind.schema);
  return decodeSent(call, kind, value ?? {}, duplicates) as T & KubeObject;
}
