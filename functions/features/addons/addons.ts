import { Deployment } from "../../kinds/apps/deployment.ts";
import { Service } from "../../kinds/core/service.ts";
import { serviceRanges } from "../../kinds/networking/service-cidr.ts";
import { StatusError } from "../../model/errors.ts";
import { formatIp } from "../../model/ip.ts";
import type { KubeObject } from "../../model/object.ts";
import type { Settings } from "../../model/settings.ts";
import { readRanges } from "../../registry/ranges/ranges.ts";
import { Reader, ref } from "../../registry/reader.ts";
import type { Services } from "../../registry/services.ts";
import { submit } from "../../registry/submit.ts";
import { ensureObjects, systemAuthor } from "../../registry/system-objects.ts";
import type { Feature, FeatureContext } from "../feature.ts";
import { defaultDnsImage, dnsName, dnsObjects, dnsService, dnsServiceAt, imageAnnotation } from "./dns.ts";

const namespace = "kube-system";

async function setDnsImage(services: Services, image: string): Promise<void> {
  function edit(draft: KubeObject): KubeObject {
    const { metadata, spec } = draft as Deployment;
    metadata.annotations = { ...metadata.annotations, [imageAnnotation]: image };
    for (const container of spec.template.spec.containers) if (container.name === dnsName) container.image = image;
    return draft;
  }
  await submit(services, { kind: Deployment, namespace, name: dnsName }, { verb: "update", edit }, systemAuthor);
}

/** Makes what is missing, and so leaves a user's edits alone. */
async function applyDns(services: Services, settings: Settings): Promise<void> {
  const { dnsImage: image = defaultDnsImage } = settings;
  const read = new Reader(services.store, services.catalog);
  const [deployment, service, { serviceCidr }] = await Promise.all([
    read.get(Deployment, ref(namespace, dnsName)),
    read.get(Service, ref(namespace, dnsService)),
    readRanges(read, settings),
    ensureObjects(services, dnsObjects(image)),
  ]);
  const applied = deployment?.metadata.annotations?.[imageAnnotation];
  if (applied && applied !== image) await setDnsImage(services, image);
  if (service) return;
  // The tenth address is the customary one. Agents read the Service, so another will do if that is not to be had.
  const [{ family, first }] = serviceRanges(serviceCidr);
  await ensureObjects(services, [dnsServiceAt(formatIp(family, first + 10n))]).catch((error) => {
    if (!(error instanceof StatusError && error.reason === "Invalid")) throw error;
    return ensureObjects(services, [dnsServiceAt(undefined)]);
  });
}

/** The add-ons that the settings name, applied at each start. */
export function addons({ settings }: FeatureContext): Feature {
  if (!settings.addons?.includes("dns")) return {};
  return {
    // A policy or a webhook that refuses an object could not be mended if the cluster did not start.
    start: (services) =>
      applyDns(services, settings).catch((error) => {
        if (!(error instanceof StatusError)) throw error;
        services.log("error", "the add-on dns was not applied; the next start tries again", { error: error.message });
      }),
  };
}
