import { stringifyJson } from "../model/json.ts";
import { inParts } from "../model/text-size.ts";
import type { SnapshotPage } from "../registry/snapshot.ts";
import type { Call } from "./call.ts";
import { continueToken } from "./continue-token.ts";
import { deliver } from "./delivery.ts";
import type { Pages } from "./pages.ts";
import type { Presenter } from "./presentation.ts";
import { jsonText } from "./responses.ts";

function metadataAfter({ revision, next, remaining }: SnapshotPage): string {
  const token = next && continueToken({ revision, after: next, remaining });
  return `"metadata":${stringifyJson({ resourceVersion: String(revision), continue: token, remainingItemCount: remaining })}`;
}

/**
 * Answers with the pages as one list, holding one page at a time. A list that outgrows `maxBufferedLength`, and has
 * pages to come, is streamed. It then has its metadata last, when the continue token is known; a failure on the way
 * breaks the stream, so that no client takes a part for the whole.
 */
export async function listResponse(
  call: Call,
  presenter: Presenter,
  pages: Pages,
  maxBufferedLength = 250_000,
): Promise<Response> {
  let separator = "";
  let metadata = "";

  /** It empties the page, so that an object which had to be parsed is dropped once it is text. */
  function partsOf(page: SnapshotPage): Iterable<string> {
    metadata = metadataAfter(page);
    return inParts(drained(page.items), (stored) => {
      const text = separator + presenter.listItem(stored);
      separator = ",";
      return text;
    });
  }

  const buffered = [presenter.listOpening()];
  async function* stream(): AsyncGenerator<string, undefined> {
    yield `{${presenter.listType()},${buffered.shift()}`;
    yield* drained(buffered);
    for await (const page of pages) yield* partsOf(page);
    yield `],${metadata}}`;
  }

  let length = 0;
  for (let step = await pages.next(); !step.done; step = await pages.next()) {
    for (const part of partsOf(step.value)) {
      buffered.push(part);
      length += part.length;
    }
    if (step.value.isLast || length <= maxBufferedLength) continue;
    const parts = stream();
    return deliver(call, { next: async () => (await parts.next()).value }).response;
  }
  return jsonText(`{${presenter.listType()},${metadata},${buffered.join("")}]}`);
}

function* drained<Item>(items: Item[]): Generator<Item> {
  items.reverse();
  while (items.length > 0) yield items.pop() as Item;
}
