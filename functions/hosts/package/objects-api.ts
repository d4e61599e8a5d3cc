import { type WhyReply, whyPath } from "../../model/history-replies.ts";
import type { KubeObject } from "../../model/object.ts";
import { type ApiClient, unlessMissing } from "../api-client.ts";
import type { BuiltIn } from "./built-in-types.ts";
import type { ObjectsApi } from "./cluster-types.ts";
import { builtInKind } from "./reconciler.ts";
import type { Kind } from "./reconciler-types.ts";

type Given = Kind | keyof BuiltIn;

function kindOf(given: Given): Kind {
  if (typeof given === "string") return builtInKind(given);
  if (!given?.resource) throw new Error('a kind is a name such as "Pod", or what customKind returns');
  return given;
}

function addressOf({ namespaced, kind }: Kind, key: string): { namespace: string; name: string } {
  const [name, namespace, ...rest] = String(key).split("/").reverse();
  if (!key || !name || /^\.\.?$/.test(name) || rest.length > 0 || (namespace !== undefined && !namespaced)) {
    throw new Error(
      `a ${kind}'s key is ${namespaced ? "NAMESPACE/NAME or NAME" : "its name"}, not ${JSON.stringify(key)}`,
    );
  }
  return { namespace: namespace ?? "default", name };
}

function collectionPath({ group, apiVersion, plural, namespaced }: Kind, namespace: string | undefined): string {
  const scope = namespaced && namespace ? `/namespaces/${encodeURIComponent(namespace)}` : "";
  return `/${group ? "apis" : "api"}/${apiVersion}${scope}/${plural}`;
}

function objectPath(given: Given, key: string): string {
  const kind = kindOf(given);
  const { namespace, name } = addressOf(kind, key);
  return `${collectionPath(kind, namespace)}/${encodeURIComponent(name)}`;
}

/** A cluster's typed methods. `client` throws once the cluster is closed. */
export function objectsApi(client: () => ApiClient): ObjectsApi {
  return {
    get: async (kind, key) => client().request<never>("GET", objectPath(kind, key)).catch(unlessMissing),

    async list(given, options = {}) {
      const kind = kindOf(given);
      const { labels = {}, owner, namespace = owner?.metadata.namespace } = options;
      const labelSelector = Object.entries(labels).map(([name, value]) => `${name}=${value}`);
      const path = `${collectionPath(kind, namespace)}?${new URLSearchParams({ labelSelector: labelSelector.join() })}`;
      const list = await client().request<{ items: object[] }>("GET", path);
      // The items of a built-in kind do not name it.
      const items = list.items.map((item) => ({ apiVersion: kind.apiVersion, kind: kind.kind, ...item }) as KubeObject);
      const isOwned = ({ metadata }: KubeObject): boolean =>
        Boolean(metadata.ownerReferences?.some(({ uid }) => uid === owner?.metadata.uid));
      return ("owner" in options ? items.filter(isOwned) : items) as never;
    },

    async patch(kind, key, patch) {
      const path = objectPath(kind, key);
      const send = (to: string, body: object): Promise<never> =>
        client().request("PATCH", `${to}?fieldValidation=Strict`, body, "application/merge-patch+json");
      const patched = await send(path, patch);
      const { status } = patch as Partial<KubeObject>;
      // A kind without that subresource has taken its status with the rest.
      return (status !== undefined && (await send(`${path}/status`, { status }).catch(unlessMissing))) || patched;
    },

    async delete(kind, key, options = {}) {
      await client().request("DELETE", objectPath(kind, key), options);
    },

    async why(given, key, options = {}) {
      const kind = kindOf(given);
      const query = new URLSearchParams({ type: kind.resource, ...addressOf(kind, key) });
      if (options.field !== undefined) query.set("field", options.field);
      const reply = await client().request<WhyReply>("GET", `${whyPath}?${query}`);
      return (await import("../history/words.ts")).whyText(reply);
    },
  };
}
