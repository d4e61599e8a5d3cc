import { type WhyReply, whyPath } from "../../model/history-replies.ts";
import { namespaceFlag, objectIn, outputFlag, pathWith, questionHelp, wantsJson } from "../history/question.ts";
import { whyText } from "../history/words.ts";
import { connect } from "../remote.ts";
import { jsonText, readArguments } from "../terminal.ts";

const usage = `Usage: rowplane why TYPE/NAME [-n NAMESPACE] [--field PATH]

Says what holds an object up, if anything does. Then prints the causes of its creation, and of its last change or its
deletion, back to a person's request.

  --field PATH          who last set this field, when and why: spec.replicas, or spec.containers[main].image
${questionHelp}`;

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments(args, { ...namespaceFlag, ...outputFlag, field: { type: "string" } });
  if (values.help) return console.log(usage);
  const [object, isJson] = [objectIn(positionals), wantsJson(values.output)];
  const remote = connect(values);
  const parameters = { ...object, namespace: values.namespace ?? remote.namespace, field: values.field };
  const reply = await remote.request<WhyReply>("GET", pathWith(whyPath, parameters));
  console.log(isJson ? jsonText(reply) : whyText(reply));
}
