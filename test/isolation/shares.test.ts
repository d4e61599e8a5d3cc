import { setImmediate as nextTurn } from "node:timers/promises";
import { expect, onTestFinished, test, vi } from "vitest";
import { flowOf } from "../../functions/api/flows.ts";
import { requestInfo } from "../../functions/api/request-info.ts";
import { FairQueue } from "../../functions/hosts/node/fair-queue.ts";
import { Shares, smallBytes } from "../../functions/registry/shares.ts";
import { account, clusterBinding, requestToken, tokenFor } from "../support/access.ts";
import { testCluster } from "../support/cluster.ts";
import { configMap } from "../support/manifests.ts";

const path = "/api/v1/namespaces/default/configmaps";

function fakeTime() {
  vi.useFakeTimers({ toFake: ["setTimeout", "clearTimeout", "performance"] });
  onTestFinished(() => void vi.useRealTimers());
}

/** Lets real time pass until the work is done. */
async function inTime(work) {
  let isDone = false;
  const done = work.finally(() => {
    isDone = true;
  });
  while (!isDone) await vi.advanceTimersByTimeAsync(100);
  return done;
}

/** Four ConfigMaps of 500 KB, which anyone may edit, and memory for a few replies. */
async function crowded(capacity = { bytes: 8_000_000 }) {
  const cluster = await testCluster({ only: [], capacity });
  await cluster.create(clusterBinding("all", "ClusterRole/cluster-admin", ["Group/system:authenticated"]));
  for (let at = 0; at < 4; at++) await cluster.create(configMap(`map-${at}`, {}, { blob: "x".repeat(500_000) }));
  const [hostile, bystander] = [await tokenFor(cluster, "hostile"), await tokenFor(cluster, "bystander")];
  const hangUp = vi.fn();
  function send(url, init = {}, token = hostile) {
    const headers = { authorization: `Bearer ${token}`, ...init.headers };
    const connection = { hangUp, headerLength: Object.values(headers).join().length };
    return cluster.fetch(new Request(`https://cluster.test${url}`, { duplex: "half", ...init, headers }), connection);
  }
  fakeTime();
  return { ...cluster, send, hangUp, hostile: cluster.as(hostile), bystander: cluster.as(bystander) };
}

const times = (count, work) => inTime(Promise.all(Array.from({ length: count }, (_, at) => work(at))));
const counted = (replies, code) => replies.filter(({ status }) => status === code).length;

test.each([path, `${path}?watch=true`, `${path}/map-0`])(
  "a user who never reads %s gets a bounded share, and then loses it",
  async (url) => {
    const { send, hangUp, hostile, bystander } = await crowded();
    const replies = await times(40, () => send(url));
    const held = counted(replies, 200);
    expect(held).toBeLessThanOrEqual(8);
    expect(counted(replies, 429)).toBe(40 - held);
    expect(replies.find(({ status }) => status === 429).headers.get("retry-after")).toBe("1");
    expect(await inTime(bystander.list("ConfigMap"))).toHaveLength(4);
    await vi.advanceTimersByTimeAsync(61_000);
    expect(hangUp).toHaveBeenCalledTimes(held);
    expect(await inTime(hostile.list("ConfigMap"))).toHaveLength(4);
  },
);

test("clients that read are all served, however little memory there is", async () => {
  const { hostile } = await crowded();
  const lists = await times(20, () => hostile.list("ConfigMap"));
  expect(lists.map(({ length }) => length)).toEqual(Array(20).fill(4));
});

test.each([{ "content-length": "3000000" }, {}])(
  "uploads that never finish are read only in part: %o",
  async (more) => {
    const { send, bystander } = await crowded();
    let taken = 0;
    function upload() {
      let left = 45;
      const pull = (controller) => {
        if (left-- === 0) return new Promise(() => {});
        taken += 65_536;
        controller.enqueue(new Uint8Array(65_536).fill(32));
      };
      const body = new ReadableStream({ pull }, { highWaterMark: 0 });
      return send(path, { method: "POST", body, headers: { "content-type": "application/json", ...more } });
    }
    const replies = await times(40, upload);
    expect(taken).toBeLessThan(10_000_000);
    expect([counted(replies, 408), counted(replies, 429)]).toEqual([1, 39]);
    await inTime(bystander.create(configMap("large", {}, { blob: "x".repeat(500_000) })));
  },
);

