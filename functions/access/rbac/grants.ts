import { plainBodies } from "../../../db/body-codec.ts";
import { type Reference, referencesQuery } from "../../../db/join-queries.ts";
import { abridged } from "../../kinds/columns.ts";
import type { Index } from "../../kinds/derive.ts";
import { type Binding, ClusterRoleBinding, RoleBinding } from "../../kinds/rbac/binding.ts";
import { type Role, rbacGroup } from "../../kinds/rbac/role.ts";
import { addressOf } from "../../model/keys.ts";
import type { User } from "../../model/object.ts";
import type { Stored } from "../../model/stored.ts";
import { accountOf, accountUsername } from "../../model/users.ts";
import { mostEarlyBytes } from "../../registry/early-reads.ts";
import type { Reader } from "../../registry/reader.ts";
import type { PolicyRule } from "../../schema/generated/rbac-v1.ts";

/** Files a binding under a user or a group that it names. `namespace` is "" for a ClusterRoleBinding. */
function subjectTerm(namespace: string, kind: "User" | "Group", name: string): string {
  return `subject:${namespace}/${kind}/${name}`;
}

function subjectTerms({ metadata: { namespace = "" }, subjects = [] }: Binding): string[] {
  return subjects.map(({ kind, name, namespace: home }) =>
    kind === "Group"
      ? subjectTerm(namespace, "Group", name)
      : subjectTerm(namespace, "User", kind === "User" ? name : accountUsername(home || namespace, name)),
  );
}

export const subjectIndex: Index<Binding> = {
  name: "subjects",
  kinds: [RoleBinding, ClusterRoleBinding],
  terms: subjectTerms,
};

/** A binding that names a user or one of its groups. Its `target` is the role. */
export type Grant = Reference;

/** Of the bindings that name one user, and again of their roles. Whoever administers a namespace can bind anyone in it. */
export const maxGrantBytes = 4_000_000;

export interface Grants {
  grants: Grant[];
  /** The namespace's were too large to read, and grant nothing. The cluster's still count, so they can be deleted. */
  isPartial?: boolean;
}

/** The terms of the bindings in a namespace, or in the cluster for "", that name a user or one of its groups. */
export function subjectTermsOf({ username, groups }: User, scope: string): string[] {
  return [subjectTerm(scope, "User", username), ...groups.map((group) => subjectTerm(scope, "Group", group))];
}

/** Yields nothing if they are too large. A scope is a namespace, or "" for the cluster. */
function grantsIn(read: Reader, user: User, scopes: string[], maxBytes: number): Promise<Grant[] | undefined> {
  const terms = [...new Set(scopes)].flatMap((scope) => subjectTermsOf(user, scope));
  const id = `grants ${maxBytes} ${JSON.stringify(terms)}`;
  return read.query(id, () => referencesQuery(plainBodies, terms, "role", maxBytes));
}

/** As `grantsOf` if they are few, as they mostly are. That much may be read for a token that turns out to be revoked. */
export function fewGrantsOf(read: Reader, user: User, namespace: string): Promise<Grant[] | undefined> {
  return grantsIn(read, user, ["", namespace], mostEarlyBytes);
}

/** The cluster's bindings and those of a namespace, with their roles. */
export async function grantsOf(read: Reader, user: User, namespace: string): Promise<Grants> {
  const all =
    (await fewGrantsOf(read, user, namespace)) ??
    (namespace && (await grantsIn(read, user, ["", namespace], maxGrantBytes)));
  if (all) return { grants: all };
  return { grants: (await grantsIn(read, user, [""], Number.MAX_SAFE_INTEGER)) ?? [], isPartial: Boolean(namespace) };
}

/** Parsed roles by key. An entry counts only while its text is what was just read, so it is never stale. */
const parsedRoles = new Map<string, Stored>();
let parsedBytes = 0;

export function rulesOf({ target }: Grant): PolicyRule[] {
  if (!target) return [];
  if (parsedRoles.get(target.key)?.body !== target.body) {
    parsedBytes += target.body.length;
    if (parsedBytes > 2 * maxGrantBytes) {
      parsedRoles.clear();
      parsedBytes = target.body.length;
    }
    parsedRoles.set(target.key, target);
  }
  return (parsedRoles.get(target.key)?.object as Role | undefined)?.rules ?? [];
}

/** What is said of roles that are bound but do not exist. Empty if there are none. */
export function missingRoles(grants: Grant[]): string {
  const keys = new Set(grants.filter(({ target }) => !target).map(({ targetKey }) => targetKey));
  const faults = [...keys].map(addressOf).map(({ namespace, name }) => {
    return `${namespace ? "role" : "clusterrole"}.${rbacGroup} ${JSON.stringify(name)} not found`;
  });
  return faults.length > 1 ? `[${abridged(faults, 100, ", ")}]` : faults.join("");
}

function describeSubject(term: string, { username, groups }: User, scope: string): string {
  const group = groups.find((each) => term === subjectTerm(scope, "Group", each));
  if (group !== undefined) return `Group ${JSON.stringify(group)}`;
  const account = accountOf(username);
  return account ? `ServiceAccount "${account.name}/${account.namespace}"` : `User ${JSON.stringify(username)}`;
}

export function describeGrant({ key, targetKey, term }: Grant, user: User): string {
  const { namespace, name } = addressOf(key);
  const role = addressOf(targetKey);
  const binding = namespace
    ? `RoleBinding ${JSON.stringify(`${name}/${namespace}`)}`
    : `ClusterRoleBinding ${JSON.stringify(name)}`;
  const roleKind = role.namespace ? "Role" : "ClusterRole";
  return `${binding} of ${roleKind} ${JSON.stringify(role.name)} to ${describeSubject(term, user, namespace)}`;
}
