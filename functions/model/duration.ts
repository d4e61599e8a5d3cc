const unitMs: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

/** Milliseconds, from text such as `90s`, `1.5h` or `1h30m`. `undefined` for other text. */
export function parseDuration(text: string): number | undefined {
  const parts = [...text.matchAll(/(\d+(?:\.\d+)?)(ms|[smhd])/gy)];
  if (!text || parts.map(([whole]) => whole).join("") !== text) return undefined;
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (unitMs[unit] ?? 0), 0);
}

const timePattern = /^\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:\d\d))?$/;

/** `Date.parse` takes February 30 for a day in March. */
function isRealDay(day: string): boolean {
  return new Date(day).getUTCDate() === Number(day.slice(-2));
}

/** Milliseconds since 1970, from an age such as `2h`, a date in UTC, or a time with its zone. */
export function parseMoment(text: string, nowMs: number): number | undefined {
  const isTime = timePattern.test(text) && isRealDay(text.slice(0, 10));
  const atMs = isTime ? Date.parse(text) : nowMs - (parseDuration(text) ?? Number.NaN);
  return Number.isFinite(atMs) ? atMs : undefined;
}
