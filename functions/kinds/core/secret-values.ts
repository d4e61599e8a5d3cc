import { own } from "../../model/json.ts";
import type { Secret } from "./secret.ts";

type Values = Record<string, string> | undefined;
type Mask = (value: string, other: string | undefined) => string;

const hidden = "(hidden)";
/** What the story stores in place of a value that its change replaced. */
const replaced = "(hidden, old value)";

/** Any annotation may hold a copy of the data, as the one of `kubectl apply` does. */
function masked(secret: Secret, other: Secret | undefined, mask: Mask): Secret {
  const each = (values: Values, others: Values): Values =>
    values && Object.fromEntries(Object.entries(values).map(([key, value]) => [key, mask(value, own(others, key))]));
  const annotations = each(secret.metadata.annotations, other?.metadata.annotations);
  return { ...secret, metadata: { ...secret.metadata, annotations }, data: each(secret.data, other?.data) };
}

/** What the story keeps of a Secret: no value, but which of them its `next` revision replaces. */
export function secretForStory(secret: Secret, next: Secret | undefined): Secret {
  return masked(secret, next, (value, later) => ((later ?? value) === value ? hidden : replaced));
}

/** What people are shown of a Secret: no value, but which of them are new since `earlier`. Either may be from the story. */
export function secretToShow(secret: Secret, earlier?: Secret): Secret {
  const isNew = (value: string, was = hidden): boolean => was === replaced || (was !== hidden && was !== value);
  return masked(secret, earlier, (value, was) => (isNew(value, was) ? "(hidden, new value)" : hidden));
}
