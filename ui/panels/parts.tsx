import type { Child } from "hono/jsx/dom";
import type { JSX } from "hono/jsx/dom/jsx-runtime";
import type { Link, ObjectName, Step } from "../../functions/model/history-replies.ts";
import type { Loop, Stuck } from "../../functions/model/status-replies.ts";
import type { Viewer } from "../viewer.ts";
import { clockText, counted, objectText, timeText, writerText } from "../words.ts";

export function Section({ title, children }: { title: string; children: Child }): JSX.Element {
  return (
    <section aria-label={title}>
      <h3>{title}</h3>
      {children}
    </section>
  );
}

export function Deed({ step }: { step: Step }): JSX.Element {
  return (
    <span>
      <b>{writerText(step)}</b> {step.action} {objectText(step.object)} <span class="muted">{step.detail ?? ""}</span>
    </span>
  );
}

/** A step of `why` names its object, but not that object's key. */
function keyOf(viewer: Viewer, { kind, namespace, name }: ObjectName): string | undefined {
  for (const track of viewer.loader.story.tracks.values()) {
    if (track.name === name && track.kind === kind && track.namespace === namespace) return track.key;
  }
  return undefined;
}

function goTo(viewer: Viewer, object: ObjectName, revision?: number, key = keyOf(viewer, object)): void {
  if (key) viewer.choose(key, revision);
  else if (revision !== undefined) viewer.set({ lane: undefined, write: revision });
}

const basisHints = {
  recorded: "The reconciler recorded this link.",
  inferred: "The link between cause and effect is inferred from owners, generations and writers.",
  possible: "Several changes reached the reconciler together, and any of them may be the cause.",
};

type Listed = (Step & Partial<Link>) | { hidden: true };

/** Each step leads to its write. `way` gives links the colour of their arrows. */
export function Steps({ viewer, steps, way = "" }: { viewer: Viewer; steps: Listed[]; way?: string }): JSX.Element {
  return (
    <ol class={`steps ${way}`}>
      {steps.map((step) =>
        "hidden" in step ? (
          <li class="muted">Changes to objects that you may not read</li>
        ) : (
          <li class={step.basis ?? "recorded"}>
            <button type="button" onClick={() => goTo(viewer, step.object, step.revision, step.key)}>
              <time title={timeText(step.time)}>{clockText(step.time)}</time>
              <Deed step={step} />
              {step.basis && step.basis !== "recorded" && (
                <span class="basis" title={basisHints[step.basis]}>
                  {step.basis}
                </span>
              )}
            </button>
          </li>
        ),
      )}
    </ol>
  );
}

function ObjectLink({ viewer, object, lane }: { viewer: Viewer; object: ObjectName; lane?: string }): JSX.Element {
  return (
    <button type="button" class="link" onClick={() => goTo(viewer, object, undefined, lane)}>
      {objectText(object)}
    </button>
  );
}

interface DiagnosisProps extends Pick<Stuck, "diagnosis" | "count"> {
  viewer: Viewer;
  /** `why` also has an answer for what is merely on its way, or waits on purpose. */
  isStuck?: boolean;
}

/** The answer of `rowplane why`, from the object down to what holds it up. */
export function DiagnosisCard({ viewer, diagnosis, count = 1, isStuck = true }: DiagnosisProps): JSX.Element {
  return (
    <div class="card">
      <p>
        {isStuck && <span class="badge">stuck</span>} <b>{diagnosis.reason}</b>
        {count > 1 && <span class="muted"> (one of {count} alike)</span>}
      </p>
      {diagnosis.findings.map((finding, at) => (
        <div class={at > 0 ? "finding because" : "finding"}>
          {"hidden" in finding ? (
            <span class="muted">Objects that you may not read</span>
          ) : (
            <span>
              <ObjectLink viewer={viewer} object={finding.object} /> {finding.problem}
              {finding.since && <Steps viewer={viewer} steps={[finding.since]} />}
            </span>
          )}
        </div>
      ))}
      <p>
        <b>Next:</b> {diagnosis.next}
      </p>
    </div>
  );
}

const loopTitles: Record<Loop["type"], string> = {
  fight: "Writers undo each other",
  rewrite: "Rewritten without end",
  recreate: "Deleted and made again without end",
};

export function LoopCard({ viewer, loop }: { viewer: Viewer; loop: Loop }): JSX.Element {
  return (
    <div class="card">
      <p>
        <span class="badge">loop</span>{" "}
        <b>{loop.dependents ? `Its ${loop.dependents} objects come and go without end` : loopTitles[loop.type]}</b>
      </p>
      <p>
        <ObjectLink viewer={viewer} object={loop.object} lane={loop.key} /> has had {counted(loop.writes, "write")}{" "}
        since {timeText(loop.since)}.
      </p>
      <dl>
        <dt>{loop.writers.length === 1 ? "Writer" : "Writers"}</dt>
        <dd>{loop.writers.map(writerText).join("\n")}</dd>
        <dt>{["", "Field"][loop.fields.length] ?? "Fields"}</dt>
        <dd class="code">{loop.fields.join("\n")}</dd>
      </dl>
    </div>
  );
}

/** What is wrong with a lane at present, if anything. */
export function Troubles({ viewer, lane }: { viewer: Viewer; lane: string }): JSX.Element {
  const { stuck, loops } = viewer.loader.status;
  // The status is asked for again and again, so it is the fresher of the two.
  const listed = stuck.find(({ key }) => key === lane);
  const diagnosis = listed?.diagnosis ?? viewer.choice.why?.diagnosis;
  const isStuck = listed !== undefined || viewer.layout.byKey.get(lane)?.trouble === "stuck";
  const loop = loops.find(({ key }) => key === lane);
  return (
    <div>
      {loop && <LoopCard viewer={viewer} loop={loop} />}
      {diagnosis && <DiagnosisCard viewer={viewer} diagnosis={diagnosis} isStuck={isStuck} />}
    </div>
  );
}

export function Waiting({ viewer: { choice } }: { viewer: Viewer }): JSX.Element {
  if (!choice.failure) return <p class="muted">Loading…</p>;
  return (
    <p class="banner bad" role="alert">
      {choice.failure}
    </p>
  );
}
