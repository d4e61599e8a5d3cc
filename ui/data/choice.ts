import type { ChangeReply, Link, WhyReply } from "../../functions/model/history-replies.ts";
import { messageOf } from "../../functions/model/logger.ts";
import type { Source } from "./source.ts";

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

  constructor(source: Source, { lane, write }: { lane?: string; write?: number }, onChange: () => void) {
    const load = async (): Promise<void> => {
      if (this.#isStopped) return;
      try {
        if (write !== undefined) await this.#loadChange(source, write, onChange);
        else if (lane !== undefined) this.why = await source.why(lane);
      } catch (error) {
        this.failure = messageOf(error);
      }
      this.isLoading = false;
      if (!this.#isStopped) onChange();
    };
    setTimeout(load, settleMs);
  }

  stop(): void {
    this.#isStopped = true;
  }

  async #loadChange(source: Source, revision: number, onChange: () => void): Promise<void> {
    this.change = await source.change(revision);
    for (let link = soleCause(this.change); link && this.earlier.length < longestChain && !this.#isStopped; ) {
      onChange();
      link = soleCause(await source.change(link.revision).catch(() => undefined));
      if (link) this.earlier = [link, ...this.earlier];
    }
  }
}
