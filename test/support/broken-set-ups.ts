import { expect } from "vitest";
import { whyText } from "../../functions/hosts/history/words.ts";
import { secret } from "./access.ts";
import { cronJob, job } from "./batch.ts";
import { anything, customClient, definition, version } from "./definitions.ts";
import { askStatus, askWhy, clusterWith, outline, running, scripted, service } from "./diagnosis.ts";
import { configMap, namespace, node, ownerReference, pod, workload } from "./manifests.ts";
import { checks, on, policy, policyBinding } from "./policies.ts";
import { quota } from "./quotas.ts";
import { asking, claim, onNode, statefulSet, storageClass, using, volume } from "./storage.ts";
import { webhook, webhookConfiguration } from "./webhook-server.ts";

export const web = (podSpec = {}, spec = {}) => workload("Deployment", "web", { replicas: 2, ...spec }, podSpec);
export const requesting = (requests) => running({ resources: { requests } });
export const mounting = (source) => ({
  ...running({ volumeMounts: [{ name: "v", mountPath: "/v" }] }),
  volumes: [{ name: "v", ...source }],
});
const reading = (valueFrom) => running({ env: [{ name: "A", valueFrom }] });
export const held = { finalizers: ["example.com/cleanup"] };
export const noPods = quota("tight", { pods: "0" });
const podRules = on("pods", "CREATE");
export const hook = (type, clientConfig) =>
  webhookConfiguration(type, "guard", [
    webhook("guard", clientConfig, { rules: podRules.matchConstraints.resourceRules }),
  ]);
const range = {
  kind: "LimitRange",
  metadata: { name: "small" },
  spec: { limits: [{ type: "Container", max: { cpu: "1" } }] },
};
const apart = {
  podAntiAffinity: {
    requiredDuringSchedulingIgnoredDuringExecution: [{ labelSelector: {}, topologyKey: "kubernetes.io/hostname" }],
  },
};
const autoscaler = {
  ...{ apiVersion: "autoscaling/v2", kind: "HorizontalPodAutoscaler", metadata: { name: "web" } },
  spec: { maxReplicas: 3, scaleTargetRef: { apiVersion: "apps/v1", kind: "Deployment", name: "web" } },
};

const setStatus = (kind, name, status) => (cluster) => cluster.patch(kind, name, { status }, { subresource: "status" });
const failNode = setStatus("Node", "sim-1", { conditions: [{ type: "Ready", status: "False" }] });
const remove = (kind, name, options?) => (cluster) => cluster.remove(kind, name, options);
const eachNode = (spec) => (cluster) =>
  Promise.all(["sim-1", "sim-2"].map((name) => cluster.patch("Node", name, { spec })));
const create = (object) => (cluster) => cluster.create(object);
const retag = (kind) => (cluster) =>
  cluster.patch(kind, "web", { spec: { template: { spec: running({ image: "app:2" }) } } });
const wait = (seconds) => (cluster) => cluster.advance(seconds * 1000);
export const onReal = [node("real"), pod("web", { nodeName: "real" })];
export const kubeletSays = (status, phase = "Running") =>
  setStatus("Pod", "web", {
    phase,
    containerStatuses: [{ name: "main", image: "a", imageID: "", ready: false, restartCount: 0, ...status }],
  });

const widgets = definition([version("v1", anything, { subresources: { status: {} } })]);
const widget = (status) => async (cluster) => {
  const client = customClient(cluster, widgets);
  const { body } = await client.post("web", { spec: { size: 1 } });
  await client.merge("web", { status }, "/status");
  return body;
};

