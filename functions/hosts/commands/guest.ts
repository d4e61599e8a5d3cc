import { existsSync, statSync } from "node:fs";
import { parse } from "yaml";
import { since } from "../../kinds/columns.ts";
import type { Secret } from "../../kinds/core/secret.ts";
import {
  GuestCluster,
  type GuestSpec,
  kubeconfigSecretName,
  sizeText,
  stateOf,
} from "../../kinds/rowplane/guest-cluster.ts";
import { parseDuration } from "../../model/duration.ts";
import { decodedText } from "../../model/encodings.ts";
import { StatusError } from "../../model/errors.ts";
import { type GuestName, guestUrl } from "../../model/guests.ts";
import { hashText } from "../../model/hash.ts";
import { dnsLabel } from "../../model/names.ts";
import { alone, type Merged, mergeContext, removeContexts, requireFree } from "../guest-commands/contexts.ts";
import { findGuest, guestsPath, listGuests, nameText, removeGuest, untilReady } from "../guest-commands/objects.ts";
import { noSuchGuest } from "../guests/routing.ts";
import { shellWord } from "../node/program.ts";
import { connect, kubeconfigPaths, type Remote, remoteHelp } from "../remote.ts";
import { alignedLines, readArguments } from "../terminal.ts";

const usage = `Usage: rowplane guest create NAME [--nodes N] [--clock real|virtual] [--delete-after-idle DURATION] [--merge]
       rowplane guest fork PARENT NAME [--revision N | --time TIME] [the flags of create]
       rowplane guest list [-A]
       rowplane guest kubeconfig NAME [--advertised] [--merge]
       rowplane guest delete NAME... [--ignore-not-found]

Manages the guest clusters of the root in KUBECONFIG. "create" and "fork" wait until the guest is ready, and "delete"
until it is gone. "kubeconfig" prints an administrator's, for the address at which you reach the root.

  -n, --namespace NAME  the guest's namespace (default: the context's)
  -A, --all-namespaces  list the guests of all namespaces
  --nodes N             how many simulated nodes it has (default 0; a fork has its parent's)
  --clock virtual       its time moves only by "rowplane advance" (default real; a fork has its parent's)
  --delete-after-idle DURATION
                        delete it after this long without a request, such as 24h
  --revision N          fork the parent as it was at this resourceVersion, within its watch window
  --time TIME           the same for a time by its clock, such as 2030-01-31T09:00:00Z
  --merge               add a context for it to your kubeconfig, which "delete" takes out again
  --merge-into FILE     the same with another file; give it to "delete" too
  --context-name NAME   that context's name (default: NAMESPACE/NAME@ and a name for the root)
  --advertised          use the address in the guest's Secret, such as its own host name
  --timeout DURATION    how long to wait (default 5m)
${remoteHelp}`;

const [text, flag] = [{ type: "string" }, { type: "boolean" }] as const;
const flags = {
  namespace: { ...text, short: "n" },
  "all-namespaces": { ...flag, short: "A" },
  ...{ nodes: text, clock: text, "delete-after-idle": text, timeout: text, "ignore-not-found": flag },
  ...{ revision: text, time: text, merge: flag, "merge-into": text, "context-name": text, advertised: flag },
} as const;

type Values = ReturnType<typeof readArguments<typeof flags>>["values"];
type Naming = Pick<Merged, "ownName" | "contextName">;

interface Verb {
  /** How many names it takes. */
  names: [least: number, most: number];
  flags: (keyof typeof flags)[];
  run(root: Remote, values: Values, ...guests: GuestName[]): Promise<void>;
}

function checkedName(name: string, what: string): string {
  const [problem] = dnsLabel(name);
  if (problem) throw new Error(`${JSON.stringify(name)} is not ${what}'s name: ${problem}`);
  return name;
}

function namespaceOf(root: Remote, values: Values): string {
  return checkedName(values.namespace ?? root.namespace, "a namespace");
}

