import type { Kind } from "../../kinds/kind.ts";
import { systemClock } from "../../model/clock.ts";
import { joinedBytes } from "../../model/encodings.ts";
import { noSuchPath } from "../../model/errors.ts";
import { isRecord, stringifyJson } from "../../model/json.ts";
import { countSteps, isPauseDue, paced, type Work } from "../../model/pacing.ts";
import type { Action } from "../call.ts";
import { whole } from "../responses.ts";
import { type ServedGroup, type ServedVersion, servedGroups } from "./served.ts";

interface Document {
  body: Uint8Array<ArrayBuffer>;
  etag: string;
}

const utf8 = new TextEncoder();
/** An OpenAPI document has its schemas, of which there may be thousands, this far down at most. */
const splitDepth = 3;

/** Adds a value's JSON in parts, with pauses between the members of its outer objects. */
function* addJson(parts: Uint8Array[], value: unknown, prefix: string, depth: number): Work {
  const members =
    depth < splitDepth && isRecord(value) ? Object.entries(value).filter(([, each]) => each !== undefined) : [];
  if (members.length === 0) {
    const text = prefix + stringifyJson(value);
    parts.push(utf8.encode(text));
    countSteps(20 + (text.length >> 3));
    if (isPauseDue()) yield;
    return;
  }
  for (const [at, [name, member]] of members.entries()) {
    yield* addJson(parts, member, `${at === 0 ? `${prefix}{` : ","}${JSON.stringify(name)}:`, depth + 1);
  }
  parts.push(utf8.encode("}"));
}

async function encode(content: object): Promise<Document> {
  const parts: Uint8Array[] = [];
  if (content instanceof Uint8Array) parts.push(content);
  else await paced(addJson(parts, content, "", 0));
  const body = joinedBytes(parts) as Document["body"];
  const digest = new BigUint64Array(await crypto.subtle.digest("SHA-256", body));
  return { body, etag: `"${digest.join("-")}"` };
}

function areSame(some: unknown[], others: unknown[]): boolean {
  return some.length === others.length && some.every((each, at) => each === others[at]);
}

interface Sending {
  contentType?: string;
  /** What the document is built from besides the kinds. It is built again if any of these is another. */
  basis?: unknown[];
}

/** A Worker's invocation can be ended without a word, so a request waits only this long for another's build. */
const longestBuildMs = 10_000;
const lookAgainMs = 25;

/** What is said about one set of kinds. Each document is built when it is first asked for. */
export class Publication {
  readonly groups: ServedGroup[];
  readonly #kinds: Kind[];
  /** Finished documents only: on Workers, one request may not wait for a promise of another. */
  readonly #documents = new Map<string, Document & { basis: unknown[] }>();
  /** When each build that is under way began. Builds pause, so without this every request would hold a copy of its own. */
  readonly #building = new Map<string, number>();

  constructor(kinds: Kind[], actions: Action[]) {
    this.#kinds = kinds;
    this.groups = servedGroups(kinds, actions);
  }

  isAbout(kinds: Kind[]): boolean {
    return areSame(kinds, this.#kinds);
  }

  get versions(): ServedVersion[] {
    return this.groups.flatMap(({ versions }) => versions);
  }

  versionAt(path: string): ServedVersion {
    const found = this.versions.find((version) => version.path === path);
    if (!found) throw noSuchPath();
    return found;
  }

  /** Answers with a JSON value or with bytes, or with 304 to a client that has them already. */
  async send(
    request: Request,
    name: string,
    build: () => object | Promise<object>,
    { contentType = "application/json", basis = [] }: Sending = {},
  ): Promise<Response> {
    const document = await this.#document(`${name} ${contentType}`, build, basis);
    const headers = { ETag: document.etag, Vary: "Accept", "Cache-Control": "no-cache, private" };
    if (request.headers.get("if-none-match")?.includes(document.etag))
      return new Response(null, { status: 304, headers });
    return whole(document.body, { headers: { ...headers, "Content-Type": contentType } });
  }

  async #document(id: string, build: () => object | Promise<object>, basis: unknown[]): Promise<Document> {
    for (;;) {
      const kept = this.#documents.get(id);
      if (kept && areSame(kept.basis, basis)) return kept;
      const sinceMs = this.#building.get(id);
      if (sinceMs === undefined || systemClock.steady() - sinceMs >= longestBuildMs) break;
      await systemClock.pause(lookAgainMs);
    }
    this.#building.set(id, systemClock.steady());
    try {
      const document = { ...(await encode(await build())), basis };
      this.#documents.set(id, document);
      return document;
    } finally {
      this.#building.delete(id);
    }
  }
}
