import { Agent, request } from "node:https";

/** A lean HTTPS/1.1 client, the same for every server, so that little of what is measured is its own work. */
export function benchClient({
  origin,
  token,
  ca,
  localAddress,
  prefix = "",
  agent = new Agent({ keepAlive: true, ca, localAddress }),
}) {
  const { hostname, port } = new URL(origin);

  function open(method, path, body?, type = "application/json", accept = "application/json") {
    const headers = { authorization: `Bearer ${token}`, "content-type": type, accept, "user-agent": "bench" };
    return new Promise((resolve, reject) => {
      request({ agent, hostname, port, method, path: prefix + path, headers }, resolve)
        .on("error", reject)
        .end(body);
    });
  }

  /** Resolves at the reply's last byte, with a function that parses it. A refusal is thrown. */
  async function send(method, path, body?, type?) {
    const reply = await open(method, path, body && JSON.stringify(body), type);
    const chunks = [];
    await new Promise((resolve, reject) => {
      reply
        .on("data", (chunk) => chunks.push(chunk))
        .on("end", resolve)
        .on("error", reject);
    });
    if (reply.statusCode >= 300) throw new Error(`${method} ${path}: ${reply.statusCode} ${Buffer.concat(chunks)}`);
    return () => JSON.parse(Buffer.concat(chunks).toString());
  }

  /** Watches from `revision` on, resuming when the server ends the stream. Yields a function that stops it. */
  async function watch(path, revision, onEvent) {
    let reply;
    let isStopped = false;
    async function connect() {
      reply = await open("GET", `${path}${path.includes("?") ? "&" : "?"}watch=1&resourceVersion=${revision}`);
      if (reply.statusCode !== 200) throw new Error(`watch ${path}: ${reply.statusCode}`);
      let rest = "";
      reply.setEncoding("utf8").on("data", (text) => {
        const lines = (rest + text).split("\n");
        rest = lines.pop();
        for (const line of lines) {
          const event = JSON.parse(line);
          if (event.type === "ERROR") throw new Error(`watch ${path}: ${event.object.message}`);
          revision = event.object.metadata.resourceVersion;
          onEvent(event);
        }
      });
      reply.on("end", () => isStopped || connect());
    }
    await connect();
    return () => {
      isStopped = true;
      reply.destroy();
    };
  }

  return {
    access: { origin, token, ca },
    /** Resolves with the reply at its headers. */
    open,
    send,
    watch,
    /** The revision from which a watch of this collection sees only what comes next. */
    revisionOf: async (path) => (await send("GET", `${path}?limit=1`))().metadata.resourceVersion,
    /** Another client of the same server. */
    as: (other) => benchClient({ origin, token: other, ca }),
    /** A client of a guest, over the same connections. */
    within: (path, other) => benchClient({ origin, token: other, ca, prefix: path, agent }),
    close: () => agent.destroy(),
  };
}
