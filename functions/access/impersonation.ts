import { badRequest } from "../model/errors.ts";
import { setOwn } from "../model/json.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo } from "../model/request-info.ts";
import { accountGroups, accountOf, authenticatedGroup } from "../model/users.ts";
import { maxGroups, maxNameLength } from "../schema/limits.ts";
import { resourceRequest } from "./rbac/matching.ts";

const extraPrefix = "impersonate-extra-";
const unauthenticatedGroup = "system:unauthenticated";

/** Repeated headers arrive joined. Each part is authorized by itself, so a name with ", " in it gains nothing. */
function valuesOf(header: string): string[] {
  return header.split(", ");
}

function extraKey(header: string): string {
  try {
    return decodeURIComponent(header.slice(extraPrefix.length));
  } catch {
    throw badRequest(`the header ${header} is not valid percent-encoding`);
  }
}

/** The user that the `Impersonate-*` headers spell out, if there are any. */
export function requestedUser(headers: Headers, names: string[] = [...headers.keys()]): User | undefined {
  if (!names.some((name) => name.startsWith("impersonate-"))) return undefined;
  const user: User = { username: "", groups: [] };
  for (const [header, value] of headers) {
    if (header === "impersonate-user") user.username = value;
    else if (header === "impersonate-group") user.groups = valuesOf(value);
    else if (header === "impersonate-uid") user.uid = value || undefined;
    else if (header.startsWith(extraPrefix)) {
      user.extra ??= {};
      setOwn(user.extra, extraKey(header), valuesOf(value));
    }
  }
  if (user.username.length > maxNameLength) {
    throw badRequest(`the name of an impersonated user may have at most ${maxNameLength} characters`);
  }
  if (user.groups.length + Object.values(user.extra ?? {}).flat().length > maxGroups) {
    throw badRequest(`at most ${maxGroups} groups and extra values can be impersonated`);
  }
  if (user.username) return user;
  if (user.groups.length === 0 && !user.uid && !user.extra) return undefined;
  throw badRequest("groups, a UID or extra fields were requested without impersonating a user");
}

/** The rights that it takes to act as this user. */
export function impersonationRequests({ username, groups, uid, extra = {} }: User): RequestInfo[] {
  const account = accountOf(username);
  const group = "authentication.k8s.io";
  return [
    account ? { plural: "serviceaccounts", ...account } : { plural: "users", name: username },
    ...groups.map((name) => ({ plural: "groups", name })),
    ...Object.entries(extra).flatMap(([subresource, values]) =>
      values.map((name) => ({ group, plural: "userextras", subresource, name })),
    ),
    ...(uid ? [{ group, plural: "uids", name: uid }] : []),
  ].map((resource) => resourceRequest("impersonate", resource));
}

/** Adds the groups that the user would have if it had authenticated by itself. */
export function withImpliedGroups(user: User): User {
  const account = accountOf(user.username);
  const groups = account && user.groups.length === 0 ? accountGroups(account.namespace) : user.groups;
  const isAnonymous = user.username === "system:anonymous" || groups.includes(unauthenticatedGroup);
  return { ...user, groups: [...new Set([...groups, isAnonymous ? unauthenticatedGroup : authenticatedGroup])] };
}
