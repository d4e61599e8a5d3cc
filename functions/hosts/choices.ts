import * as z from "zod/mini";
import type { ClusterOptions } from "../cluster.ts";
import { assumedForm, readAssumed } from "../model/assumed.ts";
import { parseDuration } from "../model/duration.ts";
import { canonicalIp, parseCidr, parseIp } from "../model/ip.ts";
import { addonNames, defaultSettings } from "../model/settings.ts";
import { availabilityName } from "../reconcilers/aggregated/availability.ts";
import { definitionUpkeep } from "../reconcilers/definitions.ts";
import type { HistoryLimits, StoryLimits } from "../registry/log-ledger.ts";
import type { Reconciler } from "../runner/reconciler.ts";
import { type Chosen, choice, listOf, wholeNumber } from "./choice.ts";
import { logLevels } from "./json-logger.ts";
import { oidcChoices, oidcSettingsOf } from "./oidc-choices.ts";
import type { Reconciler as UserReconciler } from "./package/reconciler-types.ts";
import { acceptReconcilers } from "./user-reconcilers.ts";

export function readHost(text: string): string | undefined {
  if (parseIp(text)) return canonicalIp(text);
  return /^[\w-]+(\.[\w-]+)*$/.test(text) && !/^[\d.]+$/.test(text) ? text.toLowerCase() : undefined;
}

function readAddress(text: string): { host: string; port?: number } | undefined {
  const [, bracketed, plain, port] = /^(?:\[(.+)\]|([^:]+)):(\d+)$/.exec(text) ?? [];
  const host = readHost(bracketed ?? plain ?? text);
  if (!host || port === undefined) return host ? { host } : undefined;
  return Number(port) >= 1 && Number(port) <= 65_535 ? { host, port: Number(port) } : undefined;
}

function readCidrs(text: string): string | undefined {
  return listOf((item) => parseCidr(item) && item)(text)?.join(",") || undefined;
}

function readSize(text: string): number | undefined {
  const [, count, unit] = /^([1-9]\d*)(MB|GB)$/.exec(text) ?? [];
  return count ? Number(count) * (unit === "MB" ? 1e6 : 1e9) : undefined;
}

function readHistoryLimit(text: string): Partial<HistoryLimits> | undefined {
  const maxBytes = readSize(text);
  if (maxBytes) return { maxBytes };
  if (/^[1-9]\d*$/.test(text)) return { maxChanges: Number(text) };
  const maxAgeMs = parseDuration(text) ?? 0;
  return maxAgeMs >= 1000 ? { maxAgeMs } : undefined;
}

function readStoryLimit(text: string): Partial<StoryLimits> | undefined {
  if (text === "off") return { storyAgeMs: 0 };
  const { maxAgeMs, maxBytes } = readHistoryLimit(text) ?? {};
  return maxAgeMs ? { storyAgeMs: maxAgeMs } : maxBytes ? { storyBytes: maxBytes } : undefined;
}

const booleans = new Map([
  ["true", true],
  ["false", false],
]);

