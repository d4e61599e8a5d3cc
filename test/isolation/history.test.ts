import { expect, test } from "vitest";
import { historyPath } from "../../functions/model/history-replies.ts";
import { binding, clientFor, secret } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { configMap, microTime, namespace } from "../support/manifests.ts";
import { brief, openWatch } from "../support/reads.ts";
import { stepFor } from "../support/steps.ts";

const large = (name, metadata = {}) => configMap(name, metadata, { blob: "x".repeat(100_000) });
const onRealTerms = { maxBytes: 400_000, maxChanges: 10, minAgeMs: 300_000, storyAgeMs: 0 };

async function churn(cluster, name, times) {
  for (let at = 0; at < times; at++) {
    await cluster.patch("ConfigMap", name, { data: { at: String(at) } });
    await cluster.settle();
  }
}

test("one tenant's writes do not end the others' watches and continue tokens within five minutes", async () => {
  const cluster = await testCluster({ only: [], history: onRealTerms });
  const path = "/api/v1/namespaces/kube-public/configmaps";
  for (const name of ["a", "b"]) await cluster.create(configMap(name, { namespace: "kube-public" }));
  const { metadata } = await cluster.ok("GET", `${path}?limit=1`);
  const secondPage = async () => (await cluster.request("GET", `${path}?continue=${metadata.continue}`)).status;
  await cluster.create(large("churned"));
  await churn(cluster, "churned", 40);
  await cluster.advance(299_000);
  await cluster.remove("ConfigMap", "kube-public/a");
  const watch = await openWatch(cluster, path, { resourceVersion: metadata.resourceVersion });
  expect([await secondPage(), brief(await watch.next())]).toEqual([200, "DELETED a"]);

  await cluster.advance(60_000);
  expect(await secondPage()).toBe(410);
  expect((await cluster.sql("select sum(length(previous)) from changes"))[0][0]).toBeLessThan(420_000);
});

test("past the ceiling the namespace that holds most must wait, but may delete and renew", async () => {
  const cluster = await testCluster({ only: [], history: { ...onRealTerms, ceilingBytes: 2_000_000 } });
  await cluster.create({ kind: "Lease", metadata: { name: "leader" } });
  for (const name of ["churned", "spare"]) await cluster.create(large(name));
  await expect(churn(cluster, "churned", 40)).rejects.toThrow(/429 .* in the namespace default must wait/);
  expect((await cluster.tryCreate(configMap("more"))).headers.get("retry-after")).toBe("10");
  await cluster.create(configMap("bystander", { namespace: "kube-public" }));
  await cluster.patch("Lease", "leader", { spec: { renewTime: microTime(cluster.clock.now()) } });
  const padded = { kind: "Lease", metadata: { name: "padded", annotations: { blob: "x".repeat(100_000) } } };
  expect((await cluster.tryCreate(padded)).status).toBe(429);
  await cluster.remove("ConfigMap", "spare");
  await cluster.advance(360_000);
  await cluster.create(configMap("more"));
});

test("a deletecollection that is larger than the history deletes everything", async () => {
  let cluster;
  let isPruning = false;
  const pruneMeanwhile = stepFor(() => isPruning, {
    validate: () => cluster.settle(),
  });
  cluster = await testCluster({
    only: [],
    history: { maxChanges: 1 },
    steps: [pruneMeanwhile],
  });
  for (let at = 0; at < 20; at++) await cluster.create(configMap(`map-${at}`, {}, { blob: "x".repeat(1_000_000) }));
  isPruning = true;
  expect((await cluster.ok("DELETE", cluster.path("ConfigMap"))).items).toHaveLength(20);
  expect(await cluster.list("ConfigMap")).toEqual([]);
});

async function tenant(cluster, name) {
  await cluster.create(namespace("shared"));
  await cluster.create(binding("edit", "ClusterRole/edit", [`User/${name}`], { namespace: "shared" }));
  await cluster.settle();
  return clientFor(cluster, name);
}

test("a namespace that is made again shows its new tenant nothing of the old one", async () => {
  const cluster = await testCluster();
  const path = "/api/v1/namespaces/shared/secrets";
  const first = await tenant(cluster, "first");
  const { metadata: start } = await first.ok("GET", path);
  for (const name of ["a", "b"]) await first.ok("POST", path, secret(name, { key: btoa("private") }));
  const { metadata: page } = await first.ok("GET", `${path}?limit=1`);
  await cluster.remove("Namespace", "shared");
  await cluster.settle();

  const second = await tenant(cluster, "second");
  const exact = `${path}?resourceVersionMatch=Exact&resourceVersion=${page.resourceVersion}`;
  expect((await second.request("GET", exact)).status).toBe(410);
  expect((await second.request("GET", `${path}?continue=${page.continue}`)).status).toBe(410);
  const watch = await openWatch(second, path, { resourceVersion: start.resourceVersion });
  expect((await watch.rest()).map(brief)).toEqual(["ERROR 410"]);
  expect((await cluster.ok("GET", exact)).items).toHaveLength(2);
  expect((await second.ok("GET", `${historyPath}?type=namespace&name=shared`)).revisions).toHaveLength(1);
  const ofItself = await openWatch(second, "/api/v1/watch/namespaces/shared", {
    resourceVersion: start.resourceVersion,
  });
  expect(brief(await ofItself.next())).toBe("ERROR 410");
});

test("the old tenant's open watch shows nothing of the new namespace", async () => {
  const cluster = await testCluster();
  const path = "/api/v1/namespaces/shared/secrets";
  const watch = await openWatch(await tenant(cluster, "first"), path);
  await cluster.remove("Namespace", "shared");
  await cluster.settle();
  await (await tenant(cluster, "second")).ok("POST", path, secret("private"));
  expect((await watch.rest()).map(brief)).toEqual(["ERROR 410"]);
});
