import { forbidden, StatusError } from "../model/errors.ts";
import { changePath, historyPath, whyPath } from "../model/history-replies.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo } from "../model/request-info.ts";
import { statusPath } from "../model/status-replies.ts";
import { presentPath, timelinePath } from "../model/timeline-replies.ts";
import { isMaster, nodeNameOf } from "../model/users.ts";
import type { Reader } from "../registry/reader.ts";
import { type Decision, type Grounds, joined } from "./decision.ts";
import { decideForNode } from "./nodes/authorizer.ts";
import { describeGrant, type Grant, grantsOf, maxGrantBytes, missingRoles, rulesOf } from "./rbac/grants.ts";
import { allows, resourcePath } from "./rbac/matching.ts";

/** These routes tell what `history` and `why` do in another form, so one right covers them, and taking it away closes all. */
const guardingPaths = new Map([
  [changePath, historyPath],
  [timelinePath, historyPath],
  [presentPath, historyPath],
  [statusPath, whyPath],
]);

/** Asks the node rules and then RBAC. What neither allows is denied. Rights are read each time, so a change counts at once. */
export async function decide(read: Reader, user: User, request: RequestInfo): Promise<Decision> {
  if (isMaster(user)) return { allowed: true, grounds: [] };
  const node = nodeNameOf(user);
  const asNode = node ? await decideForNode(read, node, request) : undefined;
  if (asNode?.allowed) return asNode;

  const { grants, isPartial } = await grantsOf(read, user, request.resource?.namespace ?? "");
  const guarded = request.resource ? request : { ...request, path: guardingPaths.get(request.path) ?? request.path };
  // Many bindings may grant one role.
  const tried = new Set<string>();
  const isNew = ({ targetKey }: Grant): boolean => !tried.has(targetKey) && Boolean(tried.add(targetKey));
  const grant = grants.find((each) => isNew(each) && rulesOf(each).some((rule) => allows(rule, guarded)));
  if (grant) {
    const reason = `RBAC: allowed by ${describeGrant(grant, user)}`;
    return { allowed: true, reason, grounds: [grant.key, grant.targetKey] };
  }
  const missing = missingRoles(grants);
  const excess = `RBAC: the user's bindings in this namespace, or their roles, take more than ${maxGrantBytes} bytes`;
  const reasons = [asNode?.reason, missing && `RBAC: ${missing}`, isPartial && excess];
  return { allowed: false, reason: reasons.filter(Boolean).join("\n") || undefined };
}

export function refusal(
  { username }: User,
  { verb, path, resource }: RequestInfo,
  reason: string | undefined,
): StatusError {
  const quote = JSON.stringify;
  const cannot = `User ${quote(username)} cannot ${verb}`;
  const why = reason ? `: ${reason}` : "";
  if (!resource) return new StatusError(403, "Forbidden", `forbidden: ${cannot} path ${quote(path)}${why}`, {});
  const { group, plural, namespace, name } = resource;
  const what = `resource ${quote(resourcePath(resource))} in API group ${quote(group)}`;
  const where = namespace ? `in the namespace ${quote(namespace)}` : "at the cluster scope";
  return forbidden({ group, plural, kind: "" }, name, `${cannot} ${what} ${where}${why}`);
}

/** Throws a 403 unless the user may make the request. */
export async function authorize(read: Reader, user: User, request: RequestInfo): Promise<void> {
  const { allowed, reason } = await decide(read, user, request);
  if (!allowed) throw refusal(user, request, reason);
}

/** Reports the first of the requests that is refused. Their reads travel together. */
export async function authorizeAll(read: Reader, user: User, requests: RequestInfo[]): Promise<Grounds | undefined> {
  const decisions = await Promise.all(requests.map((request) => decide(read, user, request)));
  const at = decisions.findIndex(({ allowed }) => !allowed);
  const refused = requests[at];
  if (refused) throw refusal(user, refused, decisions[at]?.reason);
  return joined(decisions.map(({ grounds }) => grounds));
}
