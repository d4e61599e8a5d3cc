import type { KubeObject } from "../../model/object.ts";
import { accountPrefix, reconcilerPrefix } from "../../model/users.ts";
import { maxNameLength } from "../../schema/limits.ts";
import { type Schema, structNamed, structOf } from "../../schema/schema.ts";
import { ageColumn } from "../columns.ts";
import type { Kind } from "../kind.ts";
import { checkUnchanged } from "../validation/common.ts";
import { errorsOf, type FieldPath } from "../validation/field-path.ts";

export interface TokenSpec {
  user: string;
  groups?: string[];
  /** Without it, the token lasts until it is deleted. */
  expirationTimestamp?: string;
  /** Of the whole bearer token, in hexadecimal. */
  sha256: string;
}

/** A bearer token for a person or a node. Deleting it revokes it. */
export interface Token extends KubeObject {
  spec: TokenSpec;
}

const maxGroups = 64;

/** The cluster speaks under these names itself, and an account's tokens must end with the account. */
const reservedUsers = [accountPrefix, reconcilerPrefix, "system:apiserver", "system:anonymous"];

const text: Schema = { type: "string" };

function checkSpec({ user, groups, sha256 = "" }: TokenSpec, at: FieldPath): void {
  if (!user) at.required("user");
  else if (user.length > maxNameLength) at.invalid("user", user, `must be no more than ${maxNameLength} characters`);
  else if (reservedUsers.some((prefix) => user.startsWith(prefix))) {
    at.invalid("user", user, "is reserved; a ServiceAccount gets its tokens from `kubectl create token`");
  }
  at.maxItems("groups", groups, maxGroups);
  at.each("groups", groups, (group, at) => at.present("", group));
  if (!/^[0-9a-f]{64}$/.test(sha256)) at.required("sha256", "a token is made by a create, not an apply");
}

export const Token: Kind<Token, TokenSpec> = {
  group: "rowplane.dev",
  version: "v1",
  apiVersion: "rowplane.dev/v1",
  kind: "Token",
  plural: "tokens",
  singular: "token",
  resource: "tokens.rowplane.dev",
  namespaced: false,
  verbs: ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"],
  schema: structOf({
    apiVersion: text,
    kind: text,
    metadata: structNamed("io.k8s.apimachinery.pkg.apis.meta.v1.ObjectMeta"),
    spec: structOf({
      user: text,
      groups: { type: "list", items: text, listType: "atomic" },
      expirationTimestamp: { type: "time" },
      sha256: text,
    }),
  }),
  validate: ({ spec }, old) => (old ? checkUnchanged(spec, old.spec, "spec") : errorsOf(spec, "spec", checkSpec)),
  facts: ({ spec }) => spec,
  fields: { "spec.user": { of: ({ spec }) => spec.user } },
  columns: [
    { name: "User", cell: ({ spec }) => spec.user },
    { name: "Groups", cell: ({ spec }) => spec.groups?.join(",") || "<none>" },
    { name: "Expires", cell: ({ spec }) => spec.expirationTimestamp ?? "never" },
    ageColumn,
  ],
};
