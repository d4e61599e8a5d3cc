import { runProgram } from "./node/program.ts";

interface Command {
  summary: string;
  load(): Promise<{ run(args: string[]): Promise<void> }>;
}

const commands = new Map<string, Command>([
  ["serve", { summary: "Run a cluster from a folder", load: () => import("./commands/serve.ts") }],
  ["run", { summary: "Run a command against a throw-away cluster", load: () => import("./commands/run.ts") }],
  ["guest", { summary: "Create, fork, list and delete guest clusters", load: () => import("./commands/guest.ts") }],
  ["envtest", { summary: "Print a folder for KUBEBUILDER_ASSETS", load: () => import("./commands/envtest.ts") }],
  ["status", { summary: "Sum up health, stuck objects and loops", load: () => import("./commands/status.ts") }],
  ["why", { summary: "Say what holds an object up, and what led to it", load: () => import("./commands/why.ts") }],
  ["history", { summary: "Print the changes of an object or a cluster", load: () => import("./commands/history.ts") }],
  ["ui", { summary: "Show a timeline of the cluster in a browser", load: () => import("./commands/ui.ts") }],
  ["join", { summary: "Print a node's command and kubeconfig", load: () => import("./commands/join.ts") }],
  ["agent", { summary: "Make this machine a node", load: () => import("./commands/agent.ts") }],
  ["token", { summary: "Create, list and revoke tokens for people", load: () => import("./commands/token.ts") }],
  ["kubeconfig", { summary: "Print a ServiceAccount's kubeconfig", load: () => import("./commands/kubeconfig.ts") }],
  ["backup", { summary: "Save a running cluster to an encrypted file", load: () => import("./commands/backup.ts") }],
  ["restore", { summary: "Load a backup into a new cluster", load: () => import("./commands/restore.ts") }],
  ["rotate", { summary: "Replace a running cluster's key", load: () => import("./commands/rotate.ts") }],
  ["import", { summary: "Copy another cluster into a new one", load: () => import("./commands/import.ts") }],
  ["jump", { summary: "Move revisions forward after Time Travel", load: () => import("./commands/jump.ts") }],
  ["check", { summary: "Verify a cluster's database", load: () => import("./commands/check.ts") }],
  ["settle", { summary: "Wait for a test cluster's reconcilers", load: () => import("./commands/settle.ts") }],
  ["advance", { summary: "Move a test cluster's virtual clock", load: () => import("./commands/advance.ts") }],
  ["fault", { summary: "Disturb requests to a test cluster", load: () => import("./commands/fault.ts") }],
  ["types", { summary: "Print TypeScript types for custom resources", load: () => import("./commands/types.ts") }],
  ["rights", { summary: "Print the roles that a user has needed", load: () => import("./commands/rights.ts") }],
]);

function usage(): string {
  const lines = [...commands].map(([name, { summary }]) => `  ${name.padEnd(12)}${summary}`);
  return `Usage: rowplane COMMAND [--help]\n\n${lines.join("\n")}`;
}

runProgram(async ([name, ...args]) => {
  if (name === undefined || ["help", "--help", "-h"].includes(name)) return console.log(usage());
  if (name === "--version") return console.log((await import("./node/package.ts")).packageVersion());
  const command = commands.get(name);
  if (!command) throw new Error(`there is no command "${name}"; there are ${[...commands.keys()].join(", ")}`);
  await (await command.load()).run(args);
});
