import { d1Driver } from "../../../db/d1-driver.ts";
import { checkFormat, isRestoring } from "../../../db/format.ts";
import { cursorsQuery, saveCursors } from "../../../db/progress.ts";
import { explainingFailures } from "../../admission/webhooks/callable.ts";
import { assembleCluster, type Cluster } from "../../cluster.ts";
import { systemClock } from "../../model/clock.ts";
import { StatusError } from "../../model/errors.ts";
import { randomIds } from "../../model/ids.ts";
import type { Change } from "../../model/stored.ts";
import { defaultCapacity, Shares } from "../../registry/shares.ts";
import { wholeNumber } from "../choice.ts";
import { clusterChoices, clusterOptionsOf, readChoices, variableName } from "../choices.ts";
import { jsonLogger } from "../json-logger.ts";
import type { Reconciler } from "../package/reconciler-types.ts";
import { isolateCapacity, maxSimulatedNodes } from "./budgets.ts";
import { workerDial } from "./dial.ts";
import { ObjectGuests } from "./guests/host.ts";
import { metered, meteredDial } from "./invocation.ts";
import type { Env } from "./platform.ts";
import { acceptTunnel, tunnelsOf } from "./tunnel-stub.ts";

/** Defined by the package's build and by `npm run deploy`. In-cluster clients trust nothing but a pod's `ca.crt`. */
declare const ROWPLANE_PUBLIC_ROOTS: string | undefined;
const publicRoots = typeof ROWPLANE_PUBLIC_ROOTS === "string" ? ROWPLANE_PUBLIC_ROOTS : undefined;

/** The requests of the root and of the guests in an isolate share its memory. */
const shares = new Shares({ ...defaultCapacity, ...isolateCapacity });

export interface Root {
  cluster: Cluster;
  guests: ObjectGuests;
  shares: Shares;
}

/** The cluster that a Worker's bindings describe. It throws if they are incomplete, and does no I/O. */
export function rootFrom(env: Env, reconcilers: Reconciler[], ring: (changes: Change[]) => void): Root {
  const [adminToken, clusterKey] = [env.ADMIN_TOKEN?.trim(), env.CLUSTER_KEY?.trim()];
  if (!adminToken) throw new StatusError(401, "Unauthorized", "Unauthorized: the secret ADMIN_TOKEN is not set");
  if (!clusterKey) throw new Error("the secret CLUSTER_KEY is not set");
  const unbound = ["DB", "COORDINATOR", "VERSION"].find((name) => !env[name]);
  if (unbound) throw new Error(`the binding ${unbound} is missing: compare wrangler.toml with Rowplane's`);
  const choices = readChoices({ ...clusterChoices, nodes: wholeNumber(maxSimulatedNodes, 0) }, env, variableName);
  const chosen = clusterOptionsOf(choices, 443, reconcilers);
  const settings = {
    ...chosen.settings,
    podsUseAdvertisedHost: true,
    callsOnlyPublicUrls: true,
    caCertificate: env.CA_CERTIFICATE || publicRoots,
  };
  const guests = new ObjectGuests(env, choices, settings);
  const tunnels = tunnelsOf(env);
  const cluster: Cluster = assembleCluster({
    ...chosen,
    settings,
    // Without reconcilers, nothing would make a guest.
    guests: choices.disableReconcilers?.includes("all") ? undefined : guests,
    driver: metered(d1Driver(env.DB)),
    dial: explainingFailures(meteredDial(workerDial(tunnels, () => cluster))),
    acceptTunnel: (joining) => acceptTunnel(tunnels, joining),
    shares,
    clock: systemClock,
    ids: randomIds,
    log: jsonLogger(choices.logLevel),
    secrets: { adminToken, clusterKey },
    audit:
      choices.auditLog && choices.auditLog !== "false" ? (event) => console.error(JSON.stringify(event)) : undefined,
    ring,
  });
  return { cluster, guests, shares };
}

interface Start {
  isNewCluster: boolean;
  /** No request needs to wait for this. If it fails, the next isolate starts the version once more. */
  recorded: Promise<unknown>;
}

/**
 * Makes the missing system objects once for each deployed version, as a Node process does once for each start.
 * Isolates come and go all the time, and a simulated node that was deleted must not return with each.
 * Yields nothing if there was nothing to do. Several callers may race.
 */
export async function bootstrapOnce(cluster: Cluster, version: string): Promise<Start | undefined> {
  const name = "@bootstrap";
  const { store, clock } = cluster.services;
  const cursorOf = await store.read(cursorsQuery());
  checkFormat(cursorOf);
  if (cursorOf(name).progress === version || isRestoring(cursorOf)) return undefined;
  await cluster.bootstrap(cursorOf);
  const bookkeeping = saveCursors([{ name, revision: 0, progress: version }]);
  const recorded = store.commit({ id: name, atMs: clock.now(), actor: name, writes: [], guards: [], bookkeeping });
  return { isNewCluster: cursorOf(name).progress === undefined, recorded };
}
