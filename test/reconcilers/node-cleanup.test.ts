import { describe, expect, test } from "vitest";
import { findCondition } from "../../functions/model/conditions.ts";
import { playKubelet } from "../support/kubelet.ts";
import { microTime, node, pod, workload } from "../support/manifests.ts";
import { placementCluster } from "../support/placement.ts";

const viaStatus = { subresource: "status", type: "strategic-merge-patch+json" };
const toleration = (key, tolerationSeconds?) => ({ key, operator: "Exists", effect: "NoExecute", tolerationSeconds });
const unreachable = "node.kubernetes.io/unreachable";
const leaseOf = (name) => `kube-node-lease/${name}`;

/** Real nodes, each with a Lease and with a ready pod of its own name. */
async function fleet(names, podSpec = {}) {
  const cluster = await placementCluster();
  for (const name of names) {
    await cluster.create(node(name));
    await cluster.create({
      kind: "Lease",
      metadata: { name, namespace: "kube-node-lease" },
      spec: { holderIdentity: name },
    });
    await playKubelet(cluster).run(await cluster.create(pod(name, { nodeName: name, ...podSpec })));
  }
  await cluster.settle();
  const renew = (name, skewMs = 0) =>
    cluster.patch("Lease", leaseOf(name), {
      spec: { renewTime: microTime(cluster.clock.now() + skewMs) },
    });
  return {
    ...cluster,
    renew,
    /** Time passes, while these nodes renew their Leases every ten seconds. */
    async live(seconds, alive, skewMs = 0) {
      for (let passed = 0; passed < seconds; passed += 10) {
        for (const name of alive) await renew(name, skewMs);
        await cluster.advance(10_000);
      }
    },
    report: (name, ...conditions) =>
      cluster.patch("Node", name, { status: { conditions } }, viaStatus).then(cluster.settle),
    readyOf: async (name) => findCondition((await cluster.get("Node", name)).status, "Ready").status,
    evicted: async () =>
      (await cluster.list("Pod"))
        .filter(({ metadata }) => metadata.deletionTimestamp)
        .map(({ metadata }) => metadata.name),
  };
}

describe("missing nodes", () => {
  test("a deleted node's pods go at once, and their replacements run elsewhere", async () => {
    const { add, remove, settle, list } = await placementCluster({ nodes: 2, also: ["replica-sets"] });
    await add(workload("ReplicaSet", "web", { replicas: 4 }));
    await remove("Node", "sim-1");
    await settle();
    expect((await list("Pod")).map(({ spec, status }) => `${spec.nodeName} ${status.phase}`)).toEqual(
      Array(4).fill("sim-2 Running"),
    );
  });

  test("a pod that a finalizer keeps is marked as failed", async () => {
    const { add, remove, settle, statusOf, conditionOf } = await placementCluster();
    await add(node("a"), pod("held", { nodeName: "a" }, { finalizers: ["example.test/hold"] }));
    await remove("Node", "a");
    await settle();
    expect((await statusOf("held")).phase).toBe("Failed");
    expect((await conditionOf("held", "DisruptionTarget")).reason).toBe("DeletionByPodGC");
  });

  test("a pod may wait forty seconds for its node to register", async () => {
    const { add, advance, list } = await placementCluster();
    await add(pod("early", { nodeName: "coming" }), pod("lost", { nodeName: "never" }));
    await advance(39_000);
    expect(await list("Pod")).toHaveLength(2);
    await add(node("coming"));
    await advance(1000);
    expect(await list("Pod")).toMatchObject([{ metadata: { name: "early" } }]);
  });
});

