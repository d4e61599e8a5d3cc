import { type ParseArgsConfig, parseArgs } from "node:util";
import { defaultRanges } from "../../model/settings.ts";
import { type Chosen, choice, listOf, wholeNumber } from "../choice.ts";
import { type ClusterChoices, clusterChoices, flagName, readChoices, readHost } from "../choices.ts";
import { usernameOf } from "../credentials.ts";
import { clientHost } from "./addresses.ts";
import { servingNames } from "./certificates.ts";

function readCertificateName(text: string): string | undefined {
  if (!text.startsWith("*.")) return readHost(text);
  return readHost(text.slice(2)) && text.toLowerCase();
}

const localChoices = {
  data: choice("a folder", (text) => text || undefined, ".rowplane"),
  port: wholeNumber(65_535, 6443),
  host: choice("a host name or an IP address", readHost, "127.0.0.1"),
  tlsSan: choice("host names or IP addresses", listOf(readCertificateName), [] as string[]),
  clientCaFile: choice("a file", (text) => text || undefined),
  oidcCaFile: choice("a file", (text) => text || undefined),
  allowLoopbackKubelets: choice("given without a value", (text) => text === "true", false),
  testControls: choice("given without a value", (text) => text === "true", false),
  clock: choice("real or virtual", (text) => (text === "real" || text === "virtual" ? text : undefined), "real"),
  faults: choice("a seed, which is a whole number", (text) => (/^\d{1,15}$/.test(text) ? Number(text) : undefined)),
  faultsFor: choice(
    "users' names",
    listOf((name) => (name ? usernameOf(name, "default") : undefined)),
  ),
};

export type LocalChoices = Chosen<typeof localChoices>;

export const flagsHelp = `  --data DIR                   where the cluster is kept
  --port N                     the HTTPS port; 0 takes a free one (default 6443)
  --host H                     the address to listen on (default 127.0.0.1)
  --nodes N                    make the simulated nodes sim-1 to sim-N that are missing (default 0)
  --assume-exists KIND/NAME    simulated pods do not wait for this Secret or ConfigMap; may be repeated
  --apply PATH                 apply a manifest, or a folder of them, before becoming ready; may be repeated
  --legacy-apis                also serve extensions/v1beta1 and apps/v1beta2
  --advertise-address H[:N]    where nodes and pods reach the API
  --tls-san NAME               a further name or address for the certificate; may be repeated
  --service-cidr CIDR          the range of cluster IPs (default: as before, or 10.96.0.0/16)
  --pod-cidr CIDR              the range of nodes' pod CIDRs (default: as before, or 10.244.0.0/16)
  --addons dns                 run CoreDNS on the real nodes, so that the names of Services resolve
  --dns-image IMAGE            another image of CoreDNS
  --allow-loopback-kubelets    let logs and exec reach a kubelet at a loopback address
  --guest-domain DOMAIN        give each guest cluster the host name NAME--NAMESPACE.DOMAIN
  --guest-size SIZE            how large a guest cluster may grow (default 1GB)
  --guests-call-out            let guest clusters call URLs, and nodes that have no agent
  --history LIMITS             how far back watches and pages reach (default 1h,100000,256MB)
  --story LIMITS               how much more is kept for why, history and ui, or off (default 7d,1GB)
  --reconcilers FILE           also run the reconcilers that this module exports (serve only); may be repeated
  --disable-reconcilers NAMES  built-in reconcilers to switch off, or all
  --client-ca-file FILE        also accept client certificates of these authorities (serve only)
  --oidc-issuer-url URL        accept the ID tokens of this OpenID Connect issuer
  --oidc-client-id ID          the audience that they must have
  --oidc-ca-file FILE          the authorities behind the issuer's certificate (serve only)
  --oidc-username-claim NAME   the claim that names the user (default sub)
  --oidc-username-prefix TEXT  goes before that name; - for none (default: the issuer and #, or none for email)
  --oidc-groups-claim NAME     the claim that names the user's groups
  --oidc-groups-prefix TEXT    goes before each group
  --oidc-signing-algs NAMES    the accepted algorithms (default RS256)
  --oidc-required-claim K=V    a claim that a token must have; may be repeated
  --test-controls              let administrators settle the cluster, inject faults and see users' rights (serve only)
  --clock virtual              time moves only by "rowplane advance"; turns on the controls
  --faults SEED                disturb requests at random, as a real cluster may; turns on the controls
  --faults-for USER            limit those faults to this user, or serviceaccount/NAME in default; may be repeated
  --audit-log FILE             write an audit event for each request; - is the standard output
  --log-level LEVEL            debug, info, warn or error (default warn)`;

export interface Flags extends LocalChoices, ClusterChoices {
  apply: string[];
  reconcilerFiles: string[];
  help: boolean;
  /** As typed, by flag with its dashes. A repeated flag's values are joined by commas. */
  given: Record<string, string>;
}

/** The flags of a cluster on this machine, on either host. */
export function readFlags(args: string[]): Flags {
  const shape = { ...localChoices, ...clusterChoices };
  const options: ParseArgsConfig["options"] = {
    ...Object.fromEntries(Object.keys(shape).map((key) => [flagName(key), { type: "string" }])),
    "assume-exists": { type: "string", multiple: true },
    "tls-san": { type: "string", multiple: true },
    "disable-reconcilers": { type: "string", multiple: true },
    "oidc-required-claim": { type: "string", multiple: true },
    "oidc-signing-algs": { type: "string", multiple: true },
    "guests-call-out": { type: "boolean" },
    "legacy-apis": { type: "boolean" },
    "allow-loopback-kubelets": { type: "boolean" },
    "test-controls": { type: "boolean" },
    "faults-for": { type: "string", multiple: true },
    apply: { type: "string", multiple: true },
    reconcilers: { type: "string", multiple: true },
    help: { type: "boolean", short: "h" },
  };
  const { values } = parseArgs({ args, options });
  const given = Object.fromEntries(Object.entries(values).map(([name, value]) => [`--${name}`, String(value)]));
  const chosen = readChoices(shape, given, (key) => `--${flagName(key)}`);
  const [apply = [], reconcilerFiles = []] = [values.apply, values.reconcilers] as string[][];
  if (chosen.faultsFor && chosen.faults === undefined) throw new Error("--faults-for needs --faults SEED");
  const testControls = chosen.testControls || chosen.clock === "virtual" || chosen.faults !== undefined;
  return { ...chosen, testControls, given, apply, reconcilerFiles, help: values.help === true };
}

/** `storedCidr` is the service CIDR that the cluster has, if it exists. */
export function certificateNames(choices: LocalChoices & ClusterChoices, storedCidr?: string): string[] {
  const { host, advertiseAddress, guestDomain } = choices;
  const tlsSan = [...choices.tlsSan, ...(guestDomain ? [`*.${guestDomain}`] : [])];
  const serviceCidr = storedCidr ?? choices.serviceCidr ?? defaultRanges.serviceCidr;
  return servingNames(serviceCidr, [clientHost(host), ...(advertiseAddress ? [advertiseAddress.host] : []), ...tlsSan]);
}
