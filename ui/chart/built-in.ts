import type { Track } from "../data/story.ts";

/** Keys of what a cluster makes for itself, for when its creation is not loaded. */
const builtInKeys = new RegExp(
  `^(${[
    String.raw`(cluster)?role(binding)?s\.rbac[^/]*/[^/]*/(system:.*|rowplane:.*|admin|edit|view|cluster-admin)`,
    String.raw`configmaps/[^/]*/kube-root-ca\.crt`,
    "[^/]*/kube-system/extension-apiserver-authentication(-reader)?",
    "serviceaccounts/[^/]*/default",
    "namespaces//(default|kube-system|kube-public|kube-node-lease)",
    "(service|endpoint|ipaddress)[^/]*/(default)?/kubernetes",
    "priorityclasses[^/]*//system-.*",
    "storageclasses[^/]*//simulated",
  ].join("|")})$`,
);

/** An object that every cluster has, and that no user has touched. Nodes are always worth seeing. */
export function isBuiltIn({ key, kind, writes }: Track): boolean {
  const isOwn = kind !== "Node" && (writes[0]?.author.actor === "system:apiserver" || builtInKeys.test(key));
  return isOwn && !writes.some(({ author }) => author.isUser);
}
