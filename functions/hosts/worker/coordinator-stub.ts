import { StatusError } from "../../model/errors.ts";
import type { KeyRange } from "../../model/keys.ts";
import { messageOf } from "../../model/logger.ts";
import type { Follower, Tail } from "../../registry/feed.ts";
import type { RunnerHealth } from "../../runner/runner.ts";
import { holdsHeartbeats } from "./heartbeats.ts";
import { decodeNews, doubtMessage, newsPath } from "./news.ts";
import type { Env, Fetcher } from "./platform.ts";
import { mostGrounds, tagsOf } from "./relay.ts";

const normalClosure = 1000;

/** One invocation's line to the Durable Object. */
export class CoordinatorStub implements Tail {
  /** How much news this invocation has had to parse. */
  heardCharacters = 0;
  readonly #env: Env;

  constructor(env: Env) {
    this.#env = env;
  }

  /** Tells it of the commits between two revisions. */
  async ring({ after, through }: { after: number; through: number }): Promise<void> {
    await this.#send(`ring?after=${after}&through=${through}`, { method: "POST" });
  }

  /** Has it look for work now, and waits for as much of that as one invocation can do. */
  async sweep(): Promise<void> {
    await this.#send("sweep", { method: "POST" });
  }

  /** The metrics of the reconcilers and the watches, which only it knows. */
  async metrics(): Promise<string> {
    return (await this.#send("metrics", {})).text();
  }

  async health(namesStuck: boolean): Promise<RunnerHealth> {
    return (await this.#send(`health?${namesStuck ? "stuck" : ""}`, {})).json() as Promise<RunnerHealth>;
  }

  vouchesFor(range: KeyRange, grounds: string[]): boolean {
    return grounds.length <= mostGrounds && !holdsHeartbeats(range);
  }

  async follow(topic: string, follower: Follower): Promise<() => void> {
    const query = new URLSearchParams(tagsOf(topic, follower.grounds ?? []).map((tag) => ["tag", tag]));
    const { webSocket: socket } = await this.#send(`${newsPath}?${query}`, { headers: { Upgrade: "websocket" } });
    if (!socket) throw new Error("the coordinator did not accept a watch");
    socket.addEventListener("message", ({ data }) => {
      // A message costs time of its own, whatever its size.
      this.heardCharacters += data.length + 20_000;
      if (data === doubtMessage) follower.doubt?.();
      else follower.hear(decodeNews(data));
    });
    const end = (): void => follower.end();
    socket.addEventListener("close", end);
    socket.addEventListener("error", end);
    socket.accept();
    return () => {
      if (socket.readyState === WebSocket.OPEN) socket.close(normalClosure);
    };
  }

  /** The Durable Object is away for a moment at every deploy, and whenever Cloudflare moves it. */
  async #send(path: string, init: RequestInit): ReturnType<Fetcher["fetch"]> {
    const { COORDINATOR, D1_REGION: locationHint } = this.#env;
    try {
      return await COORDINATOR.getByName("cluster", { locationHint }).fetch(`https://coordinator/${path}`, init);
    } catch (error) {
      const message = `the coordinator is not available, so try again later: ${messageOf(error)}`;
      throw new StatusError(503, "ServiceUnavailable", message, { retryAfterSeconds: 1 });
    }
  }
}
