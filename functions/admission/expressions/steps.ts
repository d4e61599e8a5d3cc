// These refuse expressions that could not be run. They are steps, and no kind's rules, because CEL is loaded on demand.
import type * as environment from "../../kinds/admissionregistration/environment.ts";
import { type Policy, ValidatingAdmissionPolicy } from "../../kinds/admissionregistration/policies.ts";
import {
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
  type WebhookConfiguration,
} from "../../kinds/admissionregistration/webhook-configurations.ts";
import { invalidObject } from "../../model/errors.ts";
import { lazily } from "../../model/memoized.ts";
import { paced } from "../../model/pacing.ts";
import type { AdmissionRequest, AdmissionStep } from "../../registry/admission.ts";

const loadEnvironment = lazily(() => import("../../kinds/admissionregistration/environment.ts"));

/** An object that an earlier release took can still be labelled, and lose its finalizers. */
async function checkIfChanged(
  { kind, name, object, old }: AdmissionRequest,
  slotsOf: (loaded: typeof environment) => environment.Slot[],
): Promise<void> {
  if (object.metadata.generation === old?.metadata.generation) return;
  const loaded = await loadEnvironment();
  const errors = await paced(loaded.validateSlots(slotsOf(loaded)));
  if (errors.length > 0) throw invalidObject(kind, name, errors);
}

export const matchConditions: AdmissionStep<WebhookConfiguration> = {
  name: "match-conditions",
  sees: [{ kinds: [MutatingWebhookConfiguration, ValidatingWebhookConfiguration], verbs: ["create", "update"] }],
  async validate(request) {
    const { webhooks = [] } = request.object;
    if (!webhooks.some((webhook) => webhook.matchConditions)) return;
    await checkIfChanged(request, ({ webhookSlots }) => webhookSlots(webhooks));
  },
};

export const policyExpressions: AdmissionStep<Policy> = {
  name: "policy-expressions",
  sees: [{ kinds: [ValidatingAdmissionPolicy], verbs: ["create", "update"] }],
  validate: (request) => checkIfChanged(request, ({ policySlots }) => policySlots(request.object.spec)),
};
