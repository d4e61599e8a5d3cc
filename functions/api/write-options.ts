import type { Propagation } from "../kinds/kind.ts";
import { errorsOf } from "../kinds/validation/field-path.ts";
import { checkManagerName } from "../kinds/validation/metadata.ts";
import { badRequest, invalidObject } from "../model/errors.ts";
import { disallowed, type FieldError, invalid, required, unsupported } from "../model/field-errors.ts";
import type { DeleteOptions } from "../registry/admission.ts";
import type { Author } from "../registry/submit.ts";
import type * as meta from "../schema/generated/meta-v1.ts";
import { normalize, TypeMismatch } from "../schema/normalize.ts";
import { structNamed } from "../schema/schema.ts";
import { mediaTypeOf, readDocument } from "./body.ts";
import type { Call } from "./call.ts";
import { isSet } from "./request-info.ts";

export const applyMediaType = "application/apply-patch+yaml";

const fieldValidations = ["", "Ignore", "Strict", "Warn"];
const propagations = ["Foreground", "Background", "Orphan"];
const optionsKinds: Record<string, string> = {
  create: "CreateOptions",
  update: "UpdateOptions",
  patch: "PatchOptions",
};

export function isApply(call: Call): boolean {
  return call.verb === "patch" && mediaTypeOf(call) === applyMediaType;
}

function refuseIfAny(kind: string, errors: FieldError[]): void {
  if (errors.length > 0) throw invalidObject({ group: "meta.k8s.io", kind }, "", errors);
}

function validateDryRun(values: string[] = []): FieldError[] {
  return values.every((value) => value === "All") ? [] : [unsupported("dryRun", values, ["All"])];
}

function validatePatchOptions(call: Call): FieldError[] {
  if (isApply(call)) {
    return call.query.get("fieldManager") ? [] : [required("fieldManager", "is required for apply patch")];
  }
  return call.query.has("force") ? [disallowed("force", "may not be specified for non-apply patch")] : [];
}

function checkWriteOptions(call: Call): void {
  const { verb, query } = call;
  const kind = optionsKinds[verb];
  if (!kind || (verb !== "patch" && query.size === 0)) return;
  const validation = query.get("fieldValidation") ?? "";
  refuseIfAny(kind, [
    ...(verb === "patch" ? validatePatchOptions(call) : []),
    ...errorsOf(query.get("fieldManager") ?? "", "fieldManager", checkManagerName),
    ...validateDryRun(query.getAll("dryRun")),
    ...(fieldValidations.includes(validation) ? [] : [unsupported("fieldValidation", validation, fieldValidations)]),
  ]);
}

/** The product's name in a `User-Agent`, cut down to a valid manager's name. */
function managerOfAgent(agent: string): string {
  return agent.replace(/\/.*|[^ -~]/g, "").slice(0, 128) || "unknown";
}

/** Who writes, and how. Refuses a request whose options are invalid. */
export function authorOf(call: Call): Author {
  checkWriteOptions(call);
  const { user, query, request, warn, sharing, reads, share } = call;
  const manager = query.get("fieldManager") || managerOfAgent(request.headers.get("user-agent") ?? "");
  return { user, manager, warn, audit: call.audit?.annotate, sharing, reads, share, dryRun: query.has("dryRun") };
}

function deleteOptionsInQuery(query: URLSearchParams): meta.DeleteOptions {
  const text = (name: string): string | undefined => query.get(name) ?? undefined;
  const seconds = text("gracePeriodSeconds");
  if (seconds !== undefined && !/^[+-]?\d{1,15}$/.test(seconds)) {
    throw badRequest(`gracePeriodSeconds must be an integer, not ${JSON.stringify(seconds)}`);
  }
  return {
    dryRun: query.getAll("dryRun"),
    gracePeriodSeconds: seconds === undefined ? undefined : Number(seconds),
    orphanDependents: query.has("orphanDependents") ? isSet(query, "orphanDependents") : undefined,
    propagationPolicy: text("propagationPolicy"),
    preconditions: { uid: text("uid"), resourceVersion: text("resourceVersion") },
  };
}

export interface DeleteRequest {
  options: DeleteOptions;
  dryRun: boolean;
  /** The client said `orphanDependents: false`, and so expects a 202 for a deletion that is not over yet. */
  asksForCascade: boolean;
}

/** Validates `DeleteOptions` as a client spells them, in a delete or in an Eviction. */
export function deleteRequestOf(sent: meta.DeleteOptions): DeleteRequest {
  const { dryRun = [], gracePeriodSeconds, orphanDependents, propagationPolicy: policy, preconditions } = sent;
  const errors: FieldError[] = [];
  if (policy !== undefined && orphanDependents !== undefined) {
    errors.push(invalid("propagationPolicy", policy, "orphanDependents and deletionPropagation cannot be both set"));
  }
  if (policy !== undefined && !propagations.includes(policy)) {
    errors.push(unsupported("propagationPolicy", policy, [...propagations, "nil"]));
  }
  refuseIfAny("DeleteOptions", [...errors, ...validateDryRun(dryRun)]);
  const implied = orphanDependents === undefined ? undefined : orphanDependents ? "Orphan" : "Background";
  return {
    options: { gracePeriodSeconds, preconditions, propagationPolicy: (policy as Propagation | undefined) ?? implied },
    dryRun: dryRun.length > 0,
    asksForCascade: orphanDependents === false,
  };
}

/** Options come from the body, or from the query if there is no body. A `dryRun` counts in either place. */
export async function readDeleteRequest(call: Call): Promise<DeleteRequest> {
  const schema = structNamed("io.k8s.apimachinery.pkg.apis.meta.v1.DeleteOptions");
  const { value } = await readDocument(call, schema);
  if (value === undefined) {
    const sent = deleteOptionsInQuery(call.query);
    // For a collection, `resourceVersion` belongs to the list.
    return deleteRequestOf(call.name ? sent : { ...sent, preconditions: undefined });
  }
  try {
    const sent: meta.DeleteOptions = normalize(schema, value ?? {});
    if ((sent.kind ?? "DeleteOptions") !== "DeleteOptions") throw new TypeMismatch(`it is a ${sent.kind}`);
    return deleteRequestOf({ ...sent, dryRun: sent.dryRun ?? call.query.getAll("dryRun") });
  } catch (error) {
    throw error instanceof TypeMismatch ? badRequest(`the body is not DeleteOptions: ${error.message}`) : error;
  }
}
