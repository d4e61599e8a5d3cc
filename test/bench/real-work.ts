// The work that people bring. Each piece runs on a server of its own, and yields its figures by name.
import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { parseAllDocuments } from "yaml";
import { rule } from "../support/access.ts";
import { configMap, workload } from "../support/manifests.ts";
import { quota } from "../support/quotas.ts";
import { compliant } from "./admission.ts";
import { inParallel, medianOf, timed } from "./measure.ts";
import { asAccount } from "./object-work.ts";
import { addNodes, apps } from "./pod-work.ts";

const home = "/api/v1/namespaces/default";
const applyType = "application/apply-patch+yaml";

function objectsIn(folder) {
  const files = readdirSync(folder, { recursive: true }).filter((name) => name.endsWith(".yaml"));
  const documents = files.sort().flatMap((name) => parseAllDocuments(readFileSync(join(folder, name), "utf8")));
  return documents.map((document) => document.toJS({ maxAliasCount: -1 })).filter(Boolean);
}

/** An object of each kind passes its validation rules in a dry run. Upstream would delay a plain create by 2 s. */
async function definitions({ send }, data) {
  const all = objectsIn(join(data, "gateway-api/crds"));
  const samples = objectsIn(join(data, "gateway-api/valid"));
  async function untilUsable({ spec: { group, names, scope, versions } }) {
    const served = versions.filter((each) => each.served).map(({ name }) => `${group}/${name}`);
    const sample = samples.find(({ kind, apiVersion }) => kind === names.kind && served.includes(apiVersion));
    const path = `/apis/${sample.apiVersion}${scope === "Namespaced" ? "/namespaces/default" : ""}/${names.plural}/probe`;
    const object = { ...sample, metadata: { name: "probe" } };
    const isAbsent = (error) => (/: (404|503) /.test(error.message) ? undefined : Promise.reject(error));
    while (!(await send("PATCH", `${path}?fieldManager=bench&dryRun=All`, object, applyType).catch(isAbsent)))
      await sleep(10);
  }
  const gateway = await timed(async () => {
    for (const each of all) {
      const path = `/apis/apiextensions.k8s.io/v1/customresourcedefinitions/${each.metadata.name}`;
      await send("PATCH", `${path}?fieldManager=bench`, each, applyType);
    }
    await Promise.all(all.map(untilUsable));
  });
  return { gateway };
}

/** One object after another, as kubectl sends them. */
async function shop(client, data) {
  const all = objectsIn(join(data, "microservices-demo"));
  await addNodes(client, 10);
  // The work on the new nodes must not count.
  await sleep(2000);
  async function applyAll() {
    for (const each of all) {
      const path = `${each.apiVersion === "v1" ? home : apps}/${each.kind.toLowerCase()}s/${each.metadata.name}`;
      await client.send("PATCH", `${path}?fieldManager=bench`, each, applyType);
    }
  }
  const apply = await timed(applyAll);
  await sleep(3000);
  const reapply = await timed(applyAll);
  assert.equal((await client.send("GET", `${home}/pods`))().items.length, 12);
  return { apply, reapply };
}

/** Their content is random, as Helm's compressed releases are. */
async function largeSecrets({ send }) {
  const [count, path] = [200, `${home}/secrets`];
  const release = randomBytes(375_000).toString("base64");
  await inParallel(count, 4, (at) => send("POST", path, { metadata: { name: `release-${at}` }, data: { release } }));
  await sleep(2000);
  const secretGet = await medianOf(count, async (at) => {
    const reply = await send("GET", `${path}/release-${at}`);
    return () => assert.equal(reply().data.release, release);
  });
  const secretList = await medianOf(5, async () => {
    const reply = await send("GET", path);
    return () => assert.equal(reply().items.filter(({ data }) => data.release === release).length, count);
  });
  return { secretGet, secretList };
}

