import {
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
  type WebhookConfiguration,
  webhooksTerm,
} from "../../../kinds/admissionregistration/webhook-configurations.ts";
import type { Kind } from "../../../kinds/kind.ts";
import { invalidObject } from "../../../model/errors.ts";
import type { AdmissionRequest, AdmissionStep } from "../../admission.ts";
import type { PostWebhook } from "./review.ts";

/** Calls the configured webhooks. It must be the last step, so that they see what the others did. */
export function webhookStep(post: PostWebhook): AdmissionStep {
  const phase =
    (kind: Kind<WebhookConfiguration>, name: "mutate" | "validate") =>
    async (request: AdmissionRequest): Promise<void> => {
      const { read } = request.context;
      if (!(await read.isHeld(webhooksTerm))) return;
      const [configurations, calls] = await Promise.all([read.list(kind), import("./calls.ts")]);
      const webhooks = configurations.flatMap(({ webhooks = [] }) => webhooks).filter((each) => each.clientConfig.url);
      await calls[name](post, webhooks, request);
    };
  return {
    name: "webhooks",
    // A broken webhook must not stand in the way of its own repair.
    applies: ({ kind }) => kind.group !== MutatingWebhookConfiguration.group,
    readAhead: (read) => read.isHeld(webhooksTerm),
    mutate: phase(MutatingWebhookConfiguration, "mutate"),
    validate: phase(ValidatingWebhookConfiguration, "validate"),
  };
}

/** Refuses `matchConditions` that could not be run. It is a step because CEL is loaded on demand. */
export const matchConditionsStep: AdmissionStep<WebhookConfiguration> = {
  name: "match-conditions",
  applies: ({ verb, kind }) =>
    verb !== "delete" && (kind === MutatingWebhookConfiguration || kind === ValidatingWebhookConfiguration),
  async validate({ kind, name, object: { webhooks = [] } }) {
    if (!webhooks.some(({ matchConditions }) => matchConditions)) return;
    const { validateMatchConditions } = await import("../../../kinds/admissionregistration/match-conditions.ts");
    const errors = validateMatchConditions(webhooks);
    if (errors.length > 0) throw invalidObject(kind, name, errors);
  },
};
