import { type BodyCodec, plainBodies } from "../../db/body-codec.ts";
import { Secret } from "../kinds/core/secret.ts";
import { decodedBytes, encoded } from "../model/encodings.ts";
import { Reader } from "../registry/reader.ts";
import type { Services } from "../registry/services.ts";
import { decrypt, deriveKey, encrypt } from "./cryptography.ts";
import type { Keyring, RingKey } from "./keyring.ts";

/** An encrypted body is this character, the key's id, and then the nonce and the ciphertext in base64url. */
const format = "x";
const keyIdBytes = 6;

const derived = new WeakMap<RingKey, { secret: Uint8Array; header: string }>();

function derivedFrom(key: RingKey): { secret: Uint8Array; header: string } {
  const found = derived.get(key) ?? {
    secret: deriveKey(key.secret, "secrets"),
    header: format + encoded(deriveKey(key.secret, "secrets key id").subarray(0, keyIdBytes), "base64url"),
  };
  derived.set(key, found);
  return found;
}

/** What every body starts with that this key has encrypted. */
export function headerOf(key: RingKey): string {
  return derivedFrom(key).header;
}

export function isEncrypted(body: string): boolean {
  return body[0] === format;
}

/** Encrypts Secrets. The storage key is authenticated too, so a body cannot be read under another name. */
export function encryptedSecrets(keyring: Keyring): BodyCodec {
  return {
    encode(key, json) {
      if (!key.startsWith(`${Secret.resource}/`)) return plainBodies.encode(key, json);
      const { secret, header } = derivedFrom(keyring.inUse);
      return header + encoded(encrypt(secret, key, json), "base64url");
    },
    decode(key, body) {
      if (!isEncrypted(body)) return plainBodies.decode(key, body);
      const used = keyring.keys.find((each) => body.startsWith(headerOf(each)));
      if (!used) {
        // This can fail a start, before anyone is authenticated, so it names no Secret.
        throw new Error(
          "the stored Secrets were encrypted with another cluster key: put back the one that they were made with",
        );
      }
      const { secret, header } = derivedFrom(used);
      try {
        return decrypt(secret, key, decodedBytes(body.slice(header.length), "base64url"));
      } catch {
        throw new Error(`${key} cannot be decrypted: its row is damaged, or was changed outside the API`);
      }
    },
  };
}

/** Throws if the stored Secrets belong to another key, before any is written under the wrong one. */
export async function checkClusterKey({ store, catalog }: Services): Promise<void> {
  await new Reader(store, catalog).list(Secret, { limit: 1 });
}
