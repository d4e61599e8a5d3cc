import { disallowed, type FieldError, immutable, invalid, required, tooLong } from "../../model/field-errors.ts";
import { foregroundFinalizer, orphanFinalizer } from "../../model/finalizers.ts";
import { equal } from "../../model/json.ts";
import { dnsLabel, dnsSubdomain, labelValue, type NameRule, qualifiedName } from "../../model/names.ts";
import {
  type Labels,
  type ManagedFieldsEntry,
  type Metadata,
  type OwnerReference,
  splitApiVersion,
} from "../../model/object.ts";
import { maxNameLength } from "../../schema/limits.ts";

const maxAnnotationBytes = 256 * 1024;
const maxManagerBytes = 128;
const maxSubresourceBytes = 256;
const standardFinalizers = ["kubernetes", orphanFinalizer, foregroundFinalizer];
const utf8 = new TextEncoder();

export function checkName(rule: NameRule, name: string, path: string, isPrefix?: boolean): FieldError[] {
  return rule(name, isPrefix).map((problem) => invalid(path, name, problem));
}

export function validateLabels(labels: Labels | undefined, path: string): FieldError[] {
  const errors: FieldError[] = [];
  for (const key in labels) {
    errors.push(...checkName(qualifiedName, key, path), ...checkName(labelValue, labels[key] as string, path));
  }
  return errors;
}

export function validateAnnotations(annotations: Record<string, string> | undefined, path: string): FieldError[] {
  if (!annotations) return [];
  const errors: FieldError[] = [];
  let text = "";
  for (const key in annotations) {
    for (const problem of qualifiedName(key.toLowerCase())) errors.push(invalid(path, key, problem));
    text += key + annotations[key];
  }
  if (text.length * 3 > maxAnnotationBytes && utf8.encode(text).length > maxAnnotationBytes) {
    errors.push(tooLong(path, maxAnnotationBytes));
  }
  return errors;
}

function validateOwners(owners: OwnerReference[], path: string): FieldError[] {
  const errors: FieldError[] = [];
  for (const owner of owners) {
    if (!splitApiVersion(owner.apiVersion).version || owner.apiVersion.split("/").length > 2) {
      errors.push(invalid(`${path}.apiVersion`, owner.apiVersion, "version must not be empty"));
    }
    for (const field of ["kind", "name", "uid"] as const) {
      if (!owner[field]) errors.push(invalid(`${path}.${field}`, "", "must not be empty"));
    }
    if (owner.apiVersion === "v1" && owner.kind === "Event") {
      errors.push(invalid(path, owner, "/v1, Kind=Event is disallowed from being an owner"));
    }
  }
  const [first, second] = owners.filter((owner) => owner.controller).map(({ kind, name }) => `${kind}/${name}`);
  if (second) {
    const found = `Found "true" in references for ${first} and ${second}`;
    errors.push(invalid(path, owners, `Only one reference can have Controller set to true. ${found}`));
  }
  return errors;
}

export function validateFinalizerName(finalizer: string, path: string): FieldError[] {
  if (finalizer.includes("/") || standardFinalizers.includes(finalizer)) return [];
  return [invalid(path, finalizer, "name is neither a standard finalizer name nor is it fully qualified")];
}

function validateFinalizers(finalizers: string[], path: string): FieldError[] {
  const errors = finalizers.flatMap((finalizer) => checkName(qualifiedName, finalizer, path));
  if (finalizers.includes(orphanFinalizer) && finalizers.includes(foregroundFinalizer)) {
    errors.push(invalid(path, finalizers, "finalizer orphan and foregroundDeletion cannot be both set"));
  }
  return errors;
}

export function validateManagerName(manager: string, path: string): FieldError[] {
  if (/^[ -~]*$/.test(manager) && manager.length <= maxManagerBytes) return [];
  const errors = utf8.encode(manager).length > maxManagerBytes ? [tooLong(path, maxManagerBytes)] : [];
  const unprintable = /[^\p{L}\p{M}\p{N}\p{P}\p{S} ]/u.exec(manager);
  if (!unprintable) return errors;
  const code = unprintable[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  return [...errors, invalid(path, manager, `invalid character U+${code} (at position ${unprintable.index})`)];
}

function validateNames({ name, generateName, namespace }: Metadata, rule: NameRule): FieldError[] {
  if (name.length > maxNameLength) {
    return [invalid("metadata.name", name, `must be no more than ${maxNameLength} characters`)];
  }
  return [
    ...(generateName ? checkName(rule, generateName, "metadata.generateName", true) : []),
    ...(name
      ? checkName(rule, name, "metadata.name")
      : [required("metadata.name", "name or generateName is required")]),
    ...(namespace ? checkName(dnsLabel, namespace, "metadata.namespace") : []),
  ];
}

function validateChange(metadata: Metadata, old: Metadata): FieldError[] {
  const errors: FieldError[] = [];
  for (const field of ["uid", "deletionTimestamp", "deletionGracePeriodSeconds"] as const) {
    if (String(metadata[field]) !== String(old[field])) errors.push(immutable(`metadata.${field}`, metadata[field]));
  }
  const allowed = old.deletionTimestamp ? new Set(old.finalizers) : undefined;
  const added = allowed && metadata.finalizers?.filter((name) => !allowed.has(name));
  if (added?.length) {
    const why = `no new finalizers can be added if the object is being deleted, found new finalizers ${JSON.stringify(added)}`;
    errors.push(disallowed("metadata.finalizers", why));
  }
  return errors;
}

function validateManagedFields(entries: ManagedFieldsEntry[], path: string): FieldError[] {
  const errors: FieldError[] = [];
  entries.forEach(({ manager = "", subresource = "" }, at) => {
    errors.push(...validateManagerName(manager, `${path}[${at}].manager`));
    if (subresource.length > maxSubresourceBytes)
      errors.push(tooLong(`${path}[${at}].subresource`, maxSubresourceBytes));
  });
  return errors;
}

/** Upstream's other built-in kinds refuse a finalizer that has no domain. */
const groupsWithFreeFinalizers = [
  "admissionregistration.k8s.io",
  "apiextensions.k8s.io",
  "apiregistration.k8s.io",
  "coordination.k8s.io",
];

export function validateFinalizerDomains(group: string, finalizers: string[]): FieldError[] {
  if (groupsWithFreeFinalizers.includes(group)) return [];
  return finalizers.flatMap((finalizer, at) => validateFinalizerName(finalizer, `metadata.finalizers[${at}]`));
}

/** Labels, annotations and owners that are as in `old` were valid then, and are not checked again. */
export function validateMetadata(metadata: Metadata, old?: Metadata, nameRule: NameRule = dnsSubdomain): FieldError[] {
  const { labels, annotations, ownerReferences, finalizers, managedFields, generation = 0 } = metadata;
  const errors = [old ? validateChange(metadata, old) : validateNames(metadata, nameRule)];
  if (generation < 0) errors.push([invalid("metadata.generation", generation, "must be greater than or equal to 0")]);
  if (!equal(labels, old?.labels)) errors.push(validateLabels(labels, "metadata.labels"));
  if (!equal(annotations, old?.annotations)) errors.push(validateAnnotations(annotations, "metadata.annotations"));
  if (ownerReferences && ownerReferences !== old?.ownerReferences)
    errors.push(validateOwners(ownerReferences, "metadata.ownerReferences"));
  if (finalizers) errors.push(validateFinalizers(finalizers, "metadata.finalizers"));
  if (managedFields) errors.push(validateManagedFields(managedFields, "metadata.managedFields"));
  return ([] as FieldError[]).concat(...errors);
}
