import { unauthorized } from "../model/errors.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo } from "../model/request-info.ts";
import { isMaster } from "../model/users.ts";
import type { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import type { Authenticate } from "./authenticate.ts";
import { authorizeAll, decide, refusal } from "./authorize.ts";
import { type Grounds, joined } from "./decision.ts";
import { impersonationRequests, requestedUser, withImpliedGroups } from "./impersonation.ts";
import { checkNodeTarget } from "./nodes/targets.ts";
import { subprotocolToken } from "./subprotocols.ts";

/** Is told what the gate finds out, for the audit log. */
export interface Witness {
  caller: User | undefined;
  impersonated: User | undefined;
  annotate(key: string, value: string): void;
}

/** What the host knows of a request besides its headers. */
export interface Origin {
  /** In lower case, from a host that can list them faster than `Headers` does. */
  headerNames?: string[];
  /** Whom the connection's client certificate names, for as long as that is valid. */
  certifiedUser?(): User | undefined;
  /** Is told each time that its credentials are accepted. */
  onCaller?(): void;
  /** The gate sets this: when its token expires, if it ever does. */
  expiresMs?: number;
  /** And this: what its credentials and its right rest on. */
  grounds?: Grounds;
}

/**
 * Decides who is asking, and whether they may. Yields the user that the request acts as, or throws a 401 or a 403. An
 * open watch asks again. `turnOf` is awaited before anyone's rights are read, since a tenant can make those costly.
 * Only `readEarly` comes sooner: it is told once who is likely to be asking, and may start small reads.
 */
export type Gate = (
  read: Reader,
  info: RequestInfo,
  headers: Headers,
  origin: Origin,
  first?: { turnOf(user: User): Promise<void> | undefined; witness?: Witness; readEarly?(user: User): void },
) => Promise<User>;

export function bearerToken(headers: Headers): string | undefined {
  return /^bearer +(\S+)$/i.exec(headers.get("authorization") ?? "")?.[1];
}

export function createGate({ clock }: Services, authenticate: Authenticate): Gate {
  return async (read, info, headers, origin, first) => {
    const { headerNames, certifiedUser } = origin;
    const { turnOf, witness } = first ?? {};
    let { readEarly } = first ?? {};
    function onClaim(user: User): void {
      readEarly?.(user);
      readEarly = undefined;
    }
    let caller = certifiedUser?.();
    const grounds: (Grounds | undefined)[] = caller ? [undefined] : [];
    for (const token of [subprotocolToken(headers), bearerToken(headers)]) {
      if (!token || caller) continue;
      const verdict = await authenticate({ token, onClaim }, read, clock.now());
      if (!verdict.user) continue;
      caller = verdict.user;
      origin.expiresMs = verdict.expiresMs;
      grounds.push(verdict.grounds);
    }
    if (!caller) throw unauthorized();
    origin.onCaller?.();
    if (witness) witness.caller = caller;
    const requested = requestedUser(headers, headerNames);
    if (requested && !isMaster(caller)) {
      await turnOf?.(caller);
      grounds.push(await authorizeAll(read, caller, impersonationRequests(requested)));
    }
    const user = requested ? withImpliedGroups(requested) : caller;
    if (witness && requested) witness.impersonated = user;
    await turnOf?.(user);
    onClaim(user);
    const decision = await decide(read, user, info);
    const { allowed, reason } = decision;
    witness?.annotate("authorization.k8s.io/decision", allowed ? "allow" : "forbid");
    witness?.annotate("authorization.k8s.io/reason", reason ?? "");
    if (!allowed) throw refusal(user, info, reason);
    await checkNodeTarget(read, user, info);
    origin.grounds = joined([...grounds, decision.grounds]);
    return user;
  };
}
