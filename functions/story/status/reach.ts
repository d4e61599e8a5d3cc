import { subjectTermsOf } from "../../access/rbac/grants.ts";
import { Event } from "../../kinds/core/event.ts";
import { Namespace } from "../../kinds/core/namespace.ts";
import type { Kind } from "../../kinds/kind.ts";
import { type KeyRange, keyRange, objectKey, rangeAround } from "../../model/keys.ts";
import type { Asker } from "../diagnosis/sources.ts";

/** One kind's objects, all of which the user may get. */
export interface Shelf {
  kind: Kind;
  range: KeyRange;
  /** What its keys start with. The shelf of one Namespace has none. */
  prefix?: string;
}

export interface Reach {
  shelves: Shelf[];
  isCut: boolean;
}

const most = { namespaces: 1000, homes: 40, shelves: 2000 };

function shelfOf(kind: Kind, namespace?: string): Shelf {
  if (namespace && !kind.namespaced)
    return { kind, range: rangeAround(objectKey(kind.resource, undefined, namespace)) };
  const range = keyRange(kind.resource, namespace);
  return { kind, range, prefix: range.after };
}

/** The namespaces in which a RoleBinding names the user. */
async function homesOf({ read, sight }: Asker): Promise<{ homes: string[]; isCut: boolean }> {
  const names = await read.refs(Namespace, { limit: most.namespaces + 1 });
  const terms = names.map((name) => subjectTermsOf(sight.user, name));
  const held = await Promise.all(terms.map((each) => Promise.all(each.map((term) => read.isHeld(term)))));
  const homes = names.filter((_, at) => held[at]?.includes(true));
  return { homes: homes.slice(0, most.homes), isCut: names.length > most.namespaces || homes.length > most.homes };
}

/** What the user may get in a namespace, or anywhere. Choosing this first keeps all else out of each list and count. */
export async function reachOf(asker: Asker, namespace: string | undefined): Promise<Reach> {
  const kinds = (await asker.read.kinds()).filter(
    ({ view, verbs, resource }) => !view && verbs.includes("watch") && resource !== Event.resource,
  );
  async function allowed(among: Kind[], home?: string): Promise<Kind[]> {
    const keyIn = ({ resource, namespaced }: Kind): string =>
      namespaced ? objectKey(resource, home, "") : objectKey(resource, undefined, home ?? "");
    const inHome = among.filter((kind) => !home || kind.namespaced || kind.resource === Namespace.resource);
    const answers = await Promise.all(
      inHome.map((kind) => asker.sight.mayFind({ key: keyIn(kind), revision: Number.MAX_SAFE_INTEGER })),
    );
    return inHome.filter((_, at) => answers[at]);
  }
  const granted = await allowed(kinds, namespace);
  const shelves = granted.map((kind) => shelfOf(kind, namespace));
  const rest = namespace ? [] : kinds.filter((kind) => !granted.includes(kind));
  const { homes, isCut } = rest.length > 0 ? await homesOf(asker) : { homes: [], isCut: false };
  const atHome = homes.map(async (home) => (await allowed(rest, home)).map((kind) => shelfOf(kind, home)));
  shelves.push(...(await Promise.all(atHome)).flat());
  return { shelves: shelves.slice(0, most.shelves), isCut: isCut || shelves.length > most.shelves };
}