/** A set-up, the object to ask about, the chain with its reason, words that it must hold, and what else happens first. */
const cases = {
  "too little CPU": [
    [web(requesting({ cpu: "64" }))],
    "deploy/web",
    "Deployment ReplicaSet Pod: Unschedulable",
    /Insufficient cpu.*Lower its request for cpu/,
  ],
  "a nodeSelector": [
    [pod("web", { nodeSelector: { disk: "ssd" } })],
    "pod/web",
    "Pod: Unschedulable",
    /Label a node with disk=ssd/,
  ],
  "anti-affinity": [
    [web({ affinity: apart }, { replicas: 3 })],
    "deploy/web",
    "Deployment ReplicaSet Pod: Unschedulable",
    /2 of 3 pods.*preferred/,
  ],
  "a taint": [
    [],
    "pod/web",
    "Pod Node: Unschedulable",
    /taint gpu=yes:NoSchedule/,
    eachNode({ taints: [{ key: "gpu", value: "yes", effect: "NoSchedule" }] }),
    create(pod("web")),
  ],
  "cordoned nodes": [
    [],
    "pod/web",
    "Pod Node: Unschedulable",
    /kubectl uncordon sim-1/,
    eachNode({ unschedulable: true }),
    create(pod("web")),
  ],
  "no nodes": [
    [],
    "pod/web",
    "Pod: Unschedulable",
    /no nodes.*Add a node/,
    remove("Node", "sim-1"),
    remove("Node", "sim-2"),
    create(pod("web")),
  ],
  "a scheduling gate": [
    [pod("web", { schedulingGates: [{ name: "example.com/budget" }] })],
    "pod/web",
    "Pod: SchedulingGated",
    /example.com\/budget/,
  ],
  "another scheduler": [[pod("web", { schedulerName: "volcano" })], "pod/web", "Pod: OtherScheduler", /volcano/],
  "a claim whose pod fits nowhere": [
    [
      storageClass("late", { volumeBindingMode: "WaitForFirstConsumer" }),
      claim("data", { storageClassName: "late" }),
      pod("web", { ...using("data"), nodeSelector: { disk: "ssd" } }),
    ],
    "pvc/data",
    "PersistentVolumeClaim Pod: Unschedulable",
    /disk=ssd/,
  ],
  "a volume that no node can reach": [
    [
      storageClass("late", { provisioner: "kubernetes.io/no-provisioner", volumeBindingMode: "WaitForFirstConsumer" }),
      volume("disk", "1Gi", { storageClassName: "late", ...onNode("gone") }),
      claim("data", { storageClassName: "late" }),
      pod("web", using("data")),
    ],
    "pod/web",
    "Pod: Unschedulable",
    /Add a volume/,
  ],
  "pods that their node rejects": [
    [web({ nodeName: "sim-1", ...requesting({ cpu: "64" }) })],
    "deploy/web",
    "Deployment ReplicaSet Pod: OutOfcpu",
    /has failed/,
  ],
  "an old pod that holds up Recreate": [
    [web({ nodeName: "sim-1" }, { strategy: { type: "Recreate" } })],
    "deploy/web",
    "Deployment Pod Node: NodeNotReady",
    /is terminating/,
    failNode,
    retag("Deployment"),
  ],
  "a missing claim": [
    [pod("web", using("data"))],
    "pod/web",
    "Pod PersistentVolumeClaim: ClaimMissing",
    /data does not exist/,
  ],
  "a missing class": [
    [claim("data", { storageClassName: "fast" }), web(using("data"))],
    "deploy/web",
    "Deployment ReplicaSet Pod PersistentVolumeClaim StorageClass: StorageClassMissing",
    /fast does not exist/,
  ],
  "no class": [
    [claim("data", { storageClassName: "" })],
    "pvc/data",
    "PersistentVolumeClaim: NoStorageClass",
    /storageClassName/,
  ],
  "no provisioner": [
    [storageClass("fast"), claim("data", { storageClassName: "fast" })],
    "pvc/data",
    "PersistentVolumeClaim StorageClass: NoProvisioner",
    /disk.example.test/,
  ],
  "a small volume": [
    [
      storageClass("local", { provisioner: "kubernetes.io/no-provisioner" }),
      volume("disk", "1Gi", { storageClassName: "local" }),
      claim("data", { storageClassName: "local", ...asking("5Gi") }),
    ],
    "pvc/data",
    "PersistentVolumeClaim StorageClass PersistentVolume: NoMatchingVolume",
    /too small/,
  ],
  "a missing volume": [
    [claim("data", { volumeName: "disk" })],
    "pvc/data",
    "PersistentVolumeClaim PersistentVolume: VolumeMissing",
    /disk does not exist/,
  ],
  "a missing ConfigMap": [
    [pod("web", mounting({ configMap: { name: "settings" } }))],
    "pod/web",
    "Pod ConfigMap: ConfigMapMissing",
    /settings does not exist/,
  ],
  "a missing Secret": [
    [statefulSet("web", {}, reading({ secretKeyRef: { name: "db", key: "url" } }))],
    "sts/web",
    "StatefulSet Pod Secret: SecretMissing",
    /Create the Secret db/,
  ],
  "a missing key": [
    [secret("db"), pod("web", reading({ secretKeyRef: { name: "db", key: "url" } }))],
    "pod/web",
    "Pod Secret: KeyMissing",
    /has no key url/,
  ],
  "a missing image": [
    [scripted(workload("DaemonSet", "web"), { "missing-images": "*" })],
    "ds/web",
    "DaemonSet Pod: ImagePullBackOff",
    /example.test\/app:1/,
    wait(30),
  ],
  "a crashing init container": [
    [scripted(pod("web", { initContainers: [{ name: "migrate", image: "a" }] }), { "exit-code": "migrate=3" })],
    "pod/web",
    "Pod: CrashLoopBackOff",
    /init container migrate exited with code 3/,
  ],
  "a slow init container": [
    [scripted(pod("web", { initContainers: [{ name: "migrate", image: "a" }] }), { "exit-after": "migrate=1h" })],
    "pod/web",
    "Pod: Initializing",
    /logs pod\/web -n default -c migrate/,
  ],
  "a crash loop": [
    [scripted(web(), { "exit-code": "1" })],
    "deploy/web",
    "Deployment ReplicaSet Pod: CrashLoopBackOff",
    /code 1.*--previous/,
  ],
  "too little memory": [
    [scripted(pod("web", running({ resources: { limits: { memory: "64Mi" } } })), { "oom-after": "1s" })],
    "pod/web",
    "Pod: OOMKilled",
    /64Mi/,
    wait(5),
  ],
  "a readiness probe": [
    [pod("web", running({ readinessProbe: { httpGet: { port: "http" } } }))],
    "pod/web",
    "Pod: NotReady",
    /readinessProbe/,
  ],
  "a readiness gate": [
    [pod("web", { readinessGates: [{ conditionType: "example.com/lb" }] })],
    "pod/web",
    "Pod: ReadinessGate",
    /example.com\/lb/,
  ],
  "a node that is down": [
    [pod("web", { nodeName: "sim-1", tolerations: [{ operator: "Exists" }] })],
    "pod/web",
    "Pod Node: NodeNotReady",
    /sim-1 is not ready/,
    failNode,
  ],
  "a silent kubelet": [[node("real")], "node/real", "Node: NodeNotReady", /stopped reporting/, wait(120)],
  "a kubelet's eviction": [
    onReal,
    "pod/web",
    "Pod: Evicted",
    /low on memory/,
    setStatus("Pod", "web", { phase: "Failed", reason: "Evicted", message: "low on memory" }),
  ],
  "a kubelet's runtime error": [
    onReal,
    "pod/web",
    "Pod: RunContainerError",
    /no such file/,
    kubeletSays({ state: { waiting: { reason: "RunContainerError", message: "no such file" } } }),
  ],
  "a kubelet's pod between crashes": [
    onReal,
    "pod/web",
    "Pod: CrashLoopBackOff",
    /code 2/,
    kubeletSays({ restartCount: 4, state: { running: {} }, lastState: { terminated: { exitCode: 2 } } }),
  ],
  "a bad new image": [
    [scripted(web({}, { progressDeadlineSeconds: 60 }), { "missing-images": "app:2" })],
    "deploy/web",
    "Deployment ReplicaSet Pod: ImagePullBackOff",
    /1 of 2 pods updated.*deadline.*app:2/,
    retag("Deployment"),
    wait(90),
  ],
  "a pause": [
    [web()],
    "deploy/web",
    "Deployment: Paused",
    /admin.*spec.paused.*rollout resume/,
    (cluster) => cluster.patch("Deployment", "web", { spec: { paused: true } }),
    retag("Deployment"),
  ],
  "a failed Job": [
    [scripted(job("web", { backoffLimit: 0 }), { "exit-code": "7" })],
    "job/web",
    "Job Pod: ContainerFailed",
    /backoff limit.*code 7/,
  ],
  "a CronJob's failed Job": [
    [scripted(cronJob("web", "*/2 * * * *", {}, { backoffLimit: 0 }), { "exit-code": "7" })],
    "cj/web",
    "CronJob Job Pod: ContainerFailed",
    /code 7/,
    wait(130),
  ],
  "a misspelt selector": [
    [web(), service("front", { app: "wbe" })],
    "svc/front",
    "Service Pod: SelectorMatchesNothing",
    /has the label app=web, not app=wbe/,
  ],
  "a selector far from any pod": [
    [web(), service("front", { app: "database" })],
    "svc/front",
    "Service: SelectorMatchesNothing",
    /app=database/,
  ],
  "a Service's unready pods": [
    [scripted(web(), { "exit-code": "1" }), service("front", { app: "web" })],
    "svc/front",
    "Service Pod: CrashLoopBackOff",
    /none of its pods is ready/,
  ],
  "a Service's refused pods": [
    [noPods, web(), service("front", { app: "web" })],
    "svc/front",
    "Service Deployment ReplicaSet ResourceQuota: QuotaExceeded",
    /tight/,
  ],
  "a named port": [
    [
      web(running({ ports: [{ name: "web", containerPort: 80 }] })),
      service("front", { app: "web" }, { targetPort: "http" }),
    ],
    "svc/front",
    "Service Pod: TargetPortMissing",
    /http\/TCP, only web\/TCP/,
  ],
  "a quota on a Deployment": [
    [quota("tight", { pods: "1" }), web()],
    "deploy/web",
    "Deployment ReplicaSet ResourceQuota: QuotaExceeded",
    /tight allows pods=1, and pods=1 is in use/,
  ],
  "a quota on ReplicaSets": [
    [quota("tight", { "count/replicasets.apps": "0" }), web()],
    "deploy/web",
    "Deployment ResourceQuota: QuotaExceeded",
    /tight/,
  ],
  "a quota on a StatefulSet": [
    [noPods, statefulSet("web")],
    "sts/web",
    "StatefulSet ResourceQuota: QuotaExceeded",
    /tight/,
    wait(7200),
  ],
  "a quota on a DaemonSet": [
    [noPods, workload("DaemonSet", "web")],
    "ds/web",
    "DaemonSet ResourceQuota: QuotaExceeded",
    /tight/,
  ],
  "a quota on a Job": [[noPods, job("web")], "job/web", "Job ResourceQuota: QuotaExceeded", /tight/],
  "a quota on a CronJob": [
    [quota("tight", { "count/jobs.batch": "0" }), cronJob("web", "* * * * *")],
    "cj/web",
    "CronJob ResourceQuota: QuotaExceeded",
    /tight/,
    wait(70),
  ],
  "a quota that needs requests": [
    [quota("cpu", { "requests.cpu": "1" }), web()],
    "deploy/web",
    "Deployment ReplicaSet ResourceQuota: QuotaNeedsResources",
    /requires requests.cpu/,
  ],
  "a limit range": [
    [range, web(running({ resources: { limits: { cpu: "2" } } }))],
    "deploy/web",
    "Deployment ReplicaSet LimitRange: LimitRange",
    /small sets max cpu to 1/,
  ],
  "Pod Security": [
    [],
    "deploy/web",
    "Deployment ReplicaSet Namespace: PodSecurity",
    /enforces.*restricted/,
    (cluster) =>
      cluster.patch("Namespace", "default", {
        metadata: { labels: { "pod-security.kubernetes.io/enforce": "restricted" } },
      }),
    create(web()),
  ],
  "a policy": [
    [
      policy("teams", { ...podRules, ...checks({ expression: "false", message: "needs a team" }) }),
      policyBinding("teams"),
      web(),
    ],
    "deploy/web",
    "Deployment ReplicaSet ValidatingAdmissionPolicy: PolicyDenied",
    /needs a team.*teams refuses/,
  ],
  "a webhook without its Service": [
    [hook("Mutating", { service: { namespace: "default", name: "guard" } }), web()],
    "deploy/web",
    "Deployment ReplicaSet MutatingWebhookConfiguration Service: WebhookUnreachable",
    /guard does not exist/,
  ],
  "a missing ServiceAccount": [
    [web({ serviceAccountName: "robot" })],
    "deploy/web",
    "Deployment ReplicaSet ServiceAccount: ServiceAccountMissing",
    /robot does not exist/,
  ],
  "a missing PriorityClass": [
    [job("web", {}, { priorityClassName: "high" })],
    "job/web",
    "Job PriorityClass: PriorityClassMissing",
    /high does not exist/,
  ],
  "an autoscaler without a target": [
    [autoscaler],
    "hpa/web",
    "HorizontalPodAutoscaler Deployment: TargetMissing",
    /web does not exist/,
  ],
  "an autoscaler without requests": [
    [web(), autoscaler],
    "hpa/web",
    "HorizontalPodAutoscaler: FailedGetResourceMetric",
    /Give every container/,
  ],
  "a custom resource's pod": [
    [widgets],
    "widget/web",
    "Widget Pod: OOMKilled",
    /Ready=False \(Waiting\): for its pod/,
    async (cluster) => {
      const owner = await widget({
        conditions: [{ type: "Ready", status: "False", reason: "Waiting", message: "for its pod" }],
      })(cluster);
      await cluster.create(
        scripted(pod("part", {}, { ownerReferences: [ownerReference(owner, { controller: true })] }), {
          "oom-after": "0s",
        }),
      );
    },
  ],
  "a custom resource's absent operator": [
    [widgets],
    "widget/web",
    "Widget: NotObserved",
    /generation 2.*only seen 1.*spec.size/,
    widget({ observedGeneration: 1 }),
    (cluster) => customClient(cluster, widgets).merge("web", { spec: { size: 2 } }),
  ],
  "a finalizer": [
    [configMap("web", held)],
    "cm/web",
    "ConfigMap: Finalizer",
    /example.com\/cleanup.*created ConfigMap web/,
    remove("ConfigMap", "web"),
  ],
  "a dependent's finalizer": [
    [],
    "cm/web",
    "ConfigMap ConfigMap: Finalizer",
    /its dependents.*part is terminating/,
    async (cluster) => {
      const ownerReferences = [ownerReference(await cluster.create(configMap("web")), { blockOwnerDeletion: true })];
      await cluster.create(configMap("part", { ...held, ownerReferences }));
    },
    remove("ConfigMap", "web", { propagationPolicy: "Foreground" }),
  ],
  "a claim in use": [
    [claim("data"), pod("web", using("data"))],
    "pvc/data",
    "PersistentVolumeClaim Pod: InUse",
    /web still uses/,
    remove("PersistentVolumeClaim", "data"),
  ],
  "a namespace's contents": [
    [namespace("shop"), configMap("web", { ...held, namespace: "shop" })],
    "ns/shop",
    "Namespace ConfigMap: Finalizer",
    /its contents.*shop\/web/,
    remove("Namespace", "shop"),
  ],
  "a definition's objects": [
    [widgets],
    "crd/widgets.example.com",
    "CustomResourceDefinition Widget: Finalizer",
    /its objects/,
    (cluster) => customClient(cluster, widgets).post("web", { metadata: held }),
    remove("CustomResourceDefinition", "widgets.example.com"),
  ],
  "a deletion on a dead node": [
    [pod("web", { nodeName: "sim-1" })],
    "pod/web",
    "Pod Node: NodeNotReady",
    /confirm that it has stopped/,
    failNode,
    remove("Pod", "web"),
  ],
};

