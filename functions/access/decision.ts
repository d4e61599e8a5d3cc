/**
 * The storage keys of the objects that a right rests on. While none of them changes, the right stands. Where they are
 * absent, nobody can tell that without asking again.
 */
export type Grounds = string[];

export interface Decision {
  allowed: boolean;
  reason?: string;
  grounds?: Grounds;
}

export function joined(all: (Grounds | undefined)[]): Grounds | undefined {
  return all.every((each) => each !== undefined) ? [...new Set(all.flat())] : undefined;
}
