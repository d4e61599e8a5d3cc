import { useMemo } from "hono/jsx/dom";
import type { JSX } from "hono/jsx/dom/jsx-runtime";
import type { ChangeReply, Link } from "../../functions/model/history-replies.ts";
import { diffLines, yamlOf } from "../../functions/model/object-diff.ts";
import type { Viewer } from "../viewer.ts";
import { counted, isSystem, stateText, timeText, toneOf } from "../words.ts";
import { Deed, Section, Steps, Waiting } from "./parts.tsx";

/** Neighbouring lines of one sign share an element, so that a long diff has few. */
function runsOf(lines: string[]): { sign: string; text: string }[] {
  const runs: { sign: string; text: string }[] = [];
  for (const line of lines) {
    const last = runs.at(-1);
    if (last?.sign === line.charAt(0)) last.text += `\n${line}`;
    else runs.push({ sign: line.charAt(0), text: line });
  }
  return runs;
}

function Body({ change, isWhole }: { change: ChangeReply; isWhole: boolean }): JSX.Element {
  return useMemo(() => {
    if (isWhole) return <pre>{yamlOf(change.after ?? change.before)}</pre>;
    if (!change.after) return <p class="muted">The object was deleted. "Object" shows it as it last was.</p>;
    const runs = runsOf(diffLines(change, 3));
    if (runs.length === 0) return <p class="muted">Only what is not shown has changed, such as managedFields.</p>;
    return (
      <pre>
        {runs.map(({ sign, text }) =>
          sign === "+" ? <ins>{text}</ins> : sign === "-" ? <del>{text}</del> : <span>{text}</span>,
        )}
      </pre>
    );
  }, [change, isWhole]);
}

interface AbridgedProps {
  viewer: Viewer;
  links: Link[];
  way: "causes" | "effects";
  /** How many stay in sight at the start and at the end. */
  ends: [number, number];
}

/** A long list is folded, so that the diff below it stays in sight. */
function Abridged({ viewer, links, way, ends: [head, tail] }: AbridgedProps): JSX.Element {
  const cut = links.length - tail;
  if (cut - head < 2) return <Steps viewer={viewer} steps={links} way={way} />;
  return (
    <div>
      <Steps viewer={viewer} steps={links.slice(0, head)} way={way} />
      <details>
        <summary>{counted(cut - head, "more write")}</summary>
        <Steps viewer={viewer} steps={links.slice(head, cut)} way={way} />
      </details>
      <Steps viewer={viewer} steps={links.slice(cut)} way={way} />
    </div>
  );
}

function Links({ viewer, change }: { viewer: Viewer; change: ChangeReply }): JSX.Element {
  const { causes, effects, hasMoreEffects } = change;
  const noCause = isSystem(change)
    ? "No cause is on record that you may see."
    : "No earlier write is known to be its cause.";
  const chain = [...viewer.choice.earlier, ...causes];
  return (
    <div>
      <Section title={causes.length > 1 ? "Caused by one of" : "Caused by"}>
        {causes.length === 0 && <p class="muted">{noCause}</p>}
        <Abridged viewer={viewer} links={chain} way="causes" ends={causes.length > 1 ? [3, 0] : [1, 1]} />
      </Section>
      <Section title="Led to">
        {effects.length === 0 && !hasMoreEffects && <p class="muted">No other write.</p>}
        <Abridged viewer={viewer} links={effects} way="effects" ends={[3, 0]} />
        {hasMoreEffects && <p class="muted">There may be more than one request may read.</p>}
      </Section>
    </div>
  );
}

export function WritePanel({ viewer }: { viewer: Viewer }): JSX.Element {
  const { choice, view, chosenWrite } = viewer;
  const { change } = choice;
  if (!change) return <Waiting viewer={viewer} />;
  const state = chosenWrite?.verb === "delete" ? undefined : chosenWrite?.state;
  const trouble = viewer.layout.byKey.get(change.key)?.trouble;
  const tab = (name: string, whole: boolean): JSX.Element => (
    <button type="button" aria-pressed={view.whole === whole ? "true" : "false"} onClick={() => viewer.set({ whole })}>
      {name}
    </button>
  );
  return (
    <div>
      <h2 aria-live="polite">
        <Deed step={{ ...change, detail: change.detail?.startsWith("(") ? undefined : change.detail }} />
      </h2>
      <p class="muted">
        {timeText(change.time)} · revision {change.revision}
        {change.object.namespace ? ` · in ${change.object.namespace}` : ""}{" "}
        {state && <span class={`state ${toneOf(state)}`}>{stateText(state)}</span>}
      </p>
      {trouble && (
        <p>
          <span class="badge">{trouble}</span>{" "}
          <button type="button" class="link" onClick={() => viewer.choose(change.key)}>
            See what is wrong with it
          </button>
        </p>
      )}
      <Links viewer={viewer} change={change} />
      <section aria-label="Content">
        <span class="group">
          {tab("Diff", false)}
          {tab("Object", true)}
        </span>
        <Body change={change} isWhole={view.whole} />
      </section>
    </div>
  );
}
