import { d1Bytes } from "../../../db/metric-queries.ts";
import { json } from "../../api/responses.ts";
import { socketStreamOf } from "../../api/socket-stream.ts";
import { StatusError } from "../../model/errors.ts";
import { guestIn, guestPath } from "../../model/guests.ts";
import { messageOf } from "../../model/logger.ts";
import type { Change } from "../../model/stored.ts";
import { serveGuest } from "../guests/routing.ts";
import { jsonLogger } from "../json-logger.ts";
import type { RowplaneWorker } from "../package/cluster-types.ts";
import type { Reconciler } from "../package/reconciler-types.ts";
import { bootstrapOnce, type Root, rootFrom } from "./assemble.ts";
import { watchBudget } from "./budgets.ts";
import { Coordinator } from "./coordinator.ts";
import { CoordinatorStub } from "./coordinator-stub.ts";
import { learnAddress, showsAddress } from "./guests/address.ts";
import { fetchFromGuest } from "./guests/link.ts";
import { GuestObject } from "./guests/object.ts";
import { isMereHeartbeat } from "./heartbeats.ts";
import { Invocation, noteCommit } from "./invocation.ts";
import type { DurableObjectState, Env, ExecutionContext } from "./platform.ts";
import { Tunnel } from "./tunnel.ts";
import { withVersion } from "./version-header.ts";
import { sendOverWebSocket } from "./web-sockets.ts";

const log = jsonLogger("warn");

function unavailable(error: unknown): Response {
  if (error instanceof StatusError) return json(error.toStatus(), error.code);
  log("error", "the cluster cannot serve", { error: messageOf(error) });
  const status = new StatusError(503, "ServiceUnavailable", `the cluster cannot serve: ${messageOf(error)}`);
  return json(status.toStatus(), status.code);
}

/** A whole cluster as a Worker. The reconcilers run beside the built-in ones. */
export function createWorker({ reconcilers = [] }: { reconcilers?: Reconciler[] } = {}): RowplaneWorker {
  // A cluster is kept for its bindings. It is plain data: each request does its own I/O, and shares no promise.
  const ready = new WeakMap<Env, Root>();
  const knowsAddress = new WeakSet<Root>();
  /** The root as guests' objects see it. They only read their records there, and report on themselves. */
  const behindGuests = new WeakMap<Env, Root>();

  async function rootFor(env: Env, context: ExecutionContext, coordinator: CoordinatorStub): Promise<Root> {
    const known = ready.get(env);
    if (known) return known;
    const root: Root = rootFrom(env, reconcilers, (changes) => {
      if (!changes.every((change) => isMereHeartbeat(root.cluster, change))) noteCommit(changes);
    });
    const start = await bootstrapOnce(root.cluster, env.VERSION.id);
    if (start) {
      const rest = Promise.all([start.recorded.catch(reportLostStart), coordinator.sweep().catch(reportLostRing)]);
      // A new cluster is not whole until its reconcilers have run: its roles, for one, are not aggregated.
      if (start.isNewCluster) await rest;
      else context.waitUntil(rest);
    }
    if (root.guests.given.rootUrl) knowsAddress.add(root);
    ready.set(env, root);
    return root;
  }

  async function noteAddress(root: Root, request: Request, env: Env, coordinator: CoordinatorStub): Promise<void> {
    if (knowsAddress.has(root) || !showsAddress(request, env)) return;
    try {
      if (await learnAddress(root.cluster.services, request, env)) await coordinator.sweep().catch(reportLostRing);
      knowsAddress.add(root);
    } catch (error) {
      log("warn", "the Worker's address could not be stored", { error: messageOf(error) });
    }
  }

  function rootBehindGuests(env: Env): Root {
    function ring(changes: Change[]): void {
      const after = (changes[0]?.revision ?? 0) - 1;
      new CoordinatorStub(env).ring({ after, through: after + changes.length }).catch(reportLostRing);
    }
    const root = behindGuests.get(env) ?? rootFrom(env, reconcilers, ring);
    behindGuests.set(env, root);
    return root;
  }

  return {
    worker: {
      fetch(request, env: Env, context: ExecutionContext) {
        const invocation = new Invocation();
        const coordinator = new CoordinatorStub(env);
        const isSpent = (): boolean =>
          invocation.queries >= watchBudget.queries || coordinator.heardCharacters >= watchBudget.heardCharacters;
        const platform = {
          databaseBytes: () => d1Bytes(env.DB),
          coordinationMetrics: () => coordinator.metrics(),
          runner: coordinator,
        };
        const peerAddress = request.headers.get("cf-connecting-ip") ?? undefined;
        const connection = { tail: coordinator, isSpent, platform, peerAddress };
        const response = invocation
          .run(async () => {
            const root = await rootFor(env, context, coordinator);
            const { cluster, guests, shares } = root;
            const named = guestIn(request.url, guests.given.domain);
            const noted = named || noteAddress(root, request, env, coordinator);
            const reply = await (named
              ? serveGuest(cluster.services, named, request, (id, sent) =>
                  fetchFromGuest(env, id, sent, shares, isSpent),
                )
              : cluster.fetch(request, connection));
            await noted;
            const stream = socketStreamOf(request, reply);
            return stream ? sendOverWebSocket(request, stream, named && guestPath(named)) : reply;
          })
          .catch(unavailable)
          .then((reply) => withVersion(request, reply, env.VERSION?.id));
        // This also keeps a write going, and rings for it, when its client hangs up.
        const rung = response.then(() => invocation.committed && coordinator.ring(invocation.committed));
        context.waitUntil(rung.catch(reportLostRing));
        return response;
      },
      async scheduled(_controller, env: Env) {
        if (env.ADMIN_TOKEN) await new CoordinatorStub(env).sweep();
      },
    },
    Coordinator: class extends Coordinator {
      constructor(state: DurableObjectState, env: Env) {
        super(state, env, reconcilers);
      }
    },
    Tunnel,
    Guest: class extends GuestObject {
      constructor(state: DurableObjectState, env: Env) {
        super(state, env, () => rootBehindGuests(env));
      }
    },
  };
}

function reportLostRing(error: unknown): void {
  log("warn", "the coordinator could not be reached; the cron trigger will catch up", { error: messageOf(error) });
}

function reportLostStart(error: unknown): void {
  log("warn", "the start of this version could not be recorded, and will be repeated", { error: messageOf(error) });
}
