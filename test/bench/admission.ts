import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { pod } from "../support/manifests.ts";
import { checks, on, policy, policyBinding } from "../support/policies.ts";
import { quota } from "../support/quotas.ts";
import { format, median, printTable } from "./measure.ts";
import { addNodes, followPods } from "./pod-work.ts";
import { rowplane, using } from "./servers.ts";

const namespace = "/api/v1/namespaces/default";
const registration = "/apis/admissionregistration.k8s.io/v1";
const [nodes, replicas] = [200, 2000];

/** The pods' spec meets every rule, and is the same without the rules. */
export const compliant = (image = "example.test/app:1", resources = {}) => ({
  securityContext: { runAsNonRoot: true, seccompProfile: { type: "RuntimeDefault" } },
  containers: [
    {
      name: "main",
      image,
      resources,
      securityContext: { allowPrivilegeEscalation: false, capabilities: { drop: ["ALL"] } },
    },
  ],
});

async function setRules({ send }) {
  const limits = [
    { type: "Container", defaultRequest: { cpu: "100m", memory: "64Mi" }, max: { cpu: "1", memory: "1Gi" } },
  ];
  await send("POST", `${namespace}/limitranges`, { metadata: { name: "sizes" }, spec: { limits } });
  await send(
    "POST",
    `${namespace}/resourcequotas`,
    quota("all", { pods: "2000", "requests.cpu": "200", "limits.memory": "2Ti" }),
  );
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await send("PATCH", namespace, { metadata: { labels } }, "application/merge-patch+json");
  const images = checks("object.spec.containers.all(c, c.image.startsWith('example.test/'))");
  await send("POST", `${registration}/validatingadmissionpolicies`, policy("images", { ...on("pods"), ...images }));
  await send("POST", `${registration}/validatingadmissionpolicybindings`, policyBinding("images"));
}

async function checkRules({ send }) {
  const refused = (spec, why) => assert.rejects(send("POST", `${namespace}/pods`, pod("probe", spec)), why);
  await refused({}, /violates PodSecurity/);
  await refused(compliant(undefined, { limits: { cpu: "2" } }), /maximum cpu usage/);
  await refused(compliant("other"), /ValidatingAdmissionPolicy/);
  await refused(compliant(), /exceeded quota/);
}

function measure(hasRules) {
  return using(rowplane, async ({ client, cpuMs }) => {
    await addNodes(client, nodes);
    if (hasRules) await setRules(client);
    await sleep(2000);
    const web = await followPods(client, "web");
    const before = cpuMs();
    const ms = await web.create("ReplicaSet", replicas, { replicas }, compliant());
    const cpu = cpuMs() - before;
    web.stop();
    if (hasRules) await checkRules(client);
    return { ms, cpu };
  });
}

/** The ReplicaSet of the main table, without rules and under a quota, a limit range, `restricted` and a policy. */
export async function admissionCost(rounds) {
  const runs = [[], []];
  for (let round = 0; round < rounds; round++) {
    for (const at of round % 2 === 0 ? [0, 1] : [1, 0]) runs[at].push(await measure(at === 1));
  }
  const titles = { ms: "Until all are seen bound", cpu: "The server's CPU time" };
  printTable(
    ["ReplicaSet of 2,000 on 200 nodes", "Without rules", "With all four", "Ratio", "Range of ratios"],
    Object.entries(titles).map(([name, title]) => {
      const [without, within] = runs.map((each) => median(each.map((run) => run[name])));
      // A machine's speed drifts, so each run is compared with the one beside it.
      const ratios = runs[1].map((run, round) => run[name] / runs[0][round][name]);
      const range = [Math.min(...ratios), Math.max(...ratios)].map((ratio) => ratio.toFixed(2)).join(" to ");
      return [title, `${format(without)} ms`, `${format(within)} ms`, median(ratios).toFixed(2), range];
    }),
  );
}
