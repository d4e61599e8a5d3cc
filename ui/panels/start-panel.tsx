import type { JSX } from "hono/jsx/dom/jsx-runtime";
import { dashes } from "../chart/draw-arrows.ts";
import { keysHelp } from "../keys.ts";
import type { Viewer } from "../viewer.ts";
import { counted } from "../words.ts";
import { DiagnosisCard, LoopCard, Section } from "./parts.tsx";

const mostProblems = 20;

const arrows = [
  ["recorded", "Recorded by the reconciler"],
  ["inferred", "Inferred, for an outside operator"],
  ["possible", "One of several possible causes"],
] as const;

/** What the side shows while nothing is chosen: the cluster's problems, and how to read the page. */
export function StartPanel({ viewer }: { viewer: Viewer }): JSX.Element {
  const { stuck, loops, cutShort } = viewer.loader.status;
  const cards = [
    ...loops.map((loop) => <LoopCard viewer={viewer} loop={loop} />),
    ...stuck.map(({ diagnosis, count }) => <DiagnosisCard viewer={viewer} diagnosis={diagnosis} count={count} />),
  ];
  const unlisted = cards.length - mostProblems;
  return (
    <div>
      {cards.length > 0 && (
        <Section title="Problems">
          {cards.slice(0, mostProblems)}
          {unlisted > 0 && <p class="muted">And {counted(unlisted, "more problem")}. Press n to go through all.</p>}
        </Section>
      )}
      {cutShort.length > 0 && (
        <p class="muted">
          The cluster is too large or too busy to be searched in full for problems. Try one namespace.
        </p>
      )}
      <Section title="How to read this">
        <p>
          Each lane is an object, below its owner. Bars are its states, and marks are its writes. <b>Click a mark</b>{" "}
          for its diff, and for arrows from its <b class="cause">causes</b> and to its <b class="effect">effects</b>.
        </p>
        <p>
          Writes are spaced evenly, and pauses are squeezed into shaded bands. Drag to pan, and Ctrl+scroll to zoom.
        </p>
        <dl>
          {arrows.flatMap(([basis, meaning]) => [
            <dt>
              <svg width="44" height="8" role="img" aria-label={basis}>
                <path d="M0 4H44" stroke="currentColor" stroke-width="2" stroke-dasharray={dashes[basis].join(" ")} />
              </svg>
            </dt>,
            <dd>{meaning}</dd>,
          ])}
        </dl>
      </Section>
      <Section title="Keys">
        <dl>
          {keysHelp.flatMap(([keys, effect]) => [
            <dt>
              {keys.map((key) => (
                <kbd>{key}</kbd>
              ))}
            </dt>,
            <dd>{effect}</dd>,
          ])}
        </dl>
      </Section>
    </div>
  );
}
