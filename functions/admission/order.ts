import type { Settings } from "../model/settings.ts";
import type { AdmissionStep } from "../registry/admission.ts";
import type { Dial } from "../registry/dial.ts";
import type { HistoryLimits } from "../registry/log-ledger.ts";
import { givenRanges } from "../registry/ranges/ranges.ts";
import { apiAddress } from "./api-address.ts";
import { keepRecord } from "./cluster-record.ts";
import { creationRight } from "./creation-right.ts";
import { defaultIngressClass } from "./default-ingress-class.ts";
import { defaultTolerations } from "./default-tolerations.ts";
import { definitions, openDefinitions } from "./definitions.ts";
import { doomedPods } from "./doomed-pods.ts";
import { noEscalation } from "./escalation.ts";
import { matchConditions, policyExpressions } from "./expressions/steps.ts";
import { guestForks } from "./guests.ts";
import { jobDeletionWarning } from "./job-deletion.ts";
import { claimLimitRanges, limitRangeRoom, podLimitRanges } from "./limit-ranges/steps.ts";
import { mountableSecrets } from "./mountable-secrets.ts";
import { namespaceLifecycle } from "./namespace-lifecycle.ts";
import { nodeRestriction } from "./node-restriction.ts";
import { newNodes, notReadyTaint, podScripts, uniquePodCidrs } from "./nodes.ts";
import { ownerRights } from "./owner-rights.ts";
import { podSecurity, securityLabels, templateSecurity } from "./pod-security/steps.ts";
import { bindingParamRights, policyParamRights } from "./policies/param-rights.ts";
import { validatingPolicies } from "./policies/step.ts";
import { podPriority, priorityClassLimits } from "./priority.ts";
import { resourceQuota } from "./resource-quota.ts";
import { podRuntimeClass } from "./runtime-class.ts";
import { podAccounts } from "./service-account.ts";
import { serviceAllocation } from "./service-allocation.ts";
import { signerRights, signingRequests, subjectRestriction } from "./signing-requests.ts";
import { type Fullness, sizeLimit } from "./size-limit.ts";
import { claimExpansion, defaultStorageClass, storageProtection, volumePhaseTime } from "./storage.ts";
import { tokenMakers } from "./token-makers.ts";
import { callableWebhooks } from "./webhooks/callable.ts";
import { mutatingWebhooks, validatingWebhooks } from "./webhooks/step.ts";
import { windowCeiling } from "./window-ceiling.ts";

export interface AdmissionContext {
  settings: Settings;
  historyLimits: HistoryLimits;
  dial: Dial;
  servesGuests: boolean;
  fullness?: Fullness;
}

/** Every step, in the order in which it runs within each phase. */
export function admissionSteps(context: AdmissionContext): AdmissionStep[] {
  const { settings, historyLimits, dial, servesGuests, fullness } = context;
  const { podsUseAdvertisedHost, advertised } = settings;
  return [
    // Who may write what. These come first, since the others would act on a write that is not allowed.
    creationRight,
    nodeRestriction,
    noEscalation,
    signerRights,
    subjectRestriction,
    tokenMakers,
    ...(servesGuests ? [guestForks] : []),
    ...(settings.checksOwnerRights ? [ownerRights] : []),
    namespaceLifecycle,

    podLimitRanges,
    claimLimitRanges,
    limitRangeRoom,
    podSecurity,
    templateSecurity,
    securityLabels,
    defaultIngressClass,
    signingRequests,
    definitions,
    openDefinitions,
    jobDeletionWarning,
    podPriority,
    priorityClassLimits,
    defaultTolerations,
    podRuntimeClass,
    defaultStorageClass,
    storageProtection,
    claimExpansion,
    volumePhaseTime,
    newNodes,
    notReadyTaint,
    uniquePodCidrs,
    podScripts,
    doomedPods,
    keepRecord,
    serviceAllocation(givenRanges(settings)),
    ...(podsUseAdvertisedHost && advertised ? [apiAddress(advertised)] : []),
    podAccounts,
    mountableSecrets,
    windowCeiling(historyLimits),
    ...(fullness ? [sizeLimit(fullness)] : []),
    ...(settings.callsOnlyPublicUrls ? [callableWebhooks] : []),
    matchConditions,
    policyExpressions,
    policyParamRights,
    bindingParamRights,

    // Webhooks and policies come late, so that they see what the others did.
    mutatingWebhooks(dial),
    validatingPolicies,
    validatingWebhooks(dial),

    // Only a write that every other step allows is charged.
    resourceQuota,
  ];
}
