import { connect, operator, remoteHelp } from "../remote.ts";
import { readArguments } from "../terminal.ts";

const usage = `Usage: rowplane jump

Moves the revisions of the cluster in KUBECONFIG past any that a client has seen, so that every watcher
lists again. Run it after the database went back in time, as with D1 Time Travel. Objects and their story stay as they are.

${remoteHelp}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments(args, {});
  if (values.help) return console.log(usage);
  if (positionals.length > 0) throw new Error("jump takes no argument");
  const { revision } = await operator(connect(values))<{ revision: number }>("jump");
  console.log(`Revisions go on from ${revision}.`);
}
