import { Token } from "../../kinds/rowplane/token.ts";
import { encoded } from "../../model/encodings.ts";
import { isDeleting, type User } from "../../model/object.ts";
import { authenticatedGroup } from "../../model/users.ts";
import { type Reader, storageKey } from "../../registry/reader.ts";
import { sha256Hex } from "../cryptography.ts";
import type { Grounds } from "../decision.ts";

/** A stored token reads `rowplane_NAME_SECRET`. The name finds its object, which holds the hash of the whole. */
const storedTokenPattern = /^rowplane_([a-z0-9.-]{1,253})_[0-9a-f]{64}$/;

export function newStoredToken(name: string): string {
  return `rowplane_${name}_${encoded(crypto.getRandomValues(new Uint8Array(32)), "hex")}`;
}

export function isStoredToken(token: string): boolean {
  return storedTokenPattern.test(token);
}

/** Enough to tell whether a token still works, and no credential. */
export interface TokenDigest {
  name: string;
  sha256: string;
}

export function digestOf(token: string): TokenDigest {
  return { name: storedTokenPattern.exec(token)?.[1] ?? "", sha256: sha256Hex(token) };
}

export async function holderOf(
  read: Reader,
  { name, sha256 }: TokenDigest,
  nowMs: number,
): Promise<{ user: User; expiresMs?: number; grounds: Grounds } | undefined> {
  const found = await read.summary(Token, name);
  // Comparing digests leaks nothing through timing. A token is too random to need a slow hash.
  if (!found || isDeleting(found) || found.facts.sha256 !== sha256) return undefined;
  const { user, groups = [], expirationTimestamp } = found.facts;
  const expiresMs = expirationTimestamp ? Date.parse(expirationTimestamp) : undefined;
  if (expiresMs !== undefined && expiresMs <= nowMs) return undefined;
  const holder = { username: user, groups: [...new Set([...groups, authenticatedGroup])] };
  return { user: holder, expiresMs, grounds: [storageKey(Token, name)] };
}
