import type { Driver } from "../db/driver.ts";
import { checkFormat, isRestoring } from "../db/format.ts";
import { type Cursor, cursorsQuery } from "../db/progress.ts";
import { Store } from "../db/store.ts";
import { authenticatorChain, callerTokens, idTokens } from "./access/authenticate.ts";
import { checkClusterKey, encryptedSecrets } from "./access/encryption.ts";
import { createGate } from "./access/gate.ts";
import { Keyring } from "./access/keyring.ts";
import { callerToken } from "./access/tokens/caller-tokens.ts";
import { Signer } from "./access/tokens/signer.ts";
import { admissionSteps } from "./admission/order.ts";
import type { Fullness } from "./admission/size-limit.ts";
import { createApi } from "./api/app.ts";
import type { Connection } from "./api/call.ts";
import { type ControlOptions, type Controls, controlRoutes, createControls } from "./api/controls/controls.ts";
import { Failures } from "./api/controls/failures.ts";
import { healthRoutes } from "./api/health.ts";
import { maintenanceRoutes } from "./api/maintenance.ts";
import { statusRoutes } from "./api/status.ts";
import { type AcceptTunnel, tunnelRoutes } from "./api/tunnel.ts";
import { addons } from "./features/addons/addons.ts";
import { aggregation } from "./features/aggregation.ts";
import { autoscaling } from "./features/autoscaling.ts";
import { certificates } from "./features/certificates.ts";
import { customResources } from "./features/custom-resources.ts";
import type { Feature, FeatureContext } from "./features/feature.ts";
import { guests } from "./features/guests.ts";
import { history } from "./features/history.ts";
import { identity } from "./features/identity.ts";
import { jobs } from "./features/jobs.ts";
import { lifecycle } from "./features/lifecycle.ts";
import { networking } from "./features/networking.ts";
import { placement } from "./features/placement.ts";
import { plainKinds } from "./features/plain-kinds.ts";
import { pods } from "./features/pods.ts";
import { policies } from "./features/policies.ts";
import { quotas } from "./features/quotas.ts";
import { volumes } from "./features/volumes.ts";
import { workloads } from "./features/workloads.ts";
import type { Certify } from "./kinds/certificates/signers.ts";
import { Indexer, indexCursor } from "./kinds/derive.ts";
import { builtInKind, type Kind } from "./kinds/kind.ts";
import type { ClusterKeys } from "./maintenance/backup.ts";
import { Traffic } from "./maintenance/metrics.ts";
import { Restore } from "./maintenance/restore.ts";
import { Rotation } from "./maintenance/rotation.ts";
import type { AuditSink } from "./model/audit-event.ts";
import { type Clock, VirtualClock } from "./model/clock.ts";
import type { Ids } from "./model/ids.ts";
import type { Logger } from "./model/logger.ts";
import { defaultSettings, type Secrets, type Settings } from "./model/settings.ts";
import type { Change } from "./model/stored.ts";
import type { GuestHost } from "./reconcilers/guests/guests.ts";
import type { AdmissionStep } from "./registry/admission.ts";
import { Catalog } from "./registry/catalog.ts";
import { Converter } from "./registry/conversion/converter.ts";
import { type Dial, dialByFetch } from "./registry/dial.ts";
import { Feed } from "./registry/feed.ts";
import { defaultHistory, type HistoryLimits } from "./registry/log-ledger.ts";
import { Pipeline } from "./registry/pipeline.ts";
import { Aggregator } from "./registry/reach/aggregator.ts";
import { Reader } from "./registry/reader.ts";
import type { Services } from "./registry/services.ts";
import { type Capacity, defaultCapacity, Shares } from "./registry/shares.ts";
import { isSimulatedService } from "./registry/simulated-services.ts";
import { ensureObjects } from "./registry/system-objects.ts";
import { postToWebhook } from "./registry/webhook-call.ts";
import type { Reconciler } from "./runner/reconciler.ts";
import { rebuildSlice } from "./runner/reindex.ts";
import { Runner } from "./runner/runner.ts";
import { table } from "./schema/schema.ts";