function timeoutMsOf({ timeout = "5m" }: Values): number {
  const timeoutMs = parseDuration(timeout) ?? 0;
  if (timeoutMs <= 0) throw new Error(`--timeout takes a duration such as 90s, not ${JSON.stringify(timeout)}`);
  return timeoutMs;
}

function specOf({ nodes, clock, "delete-after-idle": deleteAfterIdle }: Values): GuestSpec {
  if (nodes !== undefined && !/^\d{1,9}$/.test(nodes))
    throw new Error(`--nodes takes a whole number, not ${JSON.stringify(nodes)}`);
  const chosen = (["Real", "Virtual"] as const).find((each) => each.toLowerCase() === clock?.toLowerCase());
  if (clock !== undefined && !chosen) throw new Error(`--clock takes real or virtual, not ${JSON.stringify(clock)}`);
  return { nodes: Number(nodes) || undefined, clock: chosen, deleteAfterIdle };
}

function namingOf({ server, caCertificate }: Remote, values: Values, guest: GuestName): Naming {
  const ownName = `${nameText(guest)}@rowplane-${hashText(`${server} ${caCertificate}`).slice(0, 6)}`;
  return { ownName, contextName: values["context-name"] || ownName };
}

function filesOf(values: Values): string[] {
  return values["merge-into"] ? [values["merge-into"]] : kubeconfigPaths(values);
}

/** Yields the file to merge into, if that is asked for. As with kubectl, it is the first that is in use. */
function mergeTarget(values: Values, naming: Naming): string | undefined {
  if (!values.merge && !values["merge-into"]) return undefined;
  const files = filesOf(values);
  requireFree(files, naming);
  return files.find((path) => existsSync(path) && statSync(path).size > 0) ?? files[0];
}

/** The root's address is known to work from here, where the one that it advertises may not. */
async function accessTo(root: Remote, values: Values, guest: GuestName): Promise<Merged> {
  const path = `/api/v1/namespaces/${guest.namespace}/secrets/${kubeconfigSecretName(guest.name)}`;
  const { data } = await root.request<Secret>("GET", path);
  const { clusters, users } = parse(decodedText(data?.value ?? "", "base64"), { prettyErrors: false });
  const { server, caCertificate, checks } = root;
  const fromHere = {
    server: guestUrl(server, guest),
    "certificate-authority-data": caCertificate && Buffer.from(caCertificate).toString("base64"),
    "tls-server-name": checks.servername,
    "insecure-skip-tls-verify": !checks.rejectUnauthorized || undefined,
  };
  // Whoever may write that Secret must not get a credential plugin into the user's file.
  const { server: advertised, "certificate-authority-data": authority } = clusters[0].cluster;
  const cluster = values.advertised ? { server: advertised, "certificate-authority-data": authority } : fromHere;
  return { ...namingOf(root, values, guest), cluster, user: { token: users[0].user.token } };
}

async function merge(file: string, access: Merged): Promise<void> {
  await mergeContext(file, access);
  console.log(`Added a context to ${file}. To use it, give kubectl: --context ${shellWord(access.contextName)}`);
}

async function create(root: Remote, values: Values, guest: GuestName, parent?: GuestName): Promise<void> {
  const [timeoutMs, file] = [timeoutMsOf(values), mergeTarget(values, namingOf(root, values, guest))];
  const { apiVersion, kind } = GuestCluster;
  const spec = {
    ...specOf(values),
    from: parent && { name: parent.name, revision: values.revision, time: values.time },
  };
  const object = { apiVersion, kind, metadata: guest, spec };
  await untilReady(root, await root.request("POST", guestsPath(guest.namespace), object), timeoutMs);
  console.log(`The guest ${nameText(guest)} is ready.`);
  if (file) await merge(file, await accessTo(root, values, guest));
}

