import type { RequestInfo } from "../model/request-info.ts";
import { inParts } from "../model/text-size.ts";
import { YamlWriter } from "../schema/yaml-writer.ts";
import { prefersYaml } from "./negotiation.ts";

/** Both platforms have it, but TypeScript's library does not. */
interface StreamMaker {
  from(parts: AsyncIterable<Uint8Array>): ReadableStream<Uint8Array>;
}

async function* yamlOf(json: ReadableStream<Uint8Array>): AsyncGenerator<Uint8Array> {
  const writer = new YamlWriter();
  const [decoder, encoder] = [new TextDecoder(), new TextEncoder()];
  for await (const chunk of json) {
    for (const part of inParts(writer.write(decoder.decode(chunk, { stream: true })), (text) => text)) {
      yield encoder.encode(part);
    }
  }
}

/** A generator that has not started ends without running, and would leave `source` open and its share held. */
function endingWith(source: ReadableStream<Uint8Array>, parts: AsyncGenerator<Uint8Array>): AsyncIterable<Uint8Array> {
  const iterator: AsyncIterator<Uint8Array> = {
    next: () => parts.next(),
    async return() {
      if (!source.locked) await source.cancel();
      return parts.return(undefined);
    },
  };
  return { [Symbol.asyncIterator]: () => iterator };
}

/** Upstream has its errors, objects and discovery in YAML, but not its watches, OpenAPI or version. */
function hasYamlForm({ ok }: Response, info: RequestInfo | undefined): boolean {
  if (info?.resource?.subresource === "proxy") return false;
  return !ok || (info !== undefined && info.verb !== "watch" && /^\/apis?(\/|$)/.test(info.path));
}

/** Every route answers in JSON. This gives the reply in YAML to a client that prefers it, as fast as it reads. */
export function inPreferredEncoding(request: Request, info: RequestInfo | undefined, response: Response): Response {
  if (!prefersYaml(request) || !hasYamlForm(response, info)) return response;
  const type = response.headers.get("content-type");
  if (!type?.startsWith("application/json") || !response.body) return response;
  const body = (ReadableStream as unknown as StreamMaker).from(endingWith(response.body, yamlOf(response.body)));
  const headers = new Headers(response.headers);
  headers.set("Content-Type", type.replace("json", "yaml"));
  for (const name of ["Content-Length", "ETag"]) headers.delete(name);
  return new Response(body, { status: response.status, headers });
}
