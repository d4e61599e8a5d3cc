import type { JSX } from "hono/jsx/dom/jsx-runtime";
import { searchId } from "./keys.ts";
import { toggleTheme } from "./theme.ts";
import { fragmentOf } from "./view.ts";
import type { Viewer } from "./viewer.ts";
import { counted } from "./words.ts";

interface FilterProps {
  viewer: Viewer;
  name: "namespace" | "kind" | "writer";
  options: Iterable<string>;
}

function Filter({ viewer, name, options }: FilterProps): JSX.Element {
  const value = viewer.view[name];
  const all = [...new Set([...options, value])].filter(Boolean).sort();
  const onChange = (event: Event): void => viewer.filter({ [name]: (event.target as HTMLSelectElement).value });
  return (
    <select aria-label={name} class={value ? "on" : ""} value={value} onChange={onChange}>
      {["", ...all].map((option) => (
        <option key={option} value={option} selected={option === value}>
          {option || `All ${name}s`}
        </option>
      ))}
    </select>
  );
}

async function copyLink(viewer: Viewer, button: HTMLElement): Promise<void> {
  // A link is for this moment, so it does not follow on.
  const { right, span } = viewer.range;
  const link = new URL(fragmentOf({ ...viewer.view, end: viewer.layout.axis.revisionAt(right), span }), location.href);
  try {
    await navigator.clipboard.writeText(link.href);
    button.classList.add("done");
    setTimeout(() => button.classList.remove("done"), 1500);
  } catch {
    prompt("The link to this view", link.href);
  }
}

export function Toolbar({ viewer, title }: { viewer: Viewer; title: string }): JSX.Element {
  const { view, loader, source } = viewer;
  const problems = loader.status.stuck.length + loader.status.loops.length;
  const switchTheme = (): void => {
    toggleTheme();
    viewer.notify();
  };
  return (
    <header>
      <h1 title={title}>
        Rowplane <span>{title}</span>
      </h1>
      <input
        id={searchId}
        type="search"
        aria-label="Search"
        placeholder="Search objects  /"
        value={view.search}
        onInput={(event: Event) => viewer.filter({ search: (event.target as HTMLInputElement).value })}
      />
      <Filter viewer={viewer} name="namespace" options={viewer.namespaces} />
      <Filter viewer={viewer} name="kind" options={viewer.kinds} />
      <Filter viewer={viewer} name="writer" options={loader.story.authors.keys()} />
      <label title="Also show what every cluster has, such as the default roles">
        <input type="checkbox" checked={view.system} onChange={() => viewer.filter({ system: !view.system })} />
        Built-in
      </label>
      <span class="grow" />
      {problems > 0 && (
        <button type="button" class="problems" onClick={() => viewer.set({ lane: undefined, write: undefined })}>
          {counted(problems, "problem")}
        </button>
      )}
      <span class="group">
        <button type="button" aria-label="Zoom out" title="Zoom out (-)" onClick={() => viewer.zoom(1.5)}>
          −
        </button>
        <button type="button" aria-label="Zoom in" title="Zoom in (+)" onClick={() => viewer.zoom(1 / 1.5)}>
          +
        </button>
        <button type="button" title="Show all that is loaded (0)" onClick={() => viewer.fit()}>
          Fit
        </button>
      </span>
      {!source.saved && (
        <button
          type="button"
          class="follow"
          title="Keep the newest writes in view (f)"
          aria-pressed={viewer.isFollowing ? "true" : "false"}
          onClick={() => viewer.toggleFollowing()}
        >
          Follow
        </button>
      )}
      <button type="button" class="copy" onClick={(event: Event) => copyLink(viewer, event.target as HTMLElement)}>
        Copy link
      </button>
      <button type="button" aria-label="Light or dark" title="Light or dark" onClick={switchTheme}>
        ◐
      </button>
    </header>
  );
}
