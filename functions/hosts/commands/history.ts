import { pipeline } from "node:stream/promises";
import { setTimeout } from "node:timers/promises";
import { historyText } from "../history/print-history.ts";
import { namespaceFlag, objectIn, outputFlag, questionHelp, wantsJson } from "../history/question.ts";
import { connect } from "../remote.ts";
import { readArguments } from "../terminal.ts";

const usage = `Usage: rowplane history [TYPE/NAME] [-n NAMESPACE | -A] [FLAGS]

Prints the kept changes, oldest first: those of one object with their diffs, or else a line for each in a namespace
or in the cluster. Leases and Events are left out unless they are named.

  -A, --all-namespaces  the whole cluster
  --since WHEN          an age such as 90m or 2d, a date, or a time such as 2030-01-31T09:00:00Z
  --until WHEN          the same, for the end
  --by WRITER           a user, a field manager or a reconciler
  --kind TYPE           only this kind; may be repeated
  -l, --selector LABELS only objects that match, before or after the change
  --diff                print diffs for a namespace or the cluster too
  -f, --follow          go on printing changes as they happen
${questionHelp}`;

const followEveryMs = 1000;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments(args, {
    ...namespaceFlag,
    ...outputFlag,
    "all-namespaces": { type: "boolean", short: "A" },
    since: { type: "string" },
    until: { type: "string" },
    by: { type: "string" },
    kind: { type: "string", multiple: true },
    selector: { type: "string", short: "l" },
    diff: { type: "boolean" },
    follow: { type: "boolean", short: "f" },
  });
  if (values.help) return console.log(usage);
  const { since, until, by, selector: labelSelector, "all-namespaces": isWhole, follow } = values;
  const object = positionals.length > 0 ? objectIn(positionals) : undefined;
  if (object && (isWhole || values.kind))
    throw new Error("-A and --kind are for the changes of many objects: leave out TYPE/NAME");
  if (follow && until) throw new Error("--follow has no end, so it takes no --until");
  const form = wantsJson(values.output) ? "json" : object || values.diff ? "diffs" : "lines";
  const remote = connect(values);
  const namespace = isWhole ? undefined : (values.namespace ?? remote.namespace);
  const parameters = { ...object, namespace, since, until, by, labelSelector, kind: values.kind?.join() };
  const text = historyText(remote, { parameters, form, pause: follow ? () => setTimeout(followEveryMs) : undefined });
  await pipeline(text, process.stdout, { end: false }).catch((error) => {
    // A reader such as `head` has had enough.
    if (error.code !== "EPIPE") throw error;
  });
}
