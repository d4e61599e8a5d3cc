/** JSON values in which every key is data (`__proto__` too) and 64-bit integers keep their digits. */

export type JsonRecord = Record<string, unknown>;

let marker: string | undefined;
let wroteLargeInteger = false;

/** Stands in for a number while the platform's JSON functions run. Random, so that no text can imitate it. */
function largeIntegerMarker(): string {
  marker ??= `large-${crypto.randomUUID()}:`;
  return marker;
}

/** An integer beyond 2^53. Arithmetic sees the nearest double; `stringifyJson` writes the exact digits. */
export class LargeInteger {
  readonly exact: bigint;

  constructor(exact: bigint) {
    this.exact = exact;
  }

  valueOf(): number {
    return Number(this.exact);
  }

  toString(): string {
    return String(this.exact);
  }

  toJSON(): string {
    wroteLargeInteger = true;
    return `${largeIntegerMarker()}${this.exact}`;
  }
}

export function integerFrom(exact: bigint): number | LargeInteger {
  return Number.isSafeInteger(Number(exact)) ? Number(exact) : new LargeInteger(exact);
}

export function isRecord(value: unknown): value is JsonRecord {
  return typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof LargeInteger);
}

/** Reads a key that a user chose: `constructor` must not find the prototype's. */
export function own<T>(record: Readonly<Record<string, T>> | undefined, key: string): T | undefined {
  return record && Object.hasOwn(record, key) ? record[key] : undefined;
}

/** Writes a key that a user chose: `__proto__` must not set the prototype. */
export function setOwn<T>(record: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") record[key] = value;
  else Object.defineProperty(record, key, { value, enumerable: true, writable: true, configurable: true });
}

const noMembers = {};

/**
 * `{ ...base, ...more }`, for work in bulk. On Node 20, an object whose literal starts with a spread gets a hidden class
 * of its own when a member is added, then or later. That takes ten times as long, and slows all code that reads it.
 */
export function extended<T extends object, More extends object = object>(base: T, more?: More): T & More {
  return { ...noMembers, ...base, ...more } as T & More;
}

export function clone<T>(value: T): T {
  if (typeof value !== "object" || value === null || value instanceof LargeInteger) return value;
  if (Array.isArray(value)) return value.map(clone) as T;
  const copy: JsonRecord = extended(value as JsonRecord);
  for (const key in copy) {
    const inner = copy[key];
    if (typeof inner === "object") copy[key] = clone(inner);
  }
  return copy as T;
}

/** Deep equality, in which key order is ignored and an `undefined` member is an absent one. */
export function equal(a: unknown, b: unknown): boolean {
  if (a === b) return true;
  if (typeof a !== "object" || typeof b !== "object" || a === null || b === null) return false;
  if (Array.isArray(a)) return Array.isArray(b) && a.length === b.length && a.every((item, at) => equal(item, b[at]));
  if (a instanceof LargeInteger) return b instanceof LargeInteger && a.exact === b.exact;
  if (!isRecord(a) || !isRecord(b)) return false;
  for (const key in a) if (!equal(a[key], own(b, key))) return false;
  for (const key in b) if (b[key] !== undefined && !Object.hasOwn(a, key)) return false;
  return true;
}

// Spelled out, since V8 searches for this five times as fast as for `\d{16}`.
const mayHoldLargeInteger = new RegExp("\\d".repeat(16));
const holdsLongNumber = /[:,[\s]-?\d{16}/;
const stringOrNumber = /"[^"\\]*(?:\\.[^"\\]*)*"?|-?\d[\d.eE+-]*/g;

export function parseJson(text: string): unknown {
  if (!mayHoldLargeInteger.test(text) || !holdsLongNumber.test(text)) return JSON.parse(text);
  const prefix = largeIntegerMarker();
  const marked = text.replace(stringOrNumber, (token) =>
    /^-?[1-9]\d{15,18}$/.test(token) ? `"${prefix}${token}"` : token,
  );
  return JSON.parse(marked, (_key, value) =>
    typeof value === "string" && value.startsWith(prefix) ? integerFrom(BigInt(value.slice(prefix.length))) : value,
  );
}

export function stringifyJson(value: unknown): string {
  wroteLargeInteger = false;
  const text = JSON.stringify(value);
  return wroteLargeInteger ? text.replace(new RegExp(`"${largeIntegerMarker()}(-?\\d+)"`, "g"), "$1") : text;
}

/** The same text for equal values, whatever their key order: for hashing. */
export function canonicalJson(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(canonicalJson).join(",")}]`;
  if (!isRecord(value)) return stringifyJson(value);
  const keys = Object.keys(value).filter((key) => value[key] !== undefined);
  return `{${keys.sort().map((key) => `${JSON.stringify(key)}:${canonicalJson(value[key])}`)}}`;
}
