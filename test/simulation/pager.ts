import type { Paged } from "./history.ts";

/** Lists one resource slowly, a page of two at a time, so that pruning often overtakes its continue token. */
export class Pager {
  #instance;
  #open: (Paged & { token?: string }) | undefined;
  readonly #world;
  readonly #lists: Paged[];
  readonly #scope: { kind: string; resource: string };

  constructor(world, lists, scope) {
    this.#world = world;
    this.#lists = lists;
    this.#scope = scope;
  }

  /** Asks for the next page, unless one is on its way. */
  turn() {
    if (!this.#instance || this.#instance.process.isDead) this.#instance = this.#world.spawn();
    const { process, client } = this.#instance;
    if (process.isBusy) return;
    process.isBusy = true;
    client
      .request("GET", `${client.path(this.#scope.kind)}?limit=2&continue=${this.#open?.token ?? ""}`)
      .then(({ status, body }) => this.#take(status, body))
      .catch(() => {})
      .finally(() => Object.assign(process, { isBusy: false }));
  }

  #take(status, { metadata, items }) {
    if (status === 410) this.#open = undefined;
    if (status !== 200) return;
    if (!this.#open) {
      this.#open = { resource: this.#scope.resource, revision: Number(metadata.resourceVersion), items: [] };
      this.#lists.push(this.#open);
    }
    this.#open.items.push(...items.map((item) => `${item.metadata.name} ${item.metadata.resourceVersion}`));
    Object.assign(this.#open, { token: metadata.continue, isComplete: !metadata.continue });
    if (!metadata.continue) this.#open = undefined;
  }
}
