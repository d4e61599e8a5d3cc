import { boundsQuery } from "../../db/log-queries.ts";
import { failingKeysQuery } from "../../db/metric-queries.ts";
import type { Kind } from "../kinds/kind.ts";
import { qualified } from "../model/errors.ts";
import { metricText, type Sample } from "../model/metrics.ts";
import type { RequestInfo } from "../model/request-info.ts";
import type { Tail } from "../registry/feed.ts";
import type { Services } from "../registry/services.ts";
import type { Runner } from "../runner/runner.ts";

const verbs = new Set("get list watch create update patch delete deletecollection post put head".split(" "));

/** What one process or isolate has served. No label takes its value from a client. */
export class Traffic {
  watchers = 0;
  readonly #resources: Set<string>;
  readonly #requests = new Map<string, number>();

  constructor(builtIn: Kind[]) {
    this.#resources = new Set(builtIn.map(({ plural, group }) => qualified(plural, group)));
  }

  /** `info` is absent for a path that could not be read. */
  countRequest(info: RequestInfo | undefined, code: number): void {
    const verb = info && verbs.has(info.verb) ? info.verb : "other";
    const named = info?.resource && qualified(info.resource.plural, info.resource.group);
    const resource = named === undefined ? "" : this.#resources.has(named) ? named : "other";
    const key = `${verb} ${resource} ${code}`;
    this.#requests.set(key, (this.#requests.get(key) ?? 0) + 1);
  }

  /** The same tail, with its followers counted. */
  counting(tail: Tail): Tail {
    return {
      follow: async (topic, follower) => {
        const unfollow = await tail.follow(topic, follower);
        this.watchers++;
        return () => {
          this.watchers--;
          unfollow();
        };
      },
    };
  }

  requests(): Sample[] {
    return [...this.#requests].map(([key, value]) => {
      const [verb = "", resource = "", code = ""] = key.split(" ");
      return { labels: { verb, resource, code }, value };
    });
  }
}

/** The metrics of the process that answers. `where` tells a reader how much of the cluster that is. */
export async function servingMetrics(
  { store }: Services,
  traffic: Traffic,
  databaseBytes: number,
  where: string,
): Promise<string> {
  const { head, floor } = await store.read(boundsQuery());
  return [
    metricText("rowplane_requests_total", "counter", `API requests answered by ${where}.`, traffic.requests()),
    metricText("rowplane_commit_seconds", "histogram", `Time of commits by ${where}.`, store.commitTimes.samples()),
    metricText("rowplane_database_bytes", "gauge", "Size of the database.", [{ value: databaseBytes }]),
    metricText("rowplane_history_changes", "gauge", "Changes in the watch window.", [{ value: head - floor }]),
  ].join("");
}

/** The metrics of the place where reconcilers run and watches are fed. */
export async function coordinationMetrics({ store }: Services, runner: Runner, watchers: number): Promise<string> {
  const [reports, failing, { stuck }] = await Promise.all([
    runner.report(),
    store.read(failingKeysQuery()),
    runner.health(true),
  ]);
  const each = (
    name: string,
    type: "counter" | "gauge",
    help: string,
    read: (report: (typeof reports)[number]) => number,
  ): string => {
    const samples = reports.map((report) => ({ labels: { reconciler: report.name }, value: read(report) }));
    return metricText(`rowplane_reconciler_${name}`, type, help, samples);
  };
  return [
    metricText("rowplane_watchers", "gauge", "Open watches.", [{ value: watchers }]),
    each("lag_seconds", "gauge", "Age of the oldest unread change or due timer.", ({ lagMs }) => lagMs / 1000),
    each("relisting", "gauge", "1 while it must list all of its keys.", ({ isRelisting }) => Number(isRelisting)),
    each("stuck", "gauge", "1 while it fails as a whole, or waits too long for another system.", ({ name }) =>
      Number(stuck.includes(name)),
    ),
    each("failing_keys", "gauge", "Keys that are backing off.", ({ name }) => failing.get(name) ?? 0),
    each("failures_total", "counter", "Failed keys since the runner last started.", ({ failures }) => failures),
  ].join("");
}
