import type { Chain, HistoryReply, ObjectName, Revision, Step, WhyReply } from "../../model/history-replies.ts";
import { diffLines } from "../../model/object-diff.ts";
import { alignedLines, printable } from "../terminal.ts";

/** The namespace is left out if it is the one that was asked about. */
function objectText({ kind, namespace, name }: ObjectName, home: string | undefined): string {
  return `${kind} ${namespace && namespace !== home ? `${namespace}/` : ""}${name}`;
}

function actorText({ actor }: Step): string {
  return actor.replace(/^system:reconciler:(.*)/, "[$1]");
}

function deedText({ action, object, detail }: Step, home: string | undefined): string {
  return [action, objectText(object, home), detail].filter(Boolean).join(" ");
}

function endOfHistory(keptSince: string): string {
  return `What came before is past the end of the kept history, which starts at ${keptSince}.`;
}

const questions = { creation: "was created", change: "was last changed", deletion: "was deleted" };

function originNote({ origin }: Chain, keptSince: string): string[] {
  if (origin === "request") return [];
  if (origin === "pruned") return [endOfHistory(keptSince)];
  if (origin === "limit") return ["The chain goes further back than one request may read."];
  return ["No earlier cause was recorded: the reconciler found this work when it went through all objects."];
}

export function whyText({ object, keptSince, chains }: WhyReply): string {
  const home = object.namespace;
  const rowOf = (step: Chain["steps"][number]): string[] =>
    "hidden" in step
      ? ["", "", "(changes to objects that you may not read)"]
      : [step.time, actorText(step), deedText(step, home)];
  const paragraphs = chains.map((chain) => {
    const lines = [...originNote(chain, keptSince), ...alignedLines(chain.steps.map(rowOf))];
    return [printable(`Why ${objectText(object, home)} ${questions[chain.explains]}:`), ...lines].join("\n  ");
  });
  return paragraphs.join("\n\n");
}

/** Each with its diff, in the order given. Objects in the namespace `home` are named without it. */
export function revisionsText(revisions: Revision[], home?: string): string {
  const paragraphs = revisions.map((each) => {
    const deed = deedText({ ...each, detail: undefined }, home);
    const heading = `Revision ${each.revision}, ${each.time}: ${actorText(each)} ${deed}`;
    return [heading, ...diffLines(each)].map(printable).join("\n  ");
  });
  return paragraphs.join("\n\n");
}

/** Oldest first. */
export function historyText({ object, keptSince, revisions }: HistoryReply): string {
  const oldest = revisions.at(-1);
  const isWhole = oldest !== undefined && !oldest.before;
  const text = revisionsText(revisions.toReversed(), object.namespace);
  return [!isWhole && endOfHistory(keptSince), text].filter(Boolean).join("\n\n");
}
