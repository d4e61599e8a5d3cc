import type { JSX } from "hono/jsx/dom/jsx-runtime";
import type { Chain, ChainStep } from "../../functions/model/history-replies.ts";
import { addressOf } from "../../functions/model/keys.ts";
import type { Track } from "../data/story.ts";
import type { Viewer } from "../viewer.ts";
import { clockText, counted, objectText, stateText, timeText, toneOf, verbText } from "../words.ts";
import { Section, Steps, Troubles, Waiting } from "./parts.tsx";

const mostWrites = 30;

const titles: Record<string, string> = {
  creation: "Why it was created",
  change: "Why it was last changed",
  deletion: "Why it was deleted",
};

const origins: Partial<Record<Chain["origin"], string>> = {
  pruned: "What came before is past the end of the kept history.",
  limit: "The chain goes further back than one request may read.",
  unrecorded: "No earlier cause was recorded.",
};

/** A chain's step says how it follows from the one before. Here, as for a chosen write, the cause bears that. */
function asLinks(steps: Chain["steps"]): Chain["steps"] {
  return steps.flatMap((step, at) => {
    const { basis, rivals = [] }: Partial<ChainStep> = steps[at + 1] ?? {};
    return [step, ...rivals].map((cause) => ("hidden" in cause ? cause : { ...cause, basis }));
  });
}

function Writes({ viewer, track: { key, writes } }: { viewer: Viewer; track: Track }): JSX.Element {
  const title = writes.length > mostWrites ? `The last ${mostWrites} of ${counted(writes.length, "write")}` : "Writes";
  return (
    <Section title={title}>
      {writes.length === 0 && <p class="muted">It has not changed in the time that is loaded.</p>}
      <ol class="steps">
        {writes.slice(-mostWrites).map(({ revision, atMs, author, verb, state }) => (
          <li>
            <button type="button" onClick={() => viewer.choose(key, revision)}>
              <time title={timeText(atMs)}>{clockText(atMs)}</time>
              <span>
                <b>{author.text}</b> {verbText[verb]} it
              </span>
              {state && verb !== "delete" && <span class={`state ${toneOf(state)}`}>{stateText(state)}</span>}
            </button>
          </li>
        ))}
      </ol>
    </Section>
  );
}

export function LanePanel({ viewer, lane }: { viewer: Viewer; lane: string }): JSX.Element {
  const { why, isLoading, failure } = viewer.choice;
  const track = viewer.loader.story.tracks.get(lane);
  const { resource, namespace, name } = addressOf(lane);
  return (
    <div>
      <h2 aria-live="polite">{objectText(track ?? { kind: resource, name })}</h2>
      {namespace && <p class="muted">In the namespace {namespace}</p>}
      <Troubles viewer={viewer} lane={lane} />
      {(isLoading || failure) && <Waiting viewer={viewer} />}
      {why?.chains.map(({ explains, steps, origin }) => (
        <Section title={titles[explains] ?? "Why"}>
          {origins[origin] && <p class="muted">{origins[origin]}</p>}
          <Steps viewer={viewer} steps={asLinks(steps)} way="causes" />
        </Section>
      ))}
      {track && <Writes viewer={viewer} track={track} />}
    </div>
  );
}