test("one user's many small requests, which are never refused, leave room for others", () => {
  const shares = new Shares({ bytes: 96_000_000, requests: 50_000 });
  for (let at = 0; at < 3000; at++) shares.open("hostile").tryHold(smallBytes);
  expect(shares.open("bystander").tryHold(1_000_000)).toBe(true);
});

test("the long headers of open watches count as memory", async () => {
  const { send } = await crowded();
  const headers = { "x-padding": "x".repeat(900_000) };
  const replies = await times(20, () => send("/api/v1/pods?watch=true", { headers }));
  expect(counted(replies, 200)).toBeLessThan(5);
});

test("timeoutSeconds ends a watch that is not being read", async () => {
  const { send, hangUp, clock } = await crowded({ bytes: 96_000_000 });
  await send(`${path}?watch=true&timeoutSeconds=1`);
  clock.set(clock.now() + 1000);
  await vi.advanceTimersByTimeAsync(2500);
  expect(hangUp).toHaveBeenCalledOnce();
});

test("a namespace's ServiceAccounts share one number of open watches", async () => {
  const cluster = await crowded({ requests: 20 });
  const tokens = [];
  for (let at = 0; at < 20; at++) {
    await cluster.create(account(`account-${at}`));
    tokens.push((await requestToken(cluster, `account-${at}`)).body.status.token);
  }
  const replies = await times(20, (at) => cluster.send("/api/v1/pods?watch=true", {}, tokens[at]));
  expect([counted(replies, 200), counted(replies, 429)]).toEqual([10, 10]);
  expect(await cluster.bystander.list("Pod")).toEqual([]);
});

test("a quiet watch sends bytes within 30 seconds, which a JSON reader skips", async () => {
  const cluster = await testCluster({ only: [] });
  const reader = (await cluster.raw("GET", `${path}?watch=true`)).body.pipeThrough(new TextDecoderStream()).getReader();
  const first = reader.read();
  for (let seconds = 0; seconds < 30; seconds += 5) {
    cluster.clock.set(cluster.clock.now() + 5000);
    await nextTurn();
  }
  const quiet = (await first).value;
  await cluster.create(configMap("one"));
  expect(JSON.parse(quiet + (await reader.read()).value)).toMatchObject({ type: "ADDED" });
});

/** The order in which the stretches of work of these flows are served. Each takes this many milliseconds. */
async function servedOrder(stretches) {
  let nowMs = 0;
  const clock = vi.spyOn(performance, "now").mockImplementation(() => nowMs);
  onTestFinished(() => clock.mockRestore());
  const { takeTurn } = new FairQueue();
  const order = [];
  await Promise.all(
    stretches.map(async ([flow, ms]) => {
      await takeTurn(flow);
      order.push(flow);
      nowMs += ms;
    }),
  );
  return order;
}

test("users take turns by the time that they have had, and a node's own Lease goes first", async () => {
  const node = { username: "system:node:one", groups: ["system:nodes"] };
  const lease = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases/one";
  const heartbeat = flowOf(node, requestInfo("PUT", lease, new URLSearchParams()));
  const order = await servedOrder([...Array(50).fill(["heavy", 20]), ...Array(10).fill(["light", 1]), [heartbeat, 1]]);
  expect(order.slice(0, 12)).toEqual(["heavy", heartbeat, ...Array(10).fill("light")]);
});

test("a user's light stretches start together, but only so many", async () => {
  const { takeTurn } = new FairQueue();
  let started = 0;
  const seen = await Promise.all(
    Array.from({ length: 40 }, async () => {
      await takeTurn("bulk", true);
      started++;
      await undefined;
      return started;
    }),
  );
  expect([...new Set(seen)]).toEqual([32, 40]);
});
