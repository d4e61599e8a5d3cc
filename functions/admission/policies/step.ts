import { lazily } from "../../model/memoized.ts";
import { type AdmissionStep, everyAction, everyWrite } from "../../registry/admission.ts";
import { candidatesFor, listsNames, lookForPolicies, matchedBy, policiesByResource } from "./in-force.ts";

const loadJudge = lazily(() => import("./judge.ts"));

/** Enforces ValidatingAdmissionPolicies. CEL is loaded only once one of them matches a request. */
export const validatingPolicies: AdmissionStep = {
  name: "validating-policies",
  sees: [everyWrite, everyAction],
  shortcuts: {
    async replicas(request) {
      const candidates = await candidatesFor(request);
      if (candidates.some(listsNames)) return false;
      const matched = await matchedBy(request, candidates);
      return matched.length === 0 || !(await (await loadJudge()).tellsReplicasApart(request, matched));
    },
    statusCopy: true,
  },
  indexes: [policiesByResource],
  readAhead: (read, _namespace, kind) => lookForPolicies(read, kind),
  async validate(request) {
    const candidates = await candidatesFor(request);
    if (candidates.length === 0) return;
    const matched = await matchedBy(request, candidates);
    if (matched.length > 0) await (await loadJudge()).enforce(request, matched);
  },
};