/** These wait on purpose, or are on their way, so `why` explains them and `status` leaves them out. */
const waits = {
  "a first consumer": [
    [storageClass("late", { volumeBindingMode: "WaitForFirstConsumer" }), claim("data", { storageClassName: "late" })],
    "pvc/data",
    "PersistentVolumeClaim StorageClass: WaitForFirstConsumer",
    /Start a pod/,
  ],
  "a grace period": [
    [scripted(pod("web", { terminationGracePeriodSeconds: 3600 }), { "stop-after": "2h" })],
    "pod/web",
    "Pod: GracePeriod",
    /until 2030-01-01T01:00:00Z/,
    remove("Pod", "web"),
  ],
  "a partition": [
    [statefulSet("web", { replicas: 2, updateStrategy: { rollingUpdate: { partition: 1 } } })],
    "sts/web",
    "StatefulSet: Partitioned",
    /1 of 2 pods updated/,
    retag("StatefulSet"),
  ],
  OnDelete: [
    [workload("DaemonSet", "web", { updateStrategy: { type: "OnDelete" } })],
    "ds/web",
    "DaemonSet: OnDelete",
    /Delete each old pod/,
    retag("DaemonSet"),
  ],
  "a suspension": [[job("web", { suspend: true })], "job/web", "Job: Suspended", /Resume/],
  "a scale to 0": [
    [web({}, { replicas: 0 }), service("front", { app: "web" })],
    "svc/front",
    "Service Deployment: ScaledToZero",
    /Scale it up/,
  ],
};

