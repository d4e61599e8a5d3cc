import { statSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import type { Database } from "better-sqlite3";
import { openDatabase } from "../../../db/sqlite-database.ts";
import { sqliteDriver } from "../../../db/sqlite-driver.ts";
import type { Controls } from "../../api/controls/controls.ts";
import type { RandomChoice } from "../../api/controls/random-faults.ts";
import { assembleCluster, type Cluster, type ClusterOptions } from "../../cluster.ts";
import { GuestCluster } from "../../kinds/rowplane/guest-cluster.ts";
import { type Clock, systemClock } from "../../model/clock.ts";
import { randomIds } from "../../model/ids.ts";
import { parseIp } from "../../model/ip.ts";
import { type Logger, messageOf } from "../../model/logger.ts";
import type { Settings } from "../../model/settings.ts";
import { defaultCapacity, Shares } from "../../registry/shares.ts";
import { apiClient } from "../api-client.ts";
import { type ClusterChoices, clusterOptionsOf } from "../choices.ts";
import { guestSettingsOf } from "../guests/settings.ts";
import { jsonLogger } from "../json-logger.ts";
import { kubeconfigText, serverUrl } from "../kubeconfig.ts";
import { applyManifests } from "../manifests/apply.ts";
import type { Manifest } from "../manifests/parse.ts";
import type { Reconciler } from "../package/reconciler-types.ts";
import { clientHost, isLoopback } from "./addresses.ts";
import { AuditFile, appenderTo } from "./audit-file.ts";
import {
  certifyUnder,
  ensureAuthority,
  ensureFrontProxy,
  ensureKubeletClient,
  ensureTls,
  type Tls,
} from "./certificates.ts";
import { readAuthorities } from "./client-certificates.ts";
import { DataFolder, replaceDurably } from "./data-folder.ts";
import { nodeDial } from "./dial.ts";
import { Doorbell } from "./doorbell.ts";
import { certificateNames, type LocalChoices } from "./flags.ts";
import { GuestPool } from "./guests/pool.ts";
import { reportStrays } from "./guests/strays.ts";
import { RevisionFile, requireWholeCluster } from "./held-cluster.ts";
import type { Pair } from "./issuing.ts";
import { type Listener, listen } from "./listener.ts";
import { packagePath } from "./package.ts";
import { storedServiceCidr } from "./stored-range.ts";
import { faultOptionsOf, resumedClock } from "./test-controls.ts";
import { Tunnels } from "./tunnels.ts";
import { lastWarnings } from "./warnings.ts";

export interface ServerOptions extends LocalChoices, ClusterChoices {
  manifests: Manifest[];
  /** Run beside the built-in ones. */
  reconcilers?: Reconciler[];
  /** The folder then holds only keys and the kubeconfig. */
  isInMemory?: boolean;
  /** Commits do not wait for the disk. They outlast the process, and not a power cut. */
  isUnsynced?: boolean;
  /** Is served in place of a certificate of the cluster's own authority. */
  servingPair?: Pair;
  /** These win over what follows from the choices. */
  settings?: Partial<Settings>;
  admission?: ClusterOptions["admission"];
  sparedByFaults?: RandomChoice["spares"];
}

export interface RunningServer {
  url: string;
  kubeconfigPath: string;
  controls?: Controls;
  lastWarnings(count: number): ReturnType<typeof lastWarnings>;
  stop(): Promise<void>;
}

/** Takes a step that undoes what was just set up. The steps run in reverse. */
type Defer = (step: () => unknown) => void;

export const databaseName = "rowplane.db";
const renewalCheckMs = 86_400_000;
/** A new cluster settles well within this. One that restarts in the middle of much work serves meanwhile. */
const settleWaitMs = 1000;
/** A client that sends one object after another leaves shorter gaps. */
const lullMs = 5;
/** A start does not wait to look at every guest. */
const straysAfterMs = 5000;

export function openStore(folder: DataFolder): Database {
  // SQLite would make the file readable by everyone. Its write-ahead log takes the file's mode.
  if (!folder.has(databaseName)) folder.set(databaseName, "");
  try {
    return openDatabase(folder.pathOf(databaseName), packagePath("migrations"));
  } catch (error) {
    throw new Error(`cannot open ${folder.pathOf(databaseName)}: ${messageOf(error)}`);
  }
}

/** A folder's cluster, for a command to work on. Nothing serves it, and no reconciler runs. */
export function stoppedCluster(database: Database, clusterKey: string, clock: Clock = systemClock): Cluster {
  return assembleCluster({
    driver: sqliteDriver(database),
    features: [{ kinds: [GuestCluster] }],
    clock,
    ids: randomIds,
    log: jsonLogger("warn"),
    secrets: { clusterKey },
  });
}

async function listenWithTls(
  options: ServerOptions,
  folder: DataFolder,
  database: Database,
  log: Logger,
  defer: Defer,
): Promise<Listener & { caCertificate: string; clientAuthorities: string; renew?(): Promise<void> }> {
  const { host, port, clientCaFile, servingPair } = options;
  const further = clientCaFile ? readAuthorities(clientCaFile, "--client-ca-file") : "";
  if (servingPair) {
    // Making an authority is much of a start, and without reconcilers nothing is signed under it.
    const own = options.disableReconcilers?.includes("all") ? "" : (await ensureAuthority(folder, Date.now())).cert;
    const clientAuthorities = own + further;
    const listener = await listen({ host, port, tls: servingPair, clientAuthorities, ownsProcess: true });
    return { ...listener, caCertificate: servingPair.cert, clientAuthorities };
  }
  const currentTls = async (): Promise<Tls> =>
    ensureTls(folder, certificateNames(options, await storedServiceCidr(database)), Date.now());
  let tls = await currentTls();
  const clientAuthorities = tls.caCertificate + further;
  const listener = await listen({ host, port, tls, clientAuthorities, ownsProcess: true });
  async function renew(): Promise<void> {
    const before = tls;
    tls = await currentTls();
    if (tls.cert === before.cert && tls.caCertificate === before.caCertificate) return;
    listener.server.setSecureContext({ cert: tls.cert, key: tls.key, ca: tls.caCertificate + further });
  }
  const renewal = setInterval(() => {
    renew().catch((error) => log("error", "the certificate could not be renewed", { error: messageOf(error) }));
  }, renewalCheckMs);
  defer(() => clearInterval(renewal));
  return { ...listener, caCertificate: tls.caCertificate, clientAuthorities, renew };
}

async function start(options: ServerOptions, defer: Defer): Promise<Omit<RunningServer, "stop">> {
  const log = jsonLogger(options.logLevel);
  const folder = new DataFolder(options.data);
  defer(() => folder.release());
  const auditFile = options.auditLog ? new AuditFile(appenderTo(options.auditLog), log) : undefined;
  defer(() => auditFile?.close());
  await requireWholeCluster(folder, folder.pathOf(databaseName));
  const secrets = folder.secrets(databaseName);
  let revisions: RevisionFile | undefined;
  defer(() => revisions?.close(folder.pathOf(databaseName)));
  const database = options.isInMemory ? openDatabase(":memory:", packagePath("migrations")) : openStore(folder);
  defer(() => database.close());
  if (options.isUnsynced) database.pragma("synchronous = OFF");
  const listener = await listenWithTls(options, folder, database, log, defer);
  defer(() => listener.close());
  const { url, port, caCertificate, clientAuthorities } = listener;

  const ownHost = clientHost(options.host);
  const advertiseAddress = options.advertiseAddress ?? (isLoopback(ownHost) ? undefined : { host: ownHost });
  if (advertiseAddress && !parseIp(advertiseAddress.host)) {
    const remedy = "give --advertise-address an IP address, and the name to --tls-san";
    log("warn", `pods cannot reach the API, because a Service cannot lead to a host name: ${remedy}`);
  }
  const oidcCaCertificate = options.oidcCaFile && readAuthorities(options.oidcCaFile, "--oidc-ca-file");
  const chosen = clusterOptionsOf({ ...options, advertiseAddress, oidcCaCertificate }, port, options.reconcilers);
  const clock = options.clock === "virtual" ? await resumedClock(database) : systemClock;
  const tunnels = new Tunnels();
  // The stand-ins for envtest bring their own certificates, and start faster for making none.
  const frontProxy = options.servingPair ? undefined : await ensureFrontProxy(folder, Date.now());
  const settings = {
    ...chosen.settings,
    caCertificate,
    clientAuthorities,
    frontProxyCertificate: frontProxy?.cert,
    ...options.settings,
  };
  const shares = new Shares(defaultCapacity);
  const rootUrl = settings.advertised ? serverUrl(settings.advertised.host, settings.advertised.port) : url;
  const release = String(statSync(new URL(import.meta.url)).ctimeMs);
  // Without reconcilers, nothing would make a guest.
  const guests = options.disableReconcilers?.includes("all")
    ? undefined
    : new GuestPool({
        folder: folder.pathOf("guests"),
        settings: guestSettingsOf(options, { rootUrl, clientCaCertificate: caCertificate, release, root: settings }),
        root: () => cluster.services,
        shares,
        takeTurn: listener.takeTurn,
      });
  const cluster: Cluster = assembleCluster({
    ...chosen,
    settings,
    shares,
    guests,
    admission: options.admission,
    driver: sqliteDriver(database),
    clock,
    ids: randomIds,
    log,
    controls: options.testControls ? faultOptionsOf(options, log, options.sparedByFaults) : undefined,
    secrets,
    saveClusterKey: (clusterKey) => replaceDurably(folder.pathOf("cluster-key"), `${clusterKey}\n`),
    audit: auditFile?.write,
    authority: options.servingPair ? undefined : { cert: caCertificate, key: folder.get("ca.key") as string },
    certify: certifyUnder(() => ensureAuthority(folder, Date.now())),
    // A start or a restore can move the cluster IP that the certificate names.
    features: [{ start: listener.renew }],
    dial: nodeDial({
      cluster: () => cluster,
      frontProxy,
      direct: {
        identity: () => ensureKubeletClient(folder, Date.now()),
        caCertificate,
        allowsLoopback: options.allowLoopbackKubelets,
      },
      tunnels,
    }),
    acceptTunnel: (joining) => tunnels.accept(joining),
    ring(changes) {
      revisions?.note(changes.at(-1)?.revision ?? 0);
      doorbell.ring(changes);
    },
  });
  const { controls } = cluster;
  const doorbell = new Doorbell(controls?.stepper ?? cluster.runner, clock, log, lullMs);
  defer(() => cluster.feed.close());
  defer(() => cluster.runner.stop());
  defer(() => controls?.stepper.stop());
  defer(() => guests?.stop());
  defer(() => doorbell.stop());

  const settle = (): Promise<void> => Promise.race([doorbell.wake(), delay(settleWaitMs, undefined, { ref: false })]);
  await cluster.bootstrap();
  if (!options.isInMemory) revisions = new RevisionFile(folder);
  await settle();
  await applyManifests(apiClient(cluster.fetch, url, secrets.adminToken), options.manifests, { settle, log });

  listener.serve({
    fetch: (request, connection) => guests?.fetch(request, connection) ?? cluster.fetch(request, connection),
  });
  guests?.start();
  const strays = setTimeout(
    () => reportStrays(cluster.services, folder.pathOf("guests")).catch(() => {}),
    straysAfterMs,
  );
  defer(() => clearTimeout(strays));
  const kubeconfig = kubeconfigText({ server: url, caCertificate, user: "admin", token: secrets.adminToken });
  const kubeconfigPath = folder.set("kubeconfig", kubeconfig);
  return { url, controls, kubeconfigPath, lastWarnings: (count) => lastWarnings(cluster.services, count) };
}

/** Resolves once the cluster is ready and its kubeconfig is written. A start that fails leaves nothing open. */
export async function startServer(options: ServerOptions): Promise<RunningServer> {
  const undo: (() => unknown)[] = [];
  async function stop(): Promise<void> {
    for (const step of undo.splice(0).reverse()) await step();
  }
  try {
    return { ...(await start(options, (step) => undo.push(step))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
