import { expect, test } from "vitest";
import { Story } from "../../ui/data/story.ts";

test("a story that follows for long keeps only the lanes and the authors of the writes that it holds", () => {
  const story = new Story();
  for (let at = 1; at <= 100; at++) {
    const lanes = [{ key: `pods/default/p${at}`, kind: "Pod", name: `p${at}` }];
    const [writers, marks] = [[{ actor: `system:node:n${at}` }], [[at, at, 0, 0, "delete", null]]];
    story.add({ head: at, keptSince: "", lanes, writers, marks }, "newer");
    story.trim(10, "older");
  }
  expect([story.writes.length, story.tracks.size, story.authors.size]).toEqual([10, 10, 10]);
});