/** What is chosen alike on both hosts: `serviceCidr` is the flag `--service-cidr` and the variable `SERVICE_CIDR`. */
export const clusterChoices = {
  nodes: wholeNumber(10_000, defaultSettings.nodes),
  assumeExists: choice(assumedForm, listOf(readAssumed)),
  legacyApis: choice("true or false", (text) => booleans.get(text), defaultSettings.legacyApis),
  advertiseAddress: choice("a host name or an IP address, with or without a port", readAddress),
  serviceCidr: choice("a range such as 10.96.0.0/16", readCidrs),
  podCidr: choice("a range such as 10.244.0.0/16", readCidrs),
  addons: choice(
    `names of add-ons (${addonNames.join(", ")})`,
    listOf((text) => addonNames.find((name) => name === text)),
  ),
  dnsImage: choice("an image, such as coredns/coredns:1.12.1", (text) =>
    /^\w[\w.:/@-]*$/.test(text) ? text : undefined,
  ),
  history: choice("an age, a count of changes or a size, as in 24h,500000,1GB", listOf(readHistoryLimit)),
  story: choice("an age or a size, as in 30d,5GB, or off", listOf(readStoryLimit)),
  disableReconcilers: choice(
    "names with commas between them, or all",
    listOf((name) => name || undefined),
  ),
  guestDomain: choice("a domain, such as guests.example.com", (text) =>
    parseIp(text) ? undefined : readHost(text.replace(/^\*\./, "")),
  ),
  guestSize: choice("a size, such as 500MB or 2GB", readSize, 1e9),
  guestsCallOut: choice("true or false", (text) => booleans.get(text), false),
  ...oidcChoices,
  auditLog: choice("a file, or - for the standard output", (text) => text || undefined),
  logLevel: choice(logLevels.join(", "), (text) => logLevels.find((level) => level === text), "warn" as const),
};

export type ClusterChoices = Chosen<typeof clusterChoices>;

export function flagName(key: string): string {
  return key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
}

export function variableName(key: string): string {
  return key.replace(/[A-Z]/g, "_$&").toUpperCase();
}

/** Reads each key's value from `given`, under the name that `nameOf` gives it. An error uses that name. */
export function readChoices<Shape extends z.core.$ZodShape>(
  shape: Shape,
  given: Record<string, unknown>,
  nameOf: (key: string) => string,
): Chosen<Shape> {
  const values = Object.fromEntries(Object.keys(shape).map((key) => [key, given[nameOf(key)]]));
  const { data, error } = z.safeParse(z.object(shape), values);
  if (!error) return data as Chosen<Shape>;
  throw new Error(error.issues.map(({ path, message }) => `${nameOf(String(path[0]))} ${message}`).join("; "));
}

/** The built-in reconcilers that stay on. `all` spares those whose work is the API server's own upstream. */
function withoutDisabled(builtIn: Reconciler[], disabled: string[]): Reconciler[] {
  const names = builtIn.map(({ name }) => name);
  const unknown = disabled.find((name) => name !== "all" && !names.includes(name));
  if (unknown) throw new Error(`there is no reconciler "${unknown}" to disable; there are ${names.join(", ")}`);
  const candidates = disabled.includes("all")
    ? builtIn.filter(({ name }) => [definitionUpkeep.name, availabilityName].includes(name))
    : builtIn;
  return candidates.filter(({ name }) => !disabled.includes(name));
}

/** The built-in reconcilers that stay on, and then the user's own. */
export function chosenReconcilers(disabled: string[], extra: UserReconciler[]): ClusterOptions["reconcilers"] {
  return (builtIn) => [...withoutDisabled(builtIn, disabled), ...acceptReconcilers(extra, builtIn)];
}

/** `port` is advertised unless the address names one. */
export function clusterOptionsOf(
  choices: ClusterChoices & { oidcCaCertificate?: string },
  port: number,
  extra: UserReconciler[] = [],
): Pick<ClusterOptions, "settings" | "history" | "reconcilers"> {
  const { nodes, legacyApis, serviceCidr, podCidr, advertiseAddress, history = [], disableReconcilers = [] } = choices;
  const { assumeExists, addons, dnsImage, story = [] } = choices;
  if (dnsImage && !addons?.includes("dns")) throw new Error("--dns-image (DNS_IMAGE) needs --addons dns (ADDONS)");
  const oidc = oidcSettingsOf(choices, choices.oidcCaCertificate);
  const advertised = advertiseAddress && { port, ...advertiseAddress };
  return {
    settings: {
      nodes,
      assumeExists,
      legacyApis,
      serviceCidr,
      podCidr,
      addons,
      dnsImage,
      advertised,
      clientAuthorities: "",
      oidc,
    },
    history: Object.assign({}, ...history, ...story),
    reconcilers: chosenReconcilers(disableReconcilers, extra),
  };
}
