import { execFile } from "node:child_process";
import { readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { type BuildOptions, build, type Plugin } from "esbuild";
import { program } from "../functions/hosts/node/compiled-program.ts";
import { workerConstants } from "./public-roots.ts";

/** The package's exports. */
export const entries = {
  index: "functions/hosts/package/index.ts",
  reconciler: "functions/hosts/package/reconciler.ts",
  worker: "functions/hosts/package/worker.ts",
};

/** zod keeps its settings on `globalThis`, where it would share them with a user's own copy. */
const privateZod: Plugin = {
  name: "private-zod",
  setup(builder) {
    builder.onLoad({ filter: /zod.v4.core.(core|registries)\.js$/ }, ({ path }) => ({
      contents: `const globalThis = {};${readFileSync(path, "utf8")}`,
    }));
  },
};

/** A lazy import of a CommonJS library yields only `default` once bundled, though it has named exports when unbundled. */
const noLazyCommonJs: Plugin = {
  name: "no-lazy-commonjs",
  setup(builder) {
    builder.initialOptions.metafile = true;
    builder.onEnd(({ metafile }) => {
      const inputs = metafile?.inputs ?? {};
      const errors = Object.entries(inputs).flatMap(([file, { imports }]) =>
        imports
          .filter(({ kind, path }) => kind === "dynamic-import" && inputs[path]?.format === "cjs")
          .map(({ path }) => ({ text: `${file} imports ${path} lazily: do that through a module of our own` })),
      );
      return { errors };
    });
  },
};

/** Dependencies are included: Node takes far longer to load them file by file. */
const shared: BuildOptions = {
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  format: "esm",
  target: "node20",
  plugins: [privateZod, noLazyCommonJs],
  // Names stay, for stack traces.
  minifyWhitespace: true,
  minifySyntax: true,
  lineLimit: 500,
  logLevel: "warning",
};

/** Bundles the timeline's page as one script and one style sheet, which hosts/ui/page.ts puts into its HTML. */
export async function bundlePage(outdir: string): Promise<void> {
  await build({
    entryPoints: ["ui/main.tsx", "ui/page.css"],
    outdir,
    bundle: true,
    minify: true,
    format: "esm",
    target: "es2023",
    logLevel: "warning",
  });
}

/** A script has no `import()` of its own. */
const importThroughLauncher: Plugin = {
  name: "import-through-launcher",
  setup(builder) {
    builder.onLoad({ filter: /hosts.node.import-file\.ts$/ }, () => ({
      contents: "export const importFile = importOfLauncher;",
    }));
  },
};

/** The command line is one script, which a small launcher runs from saved bytecode. */
async function bundleCommandLine(outdir: string, forNode: BuildOptions): Promise<void> {
  await build({ ...forNode, entryPoints: { cli: "functions/hosts/launcher.ts" }, outdir, splitting: false });
  const { outputFiles } = await build({
    ...forNode,
    entryPoints: ["functions/hosts/cli.ts"],
    write: false,
    format: "cjs",
    splitting: false,
    plugins: [privateZod, importThroughLauncher],
    define: { "import.meta.url": "programUrl" },
    banner: { js: `(function(${program.parameters}){"use strict";` },
    footer: { js: "})" },
  });
  // One wide character, as in a regular expression, would double the text's size in memory.
  const escaped = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`;
  writeFileSync(join(outdir, program.text), outputFiles[0]?.text.replace(/[\u0080-\uffff]/g, escaped) ?? "");
  const script = fileURLToPath(new URL("save-bytecode.ts", import.meta.url));
  await promisify(execFile)(process.execPath, ["--import", "tsx", script, outdir]);
}

/** Bundles what runs on Node: the command line, envtest's stand-ins and `createCluster`. */
export async function bundle(outdir: string): Promise<void> {
  rmSync(outdir, { recursive: true, force: true });
  const forNode: BuildOptions = { ...shared, platform: "node", external: ["better-sqlite3"] };
  await build({
    ...forNode,
    entryPoints: { "stand-in": "functions/hosts/envtest/stand-in.ts", index: entries.index },
    outdir,
    // Bundled CommonJS libraries require Node's own modules.
    banner: { js: 'import{createRequire as makeRequire}from"node:module";const require=makeRequire(import.meta.url);' },
  });
  await bundleCommandLine(outdir, forNode);
}

/** Bundles what a user's Worker imports. */
export async function bundlePortable(outdir: string): Promise<void> {
  await build({
    ...shared,
    entryPoints: { reconciler: entries.reconciler, worker: entries.worker },
    outdir,
    platform: "browser",
    conditions: ["workerd", "worker"],
    external: ["node:*"],
    define: workerConstants(),
  });
}
