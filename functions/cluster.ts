import { checkFormat, isRestoring } from "../db/closure.ts";
import type { Driver } from "../db/driver.ts";
import { cursorsQuery } from "../db/progress.ts";
import { Store } from "../db/store.ts";
import { checkClusterKey, encryptedSecrets } from "./access/encryption.ts";
import { createGate } from "./access/gate.ts";
import { createApi } from "./api/app.ts";
import type { Connection } from "./api/call.ts";
import { operationRoutes } from "./api/operations.ts";
import { customResources } from "./features/custom-resources.ts";
import type { Feature, FeatureContext } from "./features/feature.ts";
import { history } from "./features/history.ts";
import { identity, restrictions } from "./features/identity.ts";
import { jobs } from "./features/jobs.ts";
import { lifecycle } from "./features/lifecycle.ts";
import { networking } from "./features/networking.ts";
import { placement } from "./features/placement.ts";
import { plainKinds } from "./features/plain-kinds.ts";
import { podStreams } from "./features/pod-streams.ts";
import { pods } from "./features/pods.ts";
import { statefulSets } from "./features/stateful-sets.ts";
import { volumes } from "./features/volumes.ts";
import { webhooks } from "./features/webhooks.ts";
import { workloads } from "./features/workloads.ts";
import { builtInKind, type Kind } from "./kinds/kind.ts";
import type { Clock } from "./model/clock.ts";
import type { Ids } from "./model/ids.ts";
import type { Logger } from "./model/logger.ts";
import { defaultSettings, type Secrets, type Settings } from "./model/settings.ts";
import type { Change } from "./model/stored.ts";
import type { ClusterKeys } from "./operations/backup.ts";
import { Traffic } from "./operations/metrics.ts";
import { Restore } from "./operations/restore.ts";
import { Catalog } from "./registry/catalog.ts";
import { Feed } from "./registry/feed.ts";
import { Pipeline } from "./registry/pipeline.ts";
import type { Services } from "./registry/services.ts";
import type { PostWebhook } from "./registry/steps/webhooks/review.ts";
import { ensureObjects } from "./registry/system-objects.ts";
import { defaultHistory, type HistoryLimits } from "./runner/history.ts";
import type { Reconciler } from "./runner/reconciler.ts";
import { Runner } from "./runner/runner.ts";
import { table } from "./schema/schema.ts";

/** In the order of their admission steps and of their reconcilers' turns: causes come before their effects. */
const builtInFeatures: ((context: FeatureContext) => Feature)[] = [
  restrictions,
  lifecycle,
  plainKinds,
  customResources,
  jobs,
  workloads,
  statefulSets,
  pods,
  () => podStreams(),
  volumes,
  placement,
  networking,
  identity,
  history,
  webhooks,
];

/** What a host supplies. */
export interface ClusterOptions {
  driver: Driver;
  clock: Clock;
  ids: Ids;
  log: Logger;
  secrets: Secrets;
  /** The certificate authority that a backup includes. */
  authority?: ClusterKeys["authority"];
  settings?: Partial<Settings>;
  history?: Partial<HistoryLimits>;
  /** The doorbell: called after each commit that changed something. */
  ring?(changes: Change[]): void;
  /** Picks the reconcilers that run, given the built-in ones. */
  reconcilers?(builtIn: Reconciler[]): Reconciler[];
  /** How webhooks are reached. `fetch` unless given. */
  postWebhook?: PostWebhook;
  /** The host's own additions. Their actions win over built-in ones. */
  features?: Feature[];
}

export interface Cluster {
  services: Services;
  feed: Feed;
  runner: Runner;
  /** The paths that name no resource, as patterns. Discovery lists the others. */
  routes: { method: string; path: string }[];
  fetch(request: Request, connection?: Connection): Response | Promise<Response>;
  /** Makes the system objects that are missing. Throws if the cluster key does not fit the stored Secrets. */
  bootstrap(): Promise<void>;
}

/** A feature's kind replaces the schema table's plain one of the same name, or an earlier feature's. */
function allKinds(withRules: Kind[]): Kind[] {
  const named = new Map(withRules.map((each) => [`${each.apiVersion}/${each.kind}`, each]));
  const plain = table.resources.filter(({ apiVersion, kind }) => !named.has(`${apiVersion}/${kind}`));
  return [...named.values(), ...plain.map(({ apiVersion, kind }) => builtInKind(apiVersion, kind))];
}

/** The one place that puts kinds, admission steps, reconcilers and routes together. It does no I/O. */
export function assembleCluster(options: ClusterOptions): Cluster {
  const { driver, clock, ids, log, secrets, postWebhook } = options;
  const context = { settings: { ...defaultSettings, ...options.settings }, secrets, postWebhook };
  const features = [...builtInFeatures.map((feature) => feature(context)), ...(options.features ?? [])];
  const all = <Part>(pick: (feature: Feature) => Part[] | undefined): Part[] =>
    features.flatMap((each) => pick(each) ?? []);

  const feed: Feed = new Feed(() => store);
  const store: Store = new Store(driver, encryptedSecrets(secrets.clusterKey), {
    onCommit(changes) {
      feed.publish(changes);
      options.ring?.(changes);
    },
    writtenAt: (revision) => feed.changeAt(revision)?.after,
  });
  const catalog = new Catalog(allKinds(all((feature) => feature.kinds)));
  const pipeline = new Pipeline(all((feature) => feature.admission));
  const services = { store, catalog, pipeline, clock, ids, log };

  const builtIn = all((feature) => feature.reconcilers);
  const runner = new Runner(services, feed, options.reconcilers?.(builtIn) ?? builtIn, {
    ...defaultHistory,
    ...options.history,
  });

  async function bootstrap(): Promise<void> {
    const cursorOf = await store.read(cursorsQuery());
    checkFormat(cursorOf);
    await checkClusterKey(services);
    if (isRestoring(cursorOf)) return;
    await ensureObjects(
      services,
      all((feature) => feature.systemObjects),
    );
    for (const feature of features) await feature.start?.(services);
  }

  const traffic = new Traffic(catalog.builtIn);
  const keys = { ...secrets, authority: options.authority };
  const restore = new Restore(services, secrets.clusterKey, builtIn);
  const operations = operationRoutes({ services, runner, traffic, keys, restore, bootstrap });
  const api = createApi({
    services,
    gate: createGate(services, secrets),
    tail: traffic.counting(feed),
    actions: all((feature) => feature.actions).reverse(),
    routes: [...all((feature) => feature.routes), operations],
    onReply: (info, code) => traffic.countRequest(info, code),
  });
  return {
    services,
    feed,
    runner,
    routes: api.routes,
    fetch: (request, connection = {}) => api.fetch(request, connection),
    bootstrap,
  };
}