/** Those that `npm test` runs. The reliability suite runs the others. */
export const commonSetUps = [
  ...["too little CPU", "a missing class", "a missing Secret", "a crash loop", "a readiness probe", "a bad new image"],
  ...[
    "a node that is down",
    "a misspelt selector",
    "a quota on a Deployment",
    "a policy",
    "a webhook without its Service",
  ],
  ...["a custom resource's pod", "a claim in use", "a namespace's contents", "a first consumer"],
];
export const rarerSetUps = Object.keys({ ...cases, ...waits }).filter((name) => !commonSetUps.includes(name));

/** Checks what `why` says of a set-up, and that `status` lists it unless it is a wait. */
export async function expectDiagnosed(name) {
  const [objects, asked, chain, words, ...steps] = cases[name] ?? waits[name];
  const cluster = await clusterWith(objects);
  for (const step of steps) await step(cluster).then(cluster.settle);
  const reply = await askWhy(cluster, asked);
  expect(outline(reply.diagnosis)).toBe(chain);
  expect(whyText({ ...reply, chains: [] }).replaceAll("\n", " ")).toMatch(words);

  // No reconciler runs meanwhile, so only the time has changed.
  cluster.clock.set(cluster.clock.now() + 330_000);
  const listed = (await askStatus(cluster)).stuck.find(
    ({ object }) => object.kind === reply.object.kind && object.name === reply.object.name,
  );
  expect(outline(listed?.diagnosis)).toBe(name in waits ? undefined : chain);
}
