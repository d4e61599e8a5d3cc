import { setOwn } from "./json.ts";
import { millisOf, unitsOf } from "./quantity.ts";

/** Resources as whole numbers: CPU in thousandths, and the others in their units. A zero is left out. */
export type Amounts = Record<string, number>;

export function amountsOf(quantities: Record<string, string> | undefined): Amounts {
  const amounts: Amounts = {};
  for (const name in quantities) {
    const amount = (name === "cpu" ? millisOf : unitsOf)(quantities[name] as string);
    if (amount > 0) setOwn(amounts, name, Math.min(amount, Number.MAX_SAFE_INTEGER));
  }
  return amounts;
}

export function addTo<Key>(counts: Map<Key, number>, key: Key | undefined, amount: number): void {
  if (key !== undefined) counts.set(key, (counts.get(key) ?? 0) + amount);
}
