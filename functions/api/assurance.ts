import { type Grounds, joined } from "../access/decision.ts";
import { CustomResourceDefinition } from "../kinds/custom/definition.ts";
import type { Tail } from "../registry/feed.ts";
import { storageKey } from "../registry/reader.ts";
import type { Scope } from "../registry/scope.ts";
import type { Call } from "./call.ts";

/** A tail that leaves nothing out sends news at least once a minute. If it stays silent for this long, news was lost. */
const longestSilenceMs = 75_000;

/** What a watch must read for itself at a check. */
export interface Doubts {
  right: boolean;
  log: boolean;
}

/** Spares a watch the reads of its checks, for as long as its tail vouches that they would show nothing new. */
export class Assurance {
  readonly #call: Call;
  /** Absent if the tail cannot vouch for this watch. */
  readonly #followed: Grounds | undefined;
  /** It begins in doubt, since its grounds may have changed before the tail knew of them. */
  #isInDoubt = true;
  #heardMs: number;

  constructor(call: Call, scope: Scope) {
    this.#call = call;
    this.#heardMs = call.services.clock.steady();
    const grounds = this.#grounds();
    this.#followed = grounds && call.tail.vouchesFor?.(scope.filter.range, grounds) ? grounds : undefined;
  }

  /** The call's tail, which also tells of the grounds. */
  get tail(): Tail {
    const { tail, services } = this.#call;
    if (!this.#followed) return tail;
    return {
      follow: (topic, follower) =>
        tail.follow(topic, {
          grounds: this.#followed,
          doubt: () => {
            this.#isInDoubt = true;
          },
          hear: (news) => {
            this.#heardMs = services.clock.steady();
            follower.hear(news);
          },
          end: () => follower.end(),
        }),
    };
  }

  /** The caller must settle them, or end the watch. */
  takeDoubts(): Doubts {
    const { clock } = this.#call.services;
    const { expiresMs = Number.POSITIVE_INFINITY } = this.#call.connection;
    const followed = this.#followed;
    const log = !followed || clock.steady() - this.#heardMs >= longestSilenceMs;
    // The last check may have found the right on other grounds, of which no news would come.
    const isFollowed = this.#grounds()?.every((key) => followed?.includes(key));
    const right = log || this.#isInDoubt || !isFollowed || expiresMs <= clock.now();
    this.#isInDoubt = false;
    if (log) this.#heardMs = clock.steady();
    return { right, log };
  }

  #grounds(): Grounds | undefined {
    const { kind, connection } = this.#call;
    return joined([connection.grounds, kind.custom ? [storageKey(CustomResourceDefinition, kind.resource)] : []]);
  }
}
