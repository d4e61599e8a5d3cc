import type { Link } from "../../functions/model/history-replies.ts";
import { parseJson } from "../../functions/model/json.ts";
import type { KubeObject } from "../../functions/model/object.ts";
import type { SavedChange, SavedTimeline } from "../../functions/model/saved-timeline.ts";
import type { Source } from "./source.ts";

async function unpack(base64: string): Promise<SavedTimeline> {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** A file holds only causes, since effects are the same links read the other way. */
function effectsByCause(changes: SavedChange[]): Map<number, Link[]> {
  const effects = new Map<number, Link[]>();
  for (const { causes, before, after, ...step } of changes.toReversed()) {
    for (const { revision, basis } of causes ?? []) {
      const list = effects.get(revision) ?? [];
      list.push({ ...step, basis });
      effects.set(revision, list);
    }
  }
  return effects;
}

export async function savedSource(base64: string): Promise<Source> {
  const saved = await unpack(base64);
  const changes = new Map(saved.changes.map((change) => [change.revision, change]));
  const effects = effectsByCause(saved.changes);
  const whys = new Map(saved.whys);
  const bodyAt = (at: number | undefined): KubeObject | undefined =>
    at === undefined ? undefined : (parseJson(saved.bodies[at] ?? "") as KubeObject);
  const pageAt = new Map(saved.pages.map((page, at) => [saved.pages[at - 1]?.next, page]));

  return {
    saved,
    about: async () => saved,
    async timeline({ before }) {
      const page = pageAt.get(before);
      if (!page) throw new Error("The file is damaged: a page of its changes is missing.");
      return page;
    },
    present: async () => ({ lanes: saved.present }),
    status: async () => saved.status,
    async change(revision) {
      const change = changes.get(revision);
      if (!change) throw new Error("This file does not hold that change's diff. Only the newest changes have theirs.");
      const [before, after] = [bodyAt(change.before), bodyAt(change.after)];
      const causes = (change.causes ?? []).flatMap(({ revision: earlier, basis }) => {
        const cause = changes.get(earlier);
        return cause ? [{ ...cause, basis }] : [];
      });
      return { ...change, before, after, causes, effects: effects.get(revision) ?? [] };
    },
    why: async (key) => whys.get(key),
  };
}
