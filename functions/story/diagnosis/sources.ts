import { ReadBudget } from "../../../db/read-budget.ts";
import type { Diagnosis } from "../../model/status-replies.ts";
import type { Reader } from "../../registry/reader.ts";
import type { Share } from "../../registry/shares.ts";
import type { Trail } from "../trail.ts";
import type { Sight } from "../visibility.ts";
import { stepOf } from "../wording.ts";
import { diagnose, objectName } from "./diagnose.ts";
import type { Sources } from "./inquiry.ts";

/** One request: who asks, and its reads. */
export interface Asker {
  read: Reader;
  trail: Trail;
  sight: Sight;
  share?: Share;
  nowMs: number;
  /** What simulated nodes take to exist. */
  assumed: string[];
}

/** Nearly every diagnosis fits the small budget, and so need not wait for memory. */
const budgetBytes = { small: 400_000, large: 6_000_000 };
const present = Number.MAX_SAFE_INTEGER;

/** Diagnoses that share these sources share their batches of reads, and a budget of so many bytes. */
export function sourcesFor({ read, sight, nowMs, assumed }: Asker, bytes: number = budgetBytes.small): Sources {
  const mayGet: Sources["mayGet"] = (key) => sight.mayFind({ key, revision: present });
  return { read: read.within(new ReadBudget(bytes)), nowMs, assumed, mayGet };
}

/** With the large budget, once the user has room for it. Parsed, a body takes about three times its length. */
export async function roomySources(asker: Asker): Promise<Sources> {
  await asker.share?.reserve(3 * budgetBytes.large);
  await asker.share?.turn();
  return sourcesFor(asker, budgetBytes.large);
}

/** A diagnosis that also looks into the story, for who added a finalizer or made an edit. */
export async function diagnosisOf(asker: Asker, key: string, kind: string): Promise<Diagnosis | undefined> {
  const lastChange: Sources["lastChange"] = async (changed, passes) => {
    const change = await asker.trail.latestBefore(changed, present, passes);
    return change && (await asker.sight.maySee(change)) ? stepOf(change) : undefined;
  };
  let found = await diagnose({ ...sourcesFor(asker), lastChange }, key);
  if (found === "too large") found = await diagnose({ ...(await roomySources(asker)), lastChange }, key);
  if (found !== "too large") return found?.diagnosis;
  return {
    reason: "TooLarge",
    findings: [{ object: objectName(key, kind), problem: "depends on more than one request may read" }],
    next: "Ask about one of the objects that it owns or needs.",
  };
}
