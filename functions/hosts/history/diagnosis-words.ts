import type { Diagnosis, Finding } from "../../model/status-replies.ts";
import { printable } from "../terminal.ts";
import { actorText, deedText, objectText } from "./step-words.ts";

export function findingText({ object, problem }: Finding, home: string | undefined): string {
  return `${objectText(object, home)} ${problem}`;
}

/** Each finding stands under the one that it explains. */
export function diagnosisText({ reason, findings, next }: Diagnosis, home: string | undefined): string {
  const lines = findings.flatMap((finding, depth) => {
    const lead = depth === 0 ? "" : `${"  ".repeat(depth - 1)}└ `;
    if ("hidden" in finding) return `${lead}(objects that you may not read)`;
    const { since } = finding;
    const origin = since
      ? [`${"  ".repeat(depth + 1)}since ${since.time}, when ${actorText(since)} ${deedText(since, home)}`]
      : [];
    return [lead + findingText(finding, home), ...origin];
  });
  return [`What is wrong (${reason}):`, ...lines, `Next: ${next}`].map(printable).join("\n  ");
}
