// Things that happen to a cluster, for tests and for screenshots. Each takes a cluster of `createCluster`.
import { configMap, workload } from "../support/manifests.ts";

export const deployment = (name, spec = {}, podSpec = {}) => workload("Deployment", name, spec, podSpec);

/** A merge patch by a named program. */
export async function patchAs(cluster, manager, path, patch) {
  const reply = await cluster.fetch(`${path}?fieldManager=${manager}`, {
    method: "PATCH",
    body: JSON.stringify(patch),
  });
  if (!reply.ok) throw new Error(await reply.text());
}

export const webPath = "/apis/apps/v1/namespaces/default/deployments/web";

export async function runWeb(cluster, replicas = 3) {
  const web = deployment("web", { replicas });
  web.spec.template.metadata.annotations = { "rowplane.dev/ready-after": "10s", "rowplane.dev/stop-after": "3s" };
  await cluster.apply(web);
  await cluster.advance("1h");
}

export async function rollingUpdate(cluster) {
  await runWeb(cluster);
  const spec = { template: { spec: { containers: [{ name: "main", image: "example.test/app:2" }] } } };
  await patchAs(cluster, "kubectl-set", webPath, { spec });
  await cluster.advance("5m");
}

export async function nodeFailure(cluster) {
  await runWeb(cluster);
  const status = { conditions: [{ type: "Ready", status: "False" }] };
  await patchAs(cluster, "kubectl-patch", "/api/v1/nodes/sim-1/status", { status });
  await cluster.advance("10m");
}

/** Two programs under one token undo each other's `spec.replicas`. */
export async function fight(cluster, rounds = 12) {
  await runWeb(cluster, 2);
  for (let round = 0; round < rounds * 2; round++) {
    const [manager, replicas] = round % 2 === 0 ? ["autoscaler", 3] : ["gitops", 2];
    await patchAs(cluster, manager, webPath, { spec: { replicas } });
    await cluster.advance("4s");
  }
}

export async function stuckRollout(cluster) {
  await cluster.apply([deployment("trainer", { replicas: 1 }, { nodeSelector: { gpu: "true" } }), configMap("notes")]);
  await cluster.advance("15m");
}
