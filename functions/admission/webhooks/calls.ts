import type { Webhook } from "../../kinds/admissionregistration/webhook-configurations.ts";
import type { Kind } from "../../kinds/kind.ts";
import { decodedText } from "../../model/encodings.ts";
import { forbidden, internalError } from "../../model/errors.ts";
import { clone, equal } from "../../model/json.ts";
import { messageOf } from "../../model/logger.ts";
import { lazily } from "../../model/memoized.ts";
import { qualifiedName } from "../../model/names.ts";
import type { KubeObject } from "../../model/object.ts";
import type { AdmissionRequest } from "../../registry/admission.ts";
import { decodeObject } from "../../registry/decode.ts";
import type { Dial } from "../../registry/dial.ts";
import { ReadFailure } from "../../registry/reader.ts";
import { isSimulatedService } from "../../registry/simulated-services.ts";
import { parseJsonDocument } from "../../schema/document.ts";
import { maxBodyValues } from "../../schema/limits.ts";
import { jsonPatch, jsonPatchOperations } from "../../schema/patch/json-patch.ts";
import { attributesOf, type Form, formOf } from "../form.ts";
import { matchingKind } from "../matching.ts";
import { ask, denial } from "./review.ts";

const loadEvaluation = lazily(() => import("../expressions/evaluation.ts"));

/** An allowing answer. */
interface Answer {
  form: Form;
  patch?: string | null;
}

/** A condition that fails counts as a failed call. */
async function conditionsHold(webhook: Webhook, request: AdmissionRequest, as: Kind): Promise<boolean> {
  if (!webhook.matchConditions) return true;
  const { Evaluation, Inputs } = await loadEvaluation();
  const result = await new Evaluation(new Inputs(request, as)).meets(webhook.matchConditions);
  if (typeof result === "boolean") return result;
  if (webhook.failurePolicy === "Ignore") return false;
  throw forbidden(request.kind, request.name, result.message);
}

/** Yields nothing if the webhook does not match, is simulated, or fails and may be ignored. */
async function call(
  dial: Dial,
  webhook: Webhook,
  request: AdmissionRequest,
  mayPatch: boolean,
): Promise<Answer | undefined> {
  const as = await matchingKind(webhook, webhook.rules, request);
  if (!as || !(await conditionsHold(webhook, request, as))) return undefined;
  const { read, ids, warn } = request.context;
  const { service } = webhook.clientConfig;
  if (service && (await isSimulatedService(read, service))) {
    const named = `the Service ${service.namespace}/${service.name}`;
    warn(
      `webhook "${webhook.name}" is simulated, since nothing runs behind ${named}: the request was admitted unchanged`,
    );
    return undefined;
  }
  request.context.onOutsideCall?.();
  const form = await formOf(request, as);
  const { object, oldObject } = form;
  const review = { uid: ids.uid(), ...attributesOf(request, as, form), object, oldObject };
  const verdict = await ask({ dial, read, ids }, webhook, review)
    .then((given) =>
      given.patch && !mayPatch ? Promise.reject(new Error("a validating webhook may not patch")) : given,
    )
    .catch((error) => {
      // The store's failure says nothing about the webhook, and must not let a write past it.
      if (error instanceof ReadFailure) throw error;
      if (webhook.failurePolicy === "Ignore") return undefined;
      throw internalError(`failed calling webhook "${webhook.name}": ${messageOf(error)}`);
    });
  if (!verdict) return undefined;
  for (const warning of verdict.warnings ?? []) request.context.warn(warning);
  for (const [name, value] of Object.entries(verdict.auditAnnotations ?? {})) {
    const key = `${webhook.name}/${name}`;
    if (qualifiedName(key).length === 0) request.context.audit?.(key, value);
  }
  if (!verdict.allowed) throw denial(webhook, verdict);
  return { form, patch: verdict.patch };
}

async function patched(
  { name }: Webhook,
  { kind, body, object }: AdmissionRequest,
  { form, patch }: Answer,
): Promise<KubeObject> {
  try {
    const operations = jsonPatchOperations(
      parseJsonDocument(patch ? decodedText(patch, "base64") : "[]", maxBodyValues).value,
    );
    if (operations.length === 0) return object;
    if (!form.object) throw new Error("a delete has no object to change");
    const changed = decodeObject(body ?? kind, await form.restore(jsonPatch(form.object, operations)));
    return equal(changed, object) ? object : changed;
  } catch (error) {
    throw internalError(`the patch of webhook "${name}" cannot be applied: ${messageOf(error)}`);
  }
}

/** For each request that has had its first round: the object as each webhook left it. */
const firstRounds = new WeakMap<AdmissionRequest, Map<Webhook, KubeObject>>();

/** The pipeline asks for a second round if the first changed the object. */
export async function mutate(dial: Dial, webhooks: Webhook[], request: AdmissionRequest): Promise<void> {
  const firstRound = firstRounds.get(request);
  const left = new Map<Webhook, KubeObject>();
  firstRounds.set(request, left);
  for (const webhook of webhooks) {
    const earlier = firstRound?.get(webhook);
    if (firstRound && (!earlier || equal(earlier, request.object))) continue;
    const answer = await call(dial, webhook, request, true);
    if (!answer) continue;
    request.object = await patched(webhook, request, answer);
    if (webhook.reinvocationPolicy === "IfNeeded") left.set(webhook, clone(request.object));
  }
}

/** All are asked at once, and the first in order that refuses decides. */
export async function validate(dial: Dial, webhooks: Webhook[], request: AdmissionRequest): Promise<void> {
  const results = await Promise.allSettled(webhooks.map((webhook) => call(dial, webhook, request, false)));
  for (const result of results) if (result.status === "rejected") throw result.reason;
}
