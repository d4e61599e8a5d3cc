import { Lease } from "../../kinds/coordination/lease.ts";
import { Node } from "../../kinds/core/node.ts";
import type { Index } from "../../kinds/derive.ts";
import { isSimulated, type NodeFacts } from "../../kinds/node/facts.ts";
import { findCondition } from "../../model/conditions.ts";
import { hash32, hashText } from "../../model/hash.ts";
import { own } from "../../model/json.ts";
import type { Summary } from "../../model/object.ts";
import { type Reader, ref } from "../../registry/reader.ts";
import type { KeyContext } from "../../runner/reconciler.ts";

/** How long a node may be silent, and how long it may take to report for the first time. */
export const graceMs = 50_000;
const startupGraceMs = 60_000;
/** Longer than a kubelet takes between renewals, so that a node whose clock is behind is still heard. */
const shortestWaitMs = 25_000;
/** A deadline falls on a multiple of this. */
const deadlineTickMs = 5000;
/**
 * Checks fall on multiples of one of these, so that groups share a commit. Each is the grace less the time between two
 * renewals, which is 10 seconds for a kubelet's usual Lease, and 20 for the agent's longer one.
 */
const checkTicksMs = { usual: 40_000, longer: 30_000 };
const usualLeaseSeconds = 40;
/** Nodes are checked in groups, since each timer costs written rows at each check. */
const groups = 8;
const leaseNamespace = "kube-node-lease";

interface SignFacts {
  /** When it last reported, by the node's clock, and for a Lease also by the server's. */
  reportedAt?: (string | null | undefined)[];
  leaseSeconds?: number;
}

/** Both a term, and the key that checks its holders. */
export const groupPrefix = "heartbeats:";

export function groupOf(name: string): string {
  return groupPrefix + (hash32(name) % groups);
}

/** Only a status report brings an unknown node back, and that is a trigger. */
export function isListenedTo(node: Node): boolean {
  return !isSimulated(node) && findCondition(node.status, "Ready")?.status !== "Unknown";
}

const listenedIndex: Index<Node, SignFacts> = {
  name: "node heartbeats",
  kinds: [Node],
  facts: (node) => (isListenedTo(node) ? { reportedAt: [findCondition(node.status, "Ready")?.lastHeartbeatTime] } : {}),
  terms: (node) => (isListenedTo(node) ? [groupOf(node.metadata.name)] : []),
};

const renewalIndex: Index<Lease, SignFacts> = {
  name: "node leases",
  kinds: [Lease],
  facts({ metadata: { namespace, managedFields = [] }, spec }) {
    const written = managedFields.flatMap(({ time }) => time ?? []).sort();
    return namespace === leaseNamespace
      ? { reportedAt: [spec.renewTime, written.at(-1)], leaseSeconds: spec.leaseDurationSeconds }
      : {};
  },
};

export const heartbeatIndexes = [listenedIndex, renewalIndex] as Index[];

/** A node's signs of life, as they stand. */
export interface Signs {
  name: string;
  /** Differs after every sign of life. */
  sign: string;
  hasReported: boolean;
  timesMs: number[];
  hasLongerLease: boolean;
}

export async function signsOf(read: Reader, node: Summary<NodeFacts & SignFacts>): Promise<Signs> {
  const { metadata, facts } = node;
  const lease = (await read.summary(Lease, ref(leaseNamespace, metadata.name))) as Summary<SignFacts> | undefined;
  const [[reported], [renewed, written]] = [facts.reportedAt ?? [], lease?.facts?.reportedAt ?? []];
  return {
    name: metadata.name,
    sign: hashText([metadata.uid, facts.ready, reported, renewed].join()),
    hasReported: facts.ready !== undefined,
    timesMs: [reported, renewed, written].map((time) => Date.parse(time ?? "") || 0),
    hasLongerLease: (lease?.facts?.leaseSeconds ?? 0) > usualLeaseSeconds,
  };
}

export async function signsInGroup(read: Reader, group: string): Promise<Signs[]> {
  const nodes = await read.summaries(Node, { terms: [group] });
  return Promise.all(nodes.map((node) => signsOf(read, node)));
}

/** What was last heard of a node. */
interface Heartbeat {
  sign: string;
  /** The node is silent if its sign is the same at this time. */
  dueMs: number;
  /** The wait has been extended once for this sign. */
  extended?: boolean;
}

export interface GroupMemo {
  checkedMs: number;
  nextCheckMs: number;
  heard: Record<string, Heartbeat>;
}

/** A timer this late means that the control plane was down, when no node could be heard. */
export function overslept(dueMs: number, now: number): boolean {
  return now - dueMs > 15_000;
}

/** What to remember of a group from now on, and which of its nodes have gone silent. */
export function checkGroup(
  nodes: Signs[],
  { now, memo, clockStepMs = 0 }: KeyContext<GroupMemo>,
): { memo: GroupMemo; silent: Signs[] } {
  const checkedMs = (memo?.checkedMs ?? now) - clockStepMs;
  const wasDown = memo !== undefined && overslept(memo.nextCheckMs - clockStepMs, now);

  function track({ name, sign, hasReported, timesMs }: Signs): Heartbeat {
    const waitFrom = (heardMs: number): Heartbeat => {
      const endMs = Math.max(heardMs + (hasReported ? graceMs : startupGraceMs), now + shortestWaitMs);
      return { sign, dueMs: Math.ceil(endMs / deadlineTickMs) * deadlineTickMs };
    };
    const known = own(memo?.heard, name);
    if (known?.sign === sign) {
      // Only once: on a host whose timers are always late, a dead node must still be noticed.
      if (wasDown && !known.extended) return { ...waitFrom(now), extended: true };
      return { ...known, dueMs: known.dueMs - clockStepMs };
    }
    // A time counts only if it lies between the last check and this one, where the sign must have come. The server's
    // times are in whole seconds.
    const possible = [...timesMs, ...timesMs.map((ms) => ms - clockStepMs)].filter(
      (ms) => ms > checkedMs - 1000 && ms <= now,
    );
    return waitFrom(known && !wasDown && possible.length > 0 ? Math.max(...possible) : now);
  }

  const heard: GroupMemo["heard"] = {};
  const silent: Signs[] = [];
  const tickMs = nodes.some(({ hasLongerLease }) => hasLongerLease) ? checkTicksMs.longer : checkTicksMs.usual;
  let nextCheckMs = (Math.floor(now / tickMs) + 1) * tickMs;
  for (const node of nodes) {
    const heartbeat = track(node);
    heard[node.name] = heartbeat;
    if (heartbeat.dueMs <= now) silent.push(node);
    else nextCheckMs = Math.min(nextCheckMs, heartbeat.dueMs);
  }
  return { memo: { checkedMs: now, nextCheckMs, heard }, silent };
}
