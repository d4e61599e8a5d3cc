import { fewGrantsOf } from "../access/rbac/grants.ts";
import { isBuiltInVersion } from "../kinds/apiregistration/api-service.ts";
import { CustomResourceDefinition } from "../kinds/custom/definition.ts";
import { qualified } from "../model/errors.ts";
import { own } from "../model/json.ts";
import { objectKey } from "../model/keys.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo } from "../model/request-info.ts";
import { isMaster, nodeNameOf } from "../model/users.ts";
import type { Operation } from "../registry/pipeline.ts";
import { remoteApi } from "../registry/reach/aggregator.ts";
import type { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";

/** A patch may be an apply, which may create. */
const operations: Record<string, Operation["verb"]> = {
  create: "create",
  update: "update",
  patch: "apply",
  delete: "delete",
};

function readsOfHandler(read: Reader, { catalog, pipeline }: Services, { verb, resource }: RequestInfo): unknown[] {
  if (!resource) return [];
  const { group, version, plural, namespace, name, subresource } = resource;
  const apiVersion = group ? `${group}/${version}` : version;
  const kind = catalog.builtInAt(apiVersion, plural);
  const stored = kind?.resource ?? qualified(plural, group);
  const writing = own(operations, verb);
  if (kind && writing) pipeline.readAhead(read, { kind, namespace }, { verb: writing, subresource });
  return [
    !isBuiltInVersion(apiVersion) && remoteApi(read, apiVersion),
    !kind && read.summary(CustomResourceDefinition, stored),
    name &&
      (writing || verb === "get") &&
      read.current(objectKey(stored, kind?.namespaced === false ? "" : namespace, name)),
    writing && read.head(),
  ];
}

/** Starts the reads that decide on a request together with those that it begins with. Nothing is done with their answers here. */
export function readEarly(read: Reader, services: Services, user: User, info: RequestInfo): void {
  // Their rights mostly take no read, so there is none to travel with.
  if (isMaster(user) || nodeNameOf(user)) return;
  const namespace = info.resource?.namespace ?? "";
  void Promise.allSettled([fewGrantsOf(read, user, namespace), ...readsOfHandler(read, services, info)]);
}
