import type { Identified } from "./object.ts";

/** Where an object is stored. `resource` is `pods` or `replicasets.apps`; a cluster-wide object's namespace is "". */
export interface Address {
  resource: string;
  namespace: string;
  name: string;
}

/** The keys strictly between `after` and `before`. */
export interface KeyRange {
  after: string;
  before: string;
}

export const everyKey: KeyRange = { after: "", before: "\u{10ffff}" };

/** Keys sort as upstream lists do: by resource, then by `namespace/name`. */
export function objectKey(resource: string, namespace: string | undefined, name: string): string {
  return `${resource}/${namespace ?? ""}/${name}`;
}

export function keyOf(resource: string, { metadata }: Identified): string {
  return objectKey(resource, metadata.namespace, metadata.name);
}

export function addressOf(key: string): Address {
  const first = key.indexOf("/");
  const second = key.indexOf("/", first + 1);
  return { resource: key.slice(0, first), namespace: key.slice(first + 1, second), name: key.slice(second + 1) };
}

/** One resource's keys, in one namespace if given. "0" is the character after "/". */
export function keyRange(resource: string, namespace?: string): KeyRange {
  const stem = namespace ? `${resource}/${namespace}` : resource;
  return { after: `${stem}/`, before: `${stem}0` };
}

/** A range that holds this key, and no other that a user is likely to have. */
export function rangeAround(key: string): KeyRange {
  const last = key.charCodeAt(key.length - 1);
  const isPlain = last > 1 && last < 0xd800;
  const after = isPlain ? `${key.slice(0, -1)}${String.fromCharCode(last - 1)}\u{10ffff}` : key.replace(/[^/]*$/, "");
  return { after, before: `${key}\u0001` };
}

/** Orders keys as SQLite does, by UTF-8 bytes. JavaScript's `<` differs beyond the basic plane. */
export function compareKeys(a: string, b: string): number {
  for (let at = 0; at < a.length && at < b.length; at++) {
    if (a.charCodeAt(at) !== b.charCodeAt(at)) return (a.codePointAt(at) ?? 0) - (b.codePointAt(at) ?? 0);
  }
  return a.length - b.length;
}

const fleeting = /^(events\/|leases\.coordination\.k8s\.io\/|@)/;

/** Leases, Events and the log's own markers. Their changes are no part of the story. */
export function isFleeting(key: string): boolean {
  return fleeting.test(key);
}
