import { Deployment } from "../../kinds/apps/deployment.ts";
import { StatefulSet } from "../../kinds/apps/stateful-set.ts";
import { abridged } from "../../kinds/columns.ts";
import { Endpoints } from "../../kinds/core/endpoints.ts";
import { isLoadBalancer, selectsPods } from "../../kinds/core/service/types.ts";
import type { Service } from "../../kinds/core/service.ts";
import { EndpointSlice, serviceNameLabel } from "../../kinds/discovery/endpoint-slice.ts";
import { isFinished } from "../../kinds/pod/facts.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { own } from "../../model/json.ts";
import { keyOf, objectKey } from "../../model/keys.ts";
import type { Labels } from "../../model/object.ts";
import { matches, selectorOfLabels } from "../../model/selectors.ts";
import { labelTerm } from "../../model/terms.ts";
import { type AddressedPod, addressedTerm, unavailableTerm } from "../../reconcilers/endpoints/indexes.ts";
import {
  createdMs,
  type Examiner,
  type Inquiry,
  type Link,
  linkTo,
  never,
  patienceMs,
  type Verdict,
} from "./inquiry.ts";
import { podKeys, summariesRead } from "./troubled.ts";
import { kubectl } from "./words.ts";

const most = { pairs: 8, workloads: 25 };

function labelsText(pairs: [string, string][]): string {
  return abridged(
    pairs.map(([key, value]) => `${key}=${value}`),
    most.pairs,
  );
}

/** How much two words have in common at their two ends, from 0 to 1. A slip of the finger leaves most of that. */
function likeness(a: string, b: string): number {
  const shortest = Math.min(a.length, b.length);
  let [head, tail] = [0, 0];
  while (head < shortest && a[head] === b[head]) head++;
  while (head + tail < shortest && a.at(-1 - tail) === b.at(-1 - tail)) tail++;
  const isShuffled = [...a].sort().join() === [...b].sort().join();
  return a === b
    ? 1
    : isShuffled || a.includes(b) || b.includes(a)
      ? 0.6
      : (head + tail) / Math.max(a.length, b.length);
}

/** The pod's label that comes closest to one of the selector's, under the same key or with the same value. */
function closest([key, value]: [string, string], labels: Labels): { score: number; label?: [string, string] } {
  const held = own(labels, key);
  if (held !== undefined)
    return { score: held && value ? likeness(value, held) : Number(held === value), label: [key, held] };
  const label = Object.entries(labels).find(([, each]) => each === value);
  return { score: label ? 0.5 : 0, label };
}

async function nearMiss({ metadata: { namespace }, spec }: Service, { read }: Inquiry): Promise<Link | undefined> {
  const pairs = Object.entries(spec.selector ?? {}).slice(0, most.pairs);
  const found = await Promise.all([
    read.summaries(Pod, { namespace, limit: summariesRead * 4 }),
    ...pairs.map(([key, value]) => read.summaries(Pod, { namespace, terms: [labelTerm(key, value)], limit: 5 })),
  ]);
  const scored = found
    .flat()
    .filter(({ facts }) => !isFinished(facts.phase))
    .map(({ metadata: { name, labels = {} } }) => {
      const near = pairs.map((pair) => ({ pair, ...closest(pair, labels) }));
      return {
        name,
        misses: near.filter(({ score }) => score < 1),
        score: near.reduce((sum, each) => sum + each.score, 0),
      };
    });
  const [best] = scored.sort((a, b) => b.score - a.score);
  if (!best || best.score < pairs.length / 2 || best.misses.length === 0) return undefined;
  const held = best.misses.flatMap(({ label }) => (label ? [label] : []));
  const wanted = labelsText(best.misses.map(({ pair }) => pair));
  return linkTo(Pod, namespace, best.name, {
    reason: "SelectorMatchesNothing",
    problem: `comes closest, but ${held.length > 0 ? `has the label ${labelsText(held)}, not` : "lacks the label"} ${wanted}`,
    next: "Correct the Service's selector, or the labels in the pods' template.",
  });
}

