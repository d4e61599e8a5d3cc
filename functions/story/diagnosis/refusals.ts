// A controller keeps only the message of a refusal, so the refusing object is found from its words.

import { ValidatingAdmissionPolicy } from "../../kinds/admissionregistration/policies.ts";
import {
  MutatingWebhookConfiguration,
  ValidatingWebhookConfiguration,
} from "../../kinds/admissionregistration/webhook-configurations.ts";
import { LimitRange } from "../../kinds/core/limit-range.ts";
import { Namespace } from "../../kinds/core/namespace.ts";
import { ResourceQuota } from "../../kinds/core/resource-quota.ts";
import { Service } from "../../kinds/core/service.ts";
import { ServiceAccount } from "../../kinds/core/service-account.ts";
import type { KindRef } from "../../kinds/kind.ts";
import { RuntimeClass } from "../../kinds/node/runtime-class.ts";
import { PriorityClass } from "../../kinds/scheduling/priority-class.ts";
import { own } from "../../model/json.ts";
import { objectKey } from "../../model/keys.ts";
import type { Identified } from "../../model/object.ts";
import { ref } from "../../registry/reader.ts";
import type { ValidatingWebhookConfiguration as WithWebhooks } from "../../schema/generated/admissionregistration-v1.ts";
import { type Inquiry, type Link, linkTo, seenMs, type Verdict } from "./inquiry.ts";

/** A controller tries again at least every five minutes, so an older refusal has ended. */
const standsForMs = 11 * 60_000;
const mostConfigurations = 100;
const longestMessage = 4000;

type Advice = Pick<Verdict, "reason" | "next">;
type FindRefuser = (found: string[], namespace: string, advice: Advice, inquiry: Inquiry) => Promise<Link | undefined>;

function named(kind: KindRef, problem: (found: string[]) => string): FindRefuser {
  return async (found, namespace, advice) =>
    linkTo(kind, namespace, found[1] ?? "", { ...advice, problem: problem(found) });
}

const absent = (kind: KindRef): FindRefuser => named(kind, () => "does not exist");

const limitRange: FindRefuser = async ([, bound = "", resource = "", type], namespace, advice, { read }) => {
  const field = bound === "minimum" ? "min" : bound === "maximum" ? "max" : "maxLimitRequestRatio";
  for (const { metadata, spec } of await read.list(LimitRange, { namespace, limit: mostConfigurations })) {
    const [value] = (spec.limits ?? []).flatMap((item) => (item.type === type && own(item[field], resource)) || []);
    const problem = `sets ${field} ${resource} to ${value} for each ${type}`;
    if (value !== undefined) return linkTo(LimitRange, namespace, metadata.name, { ...advice, problem });
  }
  return undefined;
};

async function webhookService(namespace: string, name: string, inquiry: Inquiry): Promise<Link | undefined> {
  if (await inquiry.read.exists(Service, ref(namespace, name))) {
    return inquiry.examine(objectKey(Service.resource, namespace, name));
  }
  const next = "Install the webhook's server again, or delete the configuration that it left behind.";
  return linkTo(Service, namespace, name, { reason: "WebhookUnreachable", problem: "does not exist", next });
}

const webhook: FindRefuser = async ([, name], _namespace, advice, inquiry) => {
  for (const kind of [MutatingWebhookConfiguration, ValidatingWebhookConfiguration] as KindRef[]) {
    const all = await inquiry.read.list(kind, { limit: mostConfigurations });
    for (const { metadata, webhooks } of all as WithWebhooks[]) {
      const found = webhooks?.find((each) => each.name === name);
      if (!found) continue;
      const isDown = advice.reason === "WebhookUnreachable";
      const service = isDown ? found.clientConfig.service : undefined;
      return linkTo(kind, undefined, metadata.name, {
        ...advice,
        problem: `has the webhook ${name}, which ${isDown ? "cannot be called" : "refuses it"}`,
        cause: service && (await webhookService(service.namespace, service.name, inquiry)),
      });
    }
  }
  return undefined;
};

