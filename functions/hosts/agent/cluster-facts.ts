import { dnsService } from "../../features/addons/dns.ts";
import { podRanges } from "../../kinds/node/facts.ts";
import type { Cidr } from "../../model/ip.ts";
import { parseJson } from "../../model/json.ts";
import { defaultRanges } from "../../model/settings.ts";
import { authenticationMapName, clientAuthoritiesKey } from "../../reconcilers/identity/authentication-map.ts";
import { recordIn, recordNamespace } from "../../registry/cluster-record.ts";
import type { ConfigMap, Namespace, Service } from "../../schema/generated/core-v1.ts";
import { type ApiClient, refusalOf, unlessMissing } from "../api-client.ts";

/** What a node is set up from, of all that is chosen on the control plane. */
export interface ClusterFacts {
  podRanges: Cidr[];
  /** Those of the Service `kube-dns`, whoever installed it. */
  dnsAddresses: string[];
  /**
   * The PEM of those whose client certificates the cluster accepts. The authority in a kubeconfig would not do: behind a
   * proxy it may be a public one, which signs for anybody.
   */
  clientAuthorities?: string;
}

export const factsEveryMs = 600_000;
const answerLimitMs = 60_000;

/** A read that ends even if its connection falls silent. */
export async function getJson<Reply>(client: ApiClient, path: string): Promise<Reply> {
  const response = await client.fetch(path, { signal: AbortSignal.timeout(answerLimitMs) });
  if (!response.ok) throw await refusalOf(response);
  return parseJson(await response.text()) as Reply;
}

export async function readClusterFacts(client: ApiClient): Promise<ClusterFacts> {
  const base = `/api/v1/namespaces/${recordNamespace}`;
  const [namespace, dns, authentication] = await Promise.all([
    getJson<Namespace>(client, base),
    getJson<Service>(client, `${base}/services/${dnsService}`).catch(unlessMissing),
    getJson<ConfigMap>(client, `${base}/configmaps/${authenticationMapName}`).catch(unlessMissing),
  ]);
  return {
    podRanges: podRanges(recordIn(namespace).podCidr ?? defaultRanges.podCidr),
    dnsAddresses: dns?.spec.clusterIPs?.filter((address) => address !== "None") ?? [],
    clientAuthorities: authentication?.data?.[clientAuthoritiesKey],
  };
}
