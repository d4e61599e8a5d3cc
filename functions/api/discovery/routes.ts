import { type Context, Hono } from "hono";
import { apiVersionOf, type RemoteApi } from "../../kinds/apiregistration/api-service.ts";
import { noSuchPath } from "../../model/errors.ts";
import { isRecord, type JsonRecord } from "../../model/json.ts";
import type { User } from "../../model/object.ts";
import { paced } from "../../model/pacing.ts";
import { failureOf, remoteApis, whyUnavailable } from "../../registry/reach/aggregator.ts";
import { resourcesIn } from "../../registry/reach/remote-resources.ts";
import { Reader } from "../../registry/reader.ts";
import type { Services } from "../../registry/services.ts";
import { inAggregatedForm, type ListedGroup, listedGroups, worthListing } from "../aggregated/listing.ts";
import { RemoteDocuments } from "../aggregated/remote-documents.ts";
import { type V2Part, v2PartOf, withParts } from "../aggregated/v2-part.ts";
import type { Action, ApiEnv } from "../call.ts";
import { acceptedTypes, isJsonType, isYamlType, notAcceptable } from "../negotiation.ts";
import { json } from "../responses.ts";
import { aggregatedDocument, groupDocument, groupListDocument, resourceListDocument } from "./documents.ts";
import { Publication } from "./publication.ts";

const aggregatedType = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const protobufType = "application/com.github.proto-openapi.spec.v2.v1.0+protobuf";
const resourceListTimeoutMs = 5000;

function wantsAggregated(request: Request): boolean {
  const usable = acceptedTypes(request).filter(({ type }) => isJsonType(type) || isYamlType(type));
  const first = usable.find(
    ({ params: { as, g, v } }) => !as || (as === "APIGroupDiscoveryList" && g === "apidiscovery.k8s.io" && v === "v2"),
  );
  return first?.params.as !== undefined;
}

function wantsProtobuf(request: Request): boolean {
  // client-go spells the type with an `@`, which no response may repeat.
  const types = acceptedTypes(request).map(({ type }) => type.replace("@", "."));
  const first = types.find((type) => type === protobufType || isJsonType(type));
  if (!first) throw notAcceptable(`only the following media types are accepted: application/json, ${protobufType}`);
  return first === protobufType;
}

/** What one request is answered from. */
interface View {
  publication: Publication;
  read: Reader;
  groups: ListedGroup[];
  /** The aggregated APIs among them. */
  listed: RemoteApi[];
  /** Those too that are not listed. */
  apis: RemoteApi[];
  /** Changes with any APIService. */
  stamp: string;
  /** It may wait for a fetch of another request. */
  shares: boolean;
}

function remoteDocuments(services: Services): {
  resources: RemoteDocuments<object[]>;
  v2: RemoteDocuments<V2Part>;
  v3: RemoteDocuments<JsonRecord | undefined>;
} {
  return {
    resources: new RemoteDocuments(services, {
      pathOf: (api) => `/apis/${apiVersionOf(api)}`,
      parse: (document, api) => inAggregatedForm(resourcesIn(document), api),
      keepsMs: 10_000,
    }),
    v2: new RemoteDocuments(services, {
      pathOf: () => "/openapi/v2",
      parse: (document, { spec: { group = "", version = "" } }) => v2PartOf(document, group, version),
      keepsMs: 60_000,
    }),
    v3: new RemoteDocuments(services, {
      pathOf: (api) => `/openapi/v3/apis/${apiVersionOf(api)}`,
      parse: (document) => (isRecord(document) ? document : undefined),
      keepsMs: 60_000,
    }),
  };
}