/** Policies and webhooks come first, since their own messages may quote any of the others. */
const refusals: [pattern: RegExp, reason: string, next: string, refuser: FindRefuser][] = [
  [
    /admission webhook "([^"]+)" denied the request/,
    "WebhookDenied",
    "Change the template as the webhook's message asks.",
    webhook,
  ],
  [
    /failed calling webhook "([^"]+)"/,
    "WebhookUnreachable",
    "Get the webhook's server to answer, or delete its configuration if it is no longer wanted.",
    webhook,
  ],
  [
    /ValidatingAdmissionPolicy '([^']+)'(?: with binding '([^']+)')?/,
    "PolicyDenied",
    "Change the template as the policy's message asks, or narrow the policy's binding.",
    named(
      ValidatingAdmissionPolicy,
      ([, , binding]) => `refuses it${binding ? ` through the binding ${binding}` : ""}`,
    ),
  ],
  [
    /exceeded quota: ([^,]+), requested: \S+ used: (\S+), limited: (\S+)/,
    "QuotaExceeded",
    "Raise the quota, ask for less, or delete something else in the namespace.",
    named(ResourceQuota, ([, , used, limited]) => `allows ${limited}, and ${used} is in use`),
  ],
  [
    /failed quota: ([^:]+): must specify (.*)/,
    "QuotaNeedsResources",
    "Set those requests and limits in the template, or add a LimitRange with defaults.",
    named(ResourceQuota, ([, , wanted]) => `requires ${wanted}`),
  ],
  [
    /(?:(minimum|maximum) )?([\w./-]{1,320}) (?:usage|max limit to request ratio) per (\w+) is/,
    "LimitRange",
    "Bring the template's requests and limits within the range, or widen the LimitRange.",
    limitRange,
  ],
  [
    /violates PodSecurity "([^"]+)"/,
    "PodSecurity",
    "Change the template as the message says, or the namespace's label pod-security.kubernetes.io/enforce.",
    async ([, standard], namespace, advice) =>
      linkTo(Namespace, undefined, namespace, { ...advice, problem: `enforces the Pod Security standard ${standard}` }),
  ],
  [
    /serviceaccount "([^"]+)" not found/,
    "ServiceAccountMissing",
    "Create the ServiceAccount, or correct the template's serviceAccountName.",
    absent(ServiceAccount),
  ],
  [
    /no PriorityClass with name (\S+) was found/,
    "PriorityClassMissing",
    "Create the PriorityClass, or correct the template's priorityClassName.",
    absent(PriorityClass),
  ],
  [
    /RuntimeClass "([^"]+)" not found/,
    "RuntimeClassMissing",
    "Create the RuntimeClass, or correct the template's runtimeClassName.",
    absent(RuntimeClass),
  ],
];

/** Explains the message with which a write of this object's controller was refused. */
export async function refused({ metadata }: Identified, whole: string, inquiry: Inquiry): Promise<Verdict> {
  const message = whole.slice(0, longestMessage).replace(/^Error creating( job)?: /, "");
  const problem = `was refused: ${message}`;
  for (const [pattern, reason, next, refuser] of refusals) {
    const found = pattern.exec(message);
    if (!found) continue;
    const cause = await refuser(found, metadata.namespace ?? "", { reason, next }, inquiry);
    return { reason, problem, next, cause, stuckFromMs: 0 };
  }
  return { reason: "Refused", problem, next: "Correct what the message names." };
}

export function isRefusal(message: string): boolean {
  return refusals.some(([pattern]) => pattern.test(message.slice(0, longestMessage)));
}

/** For a controller that reports refusals only in Events. One counts until a creation has succeeded after it. */
export async function standingRefusal(
  object: Identified,
  inquiry: Inquiry,
  ...reasons: string[]
): Promise<Verdict | undefined> {
  const events = await inquiry.events(object);
  const refusal = events.find(({ reason = "" }) => reasons.includes(reason));
  if (!refusal || inquiry.nowMs - seenMs(refusal) > standsForMs) return undefined;
  const hasEnded = events.some((each) => each.reason === "SuccessfulCreate" && seenMs(each) > seenMs(refusal));
  return hasEnded ? undefined : refused(object, refusal.message ?? "", inquiry);
}
