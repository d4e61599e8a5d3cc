import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { messageOf } from "../../model/logger.ts";
import { ref } from "../../registry/reader.ts";
import { Child } from "../node/child.ts";
import { readFlags } from "../node/flags.ts";
import { type RunningServer, startServer } from "../node/server.ts";
import { reportFaults } from "../node/test-controls.ts";
import { tuneV8 } from "../node/v8-settings.ts";
import { printable } from "../terminal.ts";
import { withFilesRead } from "./serve.ts";

const usage = `Usage: rowplane run [FLAGS] -- COMMAND [ARGUMENT]...

Runs a command with KUBECONFIG set to a new cluster in memory, which is gone afterwards. It passes on signals, and ends
with the command's exit status. The cluster has 3 simulated nodes, a free port and the controls for tests.

It takes the flags of "rowplane serve" but --data, such as:

  --nodes N           how many simulated nodes there are
  --apply PATH        apply a manifest, or a folder of them, first
  --assume-exists secret/NAME
                      pods do not wait for this Secret or ConfigMap, which a Job or an operator would make
  --clock virtual     time moves only by "rowplane advance"
  --faults SEED       disturb requests at random, as a real cluster may
  --faults-for USER   disturb only this user's

One flag is its own:

  --timeline FILE     if the command fails, write what happened in the cluster to this HTML file`;

const mostWarnings = 20;

/** The cluster is about to go, and with it the reasons why a command such as `helm install --wait` has waited in vain. */
async function reportWarnings(server: RunningServer): Promise<void> {
  const warnings = await server.lastWarnings(mostWarnings);
  if (warnings.length > 0) console.error("rowplane: the command failed, and these are the cluster's last warnings:");
  for (const { involvedObject: about, reason, message } of warnings) {
    console.error(printable(`  ${about.kind} ${ref(about.namespace, about.name ?? "")}: ${reason}: ${message}`));
  }
}

/** Takes `--timeline` out, and leaves the flags of `serve`. */
function withoutTimeline(args: string[]): { timeline?: string; rest: string[] } {
  const at = args.findIndex((word) => /^--timeline(=|$)/.test(word));
  if (at < 0) return { rest: args };
  const isJoined = args[at] !== "--timeline";
  const timeline = isJoined ? args[at]?.slice("--timeline=".length) : args[at + 1];
  if (!timeline || (!isJoined && timeline.startsWith("-"))) throw new Error("--timeline must be followed by a file");
  return { timeline, rest: args.toSpliced(at, isJoined ? 1 : 2) };
}

/** A failure of this must not take the place of the command's own. */
async function leaveTimeline(server: RunningServer, file: string, title: string): Promise<void> {
  const [{ connect }, { exportTimeline }] = await Promise.all([import("../remote.ts"), import("../ui/export.ts")]);
  const report = await exportTimeline(connect({ kubeconfig: server.kubeconfigPath }), file, { title }).catch(messageOf);
  console.error(`rowplane: ${report}`);
}

export async function run(args: string[]): Promise<void> {
  const at = args.indexOf("--");
  const [own, command] = at < 0 ? [args, []] : [args.slice(0, at), args.slice(at + 1)];
  if (own.includes("--help") || own.includes("-h")) return console.log(usage);
  if (command.length === 0) throw new Error('expected "run [FLAGS] -- COMMAND"');
  const { timeline, rest } = withoutTimeline(own);
  const flags = readFlags(["--nodes=3", "--port=0", "--test-controls", ...rest]);
  if (flags.given["--data"]) throw new Error('run keeps no data; for a cluster that lasts, use "rowplane serve"');

  const options = await withFilesRead(flags);
  const child = new Child();
  const data = mkdtempSync(join(tmpdir(), "rowplane-run-"));
  process.once("exit", () => rmSync(data, { recursive: true, force: true }));
  const server = await startServer({ ...options, data, isInMemory: true });
  tuneV8();
  // kubectl would leave a cache of discovery in the home folder for each port that it has seen.
  const status = await child.run(command, { KUBECONFIG: server.kubeconfigPath, KUBECACHEDIR: join(data, "cache") });
  if (status !== 0) await reportWarnings(server);
  // The command's arguments may hold a token.
  if (status !== 0 && timeline) await leaveTimeline(server, timeline, command[0] ?? "");
  reportFaults(flags, server.controls);
  await server.stop();
  process.exit(status);
}
