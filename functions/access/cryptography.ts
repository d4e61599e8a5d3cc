// biome-ignore lint/style/noRestrictedImports: Both hosts have this module, and Web Crypto only answers with promises.
import { createCipheriv, createDecipheriv, createHash, createHmac, hkdfSync, timingSafeEqual } from "node:crypto";
import { hchacha } from "@noble/ciphers/chacha";
import { decodedBytes } from "../model/encodings.ts";

export function sha256Hex(text: string): string {
  return createHash("sha256").update(text).digest("hex");
}

export function hmacSha256(key: Uint8Array, text: string): Uint8Array {
  return createHmac("sha256", key).update(text).digest();
}

/** Stored data depends on these names: never change them. */
type Purpose = "secrets" | "secrets key id" | "account tokens" | "caller tokens" | "page tokens";

/** 32 bytes for one purpose, by HKDF. */
export function deriveKey(clusterKey: string, purpose: Purpose): Uint8Array {
  if (!/^[\w-]{43}$/.test(clusterKey)) throw new Error("the cluster key must be 32 bytes in base64url (43 characters)");
  return new Uint8Array(hkdfSync("sha256", decodedBytes(clusterKey, "base64url"), "", `rowplane ${purpose}`, 32));
}

/** The time that this takes tells nothing of the bytes. */
export function areSameBytes(one: Uint8Array, other: Uint8Array): boolean {
  return one.length === other.length && timingSafeEqual(one, other);
}

const nonceBytes = 24;
const tagBytes = 16;
const utf8 = new TextEncoder();
const wordsOf = (bytes: Uint8Array): Uint32Array => new Uint32Array(new Uint8Array(bytes).buffer);
const chachaConstant = wordsOf(utf8.encode("expand 32-byte k"));

/**
 * XChaCha20-Poly1305 is ChaCha20-Poly1305 under a key that follows from the nonce's first 16 bytes. The platforms have
 * only the latter, so that one step runs in JavaScript.
 */
function cipherArguments(key: Uint8Array, nonce: Uint8Array) {
  const subkey = new Uint32Array(8);
  hchacha(chachaConstant, wordsOf(key), wordsOf(nonce.subarray(0, 16)), subkey);
  const shortNonce = new Uint8Array(12);
  shortNonce.set(nonce.subarray(16), 4);
  return ["chacha20-poly1305", new Uint8Array(subkey.buffer), shortNonce, { authTagLength: tagBytes }] as const;
}

/** A random nonce, the ciphertext and the tag. `context` is authenticated, and not included. */
export function encrypt(key: Uint8Array, context: string, text: string): Uint8Array {
  const nonce = crypto.getRandomValues(new Uint8Array(nonceBytes));
  const plain = utf8.encode(text);
  const cipher = createCipheriv(...cipherArguments(key, nonce));
  cipher.setAAD(utf8.encode(context), { plaintextLength: plain.length });
  const sealed = new Uint8Array(nonceBytes + plain.length + tagBytes);
  sealed.set(nonce);
  sealed.set(cipher.update(plain), nonceBytes);
  cipher.final();
  sealed.set(cipher.getAuthTag(), nonceBytes + plain.length);
  return sealed;
}

/** Throws unless `encrypt` made these bytes with this key and context. */
export function decrypt(key: Uint8Array, context: string, sealed: Uint8Array): string {
  const ciphertext = sealed.subarray(nonceBytes, -tagBytes);
  const decipher = createDecipheriv(...cipherArguments(key, sealed.subarray(0, nonceBytes)));
  decipher.setAAD(utf8.encode(context), { plaintextLength: ciphertext.length });
  decipher.setAuthTag(sealed.subarray(-tagBytes));
  const plain = decipher.update(ciphertext);
  decipher.final();
  return plain.toString();
}
