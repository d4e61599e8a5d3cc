import { readFileSync, rmSync } from "node:fs";
import { type BuildOptions, build, type Plugin } from "esbuild";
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

/** Bundles what runs on Node: the command line, envtest's stand-ins and `createCluster`. */
export async function bundle(outdir: string): Promise<void> {
  rmSync(outdir, { recursive: true, force: true });
  await build({
    ...shared,
    entryPoints: {
      cli: "functions/hosts/cli.ts",
      "stand-in": "functions/hosts/envtest/stand-in.ts",
      index: entries.index,
    },
    outdir,
    platform: "node",
    external: ["better-sqlite3"],
    // Bundled CommonJS libraries require Node's own modules.
    banner: { js: 'import{createRequire as makeRequire}from"node:module";const require=makeRequire(import.meta.url);' },
  });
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
