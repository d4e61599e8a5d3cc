import type { CronJob } from "../../kinds/batch/cron-job.ts";
import { Job } from "../../kinds/batch/job.ts";
import { endOf } from "../../kinds/batch/job-state.ts";
import { keyOf } from "../../model/keys.ts";
import { idOf, ownerTerm } from "../../model/terms.ts";
import { createdMs, type Examiner, never, patienceMs } from "./inquiry.ts";
import { standingRefusal } from "./refusals.ts";
import { failedPod, troubledPod } from "./troubled.ts";
import { because, counted, kubectl } from "./words.ts";

const jobsRead = 200;
const resume = `--type merge -p '{"spec":{"suspend":false}}'`;

export const examineJob: Examiner<Job> = async (job, inquiry) => {
  const { spec, status } = job;
  const { active = 0, succeeded = 0, failed = 0 } = status;
  const end = endOf(job);
  if (end?.type === "Complete") return undefined;
  if (end) {
    const isLate = end.reason === "DeadlineExceeded";
    return {
      reason: end.reason ?? "Failed",
      problem: because("has failed", end.message),
      next: `${isLate ? "Raise its activeDeadlineSeconds" : "Remove the cause"}, then delete the Job and make it anew.`,
      cause: isLate ? undefined : await failedPod(job, inquiry),
    };
  }
  const { parallelism = 1, completions } = spec;
  if (spec.suspend) {
    const next = `Resume it: ${kubectl("patch", job, resume)}`;
    return { reason: "Suspended", problem: "is suspended", next, stuckFromMs: never };
  }
  if (parallelism === 0) {
    return { reason: "Suspended", problem: "has a parallelism of 0", next: "Raise it.", stuckFromMs: never };
  }
  const wanted = Math.min(parallelism, completions === undefined ? parallelism : completions - succeeded);
  const refusal = active < wanted ? await standingRefusal(job, inquiry, "FailedCreate") : undefined;
  if (refusal) return { ...refusal, problem: `has ${active} of ${counted(wanted, "pod")}, and ${refusal.problem}` };
  const next = `Look at its pods: ${kubectl("describe", job)}`;
  const cause = await troubledPod(job, inquiry);
  if (cause) return { reason: "Unavailable", problem: "has a pod that does not get on", next, cause };
  if (active > 0) return undefined;
  if (failed > 0) {
    const problem = `waits to try again after ${counted(failed, "failed pod")}`;
    return { reason: "BackOff", problem, next, cause: await failedPod(job, inquiry) };
  }
  if (status.startTime) return undefined;
  return {
    reason: "NotObserved",
    problem: `has not been started by its controller${spec.managedBy ? ` ${spec.managedBy}` : ""}`,
    next: "Check that the controller runs.",
    stuckFromMs: createdMs(job) + patienceMs.controller,
  };
};

/** Its newest Job decides. An earlier failure that a success has followed is over. */
export const examineCronJob: Examiner<CronJob> = async (cronJob, inquiry) => {
  if (cronJob.spec.suspend) {
    const next = `Resume it: ${kubectl("patch", cronJob, resume)}`;
    return { reason: "Suspended", problem: "is suspended", next, stuckFromMs: never };
  }
  const selection = { namespace: cronJob.metadata.namespace, terms: [ownerTerm(idOf(cronJob))], limit: jobsRead };
  const [refusal, jobs] = await Promise.all([
    standingRefusal(cronJob, inquiry, "FailedCreate"),
    inquiry.read.summaries(Job, selection),
  ]);
  if (refusal) return { ...refusal, problem: `cannot start a Job, and ${refusal.problem}` };
  const newest = jobs.toSorted((a, b) => createdMs(a) - createdMs(b)).at(-1);
  const cause = newest && (await inquiry.worstDependent([keyOf(Job.resource, newest)]));
  const blocks = cronJob.spec.concurrencyPolicy === "Forbid" && cronJob.status.active?.length;
  return (
    cause && {
      reason: "JobTroubled",
      problem: blocks ? "starts no Job until its last one has ended" : "has not got its last Job done",
      next: `Look at its Jobs: ${kubectl("describe", cronJob)}`,
      cause,
    }
  );
};
