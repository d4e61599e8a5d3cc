import { timelinePath } from "../../functions/model/timeline-replies.ts";

const laneCount = 40;

/**
 * Stands in for a cluster whose story is too long to write in a test. Revision R is a write of ConfigMap `c(R % 40)`,
 * R seconds after 2030 began. Other routes go to `rest`.
 */
export function longStory(head, rest) {
  const lanes = Array.from({ length: laneCount }, (_, at) => {
    return { key: `configmaps/default/c${at}`, kind: "ConfigMap", namespace: "default", name: `c${at}` };
  });
  const timeOf = (revision) => Date.UTC(2030, 0, 1) + revision * 1000;
  return {
    async fetch(path, init) {
      const { pathname, searchParams } = new URL(path, "https://cluster.test");
      if (pathname !== timelinePath) return rest.fetch(path, init);
      const [before, after] = ["before", "after"].map((name) => Number(searchParams.get(name) ?? Number.NaN));
      const pageSize = Math.min(Number(searchParams.get("limit") ?? 10_000), 10_000);
      const isOlder = Number.isNaN(after);
      const last = Math.min(head, isOlder ? (before || head + 1) - 1 : after + pageSize);
      const first = isOlder ? Math.max(1, last - pageSize + 1) : after + 1;
      const marks = Array.from({ length: Math.max(last - first + 1, 0) }, (_, at) => {
        return [first + at, timeOf(first + at), (first + at) % laneCount, 0, "update", null];
      });
      const next = isOlder ? (first > 1 ? first : undefined) : last < head ? last : undefined;
      const keptSince = new Date(timeOf(1)).toISOString();
      return Response.json({ nowMs: timeOf(head), head, keptSince, lanes, writers: [{ actor: "ci" }], marks, next });
    },
  };
}
