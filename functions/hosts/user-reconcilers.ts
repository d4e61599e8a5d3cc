import { clone, isRecord, parseJson, stringifyJson } from "../model/json.ts";
import { dnsSubdomain } from "../model/names.ts";
import type { KubeObject } from "../model/object.ts";
import { selectorOfLabels } from "../model/selectors.ts";
import { type Change, Stored } from "../model/stored.ts";
import { ownerTerm } from "../model/terms.ts";
import type { Reader } from "../registry/reader.ts";
import type { Keys, Plan, Reconciler, Trigger } from "../runner/reconciler.ts";
import type { Write } from "../runner/writes.ts";
import type * as user from "./package/reconciler-types.ts";

const verbs = ["create", "update", "delete", "event"];
/** The memos of all the keys of a run travel in one statement. */
const maxMemoLength = 4096;

// Parsed objects are shared within the cluster, and a user's code may keep or change what it gets and what it gives.
// So all that passes between the two is copied.

/** As a client would get it: a shared object may have members that are `undefined`. */
function asParsed<T>(value: T): T {
  return value && (parseJson(stringifyJson(value)) as T);
}

function unshared(change: Change): Change {
  const [before, after] = [change.before, change.after].map(
    (each) => each && new Stored(each.key, each.revision, each.body),
  );
  return { ...change, before, after };
}

function withCopies(write: Write): Write {
  if (write.verb === "create") return { ...write, object: clone(write.object) };
  if (write.verb !== "update") return write;
  const edit = (draft: KubeObject): void => {
    write.edit(Object.assign(draft, asParsed(draft)));
    Object.assign(draft, clone(draft));
  };
  return { ...write, edit };
}

function narrowed(read: Reader): user.Reader {
  return {
    get: (kind, key) => read.get(kind, key).then(asParsed),
    async list(kind, options = {}) {
      const { namespace, labels, owner } = options;
      // An owner that has gone owns nothing. With no filter, its plan would act on everyone's objects.
      if ("owner" in options && !owner) return [];
      return read
        .list(kind, {
          // An object in another namespace may name the owner, but cannot belong to it.
          namespace: namespace ?? owner?.metadata.namespace,
          selector: selectorOfLabels(labels),
          terms: owner && [ownerTerm(owner.metadata.uid)],
        })
        .then(asParsed);
    },
  };
}

function checkedKey(key: unknown): string {
  if (typeof key !== "string") throw new Error(`a key must be a string, not ${typeof key}`);
  return key;
}

function checkedKeys(keys: user.Keys): Keys {
  return keys.map((key) =>
    typeof key === "object" && key
      ? { id: key.id, find: async (read) => (await key.find(narrowed(read))).map(checkedKey) }
      : checkedKey(key),
  );
}

function checkedMemo(memo: unknown): Plan["memo"] {
  const text = JSON.stringify(memo);
  if (text.length > maxMemoLength) throw new Error(`a memo may have ${maxMemoLength} characters, not ${text.length}`);
  return JSON.parse(text);
}

function checkedPlan(plan: user.Plan<unknown>): Plan {
  if (!isRecord(plan) || "then" in plan) throw new Error("plan must return an object, and cannot be async");
  const { writes = [], wakeAt, memo } = plan as Plan;
  if (!Array.isArray(writes) || !writes.every((write) => verbs.includes(write?.verb))) {
    throw new Error("writes must be a list of what create, update, updateStatus, remove and recordEvent return");
  }
  if (wakeAt !== undefined && (typeof wakeAt !== "number" || Number.isNaN(wakeAt))) {
    throw new Error(`wakeAt must be a number of milliseconds, such as now + 1000, not ${wakeAt}`);
  }
  return { writes: writes.map(withCopies), wakeAt, memo: memo === undefined ? undefined : checkedMemo(memo) };
}

function faultOf(given: user.Reconciler, taken: Set<string>): string | undefined {
  const { name, subject, triggers, observe, plan } = given;
  if (typeof name !== "string" || dnsSubdomain(name).length > 0) return "needs a lower-case name such as my-operator";
  if (taken.has(name)) return "has the name of another, whose progress it would share";
  if (typeof observe !== "function" || typeof plan !== "function") return "needs the functions observe and plan";
  if (!Array.isArray(triggers) || !triggers.every((trigger) => trigger?.resource)) {
    return "needs a list of triggers, each made by on or onChange from a kind";
  }
  return subject && !subject.resource ? "needs a subject made by builtInKind or customKind" : undefined;
}

/** Users' reconcilers as the runner takes them. A mistake in one fails its key, and never the run that others share. */
export function acceptReconcilers(given: user.Reconciler[], builtIn: Reconciler[]): Reconciler[] {
  if (!Array.isArray(given)) throw new Error("reconcilers must be a list of what defineReconciler returns");
  const taken = new Set(builtIn.map(({ name }) => name));
  return given.map((each) => {
    const fault = isRecord(each) ? faultOf(each, taken) : "is not what defineReconciler returns";
    if (fault) throw new Error(`the reconciler ${JSON.stringify(each?.name ?? each)} ${fault}`);
    taken.add(each.name);
    return {
      name: each.name,
      subject: each.subject,
      triggers: (each.triggers as Trigger[]).map(({ resource, keys }) => ({
        resource,
        keys: (change) => checkedKeys(keys(unshared(change)) as user.Keys),
      })),
      observe: (read, key, { now, memo }) => each.observe(narrowed(read), key, { key, now, memo }),
      plan: (seen, { key, now, memo }) => checkedPlan(each.plan(seen, { key, now, memo })),
    };
  });
}
