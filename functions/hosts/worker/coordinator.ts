import type { Cluster } from "../../cluster.ts";
import { coordinationMetrics } from "../../maintenance/metrics.ts";
import { messageOf } from "../../model/logger.ts";
import type { Change } from "../../model/stored.ts";
import { Reader } from "../../registry/reader.ts";
import type { Reconciler } from "../package/reconciler-types.ts";
import { retryDelayMs } from "../retry-delay.ts";
import { setAlarm } from "./alarm.ts";
import { rootFrom } from "./assemble.ts";
import { alarmBudget } from "./budgets.ts";
import { Invocation } from "./invocation.ts";
import { newsPath } from "./news.ts";
import { type DurableObjectState, type Env, upgrade } from "./platform.ts";
import { Relay } from "./relay.ts";

/**
 * The Durable Object: the doorbell, the one reader of the log, and the place where reconcilers run.
 * It holds nothing of record, so it may hibernate or be lost at any time.
 */
export class Coordinator {
  readonly #state: DurableObjectState;
  readonly #cluster: Cluster;
  readonly #relay: Relay;
  #isWorking = false;
  #wasRung = false;
  #failures = 0;
  #endPause: (() => void) | undefined;

  constructor(state: DurableObjectState, env: Env, reconcilers: Reconciler[]) {
    this.#state = state;
    this.#cluster = rootFrom(env, reconcilers, (changes) => this.#noteOwn(changes)).cluster;
    this.#relay = new Relay(state, this.#cluster.feed);
  }

  async fetch(request: Request): Promise<Response> {
    const { pathname, searchParams: query } = new URL(request.url);
    if (pathname === `/${newsPath}`) return this.#accept(query.getAll("tag"));
    if (pathname === "/metrics") return new Response(await this.#metrics());
    if (pathname === "/health") return Response.json(await this.#cluster.runner.health(query.has("stuck")));
    if (pathname === "/ring") await this.#ring(Number(query.get("after")), Number(query.get("through")));
    else await this.#sweep();
    return new Response(null, { status: 204 });
  }

  alarm(): Promise<void> {
    return this.#run(true);
  }

  /**
   * Works until the cluster has settled or the budget is spent, then sets the alarm for what remains, if anything.
   * Only the alarm may wait for another system, since a sweep can have a client's request behind it.
   */
  async #run(mayWait: boolean): Promise<void> {
    if (this.#isWorking) return this.#passAgain();
    this.#isWorking = true;
    const invocation = new Invocation();
    const dueMs = await invocation.run(() => this.#work(invocation, mayWait)).catch((error) => this.#backOff(error));
    this.#isWorking = false;
    await setAlarm(this.#state, this.#wasRung ? Date.now() : dueMs);
  }

  webSocketClose(socket: WebSocket): void {
    socket.close();
  }

  #metrics(): Promise<string> {
    const { services, runner } = this.#cluster;
    return coordinationMetrics(services, runner, this.#state.getWebSockets().length);
  }

  #accept(tags: string[]): Response {
    const { socket, response } = upgrade();
    this.#relay.accept(socket, tags);
    return response;
  }

  /** Its own commits need no ring: the pass that makes them is followed by another. */
  #noteOwn(changes: Change[]): void {
    this.#cluster.runner.isConcernedBy(changes);
    const after = (changes[0]?.revision ?? 0) - 1;
    this.#relay.passOn(after + changes.length, after).catch((error) => this.#reportLateNews(error));
  }

  #reportLateNews(error: unknown): void {
    this.#cluster.services.log("warn", "watches will hear of a change later", { error: messageOf(error) });
  }

  async #sweep(): Promise<void> {
    const { store, catalog } = this.#cluster.services;
    await this.#relay.vouch(() => new Reader(store, catalog).head()).catch((error) => this.#reportLateNews(error));
    await this.#run(false);
  }

  async #ring(after: number, through: number): Promise<void> {
    const { feed, runner } = this.#cluster;
    await this.#relay.passOn(through, after);
    await feed.catchUp(through, after);
    const page = await feed.changesAfter(after, through - after);
    if (!runner.isConcernedBy(page.changes) && page.through >= through) return;
    if (this.#isWorking) this.#passAgain();
    else await setAlarm(this.#state, Date.now());
  }

  /** Yields when there is next work. */
  async #work(invocation: Invocation, mayWait: boolean): Promise<number | undefined> {
    let endMs = Date.now() + alarmBudget.ms;
    const hasBudget = (): boolean => invocation.queries < alarmBudget.queries && Date.now() < endMs;
    // Local D1 answers from within the same process, which then reads no socket until something waits for a timer.
    const between = async (): Promise<boolean> => {
      await new Promise<void>((resolve) => this.#cluster.services.clock.after(1, resolve));
      return hasBudget();
    };
    while (hasBudget()) {
      this.#wasRung = false;
      const { settled, nextDueMs, waiting } = await this.#cluster.runner.pass({ between });
      this.#failures = 0;
      if (!settled || this.#wasRung) continue;
      if (!waiting) return nextDueMs;
      if (!mayWait) break;
      const pausedMs = Date.now();
      await this.#pause(waiting, nextDueMs);
      endMs += Date.now() - pausedMs;
    }
    return Date.now();
  }

  /** Keeps the invocation open for keys that wait for another system, until one is done or other work comes. */
  async #pause(waiting: Promise<void>, dueMs = Number.POSITIVE_INFINITY): Promise<void> {
    const interrupted = new Promise<void>((resolve) => {
      this.#endPause = resolve;
    });
    const cancelTimer = this.#cluster.services.clock.after(dueMs - Date.now(), () => this.#passAgain());
    await Promise.race([waiting, interrupted]);
    cancelTimer();
  }

  #passAgain(): void {
    this.#wasRung = true;
    this.#endPause?.();
  }

  #backOff(error: unknown): number {
    const { log } = this.#cluster.services;
    log("error", "the reconcilers could not run, and will try again", { error: messageOf(error) });
    this.#wasRung = false;
    return Date.now() + retryDelayMs(++this.#failures);
  }
}
