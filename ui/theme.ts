import { remembered } from "./storage.ts";

const darkSystem = matchMedia("(prefers-color-scheme: dark)");
const { dataset } = document.documentElement;

/** The system's theme holds until the user chooses one. */
export function watchTheme(onChange: () => void): void {
  const apply = (): void => {
    dataset.theme = remembered("theme") ?? (darkSystem.matches ? "dark" : "light");
    onChange();
  };
  darkSystem.addEventListener("change", apply);
  apply();
}

export function toggleTheme(): void {
  dataset.theme = remembered("theme", dataset.theme === "dark" ? "light" : "dark");
}

const colorNames = [
  ...["page", "text", "muted", "line", "pause", "chosen", "trouble", "user", "cause", "effect"],
  ...["good", "busy", "bad", "done", "plain", "good-ink", "busy-ink", "bad-ink", "done-ink", "plain-ink"],
] as const;

export type Colors = Record<(typeof colorNames)[number] | "font", string>;

let known: { theme?: string; colors: Colors } | undefined;

/** The style sheet's, for the canvas. */
export function colors(): Colors {
  if (known && known.theme === dataset.theme) return known.colors;
  const style = getComputedStyle(document.documentElement);
  const entries = [...colorNames, "font"].map((name) => [name, style.getPropertyValue(`--${name}`)]);
  known = { theme: dataset.theme, colors: Object.fromEntries(entries) };
  return known.colors;
}
