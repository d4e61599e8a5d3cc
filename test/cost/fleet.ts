import { factsEveryMs } from "../../functions/hosts/agent/cluster-facts.ts";
import { kubeletRhythm } from "../../functions/hosts/agent/configuration.ts";
import { watchSeconds } from "../../functions/hosts/agent/peers.ts";
import { timestamp } from "../../functions/model/clock.ts";
import { nodeNetworkPrefix, nodeNetworksGroup } from "../../functions/model/users.ts";
import { boundTo, clientFor, nodeClient, requestToken, secret } from "../support/access.ts";
import { configMap, microTime, node, pod } from "../support/manifests.ts";
import { openWatch } from "../support/reads.ts";

const agentRenewsEveryMs = (kubeletRhythm.nodeLeaseDurationSeconds * 1000) / 4;
const reportEveryMs = Number.parseInt(kubeletRhythm.nodeStatusReportFrequency, 10) * 60_000;
/** A kubelet asks for a pod's next token after four fifths of the last one's life. */
const tokenEveryMs = 3607 * 800;
/** The means. client-go gives a watch five to ten minutes, and a kubelet gives that of a mounted object 30 to 60. */
const watchLifeMs = { informer: 450_000, mounted: 2_700_000, agent: watchSeconds * 1000 };
/** With the default history, the log is pruned from this age on, once in each period. */
export const pruning = { fromMs: 3_960_000, periodMs: 360_000 };

const realNodes = { labelSelector: "rowplane.dev/simulated!=true" };

/** A running pod with a Secret and a ConfigMap of its own. Admission adds the token and `kube-root-ca.crt`. */
async function runPod(worker, kubelet, nodeName, name) {
  await worker.create(secret(name));
  await worker.create(configMap(name));
  const volumes = [
    { name: "secret", secret: { secretName: name } },
    { name: "settings", configMap: { name } },
  ];
  await worker.create(pod(name, { nodeName, volumes }));
  const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  return kubelet.patch("Pod", name, { status }, { subresource: "status" });
}

async function joinNode(worker, name, podCount, renewEveryMs) {
  const kubelet = await nodeClient(worker, name);
  const network = await clientFor(worker, nodeNetworkPrefix + name, [nodeNetworksGroup]);
  const { metadata } = await kubelet.create(node(name));
  const ownerReferences = [{ apiVersion: "v1", kind: "Node", name, uid: metadata.uid }];
  const lease = await kubelet.create({
    ...{ apiVersion: "coordination.k8s.io/v1", kind: "Lease" },
    metadata: { name, namespace: "kube-node-lease", ownerReferences },
    spec: { holderIdentity: name, leaseDurationSeconds: (4 * renewEveryMs) / 1000 },
  });
  const pods = [];
  for (let at = 0; at < podCount; at++) pods.push(await runPod(worker, kubelet, name, `${name}-${at}`));
  return { name, kubelet, network, lease, pods };
}

async function renew(own) {
  const { name, kubelet, lease } = own;
  lease.spec.renewTime = microTime(Date.now());
  own.lease = await kubelet.ok("PUT", kubelet.path("Lease", `kube-node-lease/${name}`), lease);
}

function report({ name, kubelet }) {
  const conditions = [{ type: "Ready", status: "True", lastHeartbeatTime: timestamp(Date.now()) }];
  return kubelet.patch("Node", name, { status: { conditions } }, { subresource: "status" });
}

async function renewToken({ kubelet }, its) {
  const { status, body } = await requestToken(kubelet, "default", { expirationSeconds: 3607, ...boundTo(its) });
  if (status !== 201) throw new Error(body.message);
}

async function readFacts({ network }) {
  for (const path of ["", "/services/kube-dns", "/configmaps/extension-apiserver-authentication"]) {
    const { status, body } = await network.request("GET", `/api/v1/namespaces/kube-system${path}`);
    if (status !== 200 && status !== 404) throw new Error(body.message);
  }
}

async function listPeers({ network }) {
  let next = "";
  do {
    const query = new URLSearchParams({ ...realNodes, limit: "50", continue: next });
    next = (await network.ok("GET", `/api/v1/nodes?${query}`)).metadata.continue;
  } while (next);
}

