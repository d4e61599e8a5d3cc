import { flagsHelp, readFlags } from "../node/flags.ts";
import { readManifests } from "../node/manifest-files.ts";
import { announce, untilSignalled } from "../node/program.ts";
import { loadReconcilers } from "../node/reconciler-file.ts";
import { startServer } from "../node/server.ts";
import { tuneV8 } from "../node/v8-settings.ts";

export async function run(args: string[]): Promise<void> {
  const flags = readFlags(args);
  if (flags.help) return console.log(`Usage: rowplane serve [FLAGS]\n\n${flagsHelp}`);
  const manifests = await readManifests(flags.apply);
  const reconcilers = (await Promise.all(flags.reconcilerFiles.map(loadReconcilers))).flat();
  const signalled = untilSignalled();
  const server = await startServer({ ...flags, manifests, reconcilers });
  tuneV8();
  announce(server.url, server.kubeconfigPath);
  await signalled;
  await server.stop();
}
