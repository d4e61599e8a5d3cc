import { type StatusReply, statusPath } from "../../model/status-replies.ts";
import { statusText } from "../history/status-words.ts";
import { connect, remoteHelp } from "../remote.ts";
import { readArguments } from "../terminal.ts";

const usage = `Usage: rowplane status [-n NAMESPACE] [-o json]

Sums up the cluster in KUBECONFIG: its health and size, lagging reconcilers, what is stuck, and loops.

  -n, --namespace NAME  only this namespace
  -A, --all-namespaces  everything that you may get (the default)
  -o, --output json     print the whole reply as JSON
${remoteHelp}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments(args, {
    namespace: { type: "string", short: "n" },
    "all-namespaces": { type: "boolean", short: "A" },
    output: { type: "string", short: "o" },
  });
  if (values.help) return console.log(usage);
  if (positionals.length > 0) throw new Error("status takes no object; for one object, use: rowplane why TYPE/NAME");
  const { output = "text", namespace, "all-namespaces": isWide } = values;
  if (!["text", "json"].includes(output))
    throw new Error(`--output must be text or json, not ${JSON.stringify(output)}`);
  const query = namespace && !isWide ? `?${new URLSearchParams({ namespace })}` : "";
  const reply = await connect(values).request<StatusReply>("GET", statusPath + query);
  console.log(output === "json" ? JSON.stringify(reply, undefined, 2) : statusText(reply));
}
