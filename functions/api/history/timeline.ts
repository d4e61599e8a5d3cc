import { decrypt, deriveKey, encrypt } from "../../access/cryptography.ts";
import type { Keyring } from "../../access/keyring.ts";
import { decodedBytes, encoded } from "../../model/encodings.ts";
import { badRequest } from "../../model/errors.ts";
import type { PresentReply, TimelineReply } from "../../model/timeline-replies.ts";
import { marksOf, presentLanes } from "../../story/lanes.ts";
import { search } from "../../story/search.ts";
import { type Question, segment, startIn } from "./question.ts";

const marksPerPage = 10_000;

function limitIn(query: URLSearchParams): number {
  const text = query.get("limit") ?? `${marksPerPage}`;
  if (!/^[1-9]\d{0,14}$/.test(text)) throw badRequest("limit must be a whole number above 0");
  return Math.min(Number(text), marksPerPage);
}

export async function timeline(question: Question): Promise<TimelineReply> {
  const { trail, sight, read, query, nowMs, head, keptSince } = question;
  const { direction, from } = startIn(question);
  const until = direction === "after" ? head + 1 : 0;
  const wanted = { direction, from, until, namespace: segment(query, "namespace"), limit: limitIn(query) };
  const { outlines, next } = await search(trail, sight, wanted);
  return {
    nowMs,
    head,
    keptSince,
    ...(await marksOf(read, direction === "after" ? outlines : outlines.reverse())),
    next,
  };
}

/** A page may end at an object that the user may not see, so its token is encrypted. */
export async function present({ read, sight, query }: Question, keyring: Keyring): Promise<PresentReply> {
  const secret = deriveKey(keyring.inUse.secret, "page tokens");
  const token = query.get("continue");
  let after = "";
  try {
    if (token) after = decrypt(secret, "", decodedBytes(token, "base64url")).replaceAll("\0", "");
  } catch {
    throw badRequest("the continue token is not one of this cluster's: start again without it");
  }
  const { lanes, next } = await presentLanes(read, sight, segment(query, "namespace"), after);
  // The padding hides the key's length.
  return { lanes, continue: next && encoded(encrypt(secret, "", next.padEnd(1024, "\0")), "base64url") };
}
