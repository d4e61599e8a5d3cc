import * as z from "zod/mini";
import { assumedForm, readAssumed } from "../../model/assumed.ts";
import { newSecrets } from "../../model/settings.ts";
import { ensureAuthority } from "../node/certificates.ts";
import type { Pair } from "../node/issuing.ts";
import { algorithms, readIssuer } from "../oidc-choices.ts";
import type { Cluster, ClusterOptions } from "./cluster-types.ts";
import { MemoryCluster, type Recipe } from "./memory-cluster.ts";

const text = z.optional(z.string("must be a string"));
const oidcSchema = z.strictObject(
  {
    issuerUrl: z.string("must be an https:// URL").check(z.refine(readIssuer, "must be an https:// URL")),
    clientId: z.string("must be a string").check(z.minLength(1, "is empty")),
    ...{ caCertificate: text, usernameClaim: text, usernamePrefix: text, groupsClaim: text, groupsPrefix: text },
    signingAlgs: z.optional(z.array(z.enum(algorithms, `must be some of ${algorithms.join(", ")}`), "must be a list")),
    requiredClaims: z.optional(z.record(z.string(), z.string("must hold strings"), "must be an object")),
  },
  "must be an object",
);

const callback = z.optional(z.custom((value) => typeof value === "function", "must be a function"));

const optionsSchema = z.strictObject({
  nodes: z.optional(z.int("must be a whole number").check(z.gte(0, "is negative"), z.lte(10_000, "is above 10000"))),
  assumeExists: z.optional(
    z.array(
      z.string("must hold strings").check(z.refine(readAssumed, `must hold names ${assumedForm}`)),
      "must be a list",
    ),
  ),
  reconcilers: z.optional(z.unknown()),
  disableReconcilers: z.optional(z.union([z.literal("all"), z.array(z.string())], 'must be a list of names, or "all"')),
  clock: z.optional(z.union([z.literal("real"), z.date()], 'must be a Date, or "real"')),
  oidc: z.optional(oidcSchema),
  faults: z.optional(
    z.strictObject(
      { seed: z.int("needs a whole number as its seed"), users: z.optional(z.array(z.string())) },
      "must be like { seed: 1 }",
    ),
  ),
  audit: callback,
  onFailure: callback,
  seed: z.optional(z.int32("must be a whole number below 2^31").check(z.gte(0, "is negative"))),
});

const defaultStartMs = Date.UTC(2025, 0, 1);
/** No user can choose it, so their UIDs never repeat those of the system objects. */
const systemSeed = -1;
const keptImages = 8;

/** New clusters as serialized databases, by what they depend on. Copying one is far quicker than filling it. */
const images = new Map<string, Promise<Buffer>>();

/** It is made on first use, since most clusters need none. */
function newAuthority(): Recipe["authority"] {
  let pair: Promise<Pair> | undefined;
  return () => {
    pair ??= ensureAuthority(new Map(), Date.now());
    return pair;
  };
}

function imageFor(recipe: Recipe): Promise<Buffer> {
  const id = JSON.stringify([recipe.nodes, recipe.disabled, recipe.startMs]);
  const image = images.get(id) ?? MemoryCluster.firstImage({ ...recipe, reconcilers: [], seed: systemSeed });
  images.set(id, image);
  for (const oldest of [...images.keys()].slice(0, -keptImages)) images.delete(oldest);
  return image;
}

function checkOptions(options: ClusterOptions): void {
  const [issue] = z.safeParse(optionsSchema, options).error?.issues ?? [];
  if (issue?.code === "unrecognized_keys")
    throw new Error(`createCluster has no option ${[...issue.path, issue.keys[0]].join(".")}`);
  if (issue?.path.length === 0) throw new Error("createCluster takes an object of options");
  if (issue)
    throw new Error(`the option ${issue.path.slice(0, issue.path[0] === "oidc" ? 2 : 1).join(".")} ${issue.message}`);
}

/** A whole cluster in this process's memory. Close it when the test is over. */
export async function createCluster(options: ClusterOptions = {}): Promise<Cluster> {
  checkOptions(options);
  const {
    nodes = 0,
    reconcilers = [],
    disableReconcilers = [],
    clock,
    seed = 0,
    faults,
    onFailure,
    audit,
    oidc,
  } = options;
  const recipe: Recipe = {
    ...{ nodes, reconcilers, seed, faults, onFailure, audit, oidc, secrets: newSecrets(), authority: newAuthority() },
    assumeExists: options.assumeExists?.flatMap((text) => readAssumed(text) ?? []) ?? [],
    disabled: [disableReconcilers].flat(),
    startMs: clock === "real" ? undefined : (clock?.getTime() ?? defaultStartMs),
  };
  return new MemoryCluster(recipe, await imageFor(recipe));
}
