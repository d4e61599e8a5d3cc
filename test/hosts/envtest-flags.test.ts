import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { admissionSteps } from "../../functions/admission/order.ts";
import { readApiServerFlags } from "../../functions/hosts/envtest/api-server-flags.ts";
import { stepsByPlugin } from "../../functions/hosts/envtest/plugins.ts";
import { defaultSettings } from "../../functions/model/settings.ts";
import { defaultHistory } from "../../functions/registry/log-ledger.ts";
import { testCluster } from "../support/cluster.ts";
import { scratchFolder } from "../support/hosts.ts";

const folder = scratchFolder(afterAll);
for (const name of ["apiserver.crt", "apiserver.key"]) writeFileSync(join(folder, name), name);
const needed = ["--cert-dir", folder, "--etcd-servers=http://127.0.0.1:1", "--service-account-issuer=https://one.test"];
const read = (line) => readApiServerFlags([...needed, ...line.split(" ")]);

test("each of upstream's plugins names steps that exist", () => {
  const settings = { ...defaultSettings, checksOwnerRights: true };
  const names = admissionSteps({ settings, historyLimits: defaultHistory }).map(({ name }) => name);
  expect([...stepsByPlugin.values()].flat().filter((name) => !names.includes(name))).toEqual([]);
});

test.each([
  ["--audit-policy-file=policy.yaml --event-ttl 1m", "does not support --audit-policy-file, --event-ttl"],
  ["--authorization-mode=AlwaysAllow", "does not support --authorization-mode=AlwaysAllow"],
  ["--allow-privileged=false", "does not support --allow-privileged=false"],
  [
    "--feature-gates=WatchList=true,SidecarContainers=false",
    "does not support --feature-gates=SidecarContainers=false",
  ],
  ["--runtime-config=apps/v1=true,api/all=true", "does not support --runtime-config=api/all=true"],
  ["--enable-admission-plugins=AlwaysPullImages", "does not support the admission plugin AlwaysPullImages"],
  ["--disable-admission-plugins=CertificateSigning", "does not support disabling CertificateSigning alone"],
  ["--enable-admission-plugins=Priority --disable-admission-plugins=Priority", "Priority is in both"],
])("%s is refused", (line, message) => {
  expect(() => read(line)).toThrow(message);
});

test("flags may repeat, and those that change nothing are passed over", async () => {
  const { settings, admission, serveArgs } = read(
    "-v=4 --profiling --service-account-issuer=https://two.test --endpoint-reconciler-type=none " +
      "--disable-admission-plugins=AlwaysDeny,ResourceQuota --oidc-client-id=app --secure-port 1",
  );
  expect(serveArgs).toEqual(["--port=1", "--oidc-client-id=app"]);
  expect(settings).toMatchObject({
    tokenIssuer: "https://one.test",
    apiAudiences: ["https://one.test", "https://two.test"],
  });
  const cluster = await testCluster({ settings, admission });
  await cluster.create({
    apiVersion: "v1",
    kind: "ResourceQuota",
    metadata: { name: "none" },
    spec: { hard: { secrets: "0" } },
  });
  await cluster.settle();
  await cluster.create({ apiVersion: "v1", kind: "Secret", metadata: { name: "extra" } });
  await cluster.settle();
  expect((await cluster.get("ResourceQuota", "none")).status.used).toEqual({ secrets: "1" });
  expect(await cluster.list("Endpoints")).toEqual([]);
});
