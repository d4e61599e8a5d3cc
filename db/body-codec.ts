import { isWorthPacking, pack, unpack } from "../functions/model/packing.ts";

/** Turns an object's JSON into the text that SQL holds. The first character names the format. */
export interface BodyCodec {
  encode(key: string, json: string): string;
  decode(key: string, body: string): string;
}

const packed = "p";

/** Bodies that are not encrypted: JSON, which its opening brace names, or packed JSON. */
export const plainBodies: BodyCodec = {
  encode: (_key, json) => (isWorthPacking(json) ? packed + pack(json) : json),
  decode(key, body) {
    if (body[0] === "{") return body;
    if (body[0] === packed) return unpack(body.slice(1));
    throw new Error(`the body of ${key} has the format "${body[0]}", which cannot be read here`);
  },
};

/** What the `size` columns hold. Budgets count by it, so it is the larger of what is stored and what is read. */
export function sizeOf(json: string, body: string): number {
  return Math.max(json.length, body.length);
}
