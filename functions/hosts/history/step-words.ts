import type { ObjectName, Step, Writer } from "../../model/history-replies.ts";
import { reconcilerPrefix } from "../../model/users.ts";

/** The namespace is left out if it is the one that was asked about. */
export function objectText({ kind, namespace, name }: ObjectName, home: string | undefined): string {
  return `${kind} ${namespace && namespace !== home ? `${namespace}/` : ""}${name}`;
}

export function actorText({ actor }: Writer): string {
  return actor.startsWith(reconcilerPrefix) ? `[${actor.slice(reconcilerPrefix.length)}]` : actor;
}

export function deedText({ action, object, detail, manager }: Step, home: string | undefined): string {
  return [action, objectText(object, home), detail, manager && `via ${manager}`].filter(Boolean).join(" ");
}

/** With the manager, which tells two programs under one token apart. */
export function writerText(writer: Writer): string {
  return writer.manager ? `${actorText(writer)} via ${writer.manager}` : actorText(writer);
}
