import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, test, vi } from "vitest";
import { binding, clusterBinding, tokenFor } from "../support/access.ts";
import { times } from "../support/hostile/axes.ts";
import { hostileCases, widgets } from "../support/hostile/cases.ts";
import { kindOf, plant } from "../support/hostile/plant.ts";
import { scratchFolder, startHost } from "../support/hosts.ts";
import { microTime, namespace, workload } from "../support/manifests.ts";
import { problemsOf } from "../support/operations.ts";

const isLong = process.env.LONG === "1";
const chosenCases = hostileCases.filter(({ isExtra }) => isLong || !isExtra);
/** Each part has a server of its own, and they run at once. */
const partCount = 2;
const timeout = isLong ? 3_600_000 : 900_000;
const replicas = 3;

/** A client of a user who may edit one namespace. */
async function startBystander(host) {
  await host.api.create(namespace("bystander"));
  await host.api.create(binding("edit", "ClusterRole/edit", ["User/bystander"], { namespace: "bystander" }));
  const client = host.as(await tokenFor(host.api, "bystander"), "bystander");
  await client.create({ kind: "Lease", metadata: { name: "leader" } });
  await client.create(workload("Deployment", "web", { replicas }));
  return client;
}

/** Renews a Lease and rolls a Deployment out while `isBusy` says so, and then once more. Any refusal fails it. */
async function keepWorking(client, expect, isBusy) {
  async function renew() {
    await client.patch("Lease", "leader", { spec: { renewTime: microTime(Date.now()) } });
    await sleep(200);
  }
  async function rollOut() {
    const annotations = { restartedAt: new Date().toISOString() };
    const { metadata } = await client.patch("Deployment", "web", { spec: { template: { metadata: { annotations } } } });
    await expect
      .poll(async () => (await client.get("Deployment", "web")).status, { timeout })
      .toMatchObject({
        observedGeneration: metadata.generation,
        replicas,
        updatedReplicas: replicas,
        readyReplicas: replicas,
      });
  }
  const repeat = async (step) => {
    while (isBusy()) await step();
    await step();
  };
  await Promise.all([repeat(renew), repeat(rollOut)]);
}

async function plantAll(host, cases) {
  // Some of the kinds are beyond a namespace's own users, so this one may do anything.
  await host.api.create(clusterBinding("hostile", "ClusterRole/cluster-admin", ["User/hostile"]));
  const token = await tokenFor(host.api, "hostile");
  await host.api.create(widgets);
  for (const [at, each] of cases.entries()) {
    await host.api.create(namespace(`hostile-${at}`));
    await plant(host.as(token, `hostile-${at}`), each).catch((cause) => {
      throw new Error(`${each.name}: ${cause.message}\n${host.printed.stderr.slice(-2000)}`, { cause });
    });
  }
}

/** Everything that the story's routes say of the largest objects. */
async function readStories(api, cases) {
  const ask = (route, parameters) => api.ok("GET", `/rowplane/v1/${route}?${new URLSearchParams(parameters)}`);
  for (const at of cases.keys()) {
    const namespace = `hostile-${at}`;
    const [{ revisions }] = await Promise.all(
      ["history", "timeline/objects"].map((route) => ask(route, { namespace })),
    );
    const { key, revision } = revisions[0] ?? {};
    if (!key) continue;
    const [type, , name] = key.split("/");
    await Promise.all([ask("why", { type, namespace, name }), ask("change", { revision })]);
  }
  await ask("timeline", {});
}

beforeAll(() => void vi.stubEnv("NODE_OPTIONS", "--max-old-space-size=512"));
afterAll(() => void vi.unstubAllEnvs());

test.concurrent.for(times(partCount, (part) => part))(
  "part %i of the largest objects leaves another tenant served under a 512 MB heap, also after a restart",
  { timeout },
  async (part, { expect, onTestFinished }) => {
    const killAtEnd = (running) => {
      onTestFinished(async () => void (await running.kill()));
      return running;
    };
    const host = killAtEnd(await startHost("node", scratchFolder(onTestFinished), ["--nodes", "5"]));
    const bystander = await startBystander(host);
    const cases = chosenCases.filter((_, at) => at % partCount === part);
    let isPlanting = true;
    await Promise.all([
      plantAll(host, cases).finally(() => (isPlanting = false)),
      keepWorking(bystander, expect, () => isPlanting),
    ]);
    await host.kill();

    const again = killAtEnd(await host.startAgain());
    let isReading = true;
    await Promise.all([
      readStories(again.api, cases).finally(() => (isReading = false)),
      keepWorking(bystander, expect, () => isReading),
    ]);
    for (const [at, { name, build }] of cases.entries()) {
      const object = build(1);
      expect(await again.api.get(kindOf(object), `hostile-${at}/${object.metadata.name}`), name).toBeDefined();
    }
    expect(await problemsOf(again.api)).toEqual([]);
    const log = [host, again].flatMap(({ printed }) => printed.stderr.split("\n"));
    expect(log.filter((line) => line.includes('"level":"error"')).slice(0, 10)).toEqual([]);
  },
);
