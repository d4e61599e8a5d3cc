/** Several changes that reached a reconciler together. Any of them may be what it acted on. */
export interface SeveralCauses {
  likeliest: number;
  others: number[];
  /** How many more there were. */
  unlisted: number;
}

/** The revision that led a reconciler to write, or those that may have. */
export type Causes = number | SeveralCauses;

const mostOthers = 6;

/** The likeliest first. */
export function revisionsOf(causes: Causes | undefined): number[] {
  if (causes === undefined) return [];
  return typeof causes === "number" ? [causes] : [causes.likeliest, ...causes.others];
}

export function unlistedOf(causes: Causes | undefined): number {
  return typeof causes === "object" ? causes.unlisted : 0;
}

/** Takes them in order of likelihood. */
export function joinCauses(all: (Causes | undefined)[]): Causes | undefined {
  const [likeliest, ...others] = new Set(all.flatMap(revisionsOf));
  const unlisted =
    Math.max(0, others.length - mostOthers) + all.reduce((most: number, each) => Math.max(most, unlistedOf(each)), 0);
  if (likeliest === undefined || others.length === 0) return likeliest;
  return { likeliest, others: others.slice(0, mostOthers), unlisted };
}
