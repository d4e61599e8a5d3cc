import { beforeAll, expect, test } from "vitest";
import { clone } from "../../functions/model/json.ts";
import { check, checkers } from "./checkers/index.ts";
import { simulate } from "./simulate.ts";

const seeds = [1, 2, 3, 4, 5, 6];
const histories = new Map();

beforeAll(async () => {
  for (const seed of seeds) histories.set(seed, await simulate(seed));
});

test.each(seeds)("every guarantee holds in the run of seed %i", (seed) => {
  expect(check(histories.get(seed))).toEqual([]);
});

test("a seed repeats its run", async () => {
  const logOf = ({ changes }) => changes.map(({ key, atMs, after }) => [key, atMs, after?.body]);
  expect(logOf(await simulate(seeds[0]))).toEqual(logOf(histories.get(seeds[0])));
});

test("the runs have forged references, webhooks, volumes, quotas, preemption and custom resources", async () => {
  let unseen = Object.entries({
    forged: ({ metadata }) => metadata.ownerReferences?.[0].apiVersion.endsWith("beta9"),
    webhook: ({ webhooks }) => webhooks,
    bound: ({ status }) => status?.phase === "Bound",
    overQuota: ({ message }) => message?.includes("exceeded quota"),
    preempted: ({ reason }) => reason === "Preempted",
    custom: ({ kind }) => kind === "Widget",
  });
  // Which seed has which of them changes with the code.
  for (let seed = 1; seed <= 40 && unseen.length > 0; seed++) {
    const { changes } = histories.get(seed) ?? (await simulate(seed));
    unseen = unseen.filter(([, isWanted]) => !changes.some(({ after }) => after && isWanted(after.object)));
  }
  expect(unseen.map(([name]) => name)).toEqual([]);
});

/** A copy of the longest run that has pods to damage. */
function copyOfHistory() {
  const history = [...histories.values()]
    .filter((each) => podCreation(each) && settledPod(each))
    .sort((a, b) => b.changes.length - a.changes.length)[0];
  const plain = (stored) => stored && { key: stored.key, object: clone(stored.object) };
  return {
    ...structuredClone({ ...history, changes: [] }),
    changes: history.changes.map((change) => ({ ...change, before: plain(change.before), after: plain(change.after) })),
  };
}

const ledgerOf = ({ settled }) => settled.get("serviceaccounts/default/ledger").imagePullSecrets;
const podCreation = ({ changes }) =>
  changes.find(({ resource, before, actor }) => resource === "pods" && !before && actor.endsWith("replica-sets"));
const eventsOf = ({ watches }) => watches.find(({ events }) => events.filter(({ uid }) => uid).length > 2).events;
const secondEvent = (events) => events.indexOf(events.filter(({ uid }) => uid)[1]);
const isKeptAlive = ({ ownerReferences }) => ["ReplicaSet", "DaemonSet"].includes(ownerReferences?.[0].kind);
const settledPod = ({ settled }) =>
  [...settled].find(
    ([, { kind, metadata }]) => kind === "Pod" && metadata.namespace === "default" && isKeptAlive(metadata),
  );

function createManyTimes(history) {
  const creation = podCreation(history);
  const copies = Array.from({ length: 6 }, (_, at) => {
    const copy = structuredClone(creation);
    copy.after.object.metadata.uid += at;
    return copy;
  });
  history.changes.splice(history.changes.indexOf(creation), 0, ...copies);
}

const setChange = ({ changes }) => changes.findLast(({ resource, after }) => resource === "replicasets.apps" && after);

function changeElsewhere(history) {
  const creation = podCreation(history);
  history.changes.push({ ...creation, key: "pods/elsewhere/pod", revision: 100_000, cause: creation.revision });
}

function dropWantedPod(history) {
  const creation = podCreation(history);
  const deletion = { ...creation, before: creation.after, after: undefined };
  history.changes.splice(history.changes.indexOf(creation) + 1, 0, deletion);
}

function bindTwice({ changes }) {
  for (const uid of ["one", "other"]) {
    const object = { metadata: { uid }, spec: { volumeName: "shared" }, status: { phase: "Bound" } };
    changes.push({ resource: "persistentvolumeclaims", key: uid, after: { object } });
  }
}

function forbidPods(history) {
  const object = { metadata: { name: "none" }, spec: { hard: { pods: "0" } } };
  const made = { resource: "resourcequotas", key: "resourcequotas/default/none", after: { object } };
  history.changes.unshift(made);
}

