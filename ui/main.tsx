import { render } from "hono/jsx/dom";
import { messageOf } from "../functions/model/logger.ts";
import { savedElementId } from "../functions/model/saved-timeline.ts";
import { App } from "./app.tsx";
import { savedSource } from "./data/saved-source.ts";
import { liveSource } from "./data/source.ts";
import { onKey } from "./keys.ts";
import { Cover } from "./notices.tsx";
import { remembered } from "./storage.ts";
import { watchTheme } from "./theme.ts";
import { fragmentOf, readView } from "./view.ts";
import { Viewer } from "./viewer.ts";

const givenToken = (): string | undefined => new URLSearchParams(location.hash.slice(1)).get("token") ?? undefined;

/** The token leaves the address, so that no link holds it. Unlike a cookie, storage is not shared with other ports. */
function takeToken(): string {
  const token = remembered("token", givenToken()) ?? "";
  history.replaceState(null, "", fragmentOf(readView(location.hash)));
  return token;
}

async function start(root: HTMLElement): Promise<void> {
  let viewer: Viewer | undefined;
  watchTheme(() => viewer?.notify());
  try {
    const saved = document.getElementById(savedElementId)?.textContent;
    const source = saved ? await savedSource(saved) : liveSource(takeToken());
    const started = new Viewer(source, readView(location.hash));
    viewer = started;
    addEventListener("keydown", (event) => onKey(started, event));
    addEventListener("hashchange", () => (givenToken() ? location.reload() : started.open(readView(location.hash))));
    render(<App viewer={started} />, root);
  } catch (error) {
    render(
      <Cover title="This file cannot be read" role="alert">
        <p>{messageOf(error)}</p>
      </Cover>,
      root,
    );
  }
}

void start(document.getElementById("root") as HTMLElement);