async function kubeconfig(root: Remote, values: Values, guest: GuestName): Promise<void> {
  const file = mergeTarget(values, namingOf(root, values, guest));
  const found = await findGuest(root, guest);
  if (!found) throw noSuchGuest(guest);
  // One that is full still serves.
  if (stateOf(found) !== "Full") await untilReady(root, found, timeoutMsOf(values));
  const access = await accessTo(root, values, guest);
  if (file) await merge(file, access);
  else process.stdout.write(alone(access));
}

async function list(root: Remote, values: Values): Promise<void> {
  const isAll = values["all-namespaces"];
  const rows = [["NAMESPACE", "NAME", "STATUS", "CLOCK", "SIZE", "LAST USED", "AGE", "FROM"]];
  const ago = (time?: string): string => (time ? since(time, Date.now()) : "<never>");
  for await (const guest of listGuests(root, isAll ? undefined : namespaceOf(root, values))) {
    const { metadata, spec, status } = guest;
    rows.push([
      ...[metadata.namespace ?? "", metadata.name, stateOf(guest), spec.clock ?? "", sizeText(status?.sizeBytes)],
      ...[ago(status?.lastUsedTime), ago(metadata.creationTimestamp), spec.from?.name ?? "<none>"],
    ]);
  }
  console.log(alignedLines(rows.map((row) => row.slice(isAll ? 0 : 1))).join("\n"));
}

async function remove(root: Remote, values: Values, ...guests: GuestName[]): Promise<void> {
  const missing: GuestName[] = [];
  for (const guest of guests) {
    const found = await findGuest(root, guest);
    if (found) await removeGuest(root, found, timeoutMsOf(values));
    if (found) console.log(`Deleted the guest ${nameText(guest)}.`);
    else missing.push(guest);
    // A guest that was idle for too long has gone by itself, and left its context.
    for (const file of filesOf(values)) {
      for (const name of await removeContexts(file, namingOf(root, values, guest).ownName))
        console.log(`Removed the context ${name} from ${file}.`);
    }
  }
  if (missing.length > 0 && !values["ignore-not-found"])
    throw new Error(missing.map((guest) => noSuchGuest(guest).message).join("; "));
}

const merging = ["merge", "merge-into", "context-name", "advertised", "timeout"] as const;
const making = ["nodes", "clock", "delete-after-idle", ...merging] satisfies Verb["flags"];
const verbs = new Map<string, Verb>([
  ["create", { names: [1, 1], flags: making, run: create }],
  [
    "fork",
    {
      names: [2, 2],
      flags: [...making, "revision", "time"],
      run: (root, values, parent, guest) => create(root, values, guest, parent),
    },
  ],
  ["list", { names: [0, 0], flags: ["all-namespaces"], run: list }],
  ["kubeconfig", { names: [1, 1], flags: [...merging], run: kubeconfig }],
  ["delete", { names: [1, Infinity], flags: ["merge-into", "ignore-not-found", "timeout"], run: remove }],
]);

function explainAbsence(error: unknown): never {
  if (!(error instanceof StatusError && error.message.includes("could not find the requested resource"))) throw error;
  throw new Error("this cluster serves no guests: give the kubeconfig of a root, and not that of a guest");
}

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments(args, flags);
  const [word, ...names] = positionals;
  if (values.help || !word) return console.log(usage);
  const verb = verbs.get(word);
  if (!verb || names.length < verb.names[0] || names.length > verb.names[1])
    throw new Error(
      'expected "guest" and "create NAME", "fork PARENT NAME", "list", "kubeconfig NAME" or "delete NAME"',
    );
  const taken: string[] = ["namespace", ...verb.flags];
  const stray = Object.keys(values).find((name) => name in flags && !taken.includes(name));
  if (stray) throw new Error(`"guest ${word}" takes no --${stray}`);
  const root = connect(values);
  const guests = names.map((name) => ({ namespace: namespaceOf(root, values), name: checkedName(name, "a guest") }));
  await verb.run(root, values, ...guests).catch(explainAbsence);
}
