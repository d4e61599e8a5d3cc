import { memoized } from "../model/memoized.ts";
import type { AdmissionRequest, AdmissionStep, Match } from "./admission.ts";
import { checkAddress, decodeObject } from "./decode.ts";
import type { Reader } from "./reader.ts";

function isMatch({ kinds, verbs, subresources }: Match, { kind, verb, subresource = "" }: Write): boolean {
  return (
    verbs.includes(verb) &&
    (subresources ? subresources === "*" || subresources.includes(subresource) : !subresource) &&
    (kinds === "*" || kinds.some(({ resource }) => resource === kind.resource))
  );
}

type Write = Pick<AdmissionRequest, "kind" | "verb" | "subresource">;

/** Yields the steps that see a write. It finds them once for each kind, verb and subresource. */
export function stepsSeeing(all: AdmissionStep[]): (write: Write) => AdmissionStep[] {
  const named = new Set(all.flatMap(({ sees }) => sees.flatMap(({ subresources = [] }) => subresources)));
  const ofKind = memoized((_kind: Write["kind"]) => new Map<string, AdmissionStep[]>());
  return (write) => {
    const { kind, verb, subresource } = write;
    // An early read passes on whatever a path says, so those that no step names share one entry.
    const [known, id] = [ofKind(kind), subresource ? `${verb} ${named.has(subresource) ? subresource : "*"}` : verb];
    const steps = known.get(id) ?? all.filter(({ sees }) => sees.some((match) => isMatch(match, write)));
    known.set(id, steps);
    return steps;
  };
}

/** The steps that see one write. */
export class AdmissionChain {
  /** Whether replicas may repeat the result. It holds only while every step that has run allows that. */
  isRepeatable: boolean;
  readonly #steps: AdmissionStep[];
  readonly #write: Pick<AdmissionRequest, "kind" | "verb">;

  constructor(stepsFor: (write: Write) => AdmissionStep[], write: Write, isModel = false) {
    this.#steps = stepsFor(write);
    this.#write = write;
    this.isRepeatable = isModel;
  }

  get allowsStatusCopy(): boolean {
    return this.#steps.every(({ shortcuts }) => shortcuts?.statusCopy);
  }

  /** Only saves queries. `read` must remember, and so tells the step that asks again of any failure. */
  readAhead(read: Reader, namespace: string): void {
    const { kind, verb } = this.#write;
    for (const step of this.#steps) step.readAhead?.(read, namespace, kind, verb)?.catch(() => {});
  }

  /** Once a step has replaced the object, all steps see it once more: what a webhook adds needs their work too. */
  async mutate(request: AdmissionRequest): Promise<void> {
    this.readAhead(request.context.read, request.namespace);
    const sent = request.object;
    await this.run("mutate", request);
    if (request.object !== sent) await this.run("mutate", request);
  }

  async run(phase: "mutate" | "complete" | "validate", request: AdmissionRequest): Promise<void> {
    for (const step of this.#steps) {
      if (!step[phase]) continue;
      if (this.isRepeatable) {
        const { replicas = false } = step.shortcuts ?? {};
        this.isRepeatable = typeof replicas === "function" ? await replicas(request) : replicas;
      }
      const given = request.object;
      const pending = step[phase](request);
      if (pending) await pending;
      if (request.object === given) continue;
      request.object = decodeObject(request.body ?? request.kind, request.object);
      if (!request.body) checkAddress(request, request.object);
    }
  }
}
