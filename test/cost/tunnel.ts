import { heartbeat } from "../../functions/hosts/tunnel/frames.ts";
import { tokenFor } from "../support/access.ts";
import { heartbeatOn, openTunnel } from "../support/tunnels.ts";
import { localWorker } from "../support/worker.ts";
import { messagesPerRequest } from "./metered-worker.ts";

/** Deploys and the platform's own restarts cut a tunnel. This is an assumption. */
const reopensEveryMs = 3_600_000;

/** What one idle tunnel uses in a span of time, in workerd. Its heartbeats are sent without the pauses between them. */
export async function measureTunnel(spanMs) {
  const worker = localWorker();
  try {
    const api = await worker.deploy();
    const token = await tokenFor(api, "system:node:node-0", ["system:nodes"]);
    const probe = () => api.ok("POST", "/probe/state?node=node-0");
    const before = await probe();
    const socket = await openTunnel(await worker.origin(), token);
    const opened = await probe();
    const heartbeats = spanMs / heartbeat.everyMs;
    for (let sent = 0; sent < heartbeats; sent++) await heartbeatOn(socket);
    const after = await probe();
    socket.terminate();

    const openings = spanMs / reopensEveryMs;
    const used = (pick) => (pick(opened) - pick(before)) * openings + pick(after) - pick(opened);
    const billed = {
      requests: openings,
      objectRequests: used(({ calls }) => calls) + heartbeats / messagesPerRequest,
      rowsRead: used(({ worker }) => worker.rowsRead),
      rowsWritten: used(({ worker }) => worker.rowsWritten),
    };
    return { minutes: spanMs / 60_000, heartbeats, wakeUps: after.calls - opened.calls, alarm: after.alarm, billed };
  } finally {
    await worker.stop();
  }
}
