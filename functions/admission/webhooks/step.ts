import {
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
  type Webhook,
  type WebhookConfiguration,
} from "../../kinds/admissionregistration/webhook-configurations.ts";
import type { Kind } from "../../kinds/kind.ts";
import { lazily } from "../../model/memoized.ts";
import { type AdmissionRequest, type AdmissionStep, everyAction, everyWrite } from "../../registry/admission.ts";
import type { Dial } from "../../registry/dial.ts";
import { isSimulatedService } from "../../registry/simulated-services.ts";
import { isUnseen, matchingKind } from "../matching.ts";

const loadCalls = lazily(() => import("./calls.ts"));

/** Held by every configuration with a webhook to call, so that a write in a cluster without one reads no further. */
const webhooksTerm = "webhooks";

function termsOf({ webhooks }: WebhookConfiguration): string[] {
  return webhooks?.length ? [webhooksTerm] : [];
}

/** The webhooks that may see a write. A broken one must not stand in the way of its own repair. */
async function webhooksFor(request: AdmissionRequest, type: Kind<WebhookConfiguration>): Promise<Webhook[]> {
  const { kind, context } = request;
  if (kind.group === type.group || isUnseen(request) || !(await context.read.isHeld(webhooksTerm))) return [];
  const configurations = await context.read.list(type);
  return configurations.flatMap(({ webhooks = [] }) => webhooks);
}

async function mayTellCopiesApart(webhook: Webhook, request: AdmissionRequest): Promise<boolean> {
  if (!(await matchingKind(webhook, webhook.rules, request))) return false;
  const { service } = webhook.clientConfig;
  return !service || Boolean(webhook.matchConditions) || !(await isSimulatedService(request.context.read, service));
}

function webhookStep(dial: Dial, type: Kind<WebhookConfiguration>, phase: "mutate" | "validate"): AdmissionStep {
  return {
    name: type.plural,
    sees: [everyWrite, everyAction],
    shortcuts: {
      async replicas(request) {
        for (const webhook of await webhooksFor(request, type))
          if (await mayTellCopiesApart(webhook, request)) return false;
        return true;
      },
      // A patch replaces the object, and changes nothing in place.
      statusCopy: true,
    },
    indexes: [{ name: type.plural, version: 2, kinds: [type], terms: termsOf }],
    readAhead: (read) => read.isHeld(webhooksTerm),
    async [phase](request: AdmissionRequest) {
      const webhooks = await webhooksFor(request, type);
      if (webhooks.length > 0) await (await loadCalls())[phase](dial, webhooks, request);
    },
  };
}

export function mutatingWebhooks(dial: Dial): AdmissionStep {
  return webhookStep(dial, MutatingWebhookConfiguration, "mutate");
}

export function validatingWebhooks(dial: Dial): AdmissionStep {
  return webhookStep(dial, ValidatingWebhookConfiguration, "validate");
}
