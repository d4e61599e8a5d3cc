import type { GuestSpec } from "../../kinds/rowplane/guest-cluster.ts";
import { type GuestName, guestHost, guestPath } from "../../model/guests.ts";
import type { Settings } from "../../model/settings.ts";
import type { GuestHost } from "../../reconcilers/guests/guests.ts";
import { defaultHistory, type StoryLimits } from "../../registry/log-ledger.ts";
import type { ClusterChoices } from "../choices.ts";
import { kubeconfigText } from "../kubeconfig.ts";

/** What the root's administrator has chosen for all guests, and what they take over from the root. */
export interface GuestSettings {
  /** The root's address, without a slash at its end. */
  rootUrl: string;
  domain?: string;
  /** For a kubeconfig. Absent when a public authority stands behind the serving certificate. */
  clientCaCertificate?: string;
  maxBytes: number;
  story: StoryLimits;
  /** Guests may call URLs, and on Node connect directly, as the root does. */
  callsOut: boolean;
  /** Changes with the program, whose system objects a guest then gets as it wakes. */
  release: string;
  root: Partial<Settings>;
}

export function guestSettingsOf(
  { guestDomain: domain, guestSize: maxBytes, guestsCallOut: callsOut, story = [] }: ClusterChoices,
  ofHost: Omit<GuestSettings, "domain" | "maxBytes" | "story" | "callsOut">,
): GuestSettings {
  const { storyAgeMs, storyBytes }: StoryLimits = Object.assign({}, defaultHistory, ...story);
  return {
    domain,
    maxBytes,
    story: { storyAgeMs, storyBytes: Math.min(storyBytes, maxBytes / 16) },
    callsOut,
    ...ofHost,
  };
}

/** The part of a `GuestHost` that is alike on every host. */
export function guestAccess({
  rootUrl,
  domain,
  clientCaCertificate,
}: GuestSettings): Pick<GuestHost, "addresses" | "accessTo"> {
  return {
    addresses: JSON.stringify([rootUrl, domain, clientCaCertificate]),
    accessTo(guest, token) {
      const [host, { port }] = [guestHost(guest, domain), new URL(rootUrl)];
      const server = host ? `https://${host}${port && `:${port}`}` : rootUrl + guestPath(guest);
      return {
        server,
        kubeconfig: kubeconfigText({ server, caCertificate: clientCaCertificate, user: "admin", token }),
      };
    },
  };
}

/** A guest trusts no client certificate and no issuer of the root's. Its pods can find it only by a host name. */
export function settingsOf(
  guest: GuestName,
  { nodes = 0 }: GuestSpec,
  { root, rootUrl, domain }: GuestSettings,
): Partial<Settings> {
  const { caCertificate, legacyApis = false, assumeExists, addons, dnsImage, callsOnlyPublicUrls } = root;
  const host = guestHost(guest, domain);
  const advertised = host ? { host, port: Number(new URL(rootUrl).port) || 443 } : undefined;
  const shared = { caCertificate, legacyApis, assumeExists, addons, dnsImage, callsOnlyPublicUrls };
  const advertisedUrl = !host && root.advertised ? rootUrl + guestPath(guest) : undefined;
  return { ...shared, nodes, advertised, advertisedUrl, podsUseAdvertisedHost: true, clientAuthorities: "" };
}
