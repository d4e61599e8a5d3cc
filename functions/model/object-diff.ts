import { structuredPatch } from "diff";
import { parse, stringify } from "yaml";
import { stringifyJson } from "./json.ts";
import type { KubeObject } from "./object.ts";

/** Finding the shortest diff takes the square of its length. Past this, both texts are shown whole. */
const maxEditLength = 2000;

/** It goes through JSON text so that 64-bit integers stay exact. A check for repeated keys would compare all pairs. */
export function yamlOf(object: KubeObject | undefined): string {
  if (!object) return "";
  const exact = parse(stringifyJson(object), { intAsBigInt: true, uniqueKeys: false });
  return stringify(exact, { version: "1.1", lineWidth: 0 });
}

function marked(sign: string, text: string): string[] {
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => sign + line);
}

/** Each line starts with `+`, `-` or a space. A deletion has none. */
export function diffLines({ before, after }: { before?: KubeObject; after?: KubeObject }, context = 2): string[] {
  if (!after) return [];
  const [was, is] = [yamlOf(before), yamlOf(after)];
  const patch = structuredPatch("", "", was, is, "", "", { context, maxEditLength });
  if (!patch) return [...marked("-", was), ...marked("+", is)];
  return patch.hunks.flatMap(({ lines }, at) => (at === 0 ? lines : [" ...", ...lines]));
}
