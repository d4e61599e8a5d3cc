import type { Kind } from "../kinds/kind.ts";
import { splitApiVersion } from "../model/object.ts";
import type { Converter } from "./conversion/converter.ts";
import { DefinedKinds, type DefinitionReader } from "./defined-kinds.ts";

/** A custom kind is served through views alone. */
export function isServed({ custom, view }: Kind): boolean {
  return !custom || view !== undefined;
}

/** Every kind that the cluster has: those that are built in, and those that stored definitions add. */
export class Catalog {
  readonly builtIn: Kind[];
  readonly converter: Converter;
  readonly #byPath = new Map<string, Kind>();
  readonly #byKind = new Map<string, Kind>();
  readonly #byResource = new Map<string, Kind>();
  readonly #defined = new DefinedKinds();

  constructor(builtIn: Kind[], converter: Converter) {
    this.converter = converter;
    this.builtIn = builtIn;
    for (const kind of builtIn) {
      this.#byPath.set(`${kind.apiVersion}/${kind.plural}`, kind);
      this.#byKind.set(`${kind.apiVersion}/${kind.kind}`, kind);
      if (!kind.view) this.#byResource.set(kind.resource, kind);
    }
  }

  /** Those that are served, and those that custom objects are stored as. */
  async all(read: DefinitionReader): Promise<Kind[]> {
    return [...this.builtIn, ...(await this.#defined.all(read))];
  }

  async served(read: DefinitionReader): Promise<Kind[]> {
    return (await this.all(read)).filter(isServed);
  }

  builtInAt(apiVersion: string, plural: string): Kind | undefined {
    return this.#byPath.get(`${apiVersion}/${plural}`);
  }

  async byPlural(read: DefinitionReader, apiVersion: string, plural: string): Promise<Kind | undefined> {
    const builtIn = this.builtInAt(apiVersion, plural);
    if (builtIn) return builtIn;
    const custom = await this.#defined.ofResource(read, `${plural}.${splitApiVersion(apiVersion).group}`);
    return custom.find((kind) => isServed(kind) && kind.apiVersion === apiVersion);
  }

  async byKind(read: DefinitionReader, apiVersion: string, name: string): Promise<Kind | undefined> {
    const builtIn = this.#byKind.get(`${apiVersion}/${name}`);
    if (builtIn) return builtIn;
    const custom = await this.#defined.named(read, splitApiVersion(apiVersion).group, name);
    return custom.find((kind) => isServed(kind) && kind.apiVersion === apiVersion && kind.kind === name);
  }

  /** The kind that a resource's objects are stored as. */
  async byResource(read: DefinitionReader, resource: string): Promise<Kind | undefined> {
    return this.#byResource.get(resource) ?? (await this.#defined.ofResource(read, resource)).find(({ view }) => !view);
  }
}
