import { testCluster } from "./cluster.ts";
import { pod } from "./manifests.ts";

/** What `why` replies about `TYPE/NAME`. */
export function askWhy(client, object, namespace = "default") {
  const [type, name] = object.split("/");
  return client.ok("GET", `/rowplane/v1/why?${new URLSearchParams({ type, name, namespace })}`);
}

export const askStatus = (client, namespace = "") => client.ok("GET", `/rowplane/v1/status?namespace=${namespace}`);

/** `Deployment ReplicaSet hidden: Reason`, or nothing for an object that is well. */
export function outline(diagnosis) {
  const kinds = diagnosis?.findings.map(({ hidden, object }) => (hidden ? "hidden" : object.kind));
  return kinds && `${kinds.join(" ")}: ${diagnosis.reason}`;
}

export const stuckLines = ({ stuck }) =>
  stuck.map(({ object, diagnosis }) => `${object.name} ${diagnosis.reason}`).sort();

/** A settled cluster with two simulated nodes and these objects. */
export async function clusterWith(objects, options = {}) {
  const cluster = await testCluster({ settings: { nodes: 2 }, ...options });
  for (const object of objects) {
    await cluster.settle();
    await cluster.create(object);
  }
  await cluster.settle();
  return cluster;
}

export const running = (more = {}) => ({ containers: [{ name: "main", image: "example.test/app:1", ...more }] });

/** A pod or a workload whose simulated containers follow a script, such as `{ "exit-code": "1" }`. */
export function scripted(object = pod("web"), script = {}) {
  const { metadata } = (object.spec.jobTemplate ?? object).spec.template ?? object;
  metadata.annotations = Object.fromEntries(
    Object.entries(script).map(([key, value]) => [`rowplane.dev/${key}`, value]),
  );
  return object;
}

export const service = (name, selector, port = {}) => ({
  ...{ apiVersion: "v1", kind: "Service", metadata: { name } },
  spec: { selector, ports: [{ port: 80, ...port }] },
});

export const loopsOf = async (client) => (await askStatus(client)).loops;

/** The options of a patch under a field manager. */
export const by = (manager) => ({ query: `?fieldManager=${manager}` });

/** Does something so many times, with a pause after each. */
export async function repeat(cluster, times, pauseMs, act) {
  for (let round = 0; round < times; round++) {
    await act(round);
    await cluster.advance(pauseMs);
  }
}
