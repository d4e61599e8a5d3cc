// The library's parser knows neither optional values nor Kubernetes' macros, and expands the macros that it knows.
// Both are spelled as plain CEL before it sees them, and read back from its tree here.
import { celUint, parse } from "@bufbuild/cel";
import { messageOf } from "../../model/logger.ts";
import { countSteps } from "../../model/pacing.ts";
import type { Type } from "./types.ts";
import type { Value } from "./values.ts";

/** An expression cannot be run. */
export class CompileError extends Error {}

/** Compiling fills in `type`. */
export type Syntax = Form & { type?: Type };

type Form =
  | { form: "constant"; value: Value }
  | { form: "name"; name: string }
  | { form: "select"; operand: Syntax; field: string; mode: "value" | "optional" | "presence" }
  | Call
  | { form: "list"; items: Syntax[] }
  | { form: "map"; entries: [key: Syntax, value: Syntax][] }
  /** `?x` as an index, a list's item or a map's key. */
  | { form: "optional"; operand: Syntax };

export interface Call {
  form: "call";
  name: string;
  target?: Syntax;
  args: Syntax[];
}

type Parsed = NonNullable<ReturnType<typeof parse>["expr"]>;

const maxLength = 100_000;
const maxNesting = 64;
const maxDepth = 500;
const marker = "_rowplane_";

const quotes = ['"""', "'''", '"', "'"];
const tokens = new RegExp(
  [
    ...quotes.map((quote) => String.raw`\b[bB]?[rR]${quote}[^]*?(?:${quote}|$)`),
    ...quotes.map((quote) => String.raw`${quote}(?:\\[^]|[^\\])*?(?:${quote}|\\?$)`),
    // The parser takes far more than linear time over a run of blanks.
    String.raw`(?:[ \t\n\f\r]|//.*)+`,
    String.raw`(\.\s*\?\s*|\.\s*(?=(?:all|exists|exists_one|existsOne|map|filter)\s*\())`,
    String.raw`([[{(,])(\s*\?)?|([\]})])`,
  ].join("|"),
  "g",
);

function inPlainCel(source: string): string {
  let nesting = 0;
  return source.replace(tokens, (token, dot, opening, question, closing) => {
    if (closing) nesting--;
    if (opening && opening !== "," && ++nesting > maxNesting) {
      throw new CompileError(`brackets may be nested ${maxNesting} deep`);
    }
    if (dot) return `.${marker}`;
    if (/^[\s/]/.test(token)) return " ";
    return question ? `${opening}${marker} ? 0 : ` : token;
  });
}

function unmarked(name: string): string {
  return name.startsWith(marker) ? name.slice(marker.length) : name;
}

function syntaxOf(parsed: Parsed | undefined, depth: number): Syntax {
  if (depth > maxDepth) throw new CompileError(`operations may be nested ${maxDepth} deep`);
  const inner = (each: Parsed | undefined): Syntax => syntaxOf(each, depth + 1);
  const node = parsed?.exprKind;
  if (node?.case === "constExpr") {
    const { case: type, value } = node.value.constantKind;
    if (type === "nullValue") return { form: "constant", value: null };
    return { form: "constant", value: type === "uint64Value" ? celUint(value) : (value as Value) };
  }
  if (node?.case === "identExpr") return { form: "name", name: node.value.name };
  if (node?.case === "listExpr") return { form: "list", items: node.value.elements.map(inner) };
  if (node?.case === "selectExpr") {
    const { operand, field, testOnly } = node.value;
    const mode = testOnly ? "presence" : field.startsWith(marker) ? "optional" : "value";
    return { form: "select", operand: inner(operand), field: unmarked(field), mode };
  }
  if (node?.case === "callExpr") {
    const { function: name, target } = node.value;
    const args = node.value.args.map(inner);
    const [first, , third] = args;
    if (third && first?.form === "name" && first.name === marker) return { form: "optional", operand: third };
    return { form: "call", name: unmarked(name), target: target && inner(target), args };
  }
  if (node?.case === "structExpr" && !node.value.messageName) {
    const { entries } = node.value;
    return {
      form: "map",
      entries: entries.map(({ keyKind, value }) => [inner(keyKind.value as Parsed), inner(value)]),
    };
  }
  throw new CompileError("objects cannot be constructed");
}

export function parseExpression(source: string): Syntax {
  if (source.length > maxLength) throw new CompileError(`an expression may have ${maxLength} characters`);
  countSteps(100 + source.length);
  return syntaxOf(recentTrees.get(source) ?? parseAnew(source), 0);
}

/** A definition repeats its rules in each version and for each like field, and they are parsed again when they first run. */
const recentTrees = new Map<string, Parsed | undefined>();
const mostRecentLength = 100_000;
let recentLength = 0;

function parseAnew(source: string): Parsed | undefined {
  countSteps(1000 + 40 * source.length);
  const plain = inPlainCel(source);
  let parsed: Parsed | undefined;
  try {
    parsed = parse(plain).expr;
  } catch (error) {
    throw new CompileError(`Syntax error: ${messageOf(error).replaceAll(marker, "")}`);
  }
  if (recentLength > mostRecentLength) {
    recentTrees.clear();
    recentLength = 0;
  }
  recentLength += source.length;
  recentTrees.set(source, parsed);
  return parsed;
}

/** `a.b.c`, if the expression is nothing but that. */
export function dottedName(syntax: Syntax | undefined): string | undefined {
  if (syntax?.form === "name") return syntax.name;
  if (syntax?.form !== "select" || syntax.mode !== "value") return undefined;
  const stem = dottedName(syntax.operand);
  return stem && `${stem}.${syntax.field}`;
}
