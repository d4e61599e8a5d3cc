import { historyText } from "../../functions/hosts/history/print-history.ts";
import { apiClient } from "./client.ts";
import { adminToken } from "./cluster.ts";
import { nameOf } from "./workloads.ts";

/** `object` is `TYPE/NAME`. */
export function pathOf(question, object, more = {}) {
  const [type, name] = object.split("/");
  return `/rowplane/v1/${question}?${new URLSearchParams({ type, name, ...more })}`;
}

export const ask = (client, question, object, more?) => client.ok("GET", pathOf(question, object, more));

const line = ({ hidden, actor, action, object }) =>
  hidden ? "hidden" : `${actor.replace("system:reconciler:", "")} ${action} ${object.kind}`;

/** Each chain as lines of `actor action Kind`, by what it explains. */
export async function why(client, object, more?) {
  const { chains } = await ask(client, "why", object, more);
  return Object.fromEntries(chains.map(({ explains, steps }) => [explains, steps.map(line)]));
}

/** Yields the pods that are new once the action has had its effects. */
export async function podsAfter(cluster, action) {
  const known = (await cluster.list("Pod")).map(nameOf);
  await action();
  await cluster.settle();
  return (await cluster.list("Pod")).map(nameOf).flatMap((name) => (known.includes(name) ? [] : `pod/${name}`));
}

/** What `rowplane history` prints. */
export async function printed(client, parameters, form = parameters.name ? "diffs" : "lines") {
  let text = "";
  for await (const piece of historyText({ request: client.ok }, { parameters, form })) text += piece;
  return text;
}

/** The administrator's client, with another program behind it. */
export function asProgram({ fetch, services }, program) {
  const withAgent = (request) => {
    request.headers.set("user-agent", `${program}/v1.0 (linux/amd64)`);
    return fetch(request);
  };
  return apiClient(withAgent, adminToken, services.catalog.builtIn);
}
