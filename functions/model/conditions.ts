import { timestamp } from "./clock.ts";
import { extended } from "./json.ts";

export interface Condition {
  type: string;
  status: string;
  reason?: string;
  message?: string;
  lastTransitionTime?: string | null;
}

interface HasConditions<C> {
  conditions?: C[];
}

export function findCondition<C extends Condition>(status: HasConditions<C> | undefined, type: string): C | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

export function isTrue(status: HasConditions<Condition> | undefined, type: string): boolean {
  return findCondition(status, type)?.status === "True";
}

/** Adds or replaces a condition, in place. Its transition time moves only when its status does. */
export function setCondition<C extends Condition>(status: HasConditions<C>, wanted: NoInfer<C>, nowMs: number): void {
  const old = findCondition(status, wanted.type);
  const lastTransitionTime = old?.status === wanted.status ? old.lastTransitionTime : timestamp(nowMs);
  const next = extended(wanted, { lastTransitionTime });
  const conditions = status.conditions ?? [];
  status.conditions = old
    ? conditions.map((condition) => (condition === old ? next : condition))
    : [...conditions, next];
}

export function removeCondition(status: HasConditions<Condition>, type: string): void {
  status.conditions = status.conditions?.filter((condition) => condition.type !== type);
}