describe("heartbeats", () => {
  test("after the clock steps back an hour, a silent node is noticed as soon as ever, and a live one is not", async () => {
    const { live, clock, readyOf } = await fleet(["a", "b", "c"]);
    await live(30, ["a", "b", "c"]);
    clock.set(clock.now() - 3_600_000);
    await live(30, ["b", "c"]);
    expect(await readyOf("a")).toBe("True");
    await live(30, ["b", "c"]);
    expect([await readyOf("a"), await readyOf("b")]).toEqual(["Unknown", "True"]);
  });

  test("a silent node goes unknown, its pods go unready, and they are evicted after five minutes", async () => {
    const { live, readyOf, taintsOf, conditionOf, evicted, eventsOf } = await fleet(["a", "b"]);
    await live(40, ["b"]);
    expect(await readyOf("a")).toBe("True");
    await live(10, ["b"]);
    expect([await readyOf("a"), await readyOf("b")]).toEqual(["Unknown", "True"]);
    expect(await taintsOf("a")).toEqual(["unreachable:NoSchedule", "unreachable:NoExecute"]);
    expect((await conditionOf("a", "Ready")).status).toBe("False");
    expect((await eventsOf("NodeNotReady")).map(({ involvedObject }) => involvedObject.kind).sort()).toEqual([
      "Node",
      "Pod",
    ]);
    await live(290, ["b"]);
    expect(await evicted()).toEqual([]);
    await live(10, ["b"]);
    expect(await evicted()).toEqual(["a"]);
    expect((await conditionOf("a", "DisruptionTarget")).reason).toBe("DeletionByTaintManager");
  });

  test("a node that comes back in time loses its taints and keeps its pods", async () => {
    const { live, report, taintsOf, evicted } = await fleet(["a", "b"]);
    await live(200, ["b"]);
    await report("a", { type: "Ready", status: "True" });
    await live(200, ["a", "b"]);
    expect([await taintsOf("a"), await evicted()]).toEqual([[], []]);
  });

  test("a renewal causes no commit, and a check covers several renewals of every node", async () => {
    const { renew, settle, sql, live, commitsOf } = await fleet(["a", "b"]);
    const cursors = await sql("select * from cursors");
    await renew("a");
    await settle();
    expect(await sql("select * from cursors")).toEqual(cursors);
    const commits = await commitsOf("node-health");
    await live(200, ["a", "b"]);
    expect((await commitsOf("node-health")) - commits).toBeLessThanOrEqual(7);
  });

  test.each([0, 7, 14, 21, 28])(
    "nodes that renew every 20 s from second %i may miss a renewal, and are noticed 50 to 60 s after their last",
    async (offset) => {
      const names = ["a", "b", "c"];
      const { renew, advance, readyOf } = await fleet(names);
      const readiness = () => Promise.all(names.map(readyOf));
      for (const seconds of [offset, 21, 21, 42, 21, 42, 42]) {
        await advance(seconds * 1000);
        expect(await readiness()).toEqual(["True", "True", "True"]);
        for (const name of names) await renew(name, name === "c" ? -18_000 : 0);
      }
      await advance(49_000);
      expect(await readiness()).toEqual(["True", "True", "True"]);
      await advance(11_000);
      expect(await readiness()).toEqual(["Unknown", "Unknown", "Unknown"]);
    },
  );

  test.each([-3_600_000, -38_000, 3_600_000])(
    "a node whose clock is off by %i ms is judged by its renewals",
    async (skewMs) => {
      const { live, readyOf } = await fleet(["a"]);
      await live(200, ["a"], skewMs);
      expect(await readyOf("a")).toBe("True");
      await live(100, []);
      expect(await readyOf("a")).toBe("Unknown");
    },
  );

  test("a node with a slow clock that renews just after a check, and then dies, is noticed in about a minute", async () => {
    const { live, renew, clock, settle, advance, readyOf } = await fleet(["a"]);
    await live(10, ["a"]);
    clock.set(Math.ceil(clock.now() / 40_000) * 40_000 + 100);
    await settle();
    await renew("a", -60_000);
    await advance(70_000);
    expect(await readyOf("a")).toBe("Unknown");
  });

  test("status reports alone keep a node alive", async () => {
    const { report, advance, readyOf, clock } = await fleet(["a"]);
    for (let beat = 0; beat < 6; beat++) {
      await report("a", { type: "Ready", lastHeartbeatTime: new Date(clock.now()).toISOString() });
      await advance(30_000);
    }
    expect(await readyOf("a")).toBe("True");
  });

  test("when most nodes go silent nothing is evicted, until most are back", async () => {
    const { live, report, readyOf, taintsOf, evicted } = await fleet(["a", "b", "c"], {
      tolerations: [toleration(unreachable, 0)],
    });
    await live(60, ["a", "b", "c"]);
    await live(10, ["b", "c"]);
    await live(600, ["c"]);
    expect([await readyOf("a"), await taintsOf("a"), await evicted()]).toEqual([
      "Unknown",
      ["unreachable:NoSchedule"],
      [],
    ]);
    await report("b", { type: "Ready", status: "True" });
    await live(20, ["b", "c"]);
    expect(await evicted()).toEqual(["a"]);
  });

  test("after the control plane was down, nodes get time to call before they are blamed or emptied", async () => {
    const { live, clock, settle, readyOf, evicted } = await fleet(["a", "b", "c", "d"]);
    await live(100, ["b", "c", "d"]);
    clock.set(clock.now() + 3_600_000);
    await settle();
    await live(40, ["c", "d"]);
    expect([await readyOf("b"), await evicted()]).toEqual(["True", []]);
    await live(10, ["c", "d"]);
    expect([await readyOf("b"), await readyOf("c"), await evicted()]).toEqual(["Unknown", "True", ["a"]]);
  });

  test("timers that are always late still find a dead node", async () => {
    const { clock, settle, readyOf } = await fleet(["a"]);
    for (const minutes of [2, 2]) {
      clock.set(clock.now() + minutes * 60_000);
      await settle();
    }
    expect(await readyOf("a")).toBe("Unknown");
  });
});

