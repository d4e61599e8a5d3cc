/** All that a link restores. */
export interface View {
  search: string;
  namespace: string;
  kind: string;
  writer: string;
  /** Also shows the objects that every cluster has. */
  system: boolean;
  /** The revision at the right edge, which may lie between two. Without it, the view follows the newest. */
  end?: number;
  /** The width, in steps of the axis. Without it, the view fits what there is. */
  span?: number;
  /** The key of the lane at the top. */
  top?: string;
  /** The key of the chosen lane. */
  lane?: string;
  /** The revision of the chosen write. */
  write?: number;
  /** Shows the whole object in place of the diff. */
  whole: boolean;
  /** Keys of lanes whose dependents the user has hidden, or shown. */
  folded: string[];
  unfolded: string[];
}

export const noFilters = { search: "", namespace: "", kind: "", writer: "" };

export function readView(fragment: string): View {
  const given = new URLSearchParams(fragment.replace(/^#/, ""));
  const text = (name: string): string => given.get(name) ?? "";
  const number = (name: string): number | undefined =>
    /^-?\d{1,15}(\.\d+)?$/.test(text(name)) ? Number(text(name)) : undefined;
  return {
    ...{ search: text("search"), namespace: text("namespace"), kind: text("kind"), writer: text("writer") },
    ...{ system: given.has("system"), whole: given.has("whole") },
    ...{ folded: given.getAll("folded"), unfolded: given.getAll("unfolded") },
    ...{ end: number("end"), span: number("span"), write: number("write") },
    ...{ top: text("top") || undefined, lane: text("lane") || undefined },
  };
}

export function fragmentOf(view: View): string {
  const pairs = Object.entries(view).flatMap(([name, values]) =>
    [values]
      .flat()
      .filter((value) => value || value === 0)
      .map((value) => [name, String(typeof value === "number" ? Math.round(value * 1000) / 1000 : value)]),
  );
  return `#${String(new URLSearchParams(pairs)).replaceAll("%2F", "/")}`;
}
