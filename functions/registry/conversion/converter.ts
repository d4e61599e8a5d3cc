import type { Conversion, Kind } from "../../kinds/kind.ts";
import { StatusError } from "../../model/errors.ts";
import { untilGathered } from "../../model/gather.ts";
import type { Ids } from "../../model/ids.ts";
import { stringifyJson } from "../../model/json.ts";
import { messageOf } from "../../model/logger.ts";
import { lazily } from "../../model/memoized.ts";
import { type KubeObject, splitApiVersion } from "../../model/object.ts";
import { asViewed } from "../decode.ts";
import type { Post } from "./review.ts";

const loadReview = lazily(() => import("./review.ts"));

/** For whom objects are converted. A `WriteContext` is one. */
export interface Caller {
  /** Conversions that start together share a call if their callers have the same of this, or else are the same. */
  read?: object;
  warn?(message: string): void;
  /** Called before a webhook is waited for. */
  onOutsideCall?(): void;
}

export interface ConverterOptions {
  post: Post;
  ids: Ids;
  /** Whether the program behind a Service is only simulated. */
  isSimulated(service: { namespace: string; name: string }): Promise<boolean>;
}

/** The webhook gave no usable answer. */
export class ConversionFailure extends StatusError {
  constructor({ apiVersion, kind }: KubeObject, why: string, verb = "failed:") {
    const { group, version } = splitApiVersion(apiVersion);
    super(500, "", `conversion webhook for ${group}/${version}, Kind=${kind} ${verb} ${why}`);
  }
}

/** What converts the objects that are read or written as this kind, if a webhook does. Cleanup converts nothing. */
export function conversionOf({ view, custom }: Kind): Conversion | undefined {
  return view && custom?.conversion;
}

/** Of the objects in one call, unless it has only one. */
const bytesPerCall = 1_000_000;

interface Gathering {
  objects: KubeObject[];
  converted: Promise<KubeObject[]>;
}

/** Converts between the versions of a kind. It calls a webhook only for an object that is in another version. */
export class Converter {
  readonly #options: ConverterOptions;
  readonly #gatherings = new WeakMap<object, Map<Kind, Gathering>>();

  constructor(options: ConverterOptions) {
    this.#options = options;
  }

  /** A stored object in the form that the kind serves. */
  fromStored(caller: Caller, kind: Kind, stored: KubeObject): KubeObject | Promise<KubeObject> {
    const conversion = conversionOf(kind);
    return conversion ? this.toVersion(caller, kind, conversion.asWritten(stored)) : asViewed(kind, stored);
  }

  toStored(caller: Caller, kind: Kind, object: KubeObject): KubeObject | Promise<KubeObject> {
    const { view } = kind;
    if (!view) return object;
    return conversionOf(kind) ? this.toVersion(caller, view.of, object) : view.toStored(object);
  }

  /** For a kind with a webhook, and an object in any of its versions. */
  async toVersion(caller: Caller, kind: Kind, object: KubeObject): Promise<KubeObject> {
    if (object.apiVersion === kind.apiVersion) return object;
    caller.onOutsideCall?.();
    const { objects, converted } = this.#gatheringFor(caller, kind);
    const at = objects.push(object) - 1;
    return (await converted)[at] as KubeObject;
  }

  #gatheringFor(caller: Caller, kind: Kind): Gathering {
    const open = this.#gatherings.get(caller.read ?? caller) ?? new Map<Kind, Gathering>();
    this.#gatherings.set(caller.read ?? caller, open);
    const known = open.get(kind);
    if (known) return known;
    const objects: KubeObject[] = [];
    const converted = untilGathered(() => objects.length).then(() => {
      open.delete(kind);
      return this.#convert(caller, kind, objects);
    });
    const gathering = { objects, converted };
    open.set(kind, gathering);
    return gathering;
  }

  async #convert(caller: Caller, { apiVersion, custom, resource }: Kind, objects: KubeObject[]): Promise<KubeObject[]> {
    if (!custom?.conversion) throw new Error(`${resource} has no conversion webhook`);
    const { webhook, pruned } = custom.conversion;
    const { post, ids, isSimulated } = this.#options;
    const service = webhook.clientConfig?.service;
    if (service && (await isSimulated(service))) {
      const named = `the Service ${service.namespace}/${service.name}`;
      caller.warn?.(
        `the conversion webhook of ${resource} is simulated, since nothing runs behind ${named}: only apiVersion was changed`,
      );
      return objects.map((object) => pruned({ ...object, apiVersion }));
    }
    const { convertByWebhook, WrongObjects } = await loadReview();
    const converted: KubeObject[] = [];
    for (const part of partsOf(objects)) {
      const answers = await convertByWebhook(post, webhook, { uid: ids.uid(), apiVersion, objects: part }).catch(
        (error) =>
          Promise.reject(
            new ConversionFailure(
              part[0] as KubeObject,
              messageOf(error),
              error instanceof WrongObjects ? "returned" : undefined,
            ),
          ),
      );
      for (const answer of answers) converted.push(pruned(answer));
    }
    return converted;
  }
}

function* partsOf(objects: KubeObject[]): Generator<KubeObject[]> {
  let [start, bytes] = [0, 0];
  for (const [at, object] of objects.entries()) {
    const size = objects.length > 1 ? stringifyJson(object).length : 0;
    if (at > start && bytes + size > bytesPerCall) {
      yield objects.slice(start, at);
      [start, bytes] = [at, 0];
    }
    bytes += size;
  }
  yield objects.slice(start);
}
