export type Labels = Record<string, string>;

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
  blockOwnerDeletion?: boolean;
}

export interface ManagedFieldsEntry {
  manager?: string;
  operation?: string;
  apiVersion?: string;
  time?: string;
  fieldsType?: string;
  fieldsV1?: unknown;
  subresource?: string;
}

/** The part of an object's metadata that its summary carries too. */
export interface SummaryMetadata {
  name: string;
  namespace?: string;
  uid: string;
  resourceVersion: string;
  creationTimestamp: string;
  generation?: number;
  deletionTimestamp?: string;
  labels?: Labels;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
}

export interface Metadata extends SummaryMetadata {
  generateName?: string;
  deletionGracePeriodSeconds?: number;
  annotations?: Record<string, string>;
  managedFields?: ManagedFieldsEntry[];
  selfLink?: string;
}

/** An object or its summary. */
export interface Identified {
  metadata: SummaryMetadata;
}

export interface KubeObject {
  apiVersion: string;
  kind: string;
  metadata: Metadata;
  spec?: unknown;
  status?: unknown;
}

/** What can be read about an object without its body. `facts` are its kind's choice. */
export interface Summary<Facts = unknown> extends Identified {
  facts: Facts;
}

/** An object as someone writes it, before defaults. */
export type Draft<T> = T extends (infer Item)[]
  ? Draft<Item>[]
  : T extends object
    ? { [Key in keyof T]?: Draft<T[Key]> }
    : T;

export interface User {
  username: string;
  uid?: string;
  groups: string[];
  extra?: Record<string, string[]>;
}

export function controllerOf({ metadata }: Identified): OwnerReference | undefined {
  return metadata.ownerReferences?.find((owner) => owner.controller);
}

/** A reference may hold any text. One that no object could match must not become part of a key. */
export function canName({ name, uid }: OwnerReference): boolean {
  return name.length <= 1024 && uid.length <= 1024 && !name.includes("/");
}

export function isDeleting({ metadata }: Identified): boolean {
  return metadata.deletionTimestamp !== undefined;
}

export function splitApiVersion(apiVersion: string): { group: string; version: string } {
  const slash = apiVersion.indexOf("/");
  return { group: apiVersion.slice(0, Math.max(slash, 0)), version: apiVersion.slice(slash + 1) };
}

/** The controller, or else the first owner. */
export function ownerOf(object: Identified): OwnerReference | undefined {
  return controllerOf(object) ?? object.metadata.ownerReferences?.[0];
}

/** The same as `GROUP/KIND/NAME`. */
export function mainOwnerOf(object: Identified): string | undefined {
  const owner = ownerOf(object);
  // Nothing bounds the text of a reference, and one that is longer than this names no object.
  return owner && `${splitApiVersion(owner.apiVersion).group}/${owner.kind}/${owner.name}`.slice(0, 600);
}
