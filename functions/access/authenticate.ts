import { type Logger, messageOf } from "../model/logger.ts";
import type { User } from "../model/object.ts";
import type { OidcSettings } from "../model/oidc-settings.ts";
import { authenticatedGroup, mastersGroup } from "../model/users.ts";
import type { Dial } from "../registry/dial.ts";
import type { Reader } from "../registry/reader.ts";
import { areSameBytes } from "./cryptography.ts";
import type { Grounds } from "./decision.ts";
import type { Keyring } from "./keyring.ts";
import { standingOf, untimelinessOf, userOfClaims } from "./tokens/account-tokens.ts";
import { callerIn } from "./tokens/caller-tokens.ts";
import type { IdTokenReader } from "./tokens/id-tokens.ts";
import type { Signer } from "./tokens/signer.ts";
import { digestOf, holderOf, isStoredToken } from "./tokens/stored-tokens.ts";

export const admin: User = { username: "admin", groups: [mastersGroup, authenticatedGroup] };

/** What a request or a TokenReview presents. */
export interface Credentials {
  token: string;
  /** They must be good for one of these, which are the API's own unless given. */
  audiences?: string[];
  /** Who asks, in a TokenReview. */
  reviewer?: User;
  /** Is told whom a token with a good signature names, just before the read that tells whether it is revoked. */
  onClaim?(user: User): void;
}

/** Who holds the credentials, with those of the audiences that they are good for; or why they are refused. */
export type Verdict =
  { user: User; audiences: string[]; expiresMs?: number; grounds?: Grounds } | { user?: undefined; error: string };

/** Credentials with their `audiences` filled in, and those among them that are the API's own. */
type Presented = Credentials & { audiences: string[]; ofApi: string[] };

/** Yields nothing for credentials that are not of its kind. */
type Authenticator = (presented: Presented, read: Reader, nowMs: number) => Promise<Verdict | undefined>;

export type Authenticate = (credentials: Credentials, read: Reader, nowMs: number) => Promise<Verdict>;

const utf8 = new TextEncoder();

/** Only a ServiceAccount's token can be made for another audience than the API. */
function forApi(user: User | undefined, { ofApi }: Presented, grounds?: Grounds): Verdict | undefined {
  return user && ofApi.length > 0 ? { user, audiences: ofApi, grounds } : undefined;
}

function adminTokens(adminToken: string): Authenticator {
  const expected = utf8.encode(adminToken);
  return async (given) => (areSameBytes(utf8.encode(given.token), expected) ? forApi(admin, given, []) : undefined);
}

const storedTokens: Authenticator = async (given, read, nowMs) => {
  const holder = isStoredToken(given.token) ? await holderOf(read, digestOf(given.token), nowMs) : undefined;
  return holder && given.ofApi.length > 0 ? { ...holder, audiences: given.ofApi } : undefined;
};

function accountTokens(signer: Signer): Authenticator {
  const invalid = (why: string): Verdict => ({ error: `[invalid bearer token, ${why}]` });
  return async ({ token, audiences: wanted, onClaim }, read, nowMs) => {
    const claims = await signer.verify(token, nowMs);
    if (!claims) return undefined;
    const audiences = wanted.filter((audience) => claims.aud.includes(audience));
    const fault =
      audiences.length === 0
        ? `token audiences ${JSON.stringify(claims.aud)} is invalid for the target audiences ${JSON.stringify(wanted)}`
        : untimelinessOf(claims, nowMs);
    if (fault) return invalid(fault);
    const user = userOfClaims(claims);
    onClaim?.(user);
    const [{ untilMs, grounds }, retiresMs] = await Promise.all([
      standingOf(read, token, claims),
      signer.retirementOf(token),
    ]);
    if (untilMs <= nowMs) return invalid("service account token has been invalidated");
    const endMs = Math.min(untilMs, retiresMs ?? untilMs);
    return { user, audiences, expiresMs: Number.isFinite(endMs) ? endMs : undefined, grounds };
  };
}

export function callerTokens(keyring: Keyring): Authenticator {
  return async (given, _read, nowMs) =>
    given.reviewer && forApi(callerIn(given.token, given.reviewer, keyring, nowMs), given);
}

export function idTokens(settings: OidcSettings, dial: Dial, log: Logger): Authenticator {
  let userOf: IdTokenReader | undefined;
  return async (given) => {
    const { idTokenReader } = await import("./tokens/id-tokens.ts");
    userOf ??= idTokenReader(settings, dial, log);
    return userOf(given.token).then(
      (user) => forApi(user, given),
      (error) => ({ error: `[invalid bearer token, oidc: ${messageOf(error)}]` }),
    );
  };
}

/** The one chain, for requests and for TokenReviews. The first authenticator with a verdict decides. */
export function authenticatorChain(
  adminToken: string | undefined,
  signer: Signer,
  further: Authenticator[],
): Authenticate {
  // A cluster without an admin token has not been set up, and knows nobody.
  const chain = adminToken ? [adminTokens(adminToken), storedTokens, accountTokens(signer), ...further] : [];
  return async ({ token, reviewer, onClaim, audiences = signer.apiAudiences }, read, nowMs) => {
    const ofApi = audiences.filter((audience) => signer.apiAudiences.includes(audience));
    for (const authenticator of chain) {
      const verdict = await authenticator({ token, reviewer, onClaim, audiences, ofApi }, read, nowMs);
      if (verdict) return verdict;
    }
    return { error: "invalid bearer token" };
  };
}
