/** A file that is opened from the disk may have no storage, and neither has a browser that blocks it. */
export function remembered(name: string, value?: string): string | undefined {
  try {
    if (value !== undefined) localStorage.setItem(name, value);
    return localStorage.getItem(name) ?? undefined;
  } catch {
    return value;
  }
}
