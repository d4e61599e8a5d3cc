import { plainBodies } from "../../../db/body-codec.ts";
import { sharedTermsQuery } from "../../../db/key-queries.ts";
import { objectsQuery } from "../../../db/object-queries.ts";
import { mostBytesRead, ReadBudget, TooHeavy } from "../../../db/read-budget.ts";
import type { Index } from "../../kinds/derive.ts";
import { Pod } from "../../kinds/pod/pod.ts";
import { configMapsOf, isMirrorPod, resourceClaimsOf, secretsOf, volumeClaimsOf } from "../../kinds/pod/references.ts";
import type { VolumeSummary } from "../../kinds/storage/facts.ts";
import { PersistentVolume } from "../../kinds/storage/persistent-volume.ts";
import { PersistentVolumeClaim } from "../../kinds/storage/persistent-volume-claim.ts";
import { keyRange, objectKey } from "../../model/keys.ts";
import type { Stored } from "../../model/stored.ts";
import { fieldTerm } from "../../model/terms.ts";
import { type Reader, ref } from "../../registry/reader.ts";
import type { ResourceSlice } from "../../schema/generated/resource-v1.ts";
import type { VolumeAttachment } from "../../schema/generated/storage-v1.ts";
import { usesClaimTerm } from "../../workloads/claim-users.ts";
import type { Grounds } from "../decision.ts";

/** Held by a claimed volume whose kubelet needs this Secret to mount it. */
function nodeSecretTerm(namespace: string | undefined, name: string): string {
  return `node-secret:${namespace}/${name}`;
}

/** The Secrets for a CSI controller are not among them. */
function nodeSecretTerms({ spec }: PersistentVolume): string[] {
  const { csi, azureFile, cephfs, cinder, flexVolume, iscsi, rbd, scaleIO, storageos } = spec;
  const references = [
    ...[csi?.nodeStageSecretRef, csi?.nodePublishSecretRef, csi?.nodeExpandSecretRef],
    ...[cephfs, cinder, flexVolume, iscsi, rbd, scaleIO, storageos].map((source) => source?.secretRef),
    { name: azureFile?.secretName, namespace: azureFile?.secretNamespace },
  ];
  return references.flatMap((each) =>
    each?.name ? nodeSecretTerm(each.namespace || spec.claimRef?.namespace, each.name) : [],
  );
}

export const nodeSecretIndex: Index<PersistentVolume> = {
  name: "node secrets",
  kinds: [PersistentVolume],

  terms: (volume) => (volume.spec.claimRef ? nodeSecretTerms(volume) : []),
};

/**
 * Whether an object has to do with a node, or better the grounds for that. The node's own pods answer, so no pod needs
 * an index term for this.
 */
export type Relation = (read: Reader, node: string, namespace: string, name: string) => Promise<boolean | Grounds>;

/** The bodies are not parsed yet. A namespace that piles more on one node than may be read earns that node nothing. */
async function podsOn(read: Reader, node: string, namespace: string): Promise<Stored<Pod>[]> {
  const filter = {
    range: keyRange(Pod.resource, namespace),
    terms: [fieldTerm("spec.nodeName", node)],
    limit: Number.MAX_SAFE_INTEGER,
  };
  try {
    const rows = await read
      .within(new ReadBudget(mostBytesRead))
      .query("pods", () => objectsQuery(plainBodies, filter));
    return rows.map(({ stored }) => stored as Stored<Pod>);
  } catch (error) {
    if (error instanceof TooHeavy) return [];
    throw error;
  }
}

/** `mayName` spares most pods from being parsed. A node writes its mirror pods itself, so they earn it nothing. */
function usedByPods(
  namesOf: (pod: Pod) => (string | undefined)[],
  mayName = (body: string, name: string): boolean => body.includes(name),
): Relation {
  return async (read, node, namespace, name) => {
    if (!namespace) return false;
    const pods = await podsOn(read, node, namespace);
    const user = pods.find(
      (pod) => mayName(pod.body, name) && !isMirrorPod(pod.object) && namesOf(pod.object).includes(name),
    );
    return user ? [user.key] : false;
  };
}

// The name of an ephemeral volume's claim is put together, and stands nowhere in the body.
const usesClaim: Relation = usedByPods(volumeClaimsOf, () => true);
const mountsSecret: Relation = usedByPods(secretsOf);

/** The volumes that are bound to a pod's claims. A claim can name any volume, so the volume must name it back. */
export async function volumesOf(read: Reader, pod: Pod): Promise<PersistentVolume[]> {
  const { namespace } = pod.metadata;
  const volumes = await Promise.all(
    volumeClaimsOf(pod).map(async (name) => {
      const volumeName = (await read.summary(PersistentVolumeClaim, ref(namespace, name)))?.facts.volumeName;
      const volume = volumeName ? await read.get(PersistentVolume, volumeName) : undefined;
      const holder = volume?.spec.claimRef;
      return volume && holder?.namespace === namespace && holder?.name === name ? [volume] : [];
    }),
  );
  return volumes.flat();
}

const usesVolume: Relation = async (read, node, _namespace, name) => {
  const claim = (await read.summary(PersistentVolume, name))?.facts.claimRef;
  return Boolean(claim?.name && (await usesClaim(read, node, claim.namespace ?? "", claim.name)));
};

/** One Secret often serves every volume of a class, so the index says which of their claims this node's pods use. */
const usesSecret: Relation = async (read, node, namespace, name) => {
  const mounted = await mountsSecret(read, node, namespace, name);
  if (mounted) return mounted;
  const volumes = await read.summaries(PersistentVolume, { terms: [nodeSecretTerm(namespace, name)] });
  const termOf = ({ facts: { claimRef } }: VolumeSummary): string =>
    usesClaimTerm(claimRef?.namespace, claimRef?.name ?? "");
  const byClaim = new Map(volumes.map((volume) => [termOf(volume), volume]));
  const used = await read.query(`claims on ${node} for ${namespace}/${name}`, () =>
    sharedTermsQuery([...byClaim.keys()], fieldTerm("spec.nodeName", node)),
  );
  for (const term of used) {
    const { metadata, facts } = byClaim.get(term) as VolumeSummary;
    const claim = await read.summary(PersistentVolumeClaim, ref(facts.claimRef?.namespace, facts.claimRef?.name ?? ""));
    if (claim?.facts.volumeName === metadata.name) return true;
  }
  return false;
};

const runsPod: Relation = async (read, node, namespace, name) =>
  Boolean(namespace) && (await read.summary(Pod, ref(namespace, name)))?.facts.node === node;

/** For a cluster-wide resource whose objects name their node. */
function namesNode(resource: string): Relation {
  return async (read, node, _namespace, name) => {
    const current = await read.current(objectKey(resource, "", name));
    return (current?.stored.object as VolumeAttachment | ResourceSlice | undefined)?.spec.nodeName === node;
  };
}

export const relations = {
  secret: usesSecret,
  configMap: usedByPods(configMapsOf),
  claim: usesClaim,
  volume: usesVolume,
  account: usedByPods(({ spec }) => [spec.serviceAccountName]),
  resourceClaim: usedByPods(resourceClaimsOf),
  pod: runsPod,
  attachment: namesNode("volumeattachments.storage.k8s.io"),
  slice: namesNode("resourceslices.resource.k8s.io"),
} satisfies Record<string, Relation>;
