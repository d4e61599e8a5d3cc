import { creationQuery } from "../../db/log-queries.ts";
import { decide } from "../access/authorize.ts";
import { grantsOf, rulesOf } from "../access/rbac/grants.ts";
import { resourceRequest } from "../access/rbac/matching.ts";
import { Namespace } from "../kinds/core/namespace.ts";
import { Secret } from "../kinds/core/secret.ts";
import { addressOf, objectKey } from "../model/keys.ts";
import type { User } from "../model/object.ts";
import type { RequestInfo } from "../model/request-info.ts";
import type { Change } from "../model/stored.ts";
import { isMaster, nodeNameOf } from "../model/users.ts";
import type { Reader } from "../registry/reader.ts";
import type { Share } from "../registry/shares.ts";

type Place = Pick<Change, "key" | "revision">;

export type MaySee = (change: Place) => Promise<boolean>;

/** The namespace whose rights reach an object. A Namespace is within itself. */
export function scopeOf(key: string): string {
  const { resource, namespace, name } = addressOf(key);
  return resource === Namespace.resource ? name : namespace;
}

/** It needs no kind, since the definition of a custom one may be gone. */
export function requestToGet(key: string, namespace = scopeOf(key)): RequestInfo {
  const { resource, name } = addressOf(key);
  const [plural, ...group] = resource.split(".");
  return resourceRequest("get", { plural, name, group: group.join("."), namespace });
}

/** How many decisions one request makes about many objects. A page that needs more ends early. */
const mostDecisions = 600;
/** Each may read a namespace's bindings and go through their rules. */
const decisionsPerTurn = 30;

/** What one user may get. A right within a namespace does not reach an earlier one of that name, which may have had another tenant. */
export class Sight {
  readonly user: User;
  readonly #read: Reader;
  readonly #share: Share | undefined;
  readonly #decisions = new Map<string, Promise<boolean>>();

  /** `read` must remember its results. */
  constructor(read: Reader, user: User, share?: Share) {
    this.#read = read;
    this.user = user;
    this.#share = share;
  }

  readonly maySee: MaySee = async ({ key, revision }) => {
    if (isMaster(this.user)) return true;
    if (await this.#allows(key, "")) return true;
    const namespace = scopeOf(key);
    if (!namespace || !(await this.#allows(key, namespace))) return false;
    const namespaceKey = objectKey(Namespace.resource, undefined, namespace);
    const creation = () => creationQuery(namespaceKey, 0, Number.MAX_SAFE_INTEGER);
    return revision >= ((await this.#read.query(`creation ${namespaceKey}`, creation)).atMost ?? 0);
  };

  /** For what the user has not named. People grant `get` on Secrets and rely on their names being unknown. */
  readonly mayFind: MaySee = async (place) => {
    const { resource, namespace } = addressOf(place.key);
    if (resource !== Secret.resource) return this.maySee(place);
    const request = resourceRequest("list", { plural: Secret.plural, namespace });
    return (await this.#decide(`list ${namespace}`, () => request)) && this.maySee(place);
  };

  /** For an answer about the object that the user has named, which may lead to others. */
  about(key: string | undefined): MaySee {
    return (place) => (place.key === key ? this.maySee(place) : this.mayFind(place));
  }

  /** The visible ones among the first that it has `judged`, which are all unless that took too many decisions. */
  async among<Each extends Place>(
    all: Each[],
    isVisible: MaySee = this.mayFind,
  ): Promise<{ visible: Each[]; judged: number }> {
    if (isMaster(this.user)) return { visible: all, judged: all.length };
    const visible: Each[] = [];
    let judged = 0;
    while (judged < all.length && this.#decisions.size < mostDecisions) {
      const keys = new Set<string>();
      let end = judged;
      for (; end < all.length && keys.size < decisionsPerTurn; end++) keys.add((all[end] as Each).key);
      const [slice, before] = [all.slice(judged, end), this.#decisions.size];
      const verdicts = await Promise.all(slice.map(isVisible));
      for (const [at, each] of slice.entries()) if (verdicts[at]) visible.push(each);
      judged = end;
      if (this.#decisions.size > before) await this.#share?.turn();
    }
    return { visible, judged };
  }

  /** Most rights cover a whole resource, so one decision serves all of its objects. */
  async #allows(key: string, namespace: string): Promise<boolean> {
    const { resource } = addressOf(key);
    const isNode = nodeNameOf(this.user) !== undefined;
    if (!isNode && (await this.#mayGet(objectKey(resource, "", ""), namespace))) return true;
    return (
      (isNode || (await this.#once(`names ${namespace}`, () => this.#hasRightsByName(namespace)))) &&
      this.#mayGet(key, namespace)
    );
  }

  #mayGet(key: string, namespace: string): Promise<boolean> {
    return this.#decide(`get ${namespace} ${key}`, () => requestToGet(key, namespace));
  }

  #decide(id: string, request: () => RequestInfo): Promise<boolean> {
    return this.#once(id, async () => (await decide(this.#read, this.user, request())).allowed);
  }

  async #hasRightsByName(namespace: string): Promise<boolean> {
    const { grants } = await grantsOf(this.#read, this.user, namespace);
    return grants.some((grant) => rulesOf(grant).some(({ resourceNames }) => resourceNames?.length));
  }

  #once(id: string, ask: () => Promise<boolean>): Promise<boolean> {
    const answer = this.#decisions.get(id) ?? ask();
    this.#decisions.set(id, answer);
    return answer;
  }
}
