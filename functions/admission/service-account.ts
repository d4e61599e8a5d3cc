import {
  defaultAccount,
  mountedTokenSeconds,
  rootCertificateMap,
  ServiceAccount,
} from "../kinds/core/service-account.ts";
import { Pod } from "../kinds/pod/pod.ts";
import { isMirrorPod, secretsOf, tokenProjectionsOf } from "../kinds/pod/references.ts";
import { forbidden } from "../model/errors.ts";
import type { Ids } from "../model/ids.ts";
import { clone } from "../model/json.ts";
import { type AdmissionStep, everyShortcut } from "../registry/admission.ts";
import { ref } from "../registry/reader.ts";
import type { PodSpec, Volume } from "../schema/generated/core-v1.ts";
import { measure } from "../schema/limits.ts";

/** They are copied into every pod, beyond what its controller has reckoned with for a batch. */
const maxPullSecretBytes = 16_384;
const volumePrefix = "kube-api-access-";
const mountPath = "/var/run/secrets/kubernetes.io/serviceaccount";

function tokenVolume(name: string): Volume {
  const namespace = { path: "namespace", fieldRef: { apiVersion: "v1", fieldPath: "metadata.namespace" } };
  const sources = [
    { serviceAccountToken: { expirationSeconds: mountedTokenSeconds, path: "token" } },
    { configMap: { name: rootCertificateMap, items: [{ key: "ca.crt", path: "ca.crt" }] } },
    { downwardAPI: { items: [namespace] } },
  ];
  return { name, projected: { sources, defaultMode: 0o644 } };
}

/** A container that mounts something of its own at the token's path keeps it. */
function mountToken(spec: PodSpec, ids: Ids): void {
  const lacking = [...(spec.initContainers ?? []), ...(spec.containers ?? [])].filter(
    ({ volumeMounts }) => !volumeMounts?.some((mount) => mount.mountPath === mountPath),
  );
  if (lacking.length === 0) return;
  const existing = spec.volumes?.find((volume) => volume.name?.startsWith(volumePrefix));
  const name = existing?.name ?? volumePrefix + ids.suffix();
  if (!existing) spec.volumes = [...(spec.volumes ?? []), tokenVolume(name)];
  for (const container of lacking) {
    container.volumeMounts = [...(container.volumeMounts ?? []), { name, readOnly: true, mountPath }];
  }
}

function mirrorPodFault(pod: Pod): string | undefined {
  if (pod.spec.serviceAccountName) return "a mirror pod may not reference service accounts";
  if (secretsOf(pod).length > 0) return "a mirror pod may not reference secrets";
  if (tokenProjectionsOf(pod).length > 0) return "a mirror pod may not use ServiceAccountToken volume projections";
  return undefined;
}

/** Gives each new pod its ServiceAccount, with that account's token volume and image pull secrets. */
export const podAccounts: AdmissionStep<Pod> = {
  name: "service-account",
  sees: [{ kinds: [Pod], verbs: ["create"] }],
  shortcuts: everyShortcut,
  readAhead: (read, namespace) => read.get(ServiceAccount, ref(namespace, defaultAccount)),
  async mutate({ kind, namespace, object: pod, context }) {
    const { spec, metadata } = pod;
    const refusal = (why: string): Error => forbidden(kind, metadata.name ?? metadata.generateName, why);
    if (isMirrorPod(pod)) {
      const fault = mirrorPodFault(pod);
      if (fault) throw refusal(fault);
      return;
    }
    const name = spec.serviceAccountName || defaultAccount;
    spec.serviceAccountName = name;
    spec.serviceAccount = name;
    const account = await context.read.get(ServiceAccount, ref(namespace, name));
    // The default account may be a moment behind its namespace, or its reconciler may be switched off.
    if (!account && name !== defaultAccount) {
      throw refusal(`error looking up service account ${namespace}/${name}: serviceaccount "${name}" not found`);
    }
    if (spec.automountServiceAccountToken ?? account?.automountServiceAccountToken ?? true) {
      mountToken(spec, context.ids);
    }
    if (!account?.imagePullSecrets || spec.imagePullSecrets) return;
    if (measure(account.imagePullSecrets) > maxPullSecretBytes) {
      throw refusal(
        `the imagePullSecrets of service account ${namespace}/${name} take more than ${maxPullSecretBytes} bytes`,
      );
    }
    spec.imagePullSecrets = clone(account.imagePullSecrets);
  },
};
