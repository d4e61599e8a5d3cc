import { setCondition } from "../../model/conditions.ts";
import { conflict } from "../../model/errors.ts";
import { extended } from "../../model/json.ts";
import { isDeleting } from "../../model/object.ts";
import type { Pod } from "../../schema/generated/core-v1.ts";
import type { Subresource } from "../kind.ts";

/** An edit for the `binding` subresource. */
export function bindTo(nodeName: string, nowMs: number): (pod: Pod) => void {
  return (pod) => {
    pod.spec.nodeName = nodeName;
    setCondition(pod.status, { type: "PodScheduled", status: "True" }, nowMs);
  };
}

function obstacleToBinding(pod: Pod): string | undefined {
  if (isDeleting(pod)) return "is being deleted, cannot be assigned to a host";
  if (pod.spec.nodeName) return `is already assigned to node ${JSON.stringify(pod.spec.nodeName)}`;
  return pod.spec.schedulingGates ? "has non-empty .spec.schedulingGates" : undefined;
}

/** The only write that sets `spec.nodeName` after creation. It refuses a client and a reconciler alike. */
export const bindingSubresource: Subresource<Pod> = {
  hidden: true,
  restrict(sent, old) {
    const { name } = old.metadata;
    const obstacle = obstacleToBinding(old);
    if (obstacle)
      throw conflict({ group: "", kind: "Binding", plural: "pods/binding" }, name, `pod ${name} ${obstacle}`);
    return {
      ...old,
      metadata: extended(old.metadata, { annotations: sent.metadata.annotations }),
      spec: extended(old.spec, { nodeName: sent.spec.nodeName }),
      status: extended(old.status, { conditions: sent.status.conditions }),
    };
  },
};
