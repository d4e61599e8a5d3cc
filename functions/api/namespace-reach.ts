import { creationQuery } from "../../db/log-queries.ts";
import { decide } from "../access/authorize.ts";
import { resourceRequest } from "../access/rbac/matching.ts";
import { Namespace } from "../kinds/core/namespace.ts";
import { expired } from "../model/errors.ts";
import { isMaster } from "../model/users.ts";
import { Reader, storageKey } from "../registry/reader.ts";
import type { Call } from "./call.ts";

/**
 * A right that was granted within a namespace does not reach an earlier or a later one of the same name, which may
 * have another tenant. Throws a 410 if the namespace is newer than the revision, unless the right is cluster-wide.
 */
export async function checkSameNamespace(call: Call, revision: number | undefined): Promise<void> {
  const { user, verb, kind, group, plural, name } = call;
  const namespace = kind.resource === Namespace.resource ? name : call.namespace;
  const { store, catalog } = call.services;
  if (revision === undefined || !namespace || isMaster(user)) return;
  const key = storageKey(Namespace, namespace);
  if ((await store.read(creationQuery(key, revision, Number.MAX_SAFE_INTEGER))).atMost === undefined) return;
  const everywhere = resourceRequest(verb, { group, plural, name });
  if ((await decide(new Reader(store, catalog), user, everywhere)).allowed) return;
  throw expired(`too old resource version: ${revision}, which is from before the namespace ${namespace} was made`);
}
