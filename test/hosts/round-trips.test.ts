import { expect, onTestFinished, test, vi } from "vitest";
import { Pod } from "../../functions/kinds/pod/pod.ts";
import { everyWrite } from "../../functions/registry/admission.ts";
import { stepsSeeing } from "../../functions/registry/admission-chain.ts";
import { mostEarlyBytes } from "../../functions/registry/early-reads.ts";
import { meteredWorker, withoutD1 } from "../cost/metered-worker.ts";
import { countRoundTrips } from "../cost/round-trips.ts";
import { account, binding, requestToken, role, rule } from "../support/access.ts";
import { configMap, pod } from "../support/manifests.ts";

const most = {
  "A Deployment of 3, until a watch shows it available": 25,
  "The same, when the Durable Object has hibernated": 32,
  "A get by a ServiceAccount": 1,
  "A create by one": 2,
  "A create of a pod by one": 3,
  "The first request to a new version": 10,
};

test("few calls to D1 wait for each other", async () => {
  const counts = await countRoundTrips(2);
  for (const [title, count] of Object.entries(most)) {
    expect(counts[title], title).toBeLessThanOrEqual(count);
    expect(counts[title], title).toBeGreaterThan(0);
  }
});

async function withAccount() {
  const worker = meteredWorker(withoutD1);
  onTestFinished(worker.stop);
  await worker.create(account("app"));
  await worker.create(binding("app", "ClusterRole/edit", ["ServiceAccount/app"]));
  const { token } = (await requestToken(worker, "app")).body.status;
  return { worker, token, app: worker.as(token) };
}

test("a lost right and a revoked token are refused at once, and load nothing large", async () => {
  const { worker, app } = await withAccount();
  const text = "x".repeat(5 * mostEarlyBytes);
  await worker.create(configMap("small"));
  await worker.create(configMap("large", {}, { text }));
  expect((await app.get("ConfigMap", "large")).data.text).toHaveLength(text.length);

  async function refusals() {
    const batches = vi.spyOn(worker.driver, "write").mockClear();
    const codes = [];
    for (const name of ["small", "large", "missing"]) {
      for (const method of ["GET", "DELETE"])
        codes.push((await app.request(method, app.path("ConfigMap", name))).status);
    }
    const loaded = await Promise.all(batches.mock.results.map(({ value }) => value));
    expect(Math.max(...loaded.map((rows) => JSON.stringify(rows).length))).toBeLessThan(mostEarlyBytes);
    return [...new Set(codes)];
  }
  await worker.remove("RoleBinding", "app");
  expect(await refusals()).toEqual([403]);
  await worker.create(
    role("large", [rule("get delete", "configmaps"), rule("get", "pods", { resourceNames: [text] })]),
  );
  await worker.create(binding("large", "Role/large", ["ServiceAccount/app"]));
  expect(await app.get("ConfigMap", "small")).toBeDefined();
  await worker.remove("ServiceAccount", "app");
  expect(await refusals()).toEqual([401]);
});

test("a body that arrives late is admitted by the rules of that time", async () => {
  const { worker, token } = await withAccount();
  const { readable: body, writable } = new TransformStream();
  const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
  const url = `https://cluster.test${worker.path("Pod")}`;
  const batches = vi.spyOn(worker.driver, "write");
  const reply = worker.fetch(new Request(url, { method: "POST", headers, body, duplex: "half" }));
  await vi.waitFor(() => expect(batches).toHaveBeenCalled());
  await worker.patch("Namespace", "default", {
    metadata: { labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
  });
  worker.clock.set(Date.now() + 1000);
  await new Response(JSON.stringify(pod("late"))).body.pipeTo(writable);
  expect(await (await reply).json()).toMatchObject({ code: 403, message: expect.stringContaining("restricted") });
});

test("reading early for made-up subresources keeps nothing for each of them", () => {
  const [any, ofStatus] = [{ sees: [everyWrite] }, { sees: [{ ...everyWrite, subresources: ["status"] }] }];
  const find = stepsSeeing([any, ofStatus]);
  const stepsOf = (subresource) => find({ kind: Pod, verb: "update", subresource });
  expect(stepsOf("one")).toEqual([any]);
  expect(stepsOf("another")).toBe(stepsOf("one"));
  expect(stepsOf("status")).toEqual([any, ofStatus]);
});
