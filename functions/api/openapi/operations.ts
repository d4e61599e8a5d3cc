import type { Kind } from "../../kinds/kind.ts";
import type { JsonRecord } from "../../model/json.ts";
import { countSteps, isPauseDue, type Work } from "../../model/pacing.ts";
import type { ServedResource, ServedVersion } from "../discovery/served.ts";
import type { Definitions } from "./definitions.ts";

export interface Parameter {
  name: string;
  in: "path" | "query";
  type: string;
  required?: true;
}

/** One method of one path, in terms that both versions of OpenAPI can be written from. */
export interface Operation {
  id: string;
  parameters: Parameter[];
  body?: { mediaTypes: string[]; schema: JsonRecord; required: boolean };
  result: JsonRecord;
  extensions: JsonRecord;
}

/** How one version of OpenAPI writes these. */
export interface PathWriter {
  parameter(parameter: Parameter): JsonRecord;
  operation(operation: Operation): JsonRecord;
}

const selection = { labelSelector: "string", fieldSelector: "string" };
const writing = { dryRun: "string", fieldManager: "string", fieldValidation: "string" };
const deletion = {
  dryRun: "string",
  gracePeriodSeconds: "integer",
  orphanDependents: "boolean",
  propagationPolicy: "string",
};
const listing = {
  ...selection,
  ...{ resourceVersion: "string", resourceVersionMatch: "string", limit: "integer", continue: "string" },
  ...{ watch: "boolean", allowWatchBookmarks: "boolean", sendInitialEvents: "boolean", timeoutSeconds: "integer" },
};

interface Verb {
  method: string;
  /** The start of its operations' ids. */
  word: string;
  query: Record<string, string>;
  isOnCollection?: boolean;
}

const verbs: Record<string, Verb | undefined> = {
  get: { method: "get", word: "read", query: {} },
  list: { method: "get", word: "list", query: listing, isOnCollection: true },
  create: { method: "post", word: "create", query: writing, isOnCollection: true },
  update: { method: "put", word: "replace", query: writing },
  patch: { method: "patch", word: "patch", query: { ...writing, force: "boolean" } },
  delete: { method: "delete", word: "delete", query: deletion },
  deletecollection: { method: "delete", word: "delete", query: { ...selection, ...deletion }, isOnCollection: true },
};

function capitalized(text: string): string {
  return text.replace(/(?:^|[.-])(.)/g, (_all, first: string) => first.toUpperCase());
}

function bodyOf(verb: string, kind: Kind, schema: JsonRecord, definitions: Definitions): Operation["body"] {
  if (verb === "create" || verb === "update") return { mediaTypes: ["*/*"], schema, required: true };
  if (verb.startsWith("delete"))
    return { mediaTypes: ["*/*"], schema: definitions.ofMeta("DeleteOptions"), required: false };
  if (verb !== "patch") return undefined;
  // kubectl reads from this whether it may send a strategic merge patch.
  const types = ["json-patch+json", "merge-patch+json", "apply-patch+yaml"];
  if (!kind.custom) types.push("strategic-merge-patch+json");
  return { mediaTypes: types.map((type) => `application/${type}`), schema: definitions.ofPatch(), required: true };
}

/** A resource's operations, each with its path and method. */
function* operationsOf(
  root: string,
  resource: ServedResource,
  definitions: Definitions,
): Generator<[string, string, Operation]> {
  const { kind } = resource;
  const collection = `/${root}${kind.namespaced ? "/namespaces/{namespace}" : ""}/${kind.plural}`;
  const groupVersion = capitalized(`${kind.group.replace(/\.k8s\.io$/, "") || "core"}.${kind.version}`);
  for (const part of [{ name: "", verbs: resource.verbs, body: undefined }, ...resource.subresources]) {
    const schema = part.body ? definitions.ofBody(part.body) : definitions.ofKind(kind);
    const { group, version, kind: kindName } = part.body ?? kind;
    for (const name of part.verbs) {
      const verb = verbs[name];
      if (!verb) continue;
      const stem = `${verb.word}${groupVersion}${name === "deletecollection" ? "Collection" : ""}`;
      const operation: Operation = {
        id: `${stem}${kind.namespaced ? "Namespaced" : ""}${kind.kind}${capitalized(part.name)}`,
        parameters: Object.entries(verb.query).map(([name, type]) => ({ name, in: "query", type })),
        body: bodyOf(name, kind, schema, definitions),
        result:
          name === "list"
            ? definitions.ofList(kind)
            : name.startsWith("delete")
              ? definitions.ofMeta("Status")
              : schema,
        extensions: {
          "x-kubernetes-action": name === "create" || name === "update" ? verb.method : name,
          "x-kubernetes-group-version-kind": { group, version, kind: kindName },
        },
      };
      const tail = part.name ? `/{name}/${part.name}` : verb.isOnCollection ? "" : "/{name}";
      yield [collection + tail, verb.method, operation];
      if (name === "list" && kind.namespaced) {
        yield [`/${root}/${kind.plural}`, verb.method, { ...operation, id: `${stem}${kind.kind}ForAllNamespaces` }];
      }
    }
  }
}

function pathParameters(path: string): Parameter[] {
  const names = ["namespace", "name"].filter((name) => path.includes(`{${name}}`));
  return names.map((name) => ({ name, in: "path", type: "string", required: true }));
}

/** A document's `paths`. What they refer to is added to `definitions`. */
export function* pathsOf(versions: ServedVersion[], definitions: Definitions, writer: PathWriter): Work<JsonRecord> {
  const paths: Record<string, JsonRecord> = {};
  for (const { path: root, resources } of versions) {
    for (const resource of resources) {
      for (const [path, method, operation] of operationsOf(root, resource, definitions)) {
        const item = paths[path] ?? { parameters: pathParameters(path).map(writer.parameter) };
        paths[path] = { ...item, [method]: writer.operation(operation) };
        countSteps(300);
      }
      if (isPauseDue()) yield;
    }
  }
  return paths;
}
