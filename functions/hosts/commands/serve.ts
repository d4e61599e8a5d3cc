import { existsSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { type Logger, messageOf } from "../../model/logger.ts";
import { jsonLogger } from "../json-logger.ts";
import { type Flags, flagsHelp, readFlags } from "../node/flags.ts";
import { importFile } from "../node/import-file.ts";
import { readManifests } from "../node/manifest-files.ts";
import { announce, untilSignalled } from "../node/program.ts";
import { type ServerOptions, startServer } from "../node/server.ts";
import { tuneV8 } from "../node/v8-settings.ts";
import type { Reconciler } from "../package/reconciler-types.ts";

const typeScriptHint = 'this Node cannot load TypeScript: compile the file, or set NODE_OPTIONS="--import tsx"';

/** A module's default export: one reconciler, or a list of them. */
export async function loadReconcilers(path: string): Promise<Reconciler[]> {
  if (!existsSync(path)) throw new Error(`cannot load ${path}: there is no such file`);
  const module = await importFile(pathToFileURL(path).href).catch((error) => {
    const isTypeScript = error?.code === "ERR_UNKNOWN_FILE_EXTENSION" && /\.m?ts$/.test(path);
    throw new Error(`cannot load ${path}: ${isTypeScript ? typeScriptHint : messageOf(error)}`);
  });
  if (!module.default) throw new Error(`${path} must export a list of reconcilers as its default`);
  return [module.default].flat() as Reconciler[];
}

/** A user's code may throw where nothing catches it. The cluster's state is in SQL, so serving can go on. */
function outliveStrayErrors(log: Logger): void {
  process.on("uncaughtException", (error: unknown, origin) => {
    const what = origin === "unhandledRejection" ? "a rejected promise was left behind" : "an error was not caught";
    log("error", what, { error: (error as Error | undefined)?.stack ?? messageOf(error) });
  });
}

export async function withFilesRead(flags: Flags): Promise<ServerOptions> {
  const manifests = await readManifests(flags.apply);
  if (flags.reconcilerFiles.length > 0) outliveStrayErrors(jsonLogger(flags.logLevel));
  const reconcilers = (await Promise.all(flags.reconcilerFiles.map(loadReconcilers))).flat();
  return { ...flags, manifests, reconcilers };
}

export async function run(args: string[]): Promise<void> {
  const flags = readFlags(args);
  if (flags.help) return console.log(`Usage: rowplane serve [FLAGS]\n\n${flagsHelp}`);
  const options = await withFilesRead(flags);
  const signalled = untilSignalled();
  const server = await startServer(options);
  tuneV8();
  announce(server.url, server.kubeconfigPath);
  await signalled;
  await server.stop();
  // A user's reconciler may have left a timer or a socket open, and so may a webhook that never answers.
  process.exit();
}
