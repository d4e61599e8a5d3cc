import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createCluster } from "rowplane";
import { expect, onTestFinished, test, vi } from "vitest";
import * as history from "../../functions/hosts/commands/history.ts";
import { loadReconcilers } from "../../functions/hosts/commands/serve.ts";
import * as why from "../../functions/hosts/commands/why.ts";
import { scratchFolder } from "../support/hosts.ts";
import { configMap } from "../support/manifests.ts";

test("why and history ask the cluster in KUBECONFIG, and history goes through every page", async () => {
  const cluster = await createCluster({ disableReconcilers: "all" });
  const printed = vi.spyOn(console, "log").mockImplementation(() => {});
  onTestFinished(async () => {
    printed.mockRestore();
    vi.unstubAllEnvs();
    await cluster.close();
  });
  const state = (_, count) => configMap("counter", { namespace: "kube-public" }, { count: String(count) });
  await cluster.apply(Array.from({ length: 105 }, state));
  vi.stubEnv("KUBECONFIG", (await cluster.listen()).kubeconfigPath);

  const written = vi.spyOn(process.stdout, "write").mockReturnValue(true);
  await history.run(["cm", "counter", "-n", "kube-public"]);
  const text = written.mock.calls.map(([piece]) => piece).join("");
  written.mockRestore();
  expect(text.match(/(?<=\+ {2}count: ")\d+/g).map(Number)).toEqual([...Array(105).keys()]);
  await why.run(["configmaps/counter", "--namespace=kube-public"]);
  expect(printed.mock.lastCall[0]).toContain('admin   changed ConfigMap counter (data.count "103" → "104")');
  await expect(why.run(["cm/counter"])).rejects.toThrow('configmaps "counter" not found');
  await expect(why.run(["cm"])).rejects.toThrow("expected one TYPE/NAME");
});

test("a file of reconcilers gives one or several, and a bad one is refused with its cause", async () => {
  const folder = scratchFolder(onTestFinished);
  const load = (name, text) => {
    writeFileSync(join(folder, name), text);
    return loadReconcilers(join(folder, name));
  };
  expect(await load("one.mjs", 'export default { name: "a" };')).toEqual([{ name: "a" }]);
  expect(await load("two.mjs", 'export default [{ name: "a" }, { name: "b" }];')).toHaveLength(2);
  await expect(load("none.mjs", "export const a = 1;")).rejects.toThrow("must export a list of reconcilers");
  await expect(load("broken.mjs", 'throw new Error("no key");')).rejects.toThrow("broken.mjs: no key");
  await expect(loadReconcilers(join(folder, "missing.mjs"))).rejects.toThrow("there is no such file");
});
