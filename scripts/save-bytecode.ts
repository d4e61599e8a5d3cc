// `save-bytecode.ts FOLDER` starts the built program on a throwaway cluster, and saves what V8 has compiled by then.
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import v8 from "node:v8";
import { program, runCompiled } from "../functions/hosts/node/compiled-program.ts";

const folder = process.argv[2] as string;
const data = mkdtempSync(join(tmpdir(), "rowplane-build-"));
process.once("exit", () => rmSync(data, { recursive: true, force: true }));

const labels = { app: "web" };
const template = { metadata: { labels }, spec: { containers: [{ name: "main", image: "example.test/app:1" }] } };
const usualWork = [
  { apiVersion: "apps/v1", kind: "Deployment", spec: { replicas: 2, selector: { matchLabels: labels }, template } },
  { apiVersion: "apps/v1", kind: "DaemonSet", spec: { selector: { matchLabels: labels }, template } },
  { apiVersion: "v1", kind: "Service", spec: { selector: labels, ports: [{ port: 80 }] } },
];
const manifest = join(data, "work.yaml");
writeFileSync(
  manifest,
  usualWork.map((each) => JSON.stringify({ ...each, metadata: { name: "web" } })).join("\n---\n"),
);

// Bytecode counts only under the flags that it was saved with, and a start has V8's own.
v8.setFlagsFromString = (): void => {};
// The program's first line says that it is ready.
console.log = (): never => process.exit();
// Whoever builds for a Worker alone may have no SQLite. The start then ends early, and less has been compiled.
process.once("exit", () => {
  writeFileSync(join(folder, program.code), script.createCachedData());
  process.exitCode = 0;
});
process.argv.splice(2, 1, "serve", "--data", join(data, "cluster"), "--port", "0", "--nodes", "1", "--apply", manifest);
const script = runCompiled(pathToFileURL(`${folder}/`));
