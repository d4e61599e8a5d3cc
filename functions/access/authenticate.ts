import { equalBytes } from "@noble/ciphers/utils";
import type { User } from "../model/object.ts";
import type { Secrets } from "../model/settings.ts";
import { authenticatedGroup, mastersGroup } from "../model/users.ts";
import type { Reader } from "../registry/reader.ts";
import { lapseOf, userOfClaims } from "./tokens/account-tokens.ts";
import { apiAudience, Signer } from "./tokens/signer.ts";
import { isStoredToken, userOfStoredToken } from "./tokens/stored-tokens.ts";

export const admin: User = { username: "admin", groups: [mastersGroup, authenticatedGroup] };

/** Who holds a token, with those of the wanted audiences that it is good for; or why it is refused. */
export type Verdict = { user: User; audiences: string[] } | { user?: undefined; error: string };

const utf8 = new TextEncoder();
const invalidToken: Verdict = { error: "invalid bearer token" };

/** Knows the three kinds of token: the admin's, stored ones, and ServiceAccounts'. */
export class Authenticator {
  readonly #adminToken: Uint8Array | undefined;
  readonly #signer: Signer;

  constructor({ adminToken, clusterKey }: Secrets) {
    this.#adminToken = adminToken ? utf8.encode(adminToken) : undefined;
    this.#signer = new Signer(clusterKey);
  }

  /** A cluster without an admin token has not been set up, and knows nobody. */
  async identify(read: Reader, token: string, nowMs: number, wanted: string[] = [apiAudience]): Promise<Verdict> {
    if (!this.#adminToken) return invalidToken;
    const claims = await this.#signer.verify(token);
    if (claims) {
      const audiences = wanted.filter((audience) => claims.aud.includes(audience));
      const error =
        audiences.length === 0
          ? `token audiences ${JSON.stringify(claims.aud)} is invalid for the target audiences ${JSON.stringify(wanted)}`
          : await lapseOf(read, token, claims, nowMs);
      return error ? { error: `[invalid bearer token, ${error}]` } : { user: userOfClaims(claims), audiences };
    }
    if (!wanted.includes(apiAudience)) return invalidToken;
    // The time that this takes tells nothing of the bytes.
    if (equalBytes(utf8.encode(token), this.#adminToken)) return { user: admin, audiences: [apiAudience] };
    const user = isStoredToken(token) && (await userOfStoredToken(read, token, nowMs));
    return user ? { user, audiences: [apiAudience] } : invalidToken;
  }
}
