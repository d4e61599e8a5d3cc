import { abridged, humanDuration } from "../../kinds/columns.ts";
import { addressOf } from "../../model/keys.ts";
import type { Finding, Loop, StatusReply, Stuck } from "../../model/status-replies.ts";
import { clipped } from "../../model/text-size.ts";
import { shellWord } from "../../story/diagnosis/words.ts";
import { alignedLines, printable } from "../terminal.ts";
import { findingText } from "./diagnosis-words.ts";
import { objectText, writerText } from "./step-words.ts";

/** What fits one screen. `-o json` has all of it. */
const shown = { kinds: 6, causes: 8, loops: 5, names: 3, characters: 200 };

const number = (value: number): string => value.toLocaleString("en-US");

function healthText({ health: { isHalted, stuckReconcilers } }: StatusReply): string {
  if (isHalted) return "The reconcilers have halted. Read the server's log.";
  return stuckReconcilers.length > 0 ? `These reconcilers are stuck: ${stuckReconcilers.join(", ")}` : "ok";
}

function summaryRows(reply: StatusReply): string[][] {
  const { objects, cluster } = reply;
  const total = objects.reduce((sum, { count }) => sum + count, 0);
  // Pods and nodes say most about a cluster's size, even where roles outnumber them.
  const rank = (kind: string): number => ["Deployment", "Pod", "Node"].indexOf(kind);
  const kinds = objects
    .toSorted((a, b) => rank(b.kind) - rank(a.kind))
    .slice(0, shown.kinds)
    .map(({ kind, count, isMore }) => `${kind} ${number(count)}${isMore ? "+" : ""}`);
  const more = objects.length > shown.kinds ? ", …" : "";
  const rows = [
    ["Health", healthText(reply)],
    ["Objects", `${number(total)}${objects.some(({ isMore }) => isMore) ? "+" : ""} (${kinds.join(", ")}${more})`],
  ];
  if (!cluster) return rows;
  const lagging = cluster.lagging.map(({ name, lagSeconds, failingKeys }) => {
    const parts = [
      lagSeconds >= 1 && `${humanDuration(lagSeconds * 1000)} behind`,
      failingKeys && `${failingKeys} failing`,
    ];
    return `${name} (${parts.filter(Boolean).join(", ")})`;
  });
  return [
    ...rows,
    ["Database", `${(cluster.databaseBytes / 1e6).toFixed(1)} MB`],
    ["Reconcilers", lagging.length > 0 ? abridged(lagging, shown.kinds, ", ") : "up to date"],
  ];
}

function causeOf({ diagnosis }: Stuck): Finding {
  return diagnosis.findings.findLast((finding) => "object" in finding) as Finding;
}

/** Objects that are held up by one object, or by pods with one problem, share their lines. */
function stuckParagraphs({ stuck, namespace }: StatusReply): string[][] {
  const groups = new Map<string, Stuck[]>();
  for (const each of stuck) {
    const { object, problem } = causeOf(each);
    const id = JSON.stringify([problem, object.kind === "Pod" ? object.namespace : object]);
    groups.set(id, [...(groups.get(id) ?? []), each]);
  }
  return [...groups.values()].map((group) => {
    const [first] = group as [Stuck];
    const names = group.map(
      ({ object, count }) => objectText(object, namespace) + (count ? ` and ${number(count - 1)} like it` : ""),
    );
    return [
      `${abridged(names, shown.names, ", ")}: ${first.diagnosis.reason}`,
      `  ${findingText(causeOf(first), namespace)}`,
    ];
  });
}

function loopParagraph(
  { object, type, writers, fields, writes, since, dependents }: Loop,
  home: string | undefined,
): string[] {
  const who = writers.map(writerText).join(" and ");
  const what = abridged(fields, shown.names, ", ");
  const deeds = {
    fight: `${who} undo each other's ${what}`,
    rewrite: `${who} ${writers.length > 1 ? "keep" : "keeps"} rewriting ${what}`,
    recreate: `${who} ${writers.length > 1 ? "keep" : "keeps"} creating and deleting ${dependents ? `a ${dependents} that it owns` : "it"}`,
  };
  return [`${objectText(object, home)}: ${writes} writes since ${since}`, `  ${deeds[type]}`];
}

function section(title: string, paragraphs: string[][], most: number, isCut: boolean): string {
  const notes = [
    ...(paragraphs.length > most ? [`${paragraphs.length - most} more are in -o json.`] : []),
    ...(isCut ? ["This list is cut short: there was more to look at than one request may read."] : []),
  ];
  const lines = [...paragraphs.slice(0, most).flat(), ...notes].map((line) =>
    printable(clipped(line, shown.characters)),
  );
  return [paragraphs.length > 0 ? `${title}:` : `${title}: none${isCut ? " found" : ""}`, ...lines].join("\n  ");
}

/** A custom kind may share its name with another, as Knative's Service does, so it goes by its resource and group. */
function whyCommand({ key, object: { kind, namespace, name } }: Stuck): string {
  const { resource } = addressOf(key);
  // A custom kind's group has a dot of its own.
  const mayBeCustom = resource.split(".").length > 2;
  const named = shellWord(`${mayBeCustom ? resource : kind.toLowerCase()}/${name}`);
  return `rowplane why ${named}${namespace ? ` -n ${namespace}` : ""}`;
}

export function statusText(reply: StatusReply): string {
  const { namespace, stuck, loops, cutShort } = reply;
  const [first] = stuck;
  const hint = first && printable(`For the next step: ${whyCommand(first)}`);
  return [
    alignedLines([["Scope", namespace ? `namespace ${namespace}` : "all namespaces"], ...summaryRows(reply)]).join(
      "\n",
    ),
    section("Stuck", stuckParagraphs(reply), shown.causes, cutShort.includes("stuck")),
    section(
      "Loops",
      loops.map((loop) => loopParagraph(loop, namespace)),
      shown.loops,
      cutShort.includes("loops"),
    ),
    ...(hint ? [hint] : []),
  ].join("\n\n");
}
