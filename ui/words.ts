import type { ObjectName, Writer } from "../functions/model/history-replies.ts";
import type { State, Tone } from "../functions/model/timeline-replies.ts";
import { reconcilerPrefix } from "../functions/model/users.ts";

/** A ServiceAccount stands for an operator of the user's own. */
export function isSystem({ actor }: Writer): boolean {
  return actor.startsWith("system:") && !actor.startsWith("system:serviceaccount:");
}

export function writerText({ actor, manager }: Writer): string {
  if (actor.startsWith(reconcilerPrefix)) return `${actor.slice(reconcilerPrefix.length)} controller`;
  return manager ? `${actor} (${manager})` : actor;
}

export function objectText({ kind, name }: ObjectName): string {
  return `${kind} ${name}`;
}

export const verbText = { create: "created", update: "changed", delete: "deleted" };

export function toneOf(state: State | null | undefined): Tone | "plain" {
  return state ? (state.slice(0, state.indexOf(":")) as Tone) : "plain";
}

export function stateText(state: State | null | undefined): string {
  return state?.slice(state.indexOf(":") + 1) ?? "";
}

export function counted(count: number, noun: string): string {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** All times are in UTC, as those inside objects are. */
export function dayText(time: number | string): string {
  return new Date(time).toISOString().slice(0, 10);
}

export function clockText(time: number | string, hasMs = false): string {
  return new Date(time).toISOString().slice(11, hasMs ? 23 : 19);
}

export function timeText(time: number | string): string {
  return `${dayText(time)} ${clockText(time)} UTC`;
}

const units = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
] as const;

export function durationText(ms: number): string {
  const [unit, size] = units.find(([, each]) => ms >= each * 1.5) ?? ["s", 1000];
  return `${Math.round(ms / size)} ${unit}`;
}
