import { useEffect, useState } from "hono/jsx/dom";
import type { JSX } from "hono/jsx/dom/jsx-runtime";
import { Chart } from "./chart/chart.tsx";
import { Banners, Emptiness, Footer } from "./notices.tsx";
import { LanePanel } from "./panels/lane-panel.tsx";
import { StartPanel } from "./panels/start-panel.tsx";
import { WritePanel } from "./panels/write-panel.tsx";
import { Toolbar } from "./toolbar.tsx";
import type { Viewer } from "./viewer.ts";

function Side({ viewer }: { viewer: Viewer }): JSX.Element {
  const { lane, write } = viewer.view;
  if (lane === undefined && write === undefined) return <StartPanel viewer={viewer} />;
  return (
    <div key={`${lane} ${write}`}>
      <button type="button" class="close" aria-label="Back" title="Back (Esc)" onClick={() => viewer.unchoose()}>
        ×
      </button>
      {write === undefined ? <LanePanel viewer={viewer} lane={lane ?? ""} /> : <WritePanel viewer={viewer} />}
    </div>
  );
}

export function App({ viewer }: { viewer: Viewer }): JSX.Element {
  const [, setRenders] = useState(0);
  const [title, setTitle] = useState("");
  useEffect(() => {
    viewer.listeners.text.add(() => setRenders((count) => count + 1));
    viewer.notify();
    // If this fails, so does the timeline, which says why.
    viewer.source.about().then(
      (about) => {
        setTitle(about.title);
        document.title = `${about.title} · Rowplane`;
      },
      () => {},
    );
  }, []);
  return (
    <div class="app">
      <Toolbar viewer={viewer} title={title} />
      <Banners viewer={viewer} />
      <main>
        <div class="stage">
          <Chart viewer={viewer} />
          <Emptiness viewer={viewer} />
        </div>
        {/* biome-ignore lint/a11y/noNoninteractiveTabindex: it scrolls, also by keyboard. */}
        <aside tabIndex={0} aria-label="Details">
          <Side viewer={viewer} />
        </aside>
      </main>
      <Footer viewer={viewer} />
    </div>
  );
}
