import * as z from "zod/mini";
import { badRequest } from "../model/errors.ts";

const digits = (pattern: RegExp, error: string): z.ZodMiniOptional<z.ZodMiniType<number, string>> =>
  z.optional(z.pipe(z.string().check(z.regex(pattern, error)), z.transform(Number)));
const integer = digits(/^[+-]?\d{1,19}$/, "must be an integer");
const flag = z.optional(
  z.pipe(
    z.string(),
    z.transform((text) => !["false", "0"].includes(text.toLowerCase())),
  ),
);

const schema = z.object({
  resourceVersion: digits(/^\d{1,20}$/, "must be a resource version that the server gave out"),
  resourceVersionMatch: z.optional(z.string()),
  limit: integer,
  continue: z.optional(z.string()),
  timeoutSeconds: integer,
  allowWatchBookmarks: flag,
  sendInitialEvents: flag,
});

export type ListOptions = z.infer<typeof schema>;

/** Gives each option its type. An empty value is an absent one. */
export function parseListOptions(query: URLSearchParams): ListOptions {
  const given: Record<string, string | undefined> = {};
  for (const name in schema.shape) given[name] = query.get(name) || undefined;
  const { data, error } = schema.safeParse(given);
  if (data) return data;
  const name = String(error.issues[0]?.path[0]);
  throw badRequest(`${name} ${error.issues[0]?.message}, not ${JSON.stringify(query.get(name))}`);
}