/** In the order of their reconcilers' turns: causes come before their effects. */
const builtInFeatures: ((context: FeatureContext) => Feature)[] = [
  lifecycle,
  plainKinds,
  customResources,
  jobs,
  workloads,
  pods,
  volumes,
  placement,
  networking,
  aggregation,
  identity,
  certificates,
  autoscaling,
  quotas,
  policies,
  history,
  addons,
];

/** What a host supplies. */
export interface ClusterOptions {
  driver: Driver;
  clock: Clock;
  ids: Ids;
  log: Logger;
  secrets: Secrets;
  /** Stores what is to be `secrets.clusterKey` from now on, durably. Without it, the API cannot replace the key. */
  saveClusterKey?(clusterKey: string): unknown;
  /** The certificate authority that a backup includes. */
  authority?: ClusterKeys["authority"];
  /** Signs approved certificate requests, which fail without it. */
  certify?: Certify;
  settings?: Partial<Settings>;
  history?: Partial<HistoryLimits>;
  capacity?: Partial<Capacity>;
  /** In place of `capacity`, for clusters that share a process. */
  shares?: Pick<Shares, "open">;
  /** Makes it refuse writes while it is full. */
  fullness?: Fullness;
  isGuest?: boolean;
  /** Makes it serve GuestClusters. */
  guests?: GuestHost;
  /** The doorbell: called after each commit that changed something. */
  ring?(changes: Change[]): void;
  /** Picks the reconcilers that run, given the built-in ones. */
  reconcilers?(builtIn: Reconciler[]): Reconciler[];
  /** Picks the admission steps, given the built-in ones. */
  admission?(builtIn: AdmissionStep[]): AdmissionStep[];
  /** How webhooks, kubelets and pods are reached. By `fetch` unless given. */
  dial?: Dial;
  /** Takes over the WebSocket of a node's agent. */
  acceptTunnel?: AcceptTunnel;
  /** Is given an event for each request but health checks. */
  audit?: AuditSink;
  /** Turns on the controls for tests. */
  controls?: ControlOptions;
  /** Further features. Their actions win over built-in ones. */
  features?: Feature[];
}

export interface Cluster {
  services: Services;
  keyring: Keyring;
  feed: Feed;
  runner: Runner;
  controls?: Controls;
  /** The paths that name no resource, as patterns. Discovery lists the others. */
  routes: { method: string; path: string }[];
  fetch(request: Request, connection?: Connection): Response | Promise<Response>;
  /** Makes the system objects that are missing. Throws if the cluster key does not fit the stored Secrets. */
  bootstrap(cursorOf?: (name: string) => Cursor): Promise<void>;
}

/** A feature's kind replaces the schema table's plain one of the same name, or an earlier feature's. */
function allKinds(withRules: Kind[]): Kind[] {
  const named = new Map(withRules.map((each) => [`${each.apiVersion}/${each.kind}`, each]));
  const plain = table.resources.filter(({ apiVersion, kind }) => !named.has(`${apiVersion}/${kind}`));
  return [...named.values(), ...plain.map(({ apiVersion, kind }) => builtInKind(apiVersion, kind))];
}

