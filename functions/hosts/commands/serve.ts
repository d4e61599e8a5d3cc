import { availableParallelism } from "node:os";
import { setFlagsFromString } from "node:v8";
import { flagsHelp, readFlags } from "../node/flags.ts";
import { readManifests } from "../node/manifest-files.ts";
import { announce, untilSignalled } from "../node/program.ts";
import { loadReconcilers } from "../node/reconciler-file.ts";
import { startServer } from "../node/server.ts";

/**
 * With few cores, V8's compiler threads take time from the main one during the first large job. Without inlining they
 * have half the work, and the code is about as fast. Set before the start, the flag would void Node's own code cache.
 */
function spareTheCores(): void {
  if (availableParallelism() < 4) setFlagsFromString("--no-turbo-inlining");
}

export async function run(args: string[]): Promise<void> {
  const flags = readFlags(args);
  if (flags.help) return console.log(`Usage: rowplane serve [FLAGS]\n\n${flagsHelp}`);
  const manifests = await readManifests(flags.apply);
  const reconcilers = (await Promise.all(flags.reconcilerFiles.map(loadReconcilers))).flat();
  const signalled = untilSignalled();
  const server = await startServer({ ...flags, manifests, reconcilers });
  spareTheCores();
  announce(server.url, server.kubeconfigPath);
  await signalled;
  await server.stop();
}
