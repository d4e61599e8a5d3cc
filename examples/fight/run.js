// Runs one of the operators against the namespace `default` of the cluster in KUBECONFIG: node run.js thrift
import { setTimeout as sleep } from "node:timers/promises";
import { AppsV1Api, KubeConfig } from "@kubernetes/client-node";
import { availability, thrift } from "./operators.js";

const reconcile = new Map(Object.entries({ availability, thrift })).get(process.argv[2]);
if (!reconcile) throw new Error("usage: node run.js availability|thrift");

const config = new KubeConfig();
config.loadFromDefault();
const api = config.makeApiClient(AppsV1Api);

for (;;) {
  const { items } = await api.listNamespacedDeployment({ namespace: "default" });
  for (const deployment of items) {
    await reconcile(api, deployment).catch((error) => {
      // After a conflict, the next round reads it again.
      if (error.code !== 409) throw error;
    });
  }
  await sleep(1000);
}
