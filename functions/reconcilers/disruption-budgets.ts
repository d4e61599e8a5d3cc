import { mostBytesRead, ReadBudget, TooHeavy } from "../../db/read-budget.ts";
import type { Index } from "../kinds/derive.ts";
import type { Kind } from "../kinds/kind.ts";
import { type PodSummary, readySinceMs } from "../kinds/pod/facts.ts";
import { Pod } from "../kinds/pod/pod.ts";
import {
  allowDisruptions,
  type BudgetFacts,
  covers,
  PodDisruptionBudget,
} from "../kinds/policy/pod-disruption-budget.ts";
import { resolveLimit } from "../kinds/validation/int-or-percent.ts";
import { clone, equal, own } from "../model/json.ts";
import { controllerOf, type Identified, isDeleting, type KubeObject, type OwnerReference } from "../model/object.ts";
import { selectorOf } from "../model/selectors.ts";
import { holderTerms, holderTermsFor } from "../model/terms.ts";
import { conversionOf } from "../registry/conversion/converter.ts";
import { type Reader, ref, refOf, storageKey } from "../registry/reader.ts";
import { unlessWrittenBy } from "../runner/own-writes.ts";
import { defineReconciler, type KeyContext, type Plan } from "../runner/reconciler.ts";
import { itself, type Keys, on, onChange } from "../runner/triggers.ts";
import { type EventText, recordEvent, updateStatus } from "../runner/writes.ts";
import type { PodDisruptionBudgetStatus } from "../schema/generated/policy-v1.ts";
import { allOf, holdersSelecting } from "../workloads/lookups.ts";
import { countSelected, isHealthy, type SelectedPods } from "../workloads/selected-pods.ts";

/** A count that evictions rest on must be one snapshot, and so starts as one read. */
const mostPods = 20_000;
/** How long an eviction counts against its budget if the pod's deletion never follows. */
const deletionTimeoutMs = 120_000;

interface Observed {
  budget: PodDisruptionBudget;
  /** Of the pods that it selects. */
  counts: Pick<SelectedPods, "rows" | "healthy" | "withoutController">;
  /** Those of them that it lists as disrupted. */
  disrupted: PodSummary[];
  /** How many pods there should be, or why that is not known. */
  expected: number | { failure: string };
}

type Seen = Observed | undefined;

/** The refs of the budgets that select a pod. */
export async function budgetsCovering(read: Reader, pod: Identified): Promise<string[]> {
  const { namespace, labels } = pod.metadata;
  const holders = await read
    .within(new ReadBudget(mostBytesRead))
    .summaries(PodDisruptionBudget, { namespace, terms: [holderTermsFor(labels)] });
  return holders.filter(({ facts }) => covers(facts, pod)).map(refOf);
}

/** A budget that is a share, or a number of missing pods, is measured against what the pods' controllers want. */
function needsScale({ spec }: PodDisruptionBudget): boolean {
  return spec.maxUnavailable !== undefined || typeof spec.minAvailable === "string";
}

/** There is none if the controller is missing. */
type Scale = { uid: string; replicas: number } | { failure: string } | undefined;

/** If a webhook converts the owner, it is read in the version in which it is stored, so that no run waits for that. */
async function kindToRead(read: Reader, owner: OwnerReference, namespace?: string): Promise<Kind | undefined> {
  const named = await read.kindNamed(owner.apiVersion, owner.kind);
  const conversion = named && conversionOf(named);
  if (!conversion) return named;
  const current = await read.current(storageKey(named, ref(namespace, owner.name)));
  return current && conversion.kindIn(conversion.asWritten(current.stored.object).apiVersion);
}

async function scaleOf(read: Reader, owner: OwnerReference, namespace?: string): Promise<Scale> {
  const kind = await kindToRead(read, owner, namespace);
  if (kind && !kind.scale) return { failure: `${kind.resource} does not implement the scale subresource` };
  const object = kind && (await read.get<KubeObject>(kind, ref(namespace, owner.name)));
  if (!kind?.scale || object?.metadata.uid !== owner.uid) return undefined;
  const above = owner.kind === "ReplicaSet" ? controllerOf(object) : undefined;
  if (above?.kind === "Deployment") return scaleOf(read, above, namespace);
  return { uid: owner.uid, replicas: kind.scale.read(object).wanted };
}

const earlier = (a: string, b: string): string => (a < b ? a : b);

async function expectedPods(
  read: Reader,
  budget: PodDisruptionBudget,
  { rows, byController }: SelectedPods,
): Promise<Observed["expected"]> {
  if (rows > mostPods) return { failure: `the budget selects more than ${mostPods} pods, which is the limit` };
  if (!needsScale(budget)) return budget.spec.minAvailable === undefined ? 0 : rows;
  const controlled = [...byController.values()];
  const scales = await Promise.all(controlled.map(({ owner }) => scaleOf(read, owner, budget.metadata.namespace)));
  const replicas = new Map<string, number>();
  const failures: string[] = [];
  for (const [at, { names }] of controlled.entries()) {
    const scale = scales[at] ?? { failure: `found no controllers for pod "${[...names].reduce(earlier)}"` };
    if ("failure" in scale) failures.push(scale.failure);
    else replicas.set(scale.uid, scale.replicas);
  }
  if (failures.length > 0) return { failure: failures.reduce(earlier) };
  return [...replicas.values()].reduce((sum, count) => sum + count, 0);
}

