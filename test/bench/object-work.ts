import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { account, binding, role, rule } from "../support/access.ts";
import { configMap } from "../support/manifests.ts";
import { inParallel, medianOf, timed } from "./measure.ts";

export const maps = "/api/v1/namespaces/bench/configmaps";
const data = { text: "x".repeat(500) };

/** Every map has the label `set`, and each ten share a `group`. */
const mapAt = (at) => configMap(`map-${at}`, { labels: { set: "bench", group: `g${Math.floor(at / 10)}` } }, data);

/** A stride that visits the maps out of order. */
const scattered = (at, count) => (at * 7919) % count;

export async function createMaps(client, count) {
  await client.send("POST", "/api/v1/namespaces", { metadata: { name: "bench" } });
  return timed(() => inParallel(count, 32, (at) => client.send("POST", maps, mapAt(at))));
}

export function oneCreate(client, samples) {
  return medianOf(samples, async (at) => {
    const reply = await client.send("POST", maps, configMap(`single-${at}`, {}, data));
    return () => assert.equal(reply().metadata.name, `single-${at}`);
  });
}

export function oneGet(client, count, samples) {
  return medianOf(samples, async (at) => {
    const reply = await client.send("GET", `${maps}/map-${scattered(at, count)}`);
    return () => assert.deepEqual(reply().data, data);
  });
}

// `resourceVersion=0` lets upstream answer from its memory cache. Rowplane reads SQL either way.

export function selectTen(client, count, samples) {
  return medianOf(samples, async (at) => {
    const group = `g${scattered(at, count / 10)}`;
    const reply = await client.send("GET", `${maps}?resourceVersion=0&labelSelector=set=bench,group=${group}`);
    return () =>
      assert.deepEqual(
        reply().items.map(({ metadata }) => metadata.labels.group),
        Array(10).fill(group),
      );
  });
}

export function listAll(client, count, samples) {
  return medianOf(samples, async () => {
    const reply = await client.send("GET", `${maps}?resourceVersion=0`);
    return () => assert.equal(reply().items.filter(({ metadata }) => metadata.labels?.set).length, count);
  });
}

/** Each of 200 watches follows one map. */
export async function patchUntilSeen(client, samples) {
  const watches = 200;
  const revision = await client.revisionOf(maps);
  const stops = [];
  let onSeen;
  for (let at = 0; at < watches; at++) {
    const path = `${maps}?fieldSelector=metadata.name=map-${at}`;
    stops.push(await client.watch(path, revision, ({ object }) => onSeen([at, object.metadata.annotations.round])));
  }
  const replies = [];
  const ms = await medianOf(samples, async (round) => {
    const seen = new Promise((resolve) => {
      onSeen = resolve;
    });
    const patch = { metadata: { annotations: { round: String(round) } } };
    replies.push(client.send("PATCH", `${maps}/map-${round % watches}`, patch, "application/merge-patch+json"));
    const event = await seen;
    return () => assert.deepEqual(event, [round % watches, String(round)]);
  });
  await Promise.all(replies);
  for (const stop of stops) stop();
  return ms;
}

/** A client with a signed token, and a RoleBinding to these rules. The administrator's group needs no lookup. */
export async function asAccount(admin, namespace, rules) {
  const [core, rbac] = ["/api/v1", "/apis/rbac.authorization.k8s.io/v1"].map(
    (root) => `${root}/namespaces/${namespace}`,
  );
  await admin.send("POST", `${core}/serviceaccounts`, account("robot"));
  await admin.send("POST", `${rbac}/roles`, role("robot", rules));
  const subject = { kind: "ServiceAccount", name: "robot", namespace };
  await admin.send("POST", `${rbac}/rolebindings`, binding("robot", "Role/robot", [subject]));
  const reply = await admin.send("POST", `${core}/serviceaccounts/robot/token`, { spec: {} });
  // Upstream authorizes from a cache, which takes a moment to learn of the binding.
  await sleep(500);
  return admin.as(reply().status.token);
}

async function getAsAccount(admin, count, samples) {
  const client = await asAccount(admin, "bench", [rule("get", "configmaps")]);
  await assert.rejects(client.send("GET", maps), /: 403 /);
  return oneGet(client, count, samples).finally(client.close);
}

/** `samples` is how often a small request is repeated. */
export async function objectWork(client, count, samples) {
  return {
    bulkCreate: await createMaps(client, count),
    get: await oneGet(client, count, samples * 2),
    select: await selectTen(client, count, samples / 2),
    list: await listAll(client, count, 5),
    create: await oneCreate(client, samples),
    patch: await patchUntilSeen(client, samples),
    accountGet: await getAsAccount(client, count, samples),
  };
}
