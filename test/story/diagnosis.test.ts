import { expect, onTestFinished, test } from "vitest";
import { whyText } from "../../functions/hosts/history/words.ts";
import { nodeDial } from "../../functions/hosts/node/dial.ts";
import { binding, clientFor, role, rule } from "../support/access.ts";
import { cronJob, job } from "../support/batch.ts";
import {
  commonSetUps,
  expectDiagnosed,
  held,
  hook,
  kubeletSays,
  mounting,
  noPods,
  onReal,
  requesting,
  web,
} from "../support/broken-set-ups.ts";
import { askStatus, askWhy, clusterWith, outline, service } from "../support/diagnosis.ts";
import { playKubelet } from "../support/kubelet.ts";
import { configMap, pod, workload } from "../support/manifests.ts";
import { claim, statefulSet, using } from "../support/storage.ts";
import { startWebhooks } from "../support/webhook-server.ts";

test.each(commonSetUps)("why gives the reason for %s", expectDiagnosed);

test("a webhook that refuses is named with its configuration", async () => {
  const hooks = await startWebhooks({
    guard: () => ({ allowed: false, status: { message: "exceeded quota: no, thanks" } }),
  });
  onTestFinished(hooks.stop);
  const cluster = await clusterWith([hook("Validating", hooks.clientConfig("guard")), job("web")], {
    dial: nodeDial(),
  });
  expect(outline((await askWhy(cluster, "job/web")).diagnosis)).toBe(
    "Job ValidatingWebhookConfiguration: WebhookDenied",
  );
});

test("objects that are well get no diagnosis, also after a fault has been mended", async () => {
  const objects = [
    web(),
    statefulSet("db"),
    workload("DaemonSet", "agent"),
    job("once"),
    cronJob("tick", "* * * * *"),
    claim("data"),
    service("front", { app: "web" }),
  ];
  const cluster = await clusterWith([noPods, ...objects]);
  await cluster.remove("ResourceQuota", "tight");
  await cluster.advance(90_000);
  const asked = [
    ...objects.map(({ kind, metadata }) => `${kind}/${metadata.name}`),
    "pod/db-0",
    "node/sim-1",
    "ns/default",
    "svc/kubernetes",
  ];
  for (const object of asked) expect((await askWhy(cluster, object)).diagnosis, object).toBeUndefined();
  expect((await askStatus(cluster)).stuck).toEqual([]);
});

test("a terminating object is not said to be deleted, and its finalizer is traced to who added it", async () => {
  const cluster = await clusterWith([configMap("web")]);
  const operator = await clientFor(cluster, "operator", ["system:masters"]);
  await operator.patch("ConfigMap", "web", { metadata: held }, { query: "?fieldManager=backups" });
  await cluster.patch("ConfigMap", "web", { data: { a: "b" } });
  await cluster.remove("ConfigMap", "web");
  const text = whyText(await askWhy(cluster, "cm/web"));
  expect(text).toMatch(
    /^What is wrong \(Finalizer\):\n.*example.com\/cleanup\n +since .* when operator changed .* via backups/,
  );
  expect(text).toContain("Why ConfigMap web is being deleted:");
  expect(text).not.toContain("was deleted");

  const patch = text.match(/-p '(.*)'/)[1];
  await cluster.patch("ConfigMap", "web", patch, { type: "json-patch+json" });
  expect(whyText(await askWhy(cluster, "cm/web"))).toMatch(/^Why[\s\S]*was deleted/);
});

test("a kubelet's Event explains a pod that it cannot start", async () => {
  const cluster = await clusterWith(onReal);
  const { metadata } = await kubeletSays({ state: { waiting: { reason: "ContainerCreating" } } }, "Pending")(cluster);
  const involvedObject = { kind: "Pod", namespace: "default", name: "web", uid: metadata.uid };
  await cluster.create({
    apiVersion: "v1",
    kind: "Event",
    metadata: { name: "web.17a" },
    involvedObject,
    type: "Warning",
    reason: "FailedCreatePodSandBox",
    message: "no IP addresses",
  });
  const { diagnosis } = await askWhy(cluster, "pod/web");
  expect([diagnosis.reason, diagnosis.findings[0].problem]).toEqual([
    "FailedCreatePodSandBox",
    "cannot start: no IP addresses",
  ]);
  await playKubelet(cluster).run({ metadata });
  expect((await askWhy(cluster, "pod/web")).diagnosis).toBeUndefined();
});

test("a diagnosis tells nothing of objects that the user may not get", async () => {
  const guarded = workload("StatefulSet", "db", {}, mounting({ secret: { secretName: "classified" } }));
  const cluster = await clusterWith([
    web(requesting({ cpu: "64" })),
    guarded,
    service("front", { app: "wbe" }),
    claim("data"),
    pod("classified", using("data")),
  ]);
  await cluster.remove("PersistentVolumeClaim", "data");
  async function reader(name, resources) {
    await cluster.create(role(name, [rule("get", resources, { apiGroups: ["", "apps"] })]));
    await cluster.create(binding(name, `Role/${name}`, [`User/${name}`]));
    return clientFor(cluster, name);
  }
  const seen = async (client, object) => outline((await askWhy(client, object)).diagnosis);

  const narrow = await reader("narrow", "deployments statefulsets services endpoints persistentvolumeclaims");
  expect(await seen(narrow, "deploy/web")).toBe("Deployment hidden: Unavailable");
  expect(await seen(narrow, "svc/front")).toBe("Service hidden: SelectorMatchesNothing");
  expect(await seen(narrow, "pvc/data")).toBe("PersistentVolumeClaim hidden: InUse");
  cluster.clock.set(cluster.clock.now() + 120_000);
  const status = await askStatus(narrow);
  expect(status.stuck).toHaveLength(4);
  expect(JSON.stringify(status)).not.toMatch(/classified|Insufficient|web-|db-0|app=web|Pod"/);

  const wider = await reader("wider", "deployments statefulsets pods");
  expect(await seen(wider, "deploy/web")).toBe("Deployment hidden Pod: Unschedulable");
  const { diagnosis } = await askWhy(wider, "sts/db");
  expect(outline(diagnosis)).toBe("StatefulSet Pod hidden: FailedMount");
  expect(JSON.stringify(diagnosis)).not.toMatch(/not found|not exist/);
  expect(await seen(await reader("blind", "services"), "svc/front")).toBeUndefined();
});
