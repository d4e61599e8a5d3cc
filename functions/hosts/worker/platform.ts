import type { D1Binding } from "../../../db/d1-driver.ts";
import type { ObjectStorage } from "../../../db/object-driver.ts";

// The parts of the Workers runtime that this host uses. Its full typings cannot be loaded beside Node's.

export type ServerSocket = WebSocket & { accept(): void };

/** A Durable Object's socket, whose attachment outlasts hibernation. */
export type KeptSocket = WebSocket & {
  serializeAttachment(value: unknown): void;
  deserializeAttachment<Value>(): Value;
};

export interface Fetcher {
  fetch(url: string, init?: RequestInit): Promise<Response & { webSocket?: ServerSocket | null }>;
}

/** The bindings of wrangler.toml, with its secrets and variables. */
export interface Env {
  DB: D1Binding;
  COORDINATOR: { getByName(name: string, options: { locationHint?: string }): Fetcher };
  /** A Worker of a user's may lack these two. */
  TUNNELS?: { getByName(name: string): Fetcher };
  GUESTS?: { getByName(name: string): Fetcher };
  VERSION: { id: string };
  ADMIN_TOKEN?: string;
  CLUSTER_KEY?: string;
  CA_CERTIFICATE?: string;
  /** Where the coordinator is made, such as `weur`. `npm run deploy` sets it. */
  D1_REGION?: string;
  [variable: string]: unknown;
}

export interface ExecutionContext {
  waitUntil(promise: Promise<unknown>): void;
}

export interface DurableObjectState {
  storage: ObjectStorage & {
    kv: {
      list<Value>(options: { prefix: string; limit: number }): Iterable<[string, Value]>;
      get<Value>(key: string): Value | undefined;
      put(key: string, value: unknown): void;
      delete(key: string): void;
    };
    deleteAll(): Promise<void>;
    getAlarm(): Promise<number | null>;
    setAlarm(atMs: number): Promise<void>;
    deleteAlarm(): Promise<void>;
  };
  acceptWebSocket(socket: WebSocket, tags: string[]): void;
  getWebSockets(tag?: string): KeptSocket[];
  setWebSocketAutoResponse(pair: object): void;
  getTags(socket: WebSocket): string[];
}

declare const WebSocketPair: new () => { 0: WebSocket; 1: ServerSocket & KeptSocket };

/** The server's end of a new WebSocket, and the response that hands over the other. */
export function upgrade(
  protocol?: string,
  more?: Record<string, string>,
): { socket: ServerSocket & KeptSocket; response: Response } {
  const pair = new WebSocketPair();
  const headers = { ...more, ...(protocol && { "Sec-WebSocket-Protocol": protocol }) };
  return {
    socket: pair[1],
    response: new Response(null, { status: 101, headers, webSocket: pair[0] } as ResponseInit),
  };
}
