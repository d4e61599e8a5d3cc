import { type ParseArgsConfig, parseArgs } from "node:util";
import { stringifyJson } from "../model/json.ts";

const commonFlags = {
  help: { type: "boolean", short: "h" },
  kubeconfig: { type: "string" },
  context: { type: "string" },
} as const;

/** Reads a command's words and flags, of which `--help` and those that choose a cluster are always some. */
export function readArguments<const Options extends ParseArgsConfig["options"]>(
  args: string[],
  options: Options,
): ReturnType<typeof parseArgs<{ options: Options & typeof commonFlags; allowPositionals: true }>> {
  return parseArgs({ args, options: { ...options, ...commonFlags }, allowPositionals: true });
}

/** Names and values that others chose must not reach the terminal as control characters. A tab is harmless. */
export function printable(text: string): string {
  return text.replace(/(?!\t)\p{Cc}/gu, "?");
}

/** Lines in which each column but the last is as wide as its widest cell. */
export function alignedLines(rows: string[][]): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = (cells[0] ?? []).map((_, at) => Math.max(...cells.map((row) => row[at]?.length ?? 0)));
  const padded = cells.map((row) => row.map((cell, at) => cell.padEnd(widths[at] ?? 0)));
  return padded.map((row) => row.join("   ").trimEnd());
}

/** JSON on one line, with escapes for the control characters that JSON itself allows. */
export function jsonText(value: unknown): string {
  return stringifyJson(value).replace(/\p{Cc}/gu, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
