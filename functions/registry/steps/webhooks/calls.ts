import { base64Decode } from "@bufbuild/protobuf/wire";
import type { Webhook } from "../../../kinds/admissionregistration/webhook-configurations.ts";
import { internalError } from "../../../model/errors.ts";
import { clone, equal, parseJson } from "../../../model/json.ts";
import { messageOf } from "../../../model/logger.ts";
import type { KubeObject } from "../../../model/object.ts";
import { jsonPatch, jsonPatchOperations } from "../../../schema/patch/json-patch.ts";
import type { AdmissionRequest } from "../../admission.ts";
import { decodeObject } from "../../decode.ts";
import { type Form, formOf } from "./form.ts";
import { conditionsHold, matchingKind } from "./matching.ts";
import { ask, denial, type PostWebhook, reviewRequest } from "./review.ts";

/** An allowing answer. */
interface Answer {
  form: Form;
  patch?: string | null;
}

/** Yields nothing if the webhook does not match, or fails and may be ignored. */
async function call(
  post: PostWebhook,
  webhook: Webhook,
  request: AdmissionRequest,
  mayPatch: boolean,
): Promise<Answer | undefined> {
  const as = await matchingKind(webhook, request);
  if (!as) return undefined;
  request.dependsOnName = true;
  const form = formOf(request, as);
  const review = reviewRequest(request, as, form);
  if (!(await conditionsHold(webhook, request, review))) return undefined;
  request.context.onOutsideCall?.();
  const verdict = await ask(post, webhook, review)
    .then((given) =>
      given.patch && !mayPatch ? Promise.reject(new Error("a validating webhook may not patch")) : given,
    )
    .catch((error) => {
      if (webhook.failurePolicy === "Ignore") return undefined;
      throw internalError(`failed calling webhook "${webhook.name}": ${messageOf(error)}`);
    });
  if (!verdict) return undefined;
  for (const warning of verdict.warnings ?? []) request.context.warn(warning);
  if (!verdict.allowed) throw denial(webhook, verdict);
  return { form, patch: verdict.patch };
}

function patched({ name }: Webhook, { kind, object }: AdmissionRequest, { form, patch }: Answer): KubeObject {
  try {
    const operations = jsonPatchOperations(parseJson(patch ? new TextDecoder().decode(base64Decode(patch)) : "[]"));
    if (operations.length === 0) return object;
    if (!form.object) throw new Error("a delete has no object to change");
    const changed = decodeObject(kind, form.restore(jsonPatch(form.object, operations)));
    return equal(changed, object) ? object : changed;
  } catch (error) {
    throw internalError(`the patch of webhook "${name}" cannot be applied: ${messageOf(error)}`);
  }
}

/** For each request that has had its first round: the object as each webhook left it. */
const firstRounds = new WeakMap<AdmissionRequest, Map<Webhook, KubeObject>>();

/** The pipeline asks for a second round if the first changed the object. */
export async function mutate(post: PostWebhook, webhooks: Webhook[], request: AdmissionRequest): Promise<void> {
  const firstRound = firstRounds.get(request);
  const left = new Map<Webhook, KubeObject>();
  firstRounds.set(request, left);
  for (const webhook of webhooks) {
    const earlier = firstRound?.get(webhook);
    if (firstRound && (!earlier || equal(earlier, request.object))) continue;
    const answer = await call(post, webhook, request, true);
    if (!answer) continue;
    request.object = patched(webhook, request, answer);
    if (webhook.reinvocationPolicy === "IfNeeded") left.set(webhook, clone(request.object));
  }
}

/** All are asked at once, and the first in order that refuses decides. */
export async function validate(post: PostWebhook, webhooks: Webhook[], request: AdmissionRequest): Promise<void> {
  const results = await Promise.allSettled(webhooks.map((webhook) => call(post, webhook, request, false)));
  for (const result of results) if (result.status === "rejected") throw result.reason;
}