/** Those of a kubelet, of kube-proxy and of the agent, by how long they last. */
function watchesOf({ name, kubelet, network, pods }) {
  const named = (wanted) => ({ fieldSelector: `metadata.name=${wanted}` });
  const mounted = (plural, wanted) => [kubelet, `/api/v1/namespaces/default/${plural}`, named(wanted)];
  return {
    informer: [
      [kubelet, "/api/v1/pods", { fieldSelector: `spec.nodeName=${name}` }],
      [kubelet, "/api/v1/nodes", named(name)],
      [kubelet, "/api/v1/services", { fieldSelector: "spec.clusterIP!=None" }],
      [kubelet, "/apis/node.k8s.io/v1/runtimeclasses"],
      [kubelet, "/apis/storage.k8s.io/v1/csidrivers"],
      [network, "/api/v1/services"],
      [network, "/apis/discovery.k8s.io/v1/endpointslices"],
      [network, "/apis/networking.k8s.io/v1/servicecidrs"],
      [network, "/api/v1/nodes", named(name)],
    ],
    mounted: [
      ...pods.flatMap(({ metadata }) => [mounted("secrets", metadata.name), mounted("configmaps", metadata.name)]),
      ...pods.slice(0, 1).map(() => mounted("configmaps", "kube-root-ca.crt")),
    ],
    agent: [[network, "/api/v1/nodes", realNodes]],
  };
}

/** Nodes that do what idle kubelets do, each under its own tokens. Work of one sort is spread evenly in time. */
export async function joinNodes(
  worker,
  count,
  { pods = 0, reportsStatus = true, renewEveryMs = agentRenewsEveryMs } = {},
) {
  const nodes = [];
  for (let at = 0; at < count; at++) nodes.push(await joinNode(worker, `node-${at}`, pods, renewEveryMs));

  const chores = [];
  function repeat(items, everyMs, work) {
    let done = 0;
    const startMs = Date.now();
    const dueMs = () => startMs + Math.round(((done + 0.5) * everyMs) / items.length);
    if (items.length > 0) chores.push({ dueMs, work: () => work(items[done++ % items.length]) });
  }
  repeat(nodes, renewEveryMs, renew);
  if (reportsStatus) repeat(nodes, reportEveryMs, report);

  const watching = { open: 0, isOver: false, failure: undefined };
  async function keepWatching([client, path, query], resourceVersion, firstLifeMs, lifeMs) {
    for (let ms = firstLifeMs; !watching.isOver; ms = lifeMs) {
      const timeoutSeconds = Math.ceil(ms / 1000);
      const watch = await openWatch(client, path, {
        ...query,
        resourceVersion,
        timeoutSeconds,
        allowWatchBookmarks: true,
      });
      watching.open++;
      for (let event = await watch.next(); event; event = await watch.next()) {
        if (event.type === "ERROR") throw new Error(`${path}: ${event.object.message}`);
        resourceVersion = event.object.metadata.resourceVersion;
      }
      watching.open--;
    }
  }

  return {
    /** Starts all that only reads: the watches, which reopen as informers do, the pods' tokens and the agent's reads. */
    async startReading() {
      const { resourceVersion } = (await worker.ok("GET", "/api/v1/namespaces")).metadata;
      for (const [sort, lifeMs] of Object.entries(watchLifeMs)) {
        const all = nodes.flatMap((each) => watchesOf(each)[sort]);
        for (const [at, watch] of all.entries()) {
          keepWatching(watch, resourceVersion, ((at + 0.5) * lifeMs) / all.length, lifeMs).catch((error) => {
            watching.failure ??= error;
          });
          await worker.advance(0);
        }
      }
      const everyPod = nodes.flatMap((each) => each.pods.map((its) => [each, its]));
      repeat(everyPod, tokenEveryMs, ([each, its]) => renewToken(each, its));
      repeat(nodes, factsEveryMs, readFacts);
      repeat(nodes, watchLifeMs.agent, listPeers);
    },
    async run(ms) {
      const endMs = Date.now() + ms;
      while (Date.now() < endMs) {
        await worker.advance(Math.min(endMs, Date.now() + 1000, ...chores.map(({ dueMs }) => dueMs())) - Date.now());
        for (const { dueMs, work } of chores) while (dueMs() <= Date.now()) await work();
        if (watching.failure) throw watching.failure;
      }
    },
    openWatches: () => watching.open,
    stop() {
      watching.isOver = true;
    },
  };
}
