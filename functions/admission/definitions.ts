import { CustomResourceDefinition } from "../kinds/custom/definition.ts";
import { validateCounts, validateDefinition } from "../kinds/custom/definition-validation.ts";
import { acceptNames, reportApproval } from "../kinds/custom/names.ts";
import type { Definition } from "../kinds/custom/versions.ts";
import { findCondition, setCondition } from "../model/conditions.ts";
import { forbidden, invalidObject } from "../model/errors.ts";
import { disallowed, type FieldError } from "../model/field-errors.ts";
import { objectKey } from "../model/keys.ts";
import { lazily } from "../model/memoized.ts";
import { openTerm } from "../model/terms.ts";
import { type AdmissionRequest, type AdmissionStep, everyShortcut } from "../registry/admission.ts";
import { takenNames } from "../registry/defined-kinds.ts";
import type { Reader } from "../registry/reader.ts";
import { maxCauses } from "../schema/limits.ts";
import { table } from "../schema/schema.ts";

const loadSchemaValidation = lazily(() => import("../kinds/custom/schema-validation.ts"));

/** Such a definition would reach the rows of the built-in kind, and its deletion would remove them. */
async function refuseBuiltIn(read: Reader, { metadata, spec: { group, names } }: Definition): Promise<FieldError[]> {
  const stored = await read.kindAt(objectKey(metadata.name, "", ""));
  const isInTable = table.resources.some(
    ({ apiVersion, kind, plural }) =>
      apiVersion.startsWith(`${group}/`) && (plural === names.plural || kind === names.kind),
  );
  return isInTable || (stored && !stored.custom) ? [disallowed("spec.names", "a built-in kind has this name")] : [];
}

async function checkSchemas({ kind, name, object, old, context }: AdmissionRequest<Definition>): Promise<void> {
  const excess = validateCounts(object, old);
  if (excess.length > 0) throw invalidObject(kind, name, excess);
  const { validateSchemas } = await loadSchemaValidation();
  const errors = [...(await refuseBuiltIn(context.read, object)), ...(await validateSchemas(object, old))];
  if (errors.length > 0) {
    throw invalidObject(kind, name, [...validateDefinition(object, old), ...errors].slice(0, maxCauses));
  }
}

/** Names are claims against other definitions, and decide what is served, so no client sets them. */
function keepStanding({ status }: Definition, { status: was }: Definition, nowMs: number): void {
  status.acceptedNames = was.acceptedNames;
  const established = findCondition(was, "Established");
  if (established) setCondition(status, established, nowMs);
}

/** Checks a definition's schemas and settles its names, so that it is served as soon as its write has landed. */
export const definitions: AdmissionStep<Definition> = {
  name: "definitions",
  sees: [{ kinds: [CustomResourceDefinition], verbs: ["create", "update"], subresources: "*" }],
  async complete(request) {
    const { object, old, subresource, context } = request;
    if (!subresource) await checkSchemas(request);
    if (old) keepStanding(object, old, context.nowMs);
    acceptNames(object, await takenNames(context.read, object), context.nowMs);
    reportApproval(object, context.nowMs);
  },
  async validate({ subresource, object, context }) {
    if (subresource) return;
    const { schemaWarnings } = await loadSchemaValidation();
    for (const warning of schemaWarnings(object)) context.warn(warning);
  },
};

/** Says why a create cannot land. What holds against a racing deletion is the kind's `createGuards`. */
export const openDefinitions: AdmissionStep = {
  name: "open-definitions",
  sees: [{ kinds: "*", verbs: ["create"] }],
  shortcuts: everyShortcut,
  async mutate({ kind, name, context }) {
    if (!kind.custom || (await context.read.isHeld(openTerm(kind.custom.definitionUid)))) return;
    throw forbidden(kind, name, "create not allowed while custom resource definition is terminating");
  },
};
