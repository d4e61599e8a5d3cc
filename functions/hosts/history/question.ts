import { remoteHelp } from "../remote.ts";

export const namespaceFlag = { namespace: { type: "string", short: "n" } } as const;
export const outputFlag = { output: { type: "string", short: "o" } } as const;

export const questionHelp = `  -o, --output json     print JSON
  -n, --namespace NAME  the namespace (default: the context's)
${remoteHelp}

TYPE is a kind or its short name, as for kubectl. The cluster is the one in KUBECONFIG.`;

/** Reads `TYPE/NAME` or `TYPE NAME`. */
export function objectIn(positionals: string[]): { type: string; name: string } {
  const [type, name, ...rest] = positionals.flatMap((word) => word.split("/"));
  if (!type || !name || rest.length > 0) throw new Error("expected one TYPE/NAME, such as pod/web-x7k2p");
  return { type, name };
}

export function wantsJson(output: string | undefined): boolean {
  if (output !== undefined && output !== "json")
    throw new Error(`--output must be json, not ${JSON.stringify(output)}`);
  return output === "json";
}

/** A path with the parameters that have a value. */
export function pathWith(path: string, parameters: Record<string, string | number | undefined>): string {
  const given = Object.entries(parameters).flatMap(([name, value]) =>
    value === undefined ? [] : [[name, String(value)]],
  );
  return `${path}?${new URLSearchParams(given)}`;
}
