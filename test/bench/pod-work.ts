import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { node, workload } from "../support/manifests.ts";
import { inParallel, timed } from "./measure.ts";

export const apps = "/apis/apps/v1/namespaces/default";
const pods = "/api/v1/namespaces/default/pods";

/** No kubelet runs on either side, so a deleted pod must not wait for one. */
const podSpec = { terminationGracePeriodSeconds: 0 };

/** Ready nodes that are not simulated: the same objects on every server. */
export async function addNodes(client, count, labelsAt = (_at) => ({})) {
  await inParallel(count, 16, (at) =>
    client.send("POST", "/api/v1/nodes", node(`node-${at}`, { labels: labelsAt(at) })),
  );
  while ((await client.send("GET", "/api/v1/nodes"))().items.some(({ spec }) => spec.taints)) await sleep(100);
}

/** Follows the pods labelled `app=NAME`, and times a request until the watcher has seen what it leads to. */
export async function followPods(client, name) {
  const seen = { created: 0, bound: new Map(), gone: 0 };
  let check = () => {};
  const stop = await client.watch(
    `${pods}?labelSelector=app=${name}`,
    await client.revisionOf(pods),
    ({ type, object }) => {
      if (type === "ADDED") seen.created++;
      if (type === "DELETED") seen.gone++;
      else if (object.spec.nodeName) seen.bound.set(object.metadata.uid, object.spec.nodeName);
      check();
    },
  );
  const until = (isDone, method, path, body?) =>
    timed(() => {
      const done = new Promise((resolve) => {
        check = () => isDone() && resolve();
      });
      return Promise.all([client.send(method, path, body), done]);
    });

  return {
    stop,
    async create(kind, count, spec = {}, more = {}) {
      const object = workload(kind, name, spec, { ...podSpec, ...more });
      const ms = await until(() => seen.bound.size === count, "POST", `${apps}/${kind.toLowerCase()}s`, object);
      const perNode = new Map();
      for (const node of seen.bound.values()) perNode.set(node, (perNode.get(node) ?? 0) + 1);
      assert.ok(
        [...perNode.values()].every((held) => held <= (kind === "DaemonSet" ? 1 : 110)),
        "a node is overfilled",
      );
      assert.equal(seen.created, count);
      return ms;
    },
    async remove(kind) {
      const ms = await until(() => seen.gone === seen.created, "DELETE", `${apps}/${kind.toLowerCase()}s/${name}`);
      assert.deepEqual((await client.send("GET", `${pods}?labelSelector=app=${name}`))().items, []);
      return ms;
    },
  };
}

/** A ReplicaSet of ten pods for each node, a DaemonSet, and the ReplicaSet's deletion. It leaves nothing behind. */
export async function podWork(client, nodes) {
  await addNodes(client, nodes);
  const [web, agent] = [await followPods(client, "web"), await followPods(client, "agent")];
  const replicaSet = await web.create("ReplicaSet", nodes * 10, { replicas: nodes * 10 });
  // Upstream's controllers are still writing Events, which must not count against the next row.
  await sleep(2000);
  const daemonSet = await agent.create("DaemonSet", nodes);
  await sleep(2000);
  const deletion = await web.remove("ReplicaSet");
  await agent.remove("DaemonSet");
  web.stop();
  agent.stop();
  await client.send("DELETE", "/api/v1/nodes");
  await sleep(2000);
  return { replicaSet, daemonSet, deletion };
}

/** Until a watcher sees a Deployment of three available. It needs simulated nodes. */
export async function smallRollout(client, name) {
  const path = `${apps}/deployments`;
  let onAvailable;
  const available = new Promise((resolve) => {
    onAvailable = resolve;
  });
  const stop = await client.watch(
    `${path}?fieldSelector=metadata.name=${name}`,
    await client.revisionOf(path),
    ({ object }) => {
      if (object.status.availableReplicas === 3) onAvailable();
    },
  );
  const ms = await timed(() =>
    Promise.all([client.send("POST", path, workload("Deployment", name, { replicas: 3 })), available]),
  );
  stop();
  return ms;
}
