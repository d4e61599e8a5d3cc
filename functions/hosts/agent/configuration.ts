// What the kubelet and kube-proxy are started with.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { parse } from "yaml";
import { formatCidr } from "../../model/ip.ts";
import { isRecord, type JsonRecord } from "../../model/json.ts";
import { messageOf } from "../../model/logger.ts";
import { mergePatch } from "../../schema/patch/merge-patch.ts";
import type { ClusterFacts } from "./cluster-facts.ts";
import { kubeconfigsOf } from "./credentials.ts";
import type { Machine } from "./machine.ts";
import type { AgentOptions } from "./options.ts";
import type { Runtime } from "./runtime.ts";

export type KubeletSettings = JsonRecord;

/** All that a node's programs are set up from. */
export interface Setup {
  nodeName: string;
  options: AgentOptions;
  /** The user's, which win. */
  settings: KubeletSettings;
  runtime: Runtime;
  machine: Pick<Machine, "has">;
}

/** A program's flags, and the files that they name, by path. */
export interface Launch {
  args: string[];
  files: Record<string, string>;
}

/** Slower than a kubelet's defaults, since on Cloudflare each write is billed. */
export const kubeletRhythm = {
  // A kubelet renews its Lease four times in this span. It can miss one renewal, and its node is still not taken for silent.
  nodeLeaseDurationSeconds: 80,
  // A status that has changed is reported at once.
  nodeStatusReportFrequency: "20m",
};

export function readKubeletSettings(path: string | undefined): KubeletSettings {
  try {
    const settings = path ? (parse(readFileSync(path, "utf8"), { version: "1.1" }) ?? {}) : {};
    if (!isRecord(settings)) throw new Error("it must hold fields of a KubeletConfiguration");
    return settings;
  } catch (error) {
    throw new Error(`cannot use --kubelet-config ${path}: ${messageOf(error)}`);
  }
}

/** As in Go's programs, the last one counts. */
export function flagValue(args: string[], name: string): string | undefined {
  return args.findLast((arg) => arg.startsWith(`--${name}=`))?.slice(name.length + 3);
}

/** Under systemd-resolved, /etc/resolv.conf names a loopback address, which in a pod is the pod's own. */
function resolverFile(machine: Setup["machine"]): string {
  return ["/run/systemd/resolve/resolv.conf", "/etc/resolv.conf"].find((path) => machine.has(path)) ?? "";
}

export function kubeletLaunch({ nodeName, options, settings, runtime, machine }: Setup, cluster: ClusterFacts): Launch {
  const [configPath, authorityPath] = [join(options.data, "kubelet.json"), join(options.data, "client-ca.crt")];
  const { clientAuthorities, dnsAddresses } = cluster;
  const defaults = {
    apiVersion: "kubelet.config.k8s.io/v1beta1",
    kind: "KubeletConfiguration",
    authentication: {
      anonymous: { enabled: false },
      webhook: { enabled: true },
      x509: clientAuthorities ? { clientCAFile: authorityPath } : {},
    },
    authorization: { mode: "Webhook" },
    readOnlyPort: 0,
    ...kubeletRhythm,
    containerRuntimeEndpoint: `unix://${options.runtimeSocket}`,
    cgroupDriver: runtime.cgroupDriver,
    // Pods get no swap either way, so the machine may keep its own.
    failSwapOn: false,
    hairpinMode: "hairpin-veth",
    resolvConf: resolverFile(machine),
    clusterDomain: "cluster.local",
    clusterDNS: dnsAddresses,
  };
  const args = [
    `--config=${configPath}`,
    `--kubeconfig=${kubeconfigsOf(options).node}`,
    `--hostname-override=${nodeName}`,
    ...(options.nodeIp.length > 0 ? [`--node-ip=${options.nodeIp}`] : []),
    ...options.kubeletArgs,
  ];
  const config = `${JSON.stringify(mergePatch(defaults, settings), null, 2)}\n`;
  return { args, files: { [configPath]: config, ...(clientAuthorities && { [authorityPath]: clientAuthorities }) } };
}

/** It gets no configuration file, because with one it would ignore the user's flags. */
export function kubeProxyLaunch({ nodeName, options }: Setup, cluster: ClusterFacts): Launch {
  const ranges = options.hasBridge ? cluster.podRanges.map(formatCidr) : options.podCidr;
  const args = [
    `--kubeconfig=${kubeconfigsOf(options).network}`,
    `--hostname-override=${nodeName}`,
    ...(ranges.length > 0 ? [`--cluster-cidr=${ranges}`] : []),
    // The kernel sizes this table by the machine's memory, and in a container kube-proxy would fail to change that.
    "--conntrack-max-per-core=0",
    ...options.kubeProxyArgs,
  ];
  return { args, files: {} };
}
