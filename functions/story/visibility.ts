import { creationQuery } from "../../db/log-queries.ts";
import type { Store } from "../../db/store.ts";
import { decide } from "../access/authorize.ts";
import { resourceRequest } from "../access/rbac/matching.ts";
import { Namespace } from "../kinds/core/namespace.ts";
import { addressOf, objectKey } from "../model/keys.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo } from "../model/request-info.ts";
import type { Change } from "../model/stored.ts";
import type { Reader } from "../registry/reader.ts";

export type MaySee = (change: Pick<Change, "key" | "revision">) => Promise<boolean>;

/** The namespace whose rights reach an object. A Namespace is within itself. */
function scopeOf(key: string): string {
  const { resource, namespace, name } = addressOf(key);
  return resource === Namespace.resource ? name : namespace;
}

/** It needs no kind, since the definition of a custom one may be gone. */
export function requestToGet(key: string, namespace = scopeOf(key)): RequestInfo {
  const { resource, name } = addressOf(key);
  const [plural, ...group] = resource.split(".");
  return resourceRequest("get", { plural, name, group: group.join("."), namespace });
}

/** A right within a namespace does not reach an earlier one of that name, which may have had another tenant. */
export function visibilityFor(store: Store, read: Reader, user: User): MaySee {
  const creations = new Map<string, Promise<number | undefined>>();
  function creationOf(namespace: string): Promise<number | undefined> {
    const key = objectKey(Namespace.resource, undefined, namespace);
    const creation =
      creations.get(key) ?? store.read(creationQuery(key, 0, Number.MAX_SAFE_INTEGER)).then(({ atMost }) => atMost);
    creations.set(key, creation);
    return creation;
  }
  return async ({ key, revision }) => {
    const namespace = scopeOf(key);
    const isEarlier = namespace && revision < ((await creationOf(namespace)) ?? 0);
    return (await decide(read, user, requestToGet(key, isEarlier ? "" : namespace))).allowed;
  };
}
