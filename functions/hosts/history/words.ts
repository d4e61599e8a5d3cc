import type { Chain, ChainStep, FieldAnswer, Hidden, Revision, Step, WhyReply } from "../../model/history-replies.ts";
import { stringifyJson } from "../../model/json.ts";
import { diffLines } from "../../model/object-diff.ts";
import { clipped } from "../../model/text-size.ts";
import { alignedLines, printable } from "../terminal.ts";
import { diagnosisText } from "./diagnosis-words.ts";
import { actorText, deedText, objectText, writerText } from "./step-words.ts";

export function endOfHistory(keptSince: string): string {
  return `What came before is past the end of the kept history, which starts at ${keptSince}.`;
}

const questions = { creation: "was created", change: "was last changed", deletion: "was deleted" };

function originNote({ origin }: Chain, keptSince: string): string[] {
  if (origin === "request") return [];
  if (origin === "pruned") return [endOfHistory(keptSince)];
  if (origin === "limit") return ["The chain goes further back than one request may read."];
  return [
    "No earlier cause was recorded: the reconciler acted because time had passed, or as it went through all objects.",
  ];
}

/** Its rivals come first, so that they stand beside the likeliest cause, which is the row before them. */
function rowsOf(step: ChainStep | Hidden, home: string | undefined): string[][] {
  const rowOf = (each: Step | Hidden, start = "", end = ""): string[] =>
    "hidden" in each
      ? ["", "", `${start}(changes to objects that you may not read)${end}`]
      : [each.time, start + actorText(each), deedText(each, home) + end];
  const { basis, rivals = [], unlisted }: Partial<ChainStep> = step;
  const ends = {
    recorded: "",
    inferred: " (cause inferred)",
    possible: "hidden" in step ? " (cause uncertain)" : " (after any of these changes, which reached it together)",
  };
  return [
    ...rivals.map((rival) => rowOf(rival, "or ")),
    ...(unlisted ? [["", "or", `${unlisted} more ${unlisted === 1 ? "change" : "changes"}`]] : []),
    rowOf(step, "", ends[basis ?? "recorded"]),
  ];
}

const longestValue = 200;

function valueText(value: unknown): string {
  return clipped(value === undefined ? "unset" : stringifyJson(value), longestValue);
}

function fieldHeading({ path, value, was, managers }: FieldAnswer, name: string, { steps }: Chain): string {
  const last = steps.at(-1);
  const heading = `${path} of ${name} is ${valueText(value)}`;
  if (!last || "hidden" in last)
    return `${heading}${managers.length > 0 ? `, and is managed by ${managers.join(" and ")}` : ""}.`;
  return `${heading}. It was ${valueText(was)} until ${writerText(last)} ${value === undefined ? "removed" : "set"} it at ${last.time}:`;
}

export function whyText({ object, keptSince, chains, field, diagnosis }: WhyReply): string {
  const home = object.namespace;
  const name = objectText(object, home);
  // An object that is gone has no diagnosis, and one that is terminating always has.
  const asked = diagnosis ? { ...questions, deletion: "is being deleted" } : questions;
  const paragraphs = chains.map((chain) => {
    const { explains, steps } = chain;
    const heading =
      explains === "field" ? fieldHeading(field as FieldAnswer, name, chain) : `Why ${name} ${asked[explains]}:`;
    const lines = [...originNote(chain, keptSince), ...alignedLines(steps.flatMap((step) => rowsOf(step, home)))];
    return [printable(heading), ...lines].join("\n  ");
  });
  return [...(diagnosis ? [diagnosisText(diagnosis, home)] : []), ...paragraphs].join("\n\n");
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

/** Lines are printed as they come, so their columns have fixed widths. */
export function stepLine(step: Step, home: string | undefined): string {
  return printable(
    `${String(step.revision).padStart(6)}   ${step.time}   ${actorText(step).padEnd(22)}   ${deedText(step, home)}`,
  );
}
