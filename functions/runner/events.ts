import { Event } from "../kinds/core/event.ts";
import { timestamp } from "../model/clock.ts";
import { hashText } from "../model/hash.ts";
import type { KubeObject } from "../model/object.ts";
import type { Operation, Target } from "../registry/pipeline.ts";
import type { EventWrite } from "./writes.ts";

const longestMessage = 1024;
const longestStem = 230;

/** The names of an object's Events start with this and a dot. */
export function eventStem(name: string): string {
  const plain = name.slice(0, longestStem).replace(/[^a-z0-9.-]/g, "-");
  return plain.replace(/^[.-]+|[.-]+$/g, "") || "object";
}

/** The same report about the same object always has the same name, so that a repeat finds its Event. */
export function eventTarget({ target: { metadata }, reason, message }: EventWrite): Target {
  const name = `${eventStem(metadata.name)}.${hashText(`${metadata.uid} ${reason} ${message}`)}`;
  return { kind: Event, namespace: metadata.namespace ?? "default", name };
}

export function eventOperation(write: EventWrite, { name }: Target, component: string, nowMs: number): Operation {
  const { kind, target, type, reason, message } = write;
  const { namespace, uid, resourceVersion } = target.metadata;
  const now = timestamp(nowMs);
  return {
    verb: "update",
    edit: (event: KubeObject) => ({ ...event, count: ((event as Event).count ?? 1) + 1, lastTimestamp: now }),
    orCreate: () => ({
      metadata: { name },
      involvedObject: {
        kind: kind.kind,
        namespace,
        name: target.metadata.name,
        uid,
        apiVersion: kind.apiVersion,
        resourceVersion,
      },
      type,
      reason,
      message: message.slice(0, longestMessage),
      count: 1,
      firstTimestamp: now,
      lastTimestamp: now,
      source: { component },
      reportingComponent: component,
    }),
  };
}