/** Discovery and OpenAPI, which follow from the catalog and from what aggregated APIs say of themselves. */
export function discoveryRoutes(services: Services, actions: Action[]): Hono<ApiEnv> {
  const { store, catalog, aggregator } = services;
  const remote = remoteDocuments(services);
  let latest: Publication | undefined;
  const routes = new Hono<ApiEnv>();

  function get(
    paths: string[],
    answer: (view: View, request: Request, path: string, user: User) => Response | Promise<Response>,
  ): void {
    routes.on("GET", paths, async (c: Context<ApiEnv>) => {
      const read = new Reader(store, catalog);
      const [kinds, apis] = await Promise.all([catalog.served(read), remoteApis(read)]);
      const listed = await worthListing(read, apis);
      for (const documents of Object.values(remote)) documents.keepOnly(listed);
      if (!latest?.isAbout(kinds)) latest = new Publication(kinds, actions);
      const groups = listedGroups(latest.groups, apis, listed);
      const stamp = `${listed.length} ${apis.map(({ metadata }) => metadata.resourceVersion)}`;
      return answer(
        { publication: latest, read, groups, listed, apis, stamp, shares: c.get("sharing") !== undefined },
        c.req.raw,
        c.req.path.slice(1),
        c.get("user"),
      );
    });
  }

  const remoteAt = ({ apis }: View, path: string): RemoteApi | undefined =>
    apis.find((api) => `apis/${apiVersionOf(api)}` === path);
  const versionsIn = ({ groups }: View): ListedGroup["versions"] => groups.flatMap(({ versions }) => versions);

  get(["/"], (view) => {
    const ofGroups = view.groups.map(({ name }) => (name ? `apis/${name}` : "api"));
    const others = ["apis", "healthz", "livez", "openapi/v2", "openapi/v3", "readyz", "version"];
    others.push(".well-known/openid-configuration", "openid/v1/jwks");
    return json({
      paths: [...ofGroups, ...versionsIn(view).map(({ path }) => path), ...others].map((path) => `/${path}`).sort(),
    });
  });

  get(["/api", "/apis"], async ({ publication, read, groups: all, listed, stamp, shares }, request, path) => {
    const groups = all.filter(({ name }) => (name === "") === (path === "api"));
    if (wantsAggregated(request)) {
      const asked = path === "apis" ? listed : [];
      const known = new Map(
        await Promise.all(
          asked.map(async (api) => [apiVersionOf(api), await remote.resources.of(read, api, shares)] as const),
        ),
      );
      const sending = { contentType: aggregatedType, basis: [stamp, ...known.values()] };
      return publication.send(request, path, () => aggregatedDocument(groups, known), sending);
    }
    if (path === "apis") return publication.send(request, path, () => groupListDocument(groups), { basis: [stamp] });
    const address = { clientCIDR: "0.0.0.0/0", serverAddress: new URL(request.url).host };
    return json({ kind: "APIVersions", versions: ["v1"], serverAddressByClientCIDRs: [address] });
  });

  get(["/apis/:group"], ({ groups }, _request, path) => {
    const group = groups.find(({ name }) => `apis/${name}` === path);
    if (!group) throw noSuchPath();
    return json({ kind: "APIGroup", apiVersion: "v1", ...groupDocument(group) });
  });

  get(["/api/:version", "/apis/:group/:version"], async (view, request, path, user) => {
    const { publication, read } = view;
    const api = remoteAt(view, path);
    if (!api) return publication.send(request, path, () => resourceListDocument(publication.versionAt(path)));
    const question = { path: `/${path}`, user, signal: AbortSignal.timeout(resourceListTimeoutMs) };
    return json(await aggregator.ask(read, api, question).catch((error) => Promise.reject(failureOf(api, error))));
  });

  // The addresses carry no hash, which would mean building every document; clients revalidate by ETag instead.
  get(["/openapi/v3"], (view) => {
    const versions = versionsIn(view).filter((each) => !("api" in each && whyUnavailable(each.api)));
    return json({
      paths: Object.fromEntries(versions.map(({ path }) => [path, { serverRelativeURL: `/openapi/v3/${path}` }])),
    });
  });

  get(["/openapi/v3/api/:version", "/openapi/v3/apis/:group/:version"], async (view, request, path) => {
    const { publication, read } = view;
    const versionPath = path.slice("openapi/v3/".length);
    const api = remoteAt(view, versionPath);
    if (!api) {
      const build = async (): Promise<object> =>
        paced((await import("../openapi/v3.ts")).v3Document(publication.versionAt(versionPath)));
      return publication.send(request, path, build);
    }
    const { value } = await remote.v3.of(read, api, view.shares);
    const why = whyUnavailable(api);
    if (!value) throw why ? failureOf(api, why) : noSuchPath();
    return publication.send(request, path, () => value, { basis: [value] });
  });

  get(["/openapi/v2"], async (view, request, path) => {
    const { publication, read, listed, stamp } = view;
    const known = await Promise.all(listed.map((api) => remote.v2.of(read, api, view.shares)));
    const parts = known.flatMap(({ value }) => value ?? []);
    const basis = [stamp, ...parts];
    const local = versionsIn(view).filter((each) => "resources" in each);
    const document = async (): Promise<object> =>
      withParts(await paced((await import("../openapi/v2.ts")).v2Document(local)), parts);
    if (!wantsProtobuf(request)) return publication.send(request, path, document, { basis });
    const bytes = async (): Promise<object> =>
      paced((await import("../openapi/v2-protobuf.ts")).encodeV2(await document()));
    return publication.send(request, path, bytes, { contentType: protobufType, basis });
  });

  return routes;
}
