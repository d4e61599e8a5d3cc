import type { Index } from "../kinds/derive.ts";
import { Pod } from "../kinds/pod/pod.ts";
import { PriorityClass, type PriorityFacts, systemPriorities } from "../kinds/scheduling/priority-class.ts";
import { forbidden } from "../model/errors.ts";
import { own } from "../model/json.ts";
import type { Summary } from "../model/object.ts";
import { uniqueTerm } from "../model/terms.ts";
import { type AdmissionStep, everyShortcut } from "../registry/admission.ts";
import type { Reader } from "../registry/reader.ts";

const globalDefaultTerm: string = uniqueTerm("default-priority-class");

const globalDefaultIndex: Index<PriorityClass> = {
  name: "default priority class",
  kinds: [PriorityClass],
  terms: ({ globalDefault }) => (globalDefault ? [globalDefaultTerm] : []),
};

const unclassed: PriorityFacts = { value: 0, preemptionPolicy: "PreemptLowerPriority" };

async function globalDefault(read: Reader): Promise<Summary<PriorityFacts> | undefined> {
  return (await read.summaries(PriorityClass, { terms: [globalDefaultTerm], limit: 1 }))[0];
}

async function resolve({ metadata, spec }: Pod, read: Reader): Promise<void> {
  const refusal = (why: string): Error => forbidden(Pod, metadata.name ?? metadata.generateName, why);
  const { priorityClassName: name } = spec;
  const chosen = await (name ? read.summary(PriorityClass, name) : globalDefault(read));
  if (name && !chosen) throw refusal(`no PriorityClass with name ${name} was found`);
  const { value, preemptionPolicy } = chosen?.facts ?? unclassed;
  const mismatch = (what: string, given: unknown, computed: unknown): Error =>
    refusal(
      `the ${what} (${given}) must not be provided in pod spec; priority admission controller computed ${computed} from the given PriorityClass name`,
    );
  if ((spec.priority ?? value) !== value) throw mismatch("integer value of priority", spec.priority, value);
  if ((spec.preemptionPolicy ?? preemptionPolicy) !== preemptionPolicy) {
    throw mismatch("string value of PreemptionPolicy", spec.preemptionPolicy, preemptionPolicy);
  }
  if (chosen) spec.priorityClassName = chosen.metadata.name;
  spec.priority = value;
  spec.preemptionPolicy = preemptionPolicy;
}

/** A pod takes its priority from its class, or from the default class, once. */
export const podPriority: AdmissionStep<Pod> = {
  name: "pod-priority",
  indexes: [globalDefaultIndex],
  sees: [{ kinds: [Pod], verbs: ["create", "update"] }],
  shortcuts: everyShortcut,
  readAhead: (read, _namespace, _kind, verb) => (verb === "create" ? globalDefault(read) : undefined),
  mutate({ object, old, context }) {
    if (!old) return resolve(object, context.read);
    object.spec.priority ??= old.spec.priority;
    object.spec.preemptionPolicy ??= old.spec.preemptionPolicy;
  },
};

/** The system's classes stay, and a second default is refused by name. A unique term settles a race for that. */
export const priorityClassLimits: AdmissionStep<PriorityClass> = {
  name: "priority-class-limits",
  sees: [{ kinds: [PriorityClass], verbs: ["create", "update", "delete"] }],
  async validate({ verb, name, object, context }) {
    if (verb === "delete") {
      if (!own(systemPriorities, name)) return;
      throw forbidden(PriorityClass, name, "this is a system priority class and cannot be deleted");
    }
    const holder = object.globalDefault ? (await globalDefault(context.read))?.metadata.name : undefined;
    if (holder === undefined || (holder === name && verb === "update")) return;
    const why = `PriorityClass ${holder} is already marked as default. Only one default can exist`;
    throw forbidden(PriorityClass, name, why);
  },
};
