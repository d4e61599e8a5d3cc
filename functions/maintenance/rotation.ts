// The cluster's part in replacing its key. `hosts/rotation.ts` has the order of the steps.
import { checkOpen } from "../../db/format.ts";
import { cursorsQuery } from "../../db/progress.ts";
import { type BodyPlace, type BodyTable, replaceBody, storedBodiesQuery } from "../../db/recoding.ts";
import { headerOf, isEncrypted } from "../access/encryption.ts";
import { type Keyring, parseKeys } from "../access/keyring.ts";
import { Secret } from "../kinds/core/secret.ts";
import { StatusError } from "../model/errors.ts";
import { keyRange } from "../model/keys.ts";
import { reviewTokenSecrets } from "../reconcilers/identity/token-secrets.ts";
import type { Services } from "../registry/services.ts";
import { keyDigestOf } from "./restore.ts";
import { announce } from "./revisions.ts";

export interface Recoded {
  recoded: number;
  /** The Secrets with a body that no key can read. It stays as it is. */
  unreadable: string[];
  /** Where to go on; absent at the end of the table. */
  next?: BodyPlace;
}

/** Over a hundred keys. A guest's are written to its root, and each may be tried on a token. */
const longestKeys = 8192;

/** Each step names the keys that it expects by their digest, and may be repeated. */
export class Rotation {
  readonly #services: Services;
  readonly #keyring: Keyring;
  readonly #save: ((clusterKey: string) => unknown) | undefined;

  constructor(services: Services, keyring: Keyring, save?: (clusterKey: string) => unknown) {
    this.#services = services;
    this.#keyring = keyring;
    this.#save = save;
  }

  /** The keys are on disk before anything is written with them. */
  async install(replaced: string, clusterKey: string): Promise<void> {
    checkOpen(await this.#services.store.read(cursorsQuery()));
    if (!this.#save) {
      const why =
        "this cluster cannot store a key by itself: for a Worker, give rowplane rotate its folder with --data";
      throw new StatusError(409, "Conflict", why);
    }
    if (clusterKey === this.#keyring.text) return;
    this.#expect(replaced);
    if (clusterKey.length > longestKeys) {
      throw new StatusError(400, "BadRequest", "there are too many keys: wait until the earlier ones have retired");
    }
    const keys = parseKeys(clusterKey);
    const isSound = keys.every(({ secret }) => /^[\w-]{43}$/.test(secret));
    if (!isSound || !keys.some(({ secret }) => secret === this.#keyring.inUse.secret)) {
      throw new StatusError(400, "BadRequest", "the new keys must be well-formed, and include the one in use");
    }
    await this.#save(clusterKey);
    this.#keyring.replace(clusterKey);
  }

  /** Encrypts one slice of the Secrets' bodies with the key in use. No watcher notices. */
  async recode(keyDigest: string, table: BodyTable, after?: BodyPlace): Promise<Recoded> {
    const { store } = this.#services;
    const range = keyRange(Secret.resource);
    const start = after && after.key > range.after ? after : { key: range.after, revision: 0 };
    const rows = await store.read(storedBodiesQuery(table, start, range.before));
    this.#expect(keyDigest);
    const header = headerOf(this.#keyring.inUse);
    const unreadable: string[] = [];
    const statements = rows.flatMap(({ body, ...place }) => {
      if (!body || !isEncrypted(body) || body.startsWith(header)) return [];
      try {
        return replaceBody(table, place, body, store.codec.encode(place.key, store.codec.decode(place.key, body)));
      } catch {
        unreadable.push(place.key);
        return [];
      }
    });
    if (statements.length > 0) await store.maintain(statements);
    const last = rows.at(-1);
    return { recoded: statements.length, unreadable, next: last && { key: last.key, revision: last.revision } };
  }

  /** Has the tokens in Secrets looked at, now that their key has an end. */
  async announce(keyDigest: string): Promise<void> {
    this.#expect(keyDigest);
    await reviewTokenSecrets(this.#services);
    await announce(this.#services, "KeyRotated", "The cluster key was replaced");
  }

  #expect(keyDigest: string): void {
    if (keyDigest === keyDigestOf(this.#keyring.text)) return;
    throw new StatusError(
      409,
      "Conflict",
      "the cluster has other keys than expected: let any other rotation end, and run this again",
    );
  }
}
