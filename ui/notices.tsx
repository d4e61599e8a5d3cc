import type { Child } from "hono/jsx/dom";
import type { JSX } from "hono/jsx/dom/jsx-runtime";
import { limits } from "./data/loader.ts";
import { noFilters } from "./view.ts";
import type { Viewer } from "./viewer.ts";
import { counted, timeText } from "./words.ts";

export function Cover({
  title,
  role = "status",
  children,
}: {
  title: string;
  role?: string;
  children?: Child;
}): JSX.Element {
  return (
    <div class="cover" role={role as "status"}>
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** What stands in place of the lanes while there are none. */
export function Emptiness({ viewer }: { viewer: Viewer }): JSX.Element | null {
  const { loader, layout, view, source } = viewer;
  const failure = loader.failures.get("older");
  if (failure && !loader.hasBegun) {
    return (
      <Cover title="The timeline cannot be loaded" role="alert">
        <p>{failure}</p>
        <p class="muted">This page keeps trying.</p>
      </Cover>
    );
  }
  if (layout.rows.length > 0) return null;
  if (loader.isLoading) return <Cover title="Loading the timeline…" />;
  if (view.search || view.namespace || view.kind || view.writer) {
    return (
      <Cover title="No object matches">
        <button type="button" onClick={() => viewer.filter(noFilters)}>
          Clear the filters
        </button>
      </Cover>
    );
  }
  return (
    <Cover title="Nothing has happened yet">
      <p>{source.saved ? "The cluster had none of your objects." : "Create an object, and it appears here at once."}</p>
      {layout.builtInCount > 0 ? (
        <button type="button" onClick={() => viewer.filter({ system: true })}>
          Show {counted(layout.builtInCount, "built-in object")}
        </button>
      ) : (
        <p class="muted">You see only the objects that you may get.</p>
      )}
    </Cover>
  );
}

/** Says what is wrong or missing while lanes are shown. */
export function Banners({ viewer: { loader, source } }: { viewer: Viewer }): JSX.Element {
  const [failure] = loader.hasBegun ? loader.failures.values() : [];
  const tooMany = `Only ${counted(limits.objects, "object")} are loaded, besides those that changed. Choose a namespace.`;
  const notes = [...(source.saved?.omissions ?? []), ...(loader.hasAllObjects ? [] : [tooMany])];
  return (
    <div>
      {failure && (
        <p class="banner bad" role="alert">
          This view may be out of date, and the page keeps trying. {failure}
        </p>
      )}
      {notes.length > 0 && (
        <p class="banner" role="note">
          {notes.join(" ")}
        </p>
      )}
    </div>
  );
}

/** The legend, and how much of the story is loaded. */
export function Footer({ viewer: { loader, source } }: { viewer: Viewer }): JSX.Element {
  const { story, isLoading, hasOlder, isBehind } = loader;
  const since = hasOlder ? story.writes[0]?.atMs : story.keptSince;
  const reach = source.saved ? `Saved ${timeText(source.saved.savedAt)}` : since ? `Since ${timeText(since)}` : "";
  return (
    <footer>
      <ul class="legend" aria-label="Legend">
        <li class="mark user">By a user or an operator</li>
        <li class="mark">By the cluster</li>
        <li class="mark hollow">Created</li>
        <li class="mark cross">Deleted</li>
        <li class="tone good">Well</li>
        <li class="tone busy">On its way</li>
        <li class="tone bad">At fault</li>
        <li class="tone done">Finished</li>
      </ul>
      <span id="progress">{isLoading ? `Loading… ${counted(story.writes.length, "write")}` : reach}</span>
      {hasOlder && !isLoading && (
        <button type="button" onClick={() => loader.wantOlder()}>
          Load older
        </button>
      )}
      {isBehind && (
        <button type="button" onClick={() => loader.wantNewer()}>
          Load newer
        </button>
      )}
    </footer>
  );
}