/** Four Deployments, each with a pod on every node. It checks that no two of one share a node. */
export async function spreadPods(admin, nodes = 500) {
  const names = ["a", "b", "c", "d"];
  await addNodes(admin, nodes, (at) => ({ "topology.kubernetes.io/zone": `zone-${at % 5}` }));
  await admin.send("POST", `${home}/resourcequotas`, quota("all", { pods: "100k", "requests.cpu": "10k" }));
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await admin.send("PATCH", home, { metadata: { labels } }, "application/merge-patch+json");
  const client = await asAccount(admin, "default", [rule("create", "deployments", { apiGroups: ["apps"] })]);
  await sleep(2000);

  const places = new Set();
  const bound = new Set();
  let onAllBound;
  const allBound = new Promise((resolve) => {
    onAllBound = resolve;
  });
  const stop = await admin.watch(
    `${home}/pods`,
    await admin.revisionOf(`${home}/pods`),
    ({ object: { metadata, spec } }) => {
      if (!spec.nodeName) return;
      places.add(`${metadata.labels.app} ${spec.nodeName}`);
      if (bound.add(metadata.uid).size === names.length * nodes) onAllBound();
    },
  );
  const spread = await timed(async () => {
    for (const name of names) {
      const labelSelector = { matchLabels: { app: name } };
      const spec = {
        ...compliant(undefined, { requests: { cpu: "100m" } }),
        topologySpreadConstraints: [
          { maxSkew: 1, topologyKey: "topology.kubernetes.io/zone", whenUnsatisfiable: "DoNotSchedule", labelSelector },
        ],
        affinity: {
          podAntiAffinity: {
            requiredDuringSchedulingIgnoredDuringExecution: [{ topologyKey: "kubernetes.io/hostname", labelSelector }],
          },
        },
      };
      await client.send("POST", `${apps}/deployments`, workload("Deployment", name, { replicas: nodes }, spec));
    }
    await allBound;
  });
  stop();
  client.close();
  assert.equal(places.size, bound.size);
  return { spread };
}

async function manyWatchers(client) {
  const [watchers, path] = [500, `${home}/configmaps`];
  await client.send("POST", path, configMap("shared", {}, { text: "x".repeat(500) }));
  const revision = await client.revisionOf(path);
  const stops = [];
  let onEvent;
  for (let at = 0; at < watchers; at++) stops.push(await client.watch(path, revision, (event) => onEvent(event)));
  const fanOut = await medianOf(200, async (round) => {
    const rounds = [];
    const seen = new Promise((resolve) => {
      onEvent = ({ object }) => rounds.push(object.data.round) === watchers && resolve();
    });
    const patch = { data: { round: String(round) } };
    await Promise.all([client.send("PATCH", `${path}/shared`, patch, "application/merge-patch+json"), seen]);
    return () => assert.deepEqual(new Set(rounds), new Set([String(round)]));
  });
  for (const stop of stops) stop();
  return { fanOut };
}

/** Each has its figures, with their titles, units and goals. `data` is the folder with the outside manifests. */
export const realWork = {
  definitions: {
    run: definitions,
    needsData: true,
    figures: { gateway: ["Install Gateway API's CRDs, until each can be used", "ms", 3] },
  },
  shop: {
    run: shop,
    needsData: true,
    figures: { apply: ["Server-side apply of the microservices demo", "ms", 2], reapply: ["The same again", "ms", 2] },
  },
  secrets: {
    run: largeSecrets,
    figures: { secretGet: ["Get one of 200 Secrets of 500 KB", "ms", 1], secretList: ["List them all", "ms", 1] },
  },
  spread: {
    run: (client) => spreadPods(client),
    figures: { spread: ["2,000 pods with zone spread and host anti-affinity on 500 nodes", "ms", 8] },
  },
  watchers: { run: manyWatchers, figures: { fanOut: ["A patch, until 500 watchers of its resource see it", "ms", 2] } },
};
