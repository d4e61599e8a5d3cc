import { type StatusReply, statusPath } from "../../model/status-replies.ts";
import { namespaceFlag, outputFlag, pathWith, wantsJson } from "../history/question.ts";
import { statusText } from "../history/status-words.ts";
import { connect, remoteHelp } from "../remote.ts";
import { jsonText, readArguments } from "../terminal.ts";

const usage = `Usage: rowplane status [-n NAMESPACE] [-o json]

Sums up the cluster in KUBECONFIG: its health and size, lagging reconcilers, what is stuck, and loops.

  -n, --namespace NAME  only this namespace
  -A, --all-namespaces  everything that you may get (the default)
  -o, --output json     print the whole reply as JSON
${remoteHelp}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments(args, {
    ...namespaceFlag,
    ...outputFlag,
    "all-namespaces": { type: "boolean", short: "A" },
  });
  if (values.help) return console.log(usage);
  if (positionals.length > 0) throw new Error("status takes no object; for one object, use: rowplane why TYPE/NAME");
  const isJson = wantsJson(values.output);
  const namespace = values["all-namespaces"] ? undefined : values.namespace;
  const reply = await connect(values).request<StatusReply>("GET", pathWith(statusPath, { namespace }));
  console.log(isJson ? jsonText(reply) : statusText(reply));
}