/** A workload whose pods the Service would select, if it had any. */
async function emptyWorkload({ metadata: { namespace }, spec }: Service, inquiry: Inquiry): Promise<Link | undefined> {
  const selection = { namespace, limit: most.workloads };
  const selector = selectorOfLabels(spec.selector);
  const [deployments, sets] = await Promise.all([
    inquiry.read.list(Deployment, selection),
    inquiry.read.list(StatefulSet, selection),
  ]);
  const workload = [...deployments, ...sets].find((each) => matches(selector, each.spec.template.metadata.labels));
  if (!workload) return undefined;
  const kind = workload.kind === Deployment.kind ? Deployment : StatefulSet;
  if (workload.spec.replicas !== 0) return inquiry.examine(keyOf(kind.resource, workload));
  return linkTo(kind, namespace, workload.metadata.name, {
    reason: "ScaledToZero",
    problem: "is scaled to 0",
    next: `Scale it up: ${kubectl("scale", workload, "--replicas 1")}`,
    stuckFromMs: never,
  });
}

function missingPort({ metadata, spec }: Service, pods: AddressedPod[]): Verdict | undefined {
  const port = spec.ports?.find(
    ({ targetPort, protocol }) =>
      typeof targetPort === "string" &&
      !pods.some(({ facts }) => own(facts.address?.ports, `${targetPort}/${protocol}`)),
  );
  const [pod] = pods;
  if (!port || !pod) return undefined;
  const names = Object.keys(pod.facts.address?.ports ?? {});
  const advice = {
    reason: "TargetPortMissing",
    next: `Name a container's port ${port.targetPort}, or correct the Service's targetPort.`,
  };
  const problem = `has no port named ${port.targetPort}/${port.protocol}${names.length > 0 ? `, only ${abridged(names, 5, ", ")}` : ""}`;
  const cause = linkTo(Pod, metadata.namespace, pod.metadata.name, { ...advice, problem });
  return { ...advice, problem: `has no endpoints for its port ${port.port}`, cause };
}

function withoutAddress(service: Service): Verdict | undefined {
  if (!isLoadBalancer(service.spec) || service.status.loadBalancer.ingress?.length) return undefined;
  return {
    reason: "NoLoadBalancer",
    problem: "has no external address",
    next: "Check that a load balancer controller runs, or use the type NodePort.",
    stuckFromMs: createdMs(service) + patienceMs.start,
  };
}

async function withoutSelector(service: Service, { read, sources }: Inquiry): Promise<Verdict | undefined> {
  const { namespace, name } = service.metadata;
  if (
    service.spec.type === "ExternalName" ||
    !(await sources.mayGet(objectKey(EndpointSlice.resource, namespace, "")))
  ) {
    return undefined;
  }
  const slices = await read.sized(EndpointSlice, { namespace, terms: [labelTerm(serviceNameLabel, name)], limit: 1 });
  if (slices.length > 0 || (namespace === "default" && name === "kubernetes")) return undefined;
  return {
    reason: "NoSelector",
    problem: "has no endpoints: it has no selector, and nobody has made an EndpointSlice for it",
    next: `Give it a selector, or create an EndpointSlice with the label ${serviceNameLabel}=${name}.`,
    stuckFromMs: createdMs(service) + patienceMs.controller,
  };
}

export const examineService: Examiner<Service> = async (service, inquiry) => {
  const { metadata, spec } = service;
  const { read, sources } = inquiry;
  if (!selectsPods(spec)) return withoutSelector(service, inquiry);
  // Whether it has endpoints is no part of the Service itself.
  const tellers = [keyOf(Endpoints.resource, service), objectKey(Pod.resource, metadata.namespace, "")];
  if (!(await Promise.all(tellers.map(sources.mayGet))).includes(true)) return undefined;

  const selection = { namespace: metadata.namespace, selector: selectorOfLabels(spec.selector), limit: summariesRead };
  const without = spec.publishNotReadyAddresses ? [] : [unavailableTerm];
  const serving = await read.summaries(Pod, { ...selection, terms: [addressedTerm], without });
  if (serving.length > 0) return missingPort(service, serving as AddressedPod[]) ?? withoutAddress(service);
  const pods = (await read.summaries(Pod, selection)).filter(({ facts }) => !isFinished(facts.phase));
  if (pods.length > 0) {
    const cause = await inquiry.worstOf(podKeys(pods));
    const stuckFromMs = cause ? undefined : createdMs(service) + patienceMs.readiness;
    const problem = "has no endpoints, since none of its pods is ready";
    return { reason: "NoReadyPods", problem, next: "Ask why its pods are not ready.", cause, stuckFromMs };
  }
  return {
    reason: "SelectorMatchesNothing",
    problem: `has no endpoints: no pod matches its selector ${labelsText(Object.entries(spec.selector ?? {}))}`,
    next: `Start its pods, or compare the selector with: kubectl get pods -n ${metadata.namespace} --show-labels`,
    cause: (await emptyWorkload(service, inquiry)) ?? (await nearMiss(service, inquiry)),
  };
};
