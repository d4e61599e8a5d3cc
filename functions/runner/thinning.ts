// What becomes of changes that leave the watch window for the story.
import { type Query, type Statement, together } from "../../db/driver.ts";
import { changesAtQuery } from "../../db/log-queries.ts";
import { dropChanges, type LogEntry, replacePrevious } from "../../db/pruning.ts";
import type { Store } from "../../db/store.ts";
import { Secret } from "../kinds/core/secret.ts";
import { secretForStory } from "../kinds/core/secret-values.ts";
import { addressOf, isFleeting } from "../model/keys.ts";
import type { KubeObject } from "../model/object.ts";
import { serializeBody } from "../model/stored.ts";

/** About what a row and its index entry take, beside the key and the body. */
const rowBytes = 150;
/** Each Secret takes two statements, and is loaded with its next revision, which may be far larger. */
export const mostSecretsToThin = 20;

export function storyBytesOf({ key, bytes }: Pick<LogEntry, "key" | "bytes">): number {
  return rowBytes + 2 * key.length + bytes;
}

export function holdsSecret({ key, bytes }: LogEntry): boolean {
  return bytes > 0 && key.startsWith(`${Secret.resource}/`);
}

/** A Secret that cannot be decrypted must not stop the pruning. Only its name stays. */
function keptSecretQuery({ codec }: Store, { key, revision }: LogEntry): Query<object> {
  const { statements, decode } = changesAtQuery(codec, [revision]);
  const { namespace, name } = addressOf(key);
  return {
    statements,
    decode(results) {
      try {
        const [change] = decode(results);
        return secretForStory(change?.before?.object as Secret, change?.after?.object as Secret | undefined);
      } catch {
        return { kind: Secret.kind, apiVersion: Secret.apiVersion, metadata: { name, namespace } };
      }
    },
  };
}

/** Deletes the rows of Leases and Events, and takes the values out of Secrets. Yields the size of what stays. */
export async function thin(store: Store, entries: LogEntry[]): Promise<{ statements: Statement[]; bytes: number }> {
  const statements = dropChanges(entries.filter(({ key }) => isFleeting(key)).map(({ revision }) => revision));
  let bytes = 0;
  for (const entry of entries) if (!isFleeting(entry.key) && !holdsSecret(entry)) bytes += storyBytesOf(entry);
  const secrets = entries.filter(holdsSecret);
  const queries = secrets.map((entry) => keptSecretQuery(store, entry));
  const kept = secrets.length > 0 ? await store.read(together(...queries)) : [];
  for (const [at, { key, revision }] of secrets.entries()) {
    const body = store.codec.encode(key, serializeBody(kept[at] as KubeObject));
    statements.push(replacePrevious(revision, body));
    bytes += storyBytesOf({ key, bytes: body.length });
  }
  return { statements, bytes };
}
