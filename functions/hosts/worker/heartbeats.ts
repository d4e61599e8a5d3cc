// Nodes' Lease renewals are most of what an idle cluster writes, and each ring is a billed request. So they do not ring.
import type { Cluster } from "../../cluster.ts";
import { Lease } from "../../kinds/coordination/lease.ts";
import { compareKeys, type KeyRange, keyRange } from "../../model/keys.ts";
import type { Change } from "../../model/stored.ts";
import { keysFor } from "../../runner/intake.ts";

const nodeLeases = keyRange(Lease.resource, "kube-node-lease");

/** A watch of such a range reads the log for itself. */
export function holdsHeartbeats({ after, before }: KeyRange): boolean {
  return compareKeys(after, nodeLeases.before) < 0 && compareKeys(nodeLeases.after, before) < 0;
}

/** Whether it renews a node's Lease, and gives no reconciler work. */
export function isMereHeartbeat({ runner, services }: Cluster, change: Change): boolean {
  if (!change.before || !change.after || !change.key.startsWith(nodeLeases.after)) return false;
  return runner.reconcilers.every((reconciler) => keysFor(reconciler, change, services.log).length === 0);
}
