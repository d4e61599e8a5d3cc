import type { Condition } from "../../model/conditions.ts";
import type { KubeObject } from "../../model/object.ts";

/** Some kinds allow any text in a name, and a suggested command gets pasted into a shell. */
export function shellWord(text: string): string {
  return /^\w[\w.:/=@-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** A command about an object, such as `kubectl logs pod/web -n default -c main`. */
export function kubectl(verb: string, { kind, metadata }: KubeObject, ...flags: string[]): string {
  const scope = metadata.namespace ? ["-n", metadata.namespace] : [];
  return ["kubectl", verb, shellWord(`${kind.toLowerCase()}/${metadata.name}`), ...scope, ...flags].join(" ");
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** Joins a statement and the message that explains it, if there is one. */
export function because(statement: string, message: string | undefined): string {
  return message ? `${statement}: ${message}` : statement;
}

export function conditionText({ type, status, reason, message }: Condition): string {
  return because(`has the condition ${type}=${status}${reason ? ` (${reason})` : ""}`, message);
}
