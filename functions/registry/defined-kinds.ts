import { CustomResourceDefinition } from "../kinds/custom/definition.ts";
import { kindTerm, nameTerms } from "../kinds/custom/names.ts";
import type { Definition } from "../kinds/custom/versions.ts";
import type { Kind, KindRef } from "../kinds/kind.ts";
import { isTrue } from "../model/conditions.ts";
import { lazily } from "../model/memoized.ts";
import type { Identified } from "../model/object.ts";

const loadCustomKinds = lazily(() => import("../kinds/custom/custom-kinds.ts"));

/** The part of a `Reader` that is used here. The rest of it needs the catalog. */
export interface DefinitionReader {
  get(kind: KindRef<Definition>, name: string): Promise<Definition | undefined>;
  summary(kind: KindRef, name: string): Promise<Identified | undefined>;
  summaries(kind: KindRef, selection?: { terms: string[]; limit: number }): Promise<Identified[]>;
  holders(kind: KindRef, term: string): Promise<Identified[]>;
}

/** A definition can take a megabyte. */
const bodiesPerRead = 8;

function stampOf({ metadata }: Identified): string {
  return `${metadata.uid} ${metadata.resourceVersion}`;
}

/**
 * The kinds that stored definitions add. Every use reads the definition's summary, so the answer is right whoever
 * wrote last; its body is read, and its kinds are built, only when it has changed.
 */
export class DefinedKinds {
  /** Finished kinds only: on Workers, one request may not wait for a promise of another. */
  readonly #built = new Map<string, { stamp: string; kinds: Kind[] }>();

  async all(read: DefinitionReader): Promise<Kind[]> {
    const summaries = await read.summaries(CustomResourceDefinition);
    const names = new Set(summaries.map(({ metadata }) => metadata.name));
    for (const name of this.#built.keys()) if (!names.has(name)) this.#built.delete(name);
    const kinds: Kind[][] = [];
    for (let at = 0; at < summaries.length; at += bodiesPerRead) {
      const page = summaries.slice(at, at + bodiesPerRead);
      kinds.push(...(await Promise.all(page.map((summary) => this.#kindsOf(read, summary)))));
    }
    return kinds.flat();
  }

  /** A definition is named as its resource is: `widgets.example.com`. */
  async ofResource(read: DefinitionReader, resource: string): Promise<Kind[]> {
    const summary = await read.summary(CustomResourceDefinition, resource);
    if (!summary) this.#built.delete(resource);
    return summary ? this.#kindsOf(read, summary) : [];
  }

  async named(read: DefinitionReader, group: string, kind: string): Promise<Kind[]> {
    const [summary] = await read.holders(CustomResourceDefinition, kindTerm(group, kind));
    return summary ? this.#kindsOf(read, summary) : [];
  }

  async #kindsOf(read: DefinitionReader, summary: Identified): Promise<Kind[]> {
    const { name } = summary.metadata;
    const built = this.#built.get(name);
    if (built?.stamp === stampOf(summary)) return built.kinds;
    const definition = await read.get(CustomResourceDefinition, name);
    if (!definition) return [];
    const { kindsOf } = await loadCustomKinds();
    const kinds = isTrue(definition.status, "Established") ? await kindsOf(definition) : [];
    // Callers tell kinds apart by identity, so whoever built them first wins.
    const first = this.#built.get(name);
    if (first?.stamp === stampOf(definition)) return first.kinds;
    this.#built.set(name, { stamp: stampOf(definition), kinds });
    return kinds;
  }
}

/** The terms of the names that a definition asks for, and that others hold. Racing writers are parted by the store. */
export async function takenNames(read: DefinitionReader, { metadata, spec }: Definition): Promise<Set<string>> {
  const terms = nameTerms(spec.group, spec.names);
  const holders = await Promise.all(
    terms.map((term) => read.summaries(CustomResourceDefinition, { terms: [term], limit: 1 })),
  );
  return new Set(terms.filter((_, at) => holders[at]?.some((holder) => holder.metadata.name !== metadata.name)));
}
