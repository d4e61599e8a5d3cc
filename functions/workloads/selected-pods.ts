import { summaryOf } from "../kinds/derive.ts";
import type { PodSummary } from "../kinds/pod/facts.ts";
import { Pod } from "../kinds/pod/pod.ts";
import { controllerOf, isDeleting, type OwnerReference } from "../model/object.ts";
import { matches, type Selector } from "../model/selectors.ts";
import type { Change } from "../model/stored.ts";
import { caughtUp, type Following, LogCache, largeGroup } from "../registry/log-cache.ts";
import { type Reader, ref } from "../registry/reader.ts";

export function isHealthy(pod: PodSummary): boolean {
  return pod.facts.readySinceMs !== undefined && !isDeleting(pod);
}

/** The pods that name one controller. */
export interface Controlled {
  owner: OwnerReference;
  names: Set<string>;
}

/** Counts of the pods that a selector matches in a namespace. */
export class SelectedPods implements Following {
  readonly resources: string[] = [Pod.resource];
  rows = 0;
  healthy = 0;
  withoutController = 0;
  readonly byController = new Map<string, Controlled>();
  readonly #namespace: string | undefined;
  readonly #selector: Selector | undefined;

  /** Without a selector it matches no pod. */
  constructor(namespace: string | undefined, selector: Selector | undefined) {
    this.#namespace = namespace;
    this.#selector = selector;
  }

  selects({ metadata: { namespace, labels } }: PodSummary): boolean {
    return namespace === this.#namespace && this.#selector !== undefined && matches(this.#selector, labels);
  }

  count(pod: PodSummary, count: 1 | -1): void {
    if (!this.selects(pod)) return;
    this.rows += count;
    if (isHealthy(pod)) this.healthy += count;
    const owner = controllerOf(pod);
    if (!owner) {
      this.withoutController += count;
      return;
    }
    const id = JSON.stringify([owner.apiVersion, owner.kind, owner.name, owner.uid]);
    const controlled = this.byController.get(id) ?? { owner, names: new Set() };
    if (count > 0) controlled.names.add(pod.metadata.name);
    else controlled.names.delete(pod.metadata.name);
    if (controlled.names.size > 0) this.byController.set(id, controlled);
    else this.byController.delete(id);
  }

  follow({ key, before, after }: Change): void {
    if (!key.startsWith(`${Pod.resource}/${this.#namespace}/`)) return;
    if (before) this.count(summaryOf(Pod, before.object as Pod), -1);
    if (after) this.count(summaryOf(Pod, after.object as Pod), 1);
  }
}

const groups = new LogCache<SelectedPods>(({ rows, byController }) => rows + 5 * byController.size);

interface Wanted {
  namespace: string | undefined;
  selector: Selector | undefined;
  /** Counting may stop here. */
  limit: number;
  /** Pods whose summaries are wanted too. */
  names: string[];
}

/**
 * The counts, and those of the named pods that are selected, all as of one revision. A large group is read once, and then
 * followed in the log. `use` must copy what it needs, since the counts change afterwards.
 */
export async function countSelected<Result>(
  read: Reader,
  wanted: Wanted,
  use: (counts: SelectedPods, named: PodSummary[]) => Promise<Result>,
): Promise<Result> {
  const { namespace, selector, limit, names } = wanted;
  const id = JSON.stringify([namespace, selector]);
  const cached = groups.take(read, id);
  const [revision, named, pods] = await Promise.all([
    read.head(),
    Promise.all(names.map((name) => read.summary(Pod, ref(namespace, name)))),
    cached || !selector ? [] : read.summaries(Pod, { namespace, selector, limit }),
  ]);
  const counts = cached ? await caughtUp(read, cached, revision) : new SelectedPods(namespace, selector);
  if (!counts) return countSelected(read, wanted, use);
  for (const pod of pods) counts.count(pod, 1);
  const result = await use(
    counts,
    named.flatMap((pod) => (pod && counts.selects(pod) ? pod : [])),
  );
  if (counts.rows >= largeGroup && pods.length < limit) groups.keep(read, id, { value: counts, revision });
  return result;
}
