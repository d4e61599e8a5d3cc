import { historyCursor } from "../../db/floor.ts";
import { tooManyRequests } from "../model/errors.ts";
import { stringifyJson } from "../model/json.ts";
import { isDeleting } from "../model/object.ts";
import { type AdmissionRequest, type AdmissionStep, everyShortcut, everyWrite } from "../registry/admission.ts";
import { type HistoryLimits, LogLedger } from "../registry/log-ledger.ts";
import type { Reader } from "../registry/reader.ts";

const largestHeartbeat = 4096;

async function measured(read: Reader): Promise<string | undefined> {
  return (await read.cursor(historyCursor)).progress;
}

/** Each of these happens once to an object, so none can be repeated to fill the window. */
export function advancesDeletion({ verb, object, old, deleteOptions }: AdmissionRequest): boolean {
  if (!old || !isDeleting(old)) return verb === "delete";
  if (verb === "delete")
    return deleteOptions?.gracePeriodSeconds === 0 && Boolean(old.metadata.deletionGracePeriodSeconds);
  const [before = 0, after = 0] = [old, object].map(({ metadata }) => metadata.finalizers?.length);
  return after < before && after < 10;
}

export function isHeartbeat({ kind, subresource, object, old }: AdmissionRequest): boolean {
  if (kind.resource === "nodes") return subresource === "status";
  return (
    kind.resource === "leases.coordination.k8s.io" && stringifyJson([old ?? {}, object]).length <= 2 * largestHeartbeat
  );
}

/** Refuses writes while recent changes, which may not be pruned yet, fill the watch window past its ceiling. */
export function windowCeiling(limits: HistoryLimits): AdmissionStep {
  // Every write reads the ledger, and it changes only when the pruner has run.
  let last = { text: undefined as string | undefined, ledger: new LogLedger() };
  return {
    name: "window-ceiling",
    sees: [everyWrite],
    shortcuts: everyShortcut,
    readAhead: measured,
    async validate(request) {
      const { namespace, context } = request;
      const text = await measured(context.read);
      if (text !== last.text) last = { text, ledger: new LogLedger(text) };
      if (!last.ledger.isClosedTo(namespace, limits)) return;
      if (context.dryRun || advancesDeletion(request) || isHeartbeat(request)) return;
      const where = namespace ? `in the namespace ${namespace}` : "to cluster-wide objects";
      const minutes = Math.ceil(limits.minAgeMs / 60_000);
      const why = `the changes of the last ${minutes} minutes fill the history, so writes ${where} must wait`;
      throw tooManyRequests(why, 10);
    },
  };
}