/** The one place that puts kinds, admission steps, reconcilers and routes together. It does no I/O. */
export function assembleCluster(options: ClusterOptions): Cluster {
  const { driver, clock, ids, log, secrets, certify, dial = dialByFetch } = options;
  // Under a virtual clock everything is young, and nobody waits for it to age.
  const young = clock instanceof VirtualClock && { minAgeMs: 0 };
  const historyLimits = { ...defaultHistory, ...young, ...options.history };
  const settings = { ...defaultSettings, ...options.settings };
  const { oidc } = settings;
  const keyring = new Keyring(secrets.clusterKey);
  const signer = new Signer(keyring, settings);
  const authenticate = authenticatorChain(secrets.adminToken, signer, [
    callerTokens(keyring),
    ...(oidc ? [idTokens(oidc, dial, log)] : []),
  ]);
  const aggregator = new Aggregator({
    dial,
    ids,
    vouch: (user, { metadata }) => callerToken(user, { pod: metadata.uid }, keyring, clock.now()),
  });
  const context = {
    aggregator,
    settings,
    keyring,
    signer,
    authenticate,
    certify,
    dial,
    historyLimits,
    servesGuests: Boolean(options.guests),
    fullness: options.fullness,
  };
  const features = [
    ...builtInFeatures.map((feature) => feature(context)),
    ...(options.guests ? [guests(options.guests)] : []),
    ...(options.features ?? []),
  ];
  const all = <Part>(pick: (feature: Feature) => Part[] | undefined): Part[] =>
    features.flatMap((each) => pick(each) ?? []);

  const feed: Feed = new Feed(() => store);
  const store: Store = new Store(
    driver,
    encryptedSecrets(keyring),
    {
      onCommit(changes) {
        feed.publish(changes);
        options.ring?.(changes);
      },
      changeAt: (revision) => feed.changeAt(revision),
    },
    { clock, ids },
  );
  const converter = new Converter({
    post: (...call) => postToWebhook({ dial, read: new Reader(store, catalog), ids }, ...call),
    ids,
    isSimulated: (service) => isSimulatedService(new Reader(store, catalog), service),
  });
  const catalog: Catalog = new Catalog(allKinds(all((feature) => feature.kinds)), converter);
  const builtInSteps = admissionSteps(context);
  const steps = options.admission?.(builtInSteps) ?? builtInSteps;
  const indexer = new Indexer([...steps, ...features].flatMap(({ indexes = [] }) => indexes));
  const services = { store, catalog, indexer, pipeline: new Pipeline(steps), dial, aggregator, clock, ids, log };

  const builtIn = all((feature) => feature.reconcilers);
  const chosen = options.reconcilers?.(builtIn) ?? builtIn;
  const failures = new Failures(options.controls?.onFailure);
  const runner = new Runner(services, feed, options.controls ? chosen.map(failures.watched) : chosen, historyLimits);

  const systemObjects = all((feature) => feature.systemObjects);
  async function bootstrap(known?: (name: string) => Cursor): Promise<void> {
    const cursorOf = known ?? (await store.read(cursorsQuery()));
    checkFormat(cursorOf);
    await checkClusterKey(services);
    if (isRestoring(cursorOf)) return;
    // One slice is all that a new or small cluster needs before it takes charged writes.
    if (indexer.isStale(cursorOf)) await rebuildSlice(services, cursorOf(indexCursor));
    await ensureObjects(services, systemObjects);
    for (const feature of features) await feature.start?.(services);
  }

  const traffic = new Traffic(catalog.builtIn);
  const keys = (): ClusterKeys => ({
    ...secrets,
    clusterKey: keyring.text,
    authority: options.authority,
    isGuest: options.isGuest,
  });
  const rotation = new Rotation(services, keyring, options.saveClusterKey);
  const restore = new Restore(services, keyring, builtIn);
  const maintenance = maintenanceRoutes({ services, runner, traffic, keys, restore, rotation, bootstrap });
  const controls = options.controls && createControls(runner, services, failures, options.controls);
  const sinks = [options.audit, controls?.rights?.note].filter((sink) => sink !== undefined);
  const actions = all((feature) => feature.actions).reverse();
  const gate = createGate(services, authenticate);
  const api = createApi({
    services,
    gate,
    shares: options.shares ?? new Shares({ ...defaultCapacity, ...options.capacity }),
    health: healthRoutes(services, runner),
    tail: traffic.counting(feed),
    actions,
    routes: [
      ...all((feature) => feature.routes),
      tunnelRoutes(gate, options.acceptTunnel),
      maintenance,
      statusRoutes({ runner, traffic, builtIn, assumed: context.settings.assumeExists ?? [] }),
      controlRoutes(services, actions, controls),
    ],
    auditSink: sinks.length > 0 ? (event) => void sinks.map((sink) => sink(event)) : undefined,
    intercept: controls?.faults.intercept,
    onReply: (info, code) => traffic.countRequest(info, code),
  });
  const fetch: Cluster["fetch"] = (request, connection = {}) => api.fetch(request, connection);
  return { services, keyring, feed, runner, controls, routes: api.routes, fetch, bootstrap };
}
