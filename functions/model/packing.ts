// Most of a large cluster is its pods and their Events, and most of their text is the same in each. Deflate with a
// dictionary would make them a little smaller still, but takes twice as long to read one.
import { phrases } from "./phrases.ts";

/** Printable, and not escaped when a statement's rows are bound as JSON. */
const letters = Array.from({ length: 94 }, (_, at) => String.fromCharCode(33 + at)).filter(
  (char) => !/["\\]/.test(char),
);
const codes = ["~", "^"].flatMap((marker) => letters.map((letter) => marker + letter));
const codeOf = new Map(phrases.map((phrase, at) => [phrase, codes[at] as string]));
const phraseOf = new Map(phrases.map((phrase, at) => [codes[at], phrase]));
const longestFirst = phrases.toSorted((a, b) => b.length - a.length);
const anyPhrase = new RegExp(
  longestFirst.map((phrase) => phrase.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|"),
  "g",
);

/** The bulk of a longer body is its user's own text. */
const longestPacked = 64_000;

export function isWorthPacking(json: string): boolean {
  return json.length <= longestPacked && /^\{"kind":"(Pod|Event)"/.test(json);
}

/** Puts a code of two characters in the place of each of the `phrases`. */
export function pack(json: string): string {
  return json.replace(anyPhrase, (phrase) => codeOf.get(phrase) as string);
}

export function unpack(packed: string): string {
  return packed.replace(/[~^]./g, (code) => phraseOf.get(code) ?? code);
}
