import type { ChangeReply, Link, WhyReply } from "../../functions/model/history-replies.ts";
import { messageOf } from "../../functions/model/logger.ts";
import type { View } from "../view.ts";
import type { Source } from "./source.ts";

type Chosen = Pick<View, "lane" | "write">;

const longestChain = 30;
/** A held arrow key passes many writes, and only the last is worth a request. */
const settleMs = 60;

/** A chain ends at possible causes, since any one of them may be the wrong one. */
function soleCause(change: ChangeReply | undefined): Link | undefined {
  const [cause, ...others] = change?.causes ?? [];
  return others.length === 0 && cause?.basis !== "possible" ? cause : undefined;
}

/** What is known about the chosen write, or else about the chosen lane. It fills in as the answers come. */
export class Choice {
  change?: ChangeReply;
  /** The cause of its cause, and so on back. Oldest first. */
  earlier: Link[] = [];
  why?: WhyReply;
  failure?: string;
  isLoading = true;
  #isStopped = false;
  readonly #source: Source;
  readonly #chosen: Chosen;
  readonly #onChange: () => void;
  #isAsking = true;

  constructor(source: Source, chosen: Chosen, onChange: () => void) {
    this.#source = source;
    this.#chosen = chosen;
    this.#onChange = onChange;
    setTimeout(() => this.#load(), settleMs);
  }

  stop(): void {
    this.#isStopped = true;
  }

  /** An object may recover, a write may have more effects, and a request may work this time. The old answer stays meanwhile. */
  refresh(): void {
    if (!this.#isAsking) void this.#load();
  }

  async #load(): Promise<void> {
    if (this.#isStopped) return;
    const { lane, write } = this.#chosen;
    this.#isAsking = true;
    try {
      if (write !== undefined) await this.#loadChange(write);
      else if (lane !== undefined) this.why = await this.#source.why(lane);
      this.failure = undefined;
    } catch (error) {
      if (!this.change && !this.why) this.failure = messageOf(error);
    }
    this.#isAsking = false;
    this.isLoading = false;
    if (!this.#isStopped) this.#onChange();
  }

  async #loadChange(revision: number): Promise<void> {
    const change = await this.#source.change(revision);
    if (this.change) {
      // The rest lies in the past, and its diff need not be made again.
      Object.assign(this.change, { effects: change.effects, hasMoreEffects: change.hasMoreEffects });
      return;
    }
    this.change = change;
    for (let link = soleCause(change); link && this.earlier.length < longestChain && !this.#isStopped; ) {
      this.#onChange();
      link = soleCause(await this.#source.change(link.revision).catch(() => undefined));
      if (link) this.earlier = [link, ...this.earlier];
    }
  }
}
