import { type Context, Hono } from "hono";
import { sqliteBytesQuery } from "../../db/metric-queries.ts";
import { decide } from "../access/authorize.ts";
import { Namespace } from "../kinds/core/namespace.ts";
import { coordinationMetrics, type Traffic } from "../maintenance/metrics.ts";
import { timestamp } from "../model/clock.ts";
import { badRequest, notFound, StatusError } from "../model/errors.ts";
import { metricValues } from "../model/metrics.ts";
import { dnsLabel } from "../model/names.ts";
import { type StatusReply, statusPath } from "../model/status-replies.ts";
import { type Reconciler, reconcilerUser } from "../runner/reconciler.ts";
import type { Runner } from "../runner/runner.ts";
import type { Asker } from "../story/diagnosis/sources.ts";
import { countsByKind, takeCensus } from "../story/status/census.ts";
import { findLoops } from "../story/status/loops.ts";
import { reachOf } from "../story/status/reach.ts";
import { findStuck } from "../story/status/stuck.ts";
import type { ApiEnv } from "./call.ts";
import { readQuestion } from "./history/question.ts";
import { json } from "./responses.ts";

export interface StatusParts {
  runner: Runner;
  traffic: Traffic;
  builtIn: Reconciler[];
  assumed: string[];
}

const laggingSeconds = 10;

/** What `/metrics` would tell the user, if anything. */
async function clusterFigures(
  { env: { platform }, var: { services, user } }: Context<ApiEnv>,
  { read }: Asker,
  { runner, traffic }: StatusParts,
): Promise<StatusReply["cluster"]> {
  if (!(await decide(read, user, { verb: "get", path: "/metrics" })).allowed) return undefined;
  const [databaseBytes, text] = await Promise.all([
    platform?.databaseBytes() ?? services.store.read(sqliteBytesQuery()),
    platform?.coordinationMetrics() ?? coordinationMetrics(services, runner, traffic.watchers),
  ]);
  const failing = metricValues(text, "rowplane_reconciler_failing_keys");
  const lagging = [...metricValues(text, "rowplane_reconciler_lag_seconds")]
    .map(([name, lagSeconds]) => ({ name, lagSeconds, failingKeys: failing.get(name) ?? 0 }))
    .filter(({ lagSeconds, failingKeys }) => lagSeconds >= laggingSeconds || failingKeys > 0)
    .sort((a, b) => b.lagSeconds - a.lagSeconds);
  return { databaseBytes, watches: metricValues(text, "rowplane_watchers").get("") ?? 0, lagging };
}

async function status(c: Context<ApiEnv>, parts: StatusParts): Promise<StatusReply> {
  const { user, query } = c.var;
  const namespace = query.get("namespace") || undefined;
  const [problem] = namespace === undefined ? [] : dnsLabel(namespace);
  if (problem) throw badRequest(`the namespace is not valid: ${problem}`);
  const asker = { ...(await readQuestion(c)), assumed: parts.assumed };
  const { read, trail, nowMs } = asker;
  const reach = await reachOf(asker, namespace);
  if (reach.shelves.length === 0) {
    const where = namespace ? `in the namespace "${namespace}"` : "in any namespace";
    throw new StatusError(403, "Forbidden", `User ${JSON.stringify(user.username)} cannot get any resource ${where}`);
  }
  if (namespace && !(await read.exists(Namespace, namespace))) throw notFound(Namespace, namespace);

  const census = await takeCensus(trail, reach.shelves);
  const followers = parts.builtIn.map(({ name }) => reconcilerUser(name).username);
  // These two share the request's memory, so one follows the other.
  const stuck = await findStuck(asker, census);
  const [loops, { isHalted, stuck: stuckReconcilers }, cluster] = await Promise.all([
    findLoops(asker, reach.shelves, followers),
    (c.env?.platform?.runner ?? parts.runner).health(true),
    clusterFigures(c, asker, parts),
  ]);
  return {
    time: timestamp(nowMs),
    namespace,
    health: { isHalted, stuckReconcilers },
    cluster,
    objects: countsByKind(census),
    stuck: stuck.items,
    loops: loops.items,
    cutShort: (["stuck", "loops"] as const).filter((list) => reach.isCut || { stuck, loops }[list].isCut),
  };
}

export function statusRoutes(parts: StatusParts): Hono<ApiEnv> {
  return new Hono<ApiEnv>().get(statusPath, async (c) => json(await status(c, parts)));
}
