import { memoized } from "../../model/memoized.ts";
import { type Selector, selectorOf } from "../../model/selectors.ts";
import { holderTerms } from "../../model/terms.ts";
import type { Affinity, Pod, PodAffinity, PodAffinityTerm } from "../../schema/generated/core-v1.ts";
import { identityLabelsByKind } from "../../workloads/owned-pod-index.ts";

export const identityLabels: ReadonlySet<string> = new Set([...identityLabelsByKind.values()].flat());

/** A term of pod affinity or anti-affinity, in one form for all four places. */
export interface PeerTerm {
  wants: "near" | "apart";
  /** Absent for a required term. */
  weight?: number;
  topologyKey: string;
  /** Without one, no pod matches. */
  selector?: Selector;
  namespaces: string[];
  namespaceSelector?: Selector;
}

function termsOf(affinity: PodAffinity | undefined, wants: PeerTerm["wants"], home: string): PeerTerm[] {
  const convert = (term: PodAffinityTerm, weight?: number): PeerTerm => ({
    wants,
    weight,
    topologyKey: term.topologyKey,
    selector: term.labelSelector && selectorOf(term.labelSelector),
    namespaces: term.namespaces ?? (term.namespaceSelector ? [] : [home]),
    namespaceSelector: term.namespaceSelector && selectorOf(term.namespaceSelector),
  });
  const required = affinity?.requiredDuringSchedulingIgnoredDuringExecution ?? [];
  const preferred = affinity?.preferredDuringSchedulingIgnoredDuringExecution ?? [];
  return [
    ...required.map((term) => convert(term)),
    ...preferred.map(({ podAffinityTerm, weight }) => convert(podAffinityTerm, weight)),
  ];
}

/** The pods of one template share their affinity, and so by namespace its terms. */
const termsByHome = memoized((_affinity: Affinity) => new Map<string, PeerTerm[]>());

export function peerTermsOf({ metadata: { namespace = "" }, spec: { affinity } }: Pod): PeerTerm[] | undefined {
  if (!affinity?.podAffinity && !affinity?.podAntiAffinity) return undefined;
  const known = termsByHome(affinity);
  const terms = known.get(namespace) ?? [
    ...termsOf(affinity.podAffinity, "near", namespace),
    ...termsOf(affinity.podAntiAffinity, "apart", namespace),
  ];
  known.set(namespace, terms);
  return terms;
}

/** A term of required anti-affinity. */
export function forbids({ wants, weight }: PeerTerm): boolean {
  return wants === "apart" && weight === undefined;
}

/** Of a bound pod's terms that only sway the scores of other pods, this many count. */
const mostSwayingTerms = 100;

/** The terms that bear on other pods once this one is bound: all that forbid, and the weightiest of the rest. */
export function lastingTermsOf(pod: Pod): PeerTerm[] | undefined {
  const terms = peerTermsOf(pod);
  if (!terms || terms.length <= mostSwayingTerms) return terms;
  const swaying = terms.filter((term) => !forbids(term)).sort((a, b) => (b.weight ?? 1) - (a.weight ?? 1));
  return [...terms.filter(forbids), ...swaying.slice(0, mostSwayingTerms)];
}

/** Stands in place of a namespace for terms that may select pods outside their own. */
export const anyNamespace = "*";

export function reachOf({ namespaces, namespaceSelector }: PeerTerm, home = ""): string {
  return namespaceSelector || namespaces.some((name) => name !== home) ? anyNamespace : home;
}

/** The scope under which bound pods are filed by their terms' selectors. */
export function peerScope(reach: string, isForbidding: boolean): string {
  return `${isForbidding ? "forbid" : "sway"}:${reach}:`;
}

/** A pod that would need more index terms is filed as one that may select any labels. */
const mostIndexTerms = 32;

export function peerIndexTerms(terms: PeerTerm[], home: string | undefined): string[] {
  const filed = (isExact: boolean): string[] => [
    ...new Set(
      terms.flatMap((term) =>
        term.selector ? holderTerms(isExact ? term.selector : [], peerScope(reachOf(term, home), forbids(term))) : [],
      ),
    ),
  ];
  const exact = filed(true);
  return exact.length > mostIndexTerms ? filed(false) : exact;
}

/** Whether the term tells apart the pods of one StatefulSet or Job. */
export function isPersonal({ selector = [] }: PeerTerm): boolean {
  return selector.some(({ key }) => identityLabels.has(key));
}
