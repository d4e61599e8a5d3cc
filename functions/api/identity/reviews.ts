import type { Authenticate } from "../../access/authenticate.ts";
import { decide } from "../../access/authorize.ts";
import { grantsOf, missingRoles, rulesOf } from "../../access/rbac/grants.ts";
import { resourceRequest } from "../../access/rbac/matching.ts";
import { timestamp } from "../../model/clock.ts";
import { badRequest, invalidObject } from "../../model/errors.ts";
import { type FieldError, invalid, tooMany } from "../../model/field-errors.ts";
import type { User } from "../../model/object.ts";
import type { RequestInfo } from "../../model/request-info.ts";
import { validOrEmptyFieldSelector } from "../../model/selector-syntax.ts";
import { nodeNameOf } from "../../model/users.ts";
import { checkAddress } from "../../registry/decode.ts";
import { Reader } from "../../registry/reader.ts";
import type { TokenReview } from "../../schema/generated/authentication-v1.ts";
import type {
  FieldSelectorAttributes,
  SelfSubjectRulesReview,
  SubjectAccessReview,
  SubjectAccessReviewSpec,
} from "../../schema/generated/authorization-v1.ts";
import { maxGroups } from "../../schema/limits.ts";
import { readAdmitted } from "../admit-action.ts";
import type { Action, Call } from "../call.ts";
import { json } from "../responses.ts";

/** Only demands for one value can earn a right, so the others are left out. */
function selectorText({ rawSelector, requirements = [] }: FieldSelectorAttributes = {}): string {
  const exact = requirements.filter(({ operator, values }) => operator === "In" && values?.length === 1);
  const escaped = (text = ""): string => text.replace(/[\\,=]/g, "\\$&");
  const text = rawSelector ?? exact.map(({ key, values }) => `${key}=${escaped(values?.[0])}`).join(",");
  return validOrEmptyFieldSelector(text);
}

function requestOf({ resourceAttributes, nonResourceAttributes }: SubjectAccessReviewSpec): RequestInfo {
  if (!resourceAttributes) return { verb: nonResourceAttributes?.verb ?? "", path: nonResourceAttributes?.path ?? "" };
  const { verb = "", resource: plural = "", fieldSelector, labelSelector: _, ...rest } = resourceAttributes;
  return resourceRequest(verb, { ...rest, plural, fieldSelector: selectorText(fieldSelector) });
}

function validateReview({ metadata, spec }: SubjectAccessReview, { namespace }: Call, user: User): FieldError[] {
  const { resourceAttributes, nonResourceAttributes } = spec;
  const errors: FieldError[] = [];
  const refuse = (field: string, value: unknown, why: string): unknown => errors.push(invalid(field, value, why));
  if (resourceAttributes && nonResourceAttributes) {
    const why = "cannot be specified in combination with resourceAttributes";
    refuse("spec.nonResourceAttributes", nonResourceAttributes, why);
  } else if (!resourceAttributes && !nonResourceAttributes) {
    const why = "exactly one of nonResourceAttributes or resourceAttributes must be specified";
    refuse("spec.resourceAttributes", null, why);
  }
  if (!user.username && user.groups.length === 0)
    refuse("spec.user", "", "at least one of user or group must be specified");
  if (user.groups.length > maxGroups) errors.push(tooMany("spec.groups", user.groups.length, maxGroups));
  if (Object.keys(metadata).some((field) => field !== "namespace" && field !== "managedFields")) {
    refuse("metadata", metadata, namespace ? "must be empty except for namespace" : "must be empty");
  }
  if (namespace && resourceAttributes && resourceAttributes.namespace !== namespace) {
    refuse("spec.resourceAttributes.namespace", resourceAttributes.namespace ?? "", "must match metadata.namespace");
  }
  if (namespace && nonResourceAttributes) {
    refuse("spec.nonResourceAttributes", nonResourceAttributes, "disallowed on this kind of request");
  }
  return errors;
}

function accessReviews(plural: string, userOf: (spec: SubjectAccessReviewSpec, call: Call) => User): Action {
  return {
    resource: `${plural}.authorization.k8s.io`,
    verbs: ["create"],
    async handle(call) {
      const { kind, namespace, services } = call;
      const review = await readAdmitted<SubjectAccessReview>(call);
      checkAddress({ kind, namespace, name: "" }, review);
      const user = userOf(review.spec, call);
      const errors = validateReview(review, call, user);
      if (errors.length > 0) throw invalidObject(kind, "", errors);
      const { allowed, reason } = await decide(
        new Reader(services.store, services.catalog),
        user,
        requestOf(review.spec),
      );
      return json({ ...review, status: { allowed, reason } }, 201);
    },
  };
}

function namedUser({ user = "", groups = [] }: SubjectAccessReviewSpec): User {
  return { username: user, groups };
}

/** Lists what callers may do in a namespace. */
const rulesReviews: Action = {
  resource: "selfsubjectrulesreviews.authorization.k8s.io",
  verbs: ["create"],
  async handle(call) {
    const { services, user } = call;
    const { kind, apiVersion, spec } = await readAdmitted<SelfSubjectRulesReview>(call);
    if (!spec.namespace) throw badRequest("no namespace on request");
    const { grants } = await grantsOf(new Reader(services.store, services.catalog), user, spec.namespace);
    const rules = [...new Map(grants.map((grant) => [grant.targetKey, grant])).values()].flatMap(rulesOf);
    const incomplete = nodeNameOf(user) !== undefined;
    const status = {
      resourceRules: rules.filter(({ resources }) => resources?.length),
      nonResourceRules: rules.filter(({ nonResourceURLs }) => nonResourceURLs?.length),
      incomplete,
      evaluationError: incomplete
        ? "node authorizer does not support user rule resolution"
        : missingRoles(grants) || undefined,
    };
    return json({ kind, apiVersion, metadata: {}, spec: {}, status }, 201);
  },
};

export const authorizationReviews: Action[] = [
  accessReviews("subjectaccessreviews", namedUser),
  accessReviews("localsubjectaccessreviews", namedUser),
  accessReviews("selfsubjectaccessreviews", (_spec, { user }) => user),
  rulesReviews,
];

/** Says who holds a token. */
export function tokenReviews(authenticate: Authenticate): Action {
  return {
    resource: "tokenreviews.authentication.k8s.io",
    verbs: ["create"],
    async handle(call) {
      const { store, catalog, clock } = call.services;
      const review = await readAdmitted<TokenReview>(call);
      const { token, audiences } = review.spec;
      if (!token) throw badRequest("token is required for TokenReview in authentication");
      const verdict = await authenticate(
        { token, audiences, reviewer: call.user },
        new Reader(store, catalog),
        clock.now(),
      );
      const status = verdict.user
        ? { authenticated: true, user: verdict.user, audiences: verdict.audiences }
        : { user: {}, error: verdict.error };
      return json({ ...review, status }, 201);
    },
  };
}

/** Tells callers who they are. */
export const selfReviews: Action = {
  resource: "selfsubjectreviews.authentication.k8s.io",
  verbs: ["create"],
  async handle(call) {
    const { kind, apiVersion } = await readAdmitted(call);
    const metadata = { creationTimestamp: timestamp(call.services.clock.now()) };
    return json({ kind, apiVersion, metadata, status: { userInfo: call.user } }, 201);
  },
};