async function observe(read: Reader, key: string, { slice }: KeyContext<string>): Promise<Seen> {
  const budget = await read.get(PodDisruptionBudget, key);
  if (!budget) return undefined;
  const { metadata, spec, status } = budget;
  const selector = spec.selector && selectorOf(spec.selector);
  const names = Object.keys(status.disruptedPods ?? {});
  const wanted = { namespace: metadata.namespace, selector, limit: mostPods + 1, names };
  try {
    return await countSelected(read, wanted, async (selected, disrupted) => {
      const { rows, healthy, withoutController } = selected;
      const expected = await expectedPods(read, budget, selected);
      return { budget, counts: { rows, healthy, withoutController }, disrupted, expected };
    });
  } catch (error) {
    // Up to the smallest slice, the cause may be another key. Then the old count must not go on allowing evictions.
    if (!(error instanceof TooHeavy) || slice > 1) throw error;
    const counts = { rows: 0, healthy: 0, withoutController: 0 };
    return { budget, counts, disrupted: [], expected: { failure: error.message } };
  }
}

function desiredHealthy({ spec: { minAvailable, maxUnavailable } }: PodDisruptionBudget, expected: number): number {
  if (maxUnavailable === undefined) return resolveLimit(minAvailable, expected, Math.ceil);
  return Math.max(0, expected - resolveLimit(maxUnavailable, expected, Math.ceil));
}

/** Evictions that were granted, and whose pods are not being deleted yet. */
function pendingEvictions({ budget, disrupted }: Observed, nowMs: number): Map<string, string> {
  const pending = new Map<string, string>();
  for (const pod of disrupted) {
    const grantedAt = own(budget.status.disruptedPods, pod.metadata.name);
    if (!grantedAt || isDeleting(pod) || grantedAt < pod.metadata.creationTimestamp) continue;
    if (Date.parse(grantedAt) + deletionTimeoutMs > nowMs) pending.set(pod.metadata.name, grantedAt);
  }
  return pending;
}

function statusOf(seen: Observed, pending: Map<string, string>, nowMs: number): PodDisruptionBudgetStatus {
  const { budget, counts, disrupted, expected } = seen;
  const status = clone(budget.status);
  if (typeof expected !== "number") {
    allowDisruptions(status, 0, nowMs, expected.failure);
    return status;
  }
  const leaving = disrupted.filter((pod) => isHealthy(pod) && pending.has(pod.metadata.name));
  status.observedGeneration = budget.metadata.generation;
  status.expectedPods = expected;
  status.currentHealthy = counts.healthy - leaving.length;
  status.desiredHealthy = desiredHealthy(budget, expected);
  status.disruptedPods = pending.size > 0 ? Object.fromEntries(pending) : undefined;
  allowDisruptions(status, expected > 0 ? Math.max(0, status.currentHealthy - status.desiredHealthy) : 0, nowMs);
  return status;
}

function noticeFor({ budget, counts, expected }: Observed): EventText | undefined {
  if (typeof expected !== "number") {
    const message = `Failed to calculate the number of expected pods: ${expected.failure}`;
    return { type: "Warning", reason: "CalculateExpectedPodCountFailed", message };
  }
  if (counts.rows === 0) return { type: "Normal", reason: "NoPods", message: "No matching pods found" };
  if (!needsScale(budget) || counts.withoutController === 0) return undefined;
  const message =
    "Some selected pods have no controller, so the expected count is unknown: use an integer minAvailable";
  return { type: "Warning", reason: "UnmanagedPods", message };
}

/** The memo is the reason of the notice that stands, so that it is given once. */
function plan(seen: Seen, { now, memo }: KeyContext<string>): Plan<string> {
  if (!seen) return {};
  const { budget } = seen;
  const pending = pendingEvictions(seen, now);
  const status = statusOf(seen, pending, now);
  const notice = noticeFor(seen);
  const write = updateStatus(PodDisruptionBudget, budget, (draft) => Object.assign(draft, { status }));
  return {
    writes: [
      ...(equal(status, budget.status) ? [] : [write]),
      ...(notice && notice.reason !== memo ? [recordEvent(PodDisruptionBudget, budget, notice)] : []),
    ],
    wakeAt: Math.min(...[...pending.values()].map(Date.parse)) + deletionTimeoutMs,
    memo: notice?.reason,
  };
}

function stateOf(pod: Pod): unknown[] {
  return [readySinceMs(pod) !== undefined, isDeleting(pod), pod.metadata.labels, pod.metadata.ownerReferences];
}

function coveringBudgets(pod: Pod | undefined): Keys {
  if (!pod) return [];
  const { namespace, labels } = pod.metadata;
  const find = async (read: Reader): Promise<string[]> => {
    // Most namespaces have no budget, which one shared read shows even for pods whose labels all differ.
    const some = await read.sized(PodDisruptionBudget, { namespace, limit: 1 });
    return some.length > 0
      ? allOf(await holdersSelecting(read, PodDisruptionBudget, pod, (facts) => covers(facts, pod)))
      : [];
  };
  return [{ id: JSON.stringify([namespace, labels]), find }];
}

export const disruptionBudgets = defineReconciler<Seen, string>({
  name: "disruption-budgets",
  component: "controllermanager",
  subject: PodDisruptionBudget,
  triggers: [
    unlessWrittenBy("disruption-budgets", on(PodDisruptionBudget, itself)),
    onChange(Pod, (before, after) =>
      before && after && equal(stateOf(before), stateOf(after))
        ? []
        : [...coveringBudgets(before), ...coveringBudgets(after)],
    ),
  ],
  observe,
  plan,
});

export const budgetSelectorIndex: Index<PodDisruptionBudget, BudgetFacts> = {
  name: "budget selectors",
  kinds: [PodDisruptionBudget],
  terms: (_budget, { facts }) => (facts.selector ? holderTerms(facts.selector) : []),
};
