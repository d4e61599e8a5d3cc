import { StatusError } from "../../model/errors.ts";
import { timelinePath } from "../../model/timeline-replies.ts";
import { namespaceFlag, pathWith } from "../history/question.ts";
import { untilSignalled } from "../node/program.ts";
import { connect, type Remote, remoteHelp } from "../remote.ts";
import { readArguments } from "../terminal.ts";
import { openInBrowser } from "../ui/browser.ts";
import { exportTimeline } from "../ui/export.ts";
import { serveUi } from "../ui/server.ts";

const usage = `Usage: rowplane ui [LINK] [-n NAMESPACE] [--port N] [--no-open]
       rowplane ui --export FILE [-n NAMESPACE]

Shows what happened in the cluster in KUBECONFIG as a timeline in your browser, until you press Ctrl-C. It only reads.
LINK is one that was copied from the page, also by someone else or in an earlier run.

  -n, --namespace NAME  start with this namespace, or export only it (default: all that you may see)
  --port N              the port on 127.0.0.1 (default: a free one)
  --no-open             only print the link
  --export FILE         write one HTML file that opens with no server, and holds no Secret's value
${remoteHelp}`;

function readPort(text = "0"): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535) throw new Error("--port must be a whole number up to 65535");
  return Number(text);
}

/** The view that a link holds after its `#`. */
function readLink([link = "#", ...rest]: string[]): URLSearchParams {
  if (rest.length > 0 || !link.includes("#")) throw new Error("expected at most one link, as copied from the page");
  return new URLSearchParams(link.slice(link.indexOf("#") + 1));
}

/** A wrong kubeconfig is better reported here than in a browser. */
async function checkAccess(remote: Remote, namespace: string | undefined): Promise<void> {
  try {
    await remote.request("GET", pathWith(timelinePath, { limit: 1, namespace }));
  } catch (error) {
    if (!(error instanceof StatusError) || error.code !== 404) throw error;
    throw new Error(`${remote.server} has no timeline: it is not Rowplane, or an earlier release`);
  }
}

export async function run(args: string[]): Promise<void> {
  const { values, positionals } = readArguments(args, {
    ...namespaceFlag,
    port: { type: "string" },
    "no-open": { type: "boolean" },
    export: { type: "string" },
  });
  if (values.help) return console.log(usage);
  const { namespace, export: file } = values;
  const [port, view] = [readPort(values.port), readLink(positionals)];
  if (file !== undefined && (!file || values.port || positionals.length > 0))
    throw new Error("--export takes a file's name, and neither a link nor --port");
  const remote = connect(values);
  await checkAccess(remote, namespace);
  const title = remote.server.replace("https://", "");
  if (file) return console.log(await exportTimeline(remote, file, { title, namespace }));

  const signalled = untilSignalled();
  const server = await serveUi(remote, { title }, port);
  if (namespace) view.set("namespace", namespace);
  view.set("token", server.token);
  const link = `${server.url}#${view}`;
  console.log(
    `The timeline of ${remote.server} is at this link, which is for you alone. Ctrl-C ends it.\n\n  ${link}\n`,
  );
  if (!values["no-open"]) openInBrowser(link);
  await signalled;
  await server.close();
}
