/**
 * Long output is made in parts of about this length. V8 maps new memory for each string over 128 KB, and touching that
 * for the first time takes longer than making the text.
 */
export const partLength = 64_000;

/** The items' texts end to end, in parts of about that length. No part is empty. */
export function* inParts<Item>(items: Iterable<Item>, textOf: (item: Item) => string): Generator<string> {
  let part = "";
  for (const item of items) {
    part += textOf(item);
    if (part.length < partLength) continue;
    yield part;
    part = "";
  }
  if (part) yield part;
}

/** For people to read: at most this many characters, and an ellipsis if there were more. */
export function clipped(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length)}…` : text;
}
