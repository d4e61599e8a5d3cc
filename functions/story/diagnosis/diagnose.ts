import { TooHeavy } from "../../../db/read-budget.ts";
import { DaemonSet } from "../../kinds/apps/daemon-set.ts";
import { Deployment } from "../../kinds/apps/deployment.ts";
import { ReplicaSet } from "../../kinds/apps/replica-set.ts";
import { StatefulSet } from "../../kinds/apps/stateful-set.ts";
import { HorizontalPodAutoscaler } from "../../kinds/autoscaling/autoscaler.ts";
import { CronJob } from "../../kinds/batch/cron-job.ts";
import { Job } from "../../kinds/batch/job.ts";
import { Node } from "../../kinds/core/node.ts";
import { ReplicationController } from "../../kinds/core/replication-controller.ts";
import { Service } from "../../kinds/core/service.ts";
import type { KindRef } from "../../kinds/kind.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { PersistentVolume } from "../../kinds/storage/persistent-volume.ts";
import { PersistentVolumeClaim } from "../../kinds/storage/persistent-volume-claim.ts";
import type { ObjectName } from "../../model/history-replies.ts";
import { addressOf } from "../../model/keys.ts";
import { isDeleting, type KubeObject } from "../../model/object.ts";
import type { Diagnosis } from "../../model/status-replies.ts";
import { clipped } from "../../model/text-size.ts";
import { examineAutoscaler } from "./autoscalers.ts";
import { examineClaim, examineVolume } from "./claims.ts";
import { examineConditions } from "./conditions.ts";
import { examineDeletion } from "./deletion.ts";
import { type Examiner, Inquiry, type Link, type Sources, stuckFromMs } from "./inquiry.ts";
import { examineCronJob, examineJob } from "./jobs.ts";
import { examineNode } from "./nodes.ts";
import { examinePod } from "./pods.ts";
import { examineDaemonSet, examineDeployment, examineReplicas, examineStatefulSet } from "./rollouts.ts";
import { examineService } from "./services.ts";
import { because } from "./words.ts";

function entry<T extends KubeObject>(kind: KindRef<T>, examiner: Examiner<T>): [string, Examiner] {
  return [kind.resource, examiner as Examiner];
}

const examiners = new Map([
  entry(Pod, examinePod),
  entry(Node, examineNode),
  entry(Deployment, examineDeployment),
  entry<ReplicaSet>(ReplicaSet, examineReplicas),
  entry<ReplicationController>(ReplicationController, examineReplicas),
  entry(StatefulSet, examineStatefulSet),
  entry(DaemonSet, examineDaemonSet),
  entry(Job, examineJob),
  entry(CronJob, examineCronJob),
  entry(PersistentVolumeClaim, examineClaim),
  entry(PersistentVolume, examineVolume),
  entry(Service, examineService),
  entry(HorizontalPodAutoscaler, examineAutoscaler),
]);

const examineAny: Examiner = (object, inquiry, key) => {
  const examiner = isDeleting(object) ? examineDeletion : examiners.get(addressOf(key).resource);
  return (examiner ?? examineConditions)(object, inquiry, key);
};

const longestText = 600;

export function objectName(key: string, kind: string): ObjectName {
  const { namespace, name } = addressOf(key);
  return { kind, namespace: namespace || undefined, name: clipped(name, longestText) };
}

/** Past an object that the user may not get, the chain goes on only with what that object owns. */
async function shownOf(first: Link, { mayGet }: Sources): Promise<Diagnosis> {
  const shown: (Link | undefined)[] = [first];
  for (let link = first.cause; link; link = link.cause) {
    const isAfterShown = shown.at(-1) !== undefined;
    if ((isAfterShown || link.isDependent) && (await mayGet(link.key))) shown.push(link);
    else if (isAfterShown) shown.push(undefined);
  }
  const last = shown.findLast((link) => link !== undefined) ?? first;
  const findings = shown.map((link): Diagnosis["findings"][number] => {
    if (!link) return { hidden: true };
    const problem = clipped(because(link.problem, link === last ? link.said : undefined), longestText);
    return { object: objectName(link.key, link.kind), problem, since: link.since };
  });
  return { reason: clipped(last.reason, longestText), findings, next: clipped(last.next, longestText) };
}

export interface Diagnosed {
  diagnosis: Diagnosis;
  /** It is neither young and on its way, nor waiting on purpose. */
  isStuck: boolean;
}

/** For an object that the user may get. Yields nothing if it is gone, or as it should be. */
export async function diagnose(sources: Sources, key: string): Promise<Diagnosed | "too large" | undefined> {
  try {
    const link = await new Inquiry(sources, examineAny).examine(key);
    return link && { diagnosis: await shownOf(link, sources), isStuck: stuckFromMs(link) <= sources.nowMs };
  } catch (error) {
    if (error instanceof TooHeavy) return "too large";
    throw error;
  }
}
