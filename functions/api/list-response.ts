import { stringifyJson } from "../model/json.ts";
import { inParts } from "../model/text-size.ts";
import type { SnapshotPage } from "../registry/snapshot.ts";
import { continueToken } from "./continue-token.ts";
import type { Presenter } from "./presentation.ts";
import { streamed } from "./responses.ts";

/** A list that outgrows this, and has pages to come, is streamed. */
const maxBufferedLength = 250_000;

function metadataAfter({ revision, next }: SnapshotPage): string {
  const token = next && continueToken({ revision, after: next });
  return `"metadata":${stringifyJson({ resourceVersion: String(revision), continue: token })}`;
}

/**
 * Answers with the pages as one list, holding one page at a time. A streamed list has its metadata last, when the
 * continue token is known; a failure on the way breaks the stream, so that no client takes a part for the whole.
 */
export async function listResponse(presenter: Presenter, pages: AsyncGenerator<SnapshotPage>): Promise<Response> {
  let separator = "";
  let metadata = "";

  function partsOf(page: SnapshotPage): Iterable<string> {
    metadata = metadataAfter(page);
    return inParts(page.items, (stored) => {
      const text = separator + presenter.listItem(stored);
      separator = ",";
      return text;
    });
  }

  const buffered = [presenter.listOpening()];
  async function* stream(): AsyncGenerator<string> {
    yield `{${presenter.listType()},${buffered.shift()}`;
    yield* buffered.splice(0);
    for await (const page of pages) yield* partsOf(page);
    yield `],${metadata}}`;
  }

  for (let step = await pages.next(); !step.done; step = await pages.next()) {
    buffered.push(...partsOf(step.value));
    const length = buffered.reduce((sum, part) => sum + part.length, 0);
    if (!step.value.isLast && length > maxBufferedLength) return streamed(stream());
  }
  return presenter.respond(`{${presenter.listType()},${metadata},${buffered.join("")}]}`);
}