function preemptForNobody(history) {
  const { key, after } = podCreation(history);
  const before = { object: { ...after.object, spec: { ...after.object.spec, nodeName: "unwanted" } } };
  history.changes.push({ resource: "pods", key, actor: "system:reconciler:scheduler", before });
}

const damages = [
  ["preemptionIsWarranted", "the scheduler deletes a pod for nobody", preemptForNobody],
  ["usageNeverPassesAQuota", "a pod is made under a quota of none", forbidPods],
  ["namespacesAreIsolated", "a change follows from another namespace's", changeElsewhere],
  [
    "namespacesAreIsolated",
    "a set counts pods that are not its own",
    (history) => Object.assign(setChange(history).after.object.status, { readyReplicas: 50 }),
  ],
  ["namespacesAreIsolated", "a set deletes a pod that it wants", dropWantedPod],
  ["noVolumeIsBoundTwice", "two claims have one volume", bindTwice],
  [
    "noAcknowledgedWriteIsLost",
    "a reply names a revision that never was",
    ({ requests }) =>
      requests.push({ what: "PUT", status: 200, reply: { metadata: { uid: "u", resourceVersion: "99999" } } }),
  ],
  [
    "noAcknowledgedWriteIsLost",
    "an acknowledged addition is missing",
    ({ requests }) => requests.push({ what: "PATCH", token: "lost", status: 200, reply: {} }),
  ],
  [
    "noRequestIsAppliedTwice",
    "an addition is there twice",
    (history) => {
      history.requests.push({ what: "PATCH", token: "twice" });
      ledgerOf(history).push({ name: "twice" }, { name: "twice" });
    },
  ],
  [
    "noRequestIsAppliedTwice",
    "a refused addition is there",
    (history) => {
      history.requests.push({ what: "PATCH", token: "refused", status: 409 });
      ledgerOf(history).push({ name: "refused" });
    },
  ],
  ["noPodIsCreatedTwice", "a pod is created again", createManyTimes],
  [
    "noObjectHasTwoControllers",
    "a pod gets a second controller",
    (history) => podCreation(history).after.object.metadata.ownerReferences.push({ uid: "other", controller: true }),
  ],
  ["watchesAreExact", "an event is skipped", (history) => eventsOf(history).splice(secondEvent(eventsOf(history)), 1)],
  [
    "watchesAreExact",
    "an event is repeated",
    (history) => eventsOf(history).unshift(eventsOf(history).find(({ uid }) => uid)),
  ],
  ["watchesAreExact", "events are out of order", (history) => eventsOf(history).reverse()],
  ["watchesAreExact", "a 410 comes without pruning", ({ watches }) => Object.assign(watches[0], { goneAtFloor: 0 })],
  ["pagesAreOneSnapshot", "a page has an item too many", ({ lists }) => lists[0].items.push("late 1")],
  ["storyHasNoGaps", "a change is missing", ({ log }) => log.revisions.splice(-2, 1)],
  ["indexesMatchBodies", "a term is missing", ({ tables }) => tables.terms.pop()],
  ["indexesMatchBodies", "a tally is off", ({ tables }) => tables.tallies[0][2]++],
  ["indexesMatchBodies", "a summary is stale", ({ tables }) => tables.objects[0].splice(2, 1, "{}")],
  ["specsAreMet", "a wanted pod is missing", (history) => history.settled.delete(settledPod(history)[0])],
  [
    "specsAreMet",
    "a pod is on a node that is gone",
    (history) => Object.assign(settledPod(history)[1].spec, { nodeName: "gone" }),
  ],
  ["staysSilent", "something is written on a quiet day", ({ silence }) => silence.batches++],
  ["staysSilent", "a timer remains", ({ silence }) => Object.assign(silence, { nextDueMs: 1 })],
  ["nothingElseFails", "an error was logged", ({ errors }) => errors.push("a key failed")],
];

test.each(damages)("%s catches a history in which %s", (name, _what, damage) => {
  const history = copyOfHistory();
  expect(checkers[name](history)).toEqual([]);
  damage(history);
  expect(checkers[name](history)).not.toEqual([]);
});

test("every checker is shown a broken history", () => {
  expect(new Set(damages.map(([name]) => name))).toEqual(new Set(Object.keys(checkers)));
});
