import type { HorizontalPodAutoscaler } from "../../kinds/autoscaling/autoscaler.ts";
import { findCondition } from "../../model/conditions.ts";
import { objectKey } from "../../model/keys.ts";
import { type Examiner, linkTo, msOf, never, patienceMs } from "./inquiry.ts";
import { isRefusal, refused } from "./refusals.ts";
import { because } from "./words.ts";

export const examineAutoscaler: Examiner<HorizontalPodAutoscaler> = async (autoscaler, inquiry) => {
  const { metadata, spec, status } = autoscaler;
  const failed = ["AbleToScale", "ScalingActive"]
    .map((type) => findCondition(status, type))
    .find((each) => each?.status === "False");
  if (!failed) {
    const limited = findCondition(status, "ScalingLimited");
    if (limited?.status !== "True" || limited.reason !== "TooManyReplicas") return undefined;
    const problem = `wants more than its maxReplicas of ${spec.maxReplicas}`;
    return { reason: limited.reason, problem, next: "Raise maxReplicas, or lower the load.", stuckFromMs: never };
  }
  const { reason = "CannotScale", message = "" } = failed;
  if (isRefusal(message)) return refused(autoscaler, message, inquiry);
  const verdict = { reason, problem: because("cannot scale", message) };
  if (reason === "ScalingDisabled") return { ...verdict, next: "Scale its target up by hand.", stuckFromMs: never };

  const { apiVersion = "", kind: kindName, name } = spec.scaleTargetRef;
  const kind = await inquiry.read.kindNamed(apiVersion, kindName);
  const key = kind && objectKey(kind.resource, kind.namespaced ? metadata.namespace : undefined, name);
  const correct = "Correct its scaleTargetRef, or create the target.";
  if (kind && key && !(await inquiry.read.summaryAt(key))) {
    const cause = linkTo(kind, metadata.namespace, name, {
      reason: "TargetMissing",
      problem: "does not exist",
      next: correct,
    });
    return { ...verdict, next: correct, cause };
  }
  if (reason === "FailedGetScale") return { ...verdict, next: correct };
  if (message.includes("missing request")) {
    return { ...verdict, next: "Give every container of the target a request for that resource." };
  }
  return {
    ...verdict,
    next: "Check that the target's pods are ready, and that their metrics are served.",
    cause: key ? await inquiry.examine(key) : undefined,
    stuckFromMs: msOf(failed.lastTransitionTime) + patienceMs.readiness,
  };
};
