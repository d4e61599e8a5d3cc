import assert from "node:assert/strict";
import { account, binding, requestToken } from "../support/access.ts";
import { configMap, pod, workload } from "../support/manifests.ts";
import { openWatch } from "../support/reads.ts";
import { meteredWorker, withoutD1 } from "./metered-worker.ts";

/** For some common work of the real Worker and its Durable Object, how many D1 calls wait for each other. */
export async function countRoundTrips(delayMs) {
  const worker = meteredWorker(withoutD1, { NODES: "3" });
  const counts = {};
  /** Counts until the answer, or until the point that `work` yields. What follows from it is done before the next. */
  async function count(title, work) {
    const start = worker.roundTrips().now;
    worker.delayCalls(delayMs);
    const end = await work();
    counts[title] = (end ?? worker.roundTrips().atAnswer) - start;
    worker.delayCalls(0);
    await worker.advance(1);
  }

  async function deploy(name) {
    const watch = await openWatch(worker, worker.path("Deployment"), { fieldSelector: `metadata.name=${name}` });
    async function untilAvailable() {
      while ((await watch.next()).object.status.availableReplicas !== 3);
      return worker.roundTrips().now;
    }
    const available = untilAvailable();
    await worker.advance(1);
    return async () => {
      await worker.create(workload("Deployment", name, { replicas: 3 }));
      await worker.advance(1);
      return available;
    };
  }
  const listNodes = async () => assert.equal((await worker.list("Node")).length, 3);

  try {
    await count("The first request to an empty database", listNodes);
    await worker.create(account("app"));
    await worker.create(binding("app", "ClusterRole/edit", ["ServiceAccount/app"]));
    const app = worker.as((await requestToken(worker, "app")).body.status.token);
    await count("A Deployment of 3, until a watch shows it available", await deploy("awake"));
    await worker.advance(15_000);
    const asleep = await deploy("asleep");
    await worker.advance(15_000);
    await count("The same, when the Durable Object has hibernated", asleep);
    const example = await worker.create(pod("example"));
    await worker.advance(1);
    await count("A get by a ServiceAccount", async () => {
      assert.equal((await app.get("Pod", "example")).metadata.uid, example.metadata.uid);
    });
    await count("A create by one", async () => void (await app.create(configMap("a"))));
    await count(
      "A create of a pod by one",
      async () => void (await app.create(pod("a", { serviceAccountName: "app" }))),
    );
    worker.deploy("second");
    await count("The first request to a new version", listNodes);
    worker.deploy("second");
    await count("The first request to a new isolate", listNodes);
    return counts;
  } finally {
    worker.stop();
  }
}
