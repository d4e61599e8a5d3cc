import { Node } from "../../kinds/core/node.ts";
import { Secret } from "../../kinds/core/secret.ts";
import { ServiceAccount } from "../../kinds/core/service-account.ts";
import type { KindRef } from "../../kinds/kind.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import type { Identified, User } from "../../model/object.ts";
import { accountGroups, accountUsername, authenticatedGroup } from "../../model/users.ts";
import { type Reader, ref, storageKey } from "../../registry/reader.ts";
import type { Grounds } from "../decision.ts";
import type { Claims, Named, Signer } from "./signer.ts";

/** How long a token outlives the time at which its account or its bound object was due to be deleted. */
const deletionLeewayMs = 60_000;

/** Machines that serve one cluster differ a little in their clocks. */
const clockSkewMs = 60_000;

const forever = Number.POSITIVE_INFINITY;

export function named({ metadata: { name, uid } }: Identified): Named {
  return { name, uid };
}

export function claimsFor(
  signer: Signer,
  account: Identified,
  bound: Partial<Claims["kubernetes.io"]>,
  nowMs: number,
): Claims {
  const { namespace = "", name } = account.metadata;
  const now = Math.floor(nowMs / 1000);
  return {
    iss: signer.issuer,
    sub: accountUsername(namespace, name),
    aud: signer.apiAudiences,
    iat: now,
    nbf: now,
    "kubernetes.io": { namespace, serviceaccount: named(account), ...bound },
  };
}

/** A token without expiry, which is good for as long as the Secret holds it. */
export function tokenForSecret(
  signer: Signer,
  account: Identified,
  secret: Identified,
  nowMs: number,
): Promise<string> {
  return signer.sign(claimsFor(signer, account, { secret: named(secret) }, nowMs));
}

/** Says why a token with these claims is not good at this time, if it is not. */
export function untimelinessOf(claims: Claims, nowMs: number): string | undefined {
  if (claims.exp !== undefined && claims.exp * 1000 <= nowMs) return "service account token has expired";
  return claims.nbf * 1000 > nowMs + clockSkewMs ? "service account token is not valid yet" : undefined;
}

/** Until when the objects that a token is bound to keep it good, and which they are. Its reads travel in one batch. */
export async function standingOf(
  read: Reader,
  token: string,
  claims: Claims,
): Promise<{ untilMs: number; grounds: Grounds }> {
  const { namespace, serviceaccount, pod, secret, node } = claims["kubernetes.io"];
  const grounds: Grounds = [];

  async function standsUntil(kind: KindRef, wanted: Named | undefined): Promise<number> {
    if (!wanted) return forever;
    const key = storageKey(kind, ref(kind.namespaced ? namespace : "", wanted.name));
    grounds.push(key);
    const found = await read.summaryAt(key);
    if (!found || found.metadata.uid !== wanted.uid) return 0;
    const { deletionTimestamp } = found.metadata;
    return deletionTimestamp ? Date.parse(deletionTimestamp) + deletionLeewayMs : forever;
  }
  async function keptUntil(): Promise<number> {
    const holder = secret && (await read.get(Secret, ref(namespace, secret.name)));
    return holder?.data?.token === btoa(token) && !holder.metadata.deletionTimestamp ? forever : 0;
  }

  const ends = await Promise.all([
    standsUntil(ServiceAccount, serviceaccount),
    standsUntil(Secret, secret),
    // A pod's token names its node for information only.
    pod ? standsUntil(Pod, pod) : standsUntil(Node, node),
    claims.exp === undefined ? keptUntil() : claims.exp * 1000,
  ]);
  return { untilMs: Math.min(...ends), grounds };
}

export function userOfClaims(claims: Claims): User {
  const { namespace, serviceaccount, pod, node } = claims["kubernetes.io"];
  const details = Object.entries({
    "credential-id": claims.jti && `JTI=${claims.jti}`,
    "pod-name": pod?.name,
    "pod-uid": pod?.uid,
    "node-name": node?.name,
    "node-uid": node?.uid,
  }).flatMap(([key, value]) => (value ? [[`authentication.kubernetes.io/${key}`, [value]]] : []));
  return {
    username: claims.sub,
    uid: serviceaccount.uid,
    groups: [...accountGroups(namespace), authenticatedGroup],
    extra: details.length > 0 ? Object.fromEntries(details) : undefined,
  };
}
