import type { History } from "../history.ts";
import { indexesMatchBodies } from "./indexes.ts";
import { namespacesAreIsolated } from "./namespaces.ts";
import { noObjectHasTwoControllers, noPodIsCreatedTwice } from "./pods.ts";
import { preemptionIsWarranted } from "./preemption.ts";
import { usageNeverPassesAQuota } from "./quotas.ts";
import { nothingElseFails, specsAreMet, staysSilent } from "./settling.ts";
import { pagesAreOneSnapshot, storyHasNoGaps } from "./story.ts";
import { noVolumeIsBoundTwice } from "./volumes.ts";
import { watchesAreExact } from "./watches.ts";
import { noAcknowledgedWriteIsLost, noRequestIsAppliedTwice } from "./writes.ts";

/** One for each guarantee. Each yields what it finds wrong. */
export const checkers: Record<string, (history: History) => string[]> = {
  noAcknowledgedWriteIsLost,
  noRequestIsAppliedTwice,
  noPodIsCreatedTwice,
  noObjectHasTwoControllers,
  namespacesAreIsolated,
  noVolumeIsBoundTwice,
  usageNeverPassesAQuota,
  preemptionIsWarranted,
  watchesAreExact,
  pagesAreOneSnapshot,
  storyHasNoGaps,
  indexesMatchBodies,
  specsAreMet,
  staysSilent,
  nothingElseFails,
};

export function check(history: History) {
  return Object.entries(checkers).flatMap(([name, checker]) =>
    checker(history).map((problem) => `${name}: ${problem}`),
  );
}
