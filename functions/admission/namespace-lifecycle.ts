import { Namespace } from "../kinds/core/namespace.ts";
import { openIndex } from "../kinds/derive.ts";
import { forbidden, notFound } from "../model/errors.ts";
import { isDeleting } from "../model/object.ts";
import { openTerm } from "../model/terms.ts";
import { type AdmissionStep, everyShortcut } from "../registry/admission.ts";
import { storageKey } from "../registry/reader.ts";

const immortal = ["default", "kube-system", "kube-public"];

/** Nothing is created in a namespace that is missing or terminating, and the system's namespaces stay. */
export const namespaceLifecycle: AdmissionStep = {
  name: "namespace-lifecycle",
  indexes: [openIndex(Namespace)],
  sees: [
    { kinds: "*", verbs: ["create"] },
    { kinds: [Namespace], verbs: ["delete"] },
  ],
  shortcuts: everyShortcut,
  readAhead: (read, namespace, kind) => (kind.namespaced ? read.summary(Namespace, namespace) : undefined),
  async mutate({ verb, kind, namespace: name, object, context, guards }) {
    if (verb === "delete") {
      if (!immortal.includes(object.metadata.name)) return;
      throw forbidden(kind, object.metadata.name, "this namespace may not be deleted");
    }
    if (!kind.namespaced) return;
    const namespace = await context.read.summary(Namespace, name);
    if (!namespace) throw notFound(Namespace, name);
    if (isDeleting(namespace)) {
      const why = `unable to create new content in namespace ${name} because it is being terminated`;
      const message = `namespace ${name} is being terminated`;
      const cause = { reason: "NamespaceTerminating", message, field: "metadata.namespace" };
      throw forbidden(kind, object.metadata.name ?? object.metadata.generateName, why, [cause]);
    }
    guards.push({ key: storageKey(Namespace, name), holds: openTerm(namespace.metadata.uid) });
  },
};
