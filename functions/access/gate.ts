import { unauthorized } from "../model/errors.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo } from "../model/request-info.ts";
import type { Secrets } from "../model/settings.ts";
import type { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import { Authenticator } from "./authenticate.ts";
import { authorize, authorizeAll } from "./authorize.ts";
import { impersonationRequests, requestedUser, withImpliedGroups } from "./impersonation.ts";
import { checkNodeTarget } from "./nodes/targets.ts";

/** Decides who is asking, and whether they may. */
export interface Gate {
  /** Yields the user that the request acts as, or throws a 401 or a 403. An open watch asks again from time to time. */
  admit(read: Reader, info: RequestInfo, headers: Headers, headerNames?: string[]): Promise<User>;
}

const bearerPattern = /^bearer +(\S+)$/i;

/** The admin token costs no read. Any other costs one batch to authenticate, and one for RBAC. */
export function createGate({ clock }: Services, secrets: Secrets): Gate {
  const authenticator = new Authenticator(secrets);
  return {
    async admit(read, info, headers, headerNames) {
      const token = bearerPattern.exec(headers.get("authorization") ?? "")?.[1];
      if (!token) throw unauthorized();
      const { user: caller } = await authenticator.identify(read, token, clock.now());
      if (!caller) throw unauthorized();
      const requested = requestedUser(headers, headerNames);
      if (requested) await authorizeAll(read, caller, impersonationRequests(requested));
      const user = requested ? withImpliedGroups(requested) : caller;
      await authorize(read, user, info);
      await checkNodeTarget(read, user, info);
      return user;
    },
  };
}
