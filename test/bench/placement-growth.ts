// Work whose cost must not depend on the size of the cluster. Each piece gets a server with `nodes` nodes, and yields its time.
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { budget } from "../support/batch.ts";
import { node, workload } from "../support/manifests.ts";
import { apart, hostname, leaning, needing, spreading, term } from "../support/placement-specs.ts";
import { timed } from "./measure.ts";
import { addNodes, apps } from "./pod-work.ts";

const pods = "/api/v1/namespaces/default/pods";
const budgets = "/apis/policy/v1/namespaces/default/poddisruptionbudgets";
const zoneAt = (at) => ({ zone: `zone-${at % 5}` });
const isBound = ({ spec }) => spec.nodeName;
const isUnschedulable = ({ status }) => status.conditions?.[0].reason === "Unschedulable";

/** The time from the start of `work` until a watcher has seen `count` pods pass the test. */
async function untilPods(client, count, passes, work) {
  const seen = new Set();
  let onAll;
  const all = new Promise((resolve) => {
    onAll = resolve;
  });
  const stop = await client.watch(pods, await client.revisionOf(pods), ({ object }) => {
    if (passes(object) && seen.add(object.metadata.uid).size === count) onAll();
  });
  const ms = await timed(() => Promise.all([work(), all]));
  stop();
  return ms;
}

function deploy(client, name, replicas, spec = {}) {
  return client.send("POST", `${apps}/deployments`, workload("Deployment", name, { replicas }, spec));
}

const placing = (perNode, spec) => async (client, nodes) => {
  await addNodes(client, nodes, zoneAt);
  return untilPods(client, nodes * perNode, isBound, () => deploy(client, "web", nodes * perNode, spec));
};

async function smallDeployments(client, nodes) {
  await addNodes(client, nodes, zoneAt);
  return untilPods(client, (nodes / 2) * 3, isBound, async () => {
    for (let at = 0; at < nodes / 2; at++) {
      const name = `app-${at}`;
      await client.send("POST", budgets, budget(name, { selector: { matchLabels: { app: name } }, maxUnavailable: 1 }));
      await deploy(client, name, 3, { ...spreading(name, "zone"), ...apart(term(name)) });
    }
  });
}

async function explaining(client, nodes) {
  await addNodes(client, nodes);
  return untilPods(client, nodes * 2, isUnschedulable, () => deploy(client, "web", nodes * 2, needing({ cpu: "99" })));
}

/** Each node has room for one of the waiting pods. */
async function joining(client, nodes) {
  await untilPods(client, nodes * 2, isUnschedulable, () => deploy(client, "web", nodes * 2, needing({ cpu: "4" })));
  return untilPods(client, nodes / 2, isBound, async () => {
    for (let at = 0; at < nodes / 2; at++) await client.send("POST", "/api/v1/nodes", node(`node-${at}`));
  });
}

async function draining(client, nodes) {
  const [replicas, path] = [nodes * 2, `${budgets}/web`];
  await client.send("POST", budgets, budget("web", { maxUnavailable: "50%" }));
  await deploy(client, "web", replicas);
  const untilHealthy = async () => {
    while ((await client.send("GET", path))().status.currentHealthy !== replicas) await sleep(10);
  };
  await untilHealthy();
  const { items } = (await client.send("GET", `${pods}?limit=${replicas / 10}`))();
  assert.equal(items.length, replicas / 10);
  return timed(async () => {
    for (const { metadata } of items) {
      const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: metadata.name } };
      await client.send("POST", `${pods}/${metadata.name}/eviction`, eviction);
    }
    await untilHealthy();
  });
}

export const placementGrowth = {
  zones: {
    title: "A pod a node, with zone spread and host anti-affinity",
    run: placing(1, { ...spreading("web", "zone"), ...apart(term("web")) }),
  },
  hosts: {
    title: "Two pods a node, spread by host with `matchLabelKeys`",
    run: placing(2, spreading("web", hostname, { matchLabelKeys: ["pod-template-hash"] })),
  },
  preferred: {
    title: "Two pods a node, with preferred anti-affinity",
    run: placing(2, leaning("podAntiAffinity", term("web"))),
  },
  small: {
    title: "A Deployment of 3 for every two nodes, with spread, anti-affinity and a budget",
    run: smallDeployments,
  },
  unschedulable: { title: "Two pods a node that fit nowhere, until each says why", run: explaining },
  joins: { title: "Nodes join one by one while four times as many pods wait", run: joining },
  drain: {
    title: "Evict a tenth of two pods a node under one budget, until replaced",
    run: draining,
    isSimulated: true,
  },
};
