// For kinds that have no examiner of their own, such as custom ones. Their status may hold anything.

import type { Condition } from "../../model/conditions.ts";
import { isRecord } from "../../model/json.ts";
import type { KubeObject } from "../../model/object.ts";
import { dependentsAfter } from "../../reconcilers/garbage/owners.ts";
import { createdMs, type Examiner, type Inquiry, msOf, patienceMs, stuckFromMs, type Verdict } from "./inquiry.ts";
import { isRefusal, refused } from "./refusals.ts";
import { summariesRead, worstFirst } from "./troubled.ts";
import { conditionText } from "./words.ts";

const wanted =
  /^(Ready|Available|Healthy|Synced|Reconciled|Established|NamesAccepted|Accepted|Programmed|Succeeded|AbleToScale|ScalingActive)$/;
const unwanted = /^(Failed|Failure|Error|Degraded|Stalled|Denied)$/;
const failedPhase = /^(Failed|Failure|Error|Degraded)$/;
const dependentsExamined = 6;

const textOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

function statusOf({ status }: KubeObject): Record<string, unknown> {
  return isRecord(status) ? status : {};
}

function rawConditions(object: KubeObject): Record<string, unknown>[] {
  const { conditions } = statusOf(object);
  return Array.isArray(conditions) ? conditions.filter(isRecord) : [];
}

function conditionsOf(object: KubeObject): Condition[] {
  return rawConditions(object).map((each) => ({
    type: textOf(each.type) ?? "",
    status: textOf(each.status) ?? "",
    reason: textOf(each.reason),
    message: textOf(each.message),
    lastTransitionTime: textOf(each.lastTransitionTime),
  }));
}

/** The generation that its controller has seen, if that is not the present one. `unreported` stands in for none. */
export function staleGeneration(object: KubeObject, unreported?: number): number | undefined {
  const reported = [statusOf(object), ...rawConditions(object)].flatMap(({ observedGeneration: each }) =>
    typeof each === "number" ? each : [],
  );
  const observed = reported.length > 0 ? reported.reduce((a, b) => Math.max(a, b)) : unreported;
  return observed !== undefined && observed < (object.metadata.generation ?? 0) ? observed : undefined;
}

/** A spec that its controller has not seen. */
export async function unobserved(
  object: KubeObject,
  { sources }: Inquiry,
  key: string,
  unreported?: number,
): Promise<Verdict | undefined> {
  const { generation = 0, managedFields = [] } = object.metadata;
  const observed = staleGeneration(object, unreported);
  if (observed === undefined) return undefined;
  const editedMs = managedFields.reduce(
    (latest, { subresource, time }) => (subresource === "status" ? latest : Math.max(latest, msOf(time))),
    createdMs(object),
  );
  return {
    reason: "NotObserved",
    problem: `is at generation ${generation}, but its controller has ${observed ? `only seen ${observed}` : "seen none"}`,
    next: "Check that its controller runs, and read that controller's log.",
    since: await sources.lastChange?.(key, ({ before }) => before?.object.metadata.generation !== generation),
    stuckFromMs: editedMs + patienceMs.controller,
  };
}

/** A task, such as a build, has `Succeeded=Unknown` for as long as it runs. */
function isFault({ type, status }: Condition): boolean {
  if (status === "True") return unwanted.test(type);
  return wanted.test(type) && (type !== "Succeeded" || status === "False");
}

export function reportedFault(object: KubeObject): Verdict | undefined {
  const next = "Do what the message asks, or read the log of its controller.";
  const faults = conditionsOf(object).filter(isFault);
  const fault = faults.find(({ status }) => status === "True") ?? faults.find(({ message }) => message) ?? faults[0];
  if (fault) {
    const sinceMs = msOf(fault.lastTransitionTime) || createdMs(object);
    const isFailure = fault.status === "True" || /fail|error|invalid/i.test(fault.reason ?? "");
    return {
      reason: fault.reason || (fault.status === "True" ? fault.type : `Not${fault.type}`),
      problem: conditionText(fault),
      next,
      stuckFromMs: isFailure ? 0 : sinceMs + patienceMs.readiness,
    };
  }
  const { phase, message } = statusOf(object);
  if (typeof phase !== "string" || !failedPhase.test(phase)) return undefined;
  return { reason: phase, problem: `is in the phase ${phase}`, said: textOf(message), next };
}

export const examineConditions: Examiner = async (object, inquiry, key) => {
  const ignored = await unobserved(object, inquiry, key);
  const fault = ignored ? undefined : reportedFault(object);
  if (!fault) return ignored;
  if (isRefusal(fault.problem)) return { ...(await refused(object, fault.problem, inquiry)), problem: fault.problem };
  const dependents = await dependentsAfter(inquiry.read, object.metadata, "", summariesRead);
  const cause = await inquiry.worstDependent(worstFirst(dependents), dependentsExamined);
  return { ...fault, cause, stuckFromMs: Math.min(stuckFromMs(fault), stuckFromMs(cause ?? fault)) };
};