describe("taints", () => {
  test("a new node is tainted until it is looked at, and then taints follow conditions and cordons", async () => {
    const { create, settle, report, patch, taintsOf } = await fleet(["steady"]);
    await create(node("a", { spec: { taints: [{ key: "mine", effect: "NoSchedule" }] } }));
    expect(await taintsOf("a")).toEqual(["mine:NoSchedule", "not-ready:NoSchedule"]);
    await settle();
    expect(await taintsOf("a")).toEqual(["mine:NoSchedule"]);
    await patch("Node", "a", { spec: { unschedulable: true } });
    await report("a", { type: "DiskPressure", status: "True" }, { type: "Ready", status: "False" });
    expect(await taintsOf("a")).toEqual([
      "mine:NoSchedule",
      "disk-pressure:NoSchedule",
      "unschedulable:NoSchedule",
      "not-ready:NoSchedule",
      "not-ready:NoExecute",
    ]);
    await patch("Node", "a", { spec: { unschedulable: null } });
    await report("a", { type: "DiskPressure", status: "False" }, { type: "Ready", status: "True" });
    expect(await taintsOf("a")).toEqual(["mine:NoSchedule"]);
  });

  test("a NoExecute taint evicts each pod when its toleration ends, one that lands later too", async () => {
    const { add, patch, advance, list, timerCount } = await placementCluster({ nodes: 1 });
    const names = async () => (await list("Pod")).map(({ metadata }) => metadata.name);
    await add(
      pod("intolerant"),
      pod("patient", { tolerations: [toleration("repair", 60)] }),
      pod("tolerant", { tolerations: [toleration("repair")] }),
    );
    await patch("Node", "sim-1", { spec: { taints: [{ key: "repair", effect: "NoExecute" }] } });
    await advance(59_000);
    await add(pod("late", { nodeName: "sim-1" }));
    expect(await names()).toEqual(["patient", "tolerant"]);
    await advance(1000);
    expect([await names(), await timerCount()]).toEqual([["tolerant"], 0]);
  });

  test("an out-of-service taint ends deletions that no kubelet will", async () => {
    const { live, patch, settle, get } = await fleet(["a", "b"]);
    await live(60, ["b"]);
    await patch("Node", "a", { spec: { taints: [{ key: "node.kubernetes.io/out-of-service", effect: "NoExecute" }] } });
    await settle();
    expect(await get("Pod", "a")).toBeUndefined();
  });
});

describe("pod CIDRs", () => {
  const cidrsOf = async ({ list }) => (await list("Node")).map(({ spec }) => spec.podCIDR);

  test("blocks avoid those that users chose, and a real node waits for one to be freed", async () => {
    const cluster = await placementCluster({ settings: { podCidr: "10.8.0.0/22" } });
    await cluster.add(
      node("a", { spec: { podCIDR: "10.8.0.0/23" } }),
      node("b", { spec: { podCIDR: "10.8.2.0/24" } }),
      node("c"),
      node("d"),
    );
    expect(await cidrsOf(cluster)).toEqual(["10.8.0.0/23", "10.8.2.0/24", "10.8.3.0/24", undefined]);
    expect(await cluster.eventsOf("CIDRNotAvailable")).toMatchObject([{ involvedObject: { name: "d" }, count: 1 }]);
    await cluster.remove("Node", "b");
    await cluster.settle();
    expect((await cidrsOf(cluster)).at(-1)).toBe("10.8.2.0/24");
  });

  test("simulated nodes go on in a spare range, each with an address of its own", async () => {
    const cluster = await placementCluster({ nodes: 300, only: ["pod-cidrs"] });
    await cluster.settle();
    const ranges = (await cidrsOf(cluster)).map((cidr) => cidr.split(".")[0]);
    expect([ranges.filter((first) => first === "10").length, ranges.filter((first) => first === "100").length]).toEqual(
      [256, 44],
    );
    expect(new Set((await cluster.list("Node")).map(({ status }) => status.addresses[1].address)).size).toBe(300);
  });

  test("an IPv6 range is handed out in blocks of 64 bits", async () => {
    const cluster = await placementCluster({ nodes: 2, settings: { podCidr: "fd00:8::/32" } });
    await cluster.add(pod("web", { nodeName: "sim-2" }));
    expect(await cidrsOf(cluster)).toEqual(["fd00:8::/64", "fd00:8:0:1::/64"]);
    expect((await cluster.statusOf("web")).podIP).toMatch(/^fd00:8:0:1::/);
  });

  test("a dual-stack cluster gives a node a block of each family, and two ranges of one family are refused", async () => {
    const { add, get } = await placementCluster({ settings: { podCidr: "10.8.0.0/16,fd00:8::/56" } });
    await add(node("a"), node("b"));
    expect((await get("Node", "b")).spec.podCIDRs).toEqual(["10.8.1.0/24", "fd00:8:0:1::/64"]);
    await expect(placementCluster({ settings: { podCidr: "10.8.0.0/16,10.9.0.0/16" } })).rejects.toThrow(
      "one of each IP family",
    );
  });
});
