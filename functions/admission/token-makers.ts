import { authorizeAll } from "../access/authorize.ts";
import { impersonationRequests } from "../access/impersonation.ts";
import { Token } from "../kinds/rowplane/token.ts";
import type { AdmissionStep } from "../registry/admission.ts";

/** Whoever makes a token can use it, so they must be allowed to act as its user and groups already. */
export const tokenMakers: AdmissionStep<Token> = {
  name: "token-makers",
  sees: [{ kinds: [Token], verbs: ["create"] }],
  async validate({ object: { spec }, context: { read, user } }) {
    await authorizeAll(read, user, impersonationRequests({ username: spec.user, groups: spec.groups ?? [] }));
  },
};
