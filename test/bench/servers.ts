import { execFileSync } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join } from "node:path";
import { launch } from "../support/hosts.ts";
import { connectToReference, startReference } from "../support/reference.ts";
import { benchClient } from "./client.ts";

/** Resident memory of these processes together, in MB. */
function memoryOf(pids) {
  const sizes = execFileSync("ps", ["-o", "rss=", "-p", pids.join(",")], { encoding: "utf8" });
  return sizes.split(/\s+/).reduce((sum, kilobytes) => sum + Number(kilobytes) / 1024, 0);
}

/** Upstream's four programs, with rate limits lifted. The nodes have no kubelet, and must not be given up meanwhile. */
export async function upstream() {
  process.env.CONTROLLER_FLAGS = "--node-monitor-grace-period=1h";
  const startMs = performance.now();
  const { kubeconfig, stop } = startReference();
  const readyMs = performance.now() - startMs;
  const folder = dirname(kubeconfig);
  const files = readdirSync(folder).filter((name) => name.endsWith(".pid"));
  const pids = files.map((name) => readFileSync(join(folder, name), "utf8").trim());
  return { readyMs, client: benchClient(connectToReference(kubeconfig)), memoryMb: () => memoryOf(pids), stop };
}

async function ours(program, flags, data = mkdtempSync(join(tmpdir(), "rowplane-bench-")), port = "0") {
  const startMs = performance.now();
  const running = launch(process.execPath, [...program, "--data", data, "--port", port, ...flags]);
  const [, origin] = await running.prints(/ready at (\S+)\. /);
  const readyMs = performance.now() - startMs;
  const read = (name) => readFileSync(join(data, name), "utf8").trim();
  return {
    readyMs,
    client: benchClient({ origin, token: read("admin-token"), ca: read("ca.crt") }),
    kubeconfig: join(data, "kubeconfig"),
    memoryMb: () => memoryOf([running.pid]),
    /** On Linux. */
    peakMemoryMb: () => readFileSync(`/proc/${running.pid}/status`, "utf8").match(/VmHWM:\s*(\d+)/)[1] / 1024,
    /** On Linux, which counts a process's time in hundredths of a second. */
    cpuMs() {
      const [user, system] = readFileSync(`/proc/${running.pid}/stat`, "utf8").split(") ")[1].split(" ").slice(11);
      return (Number(user) + Number(system)) * 10;
    },
    fileMb: () => statSync(join(data, "rowplane.db")).size / 2 ** 20,
    async restart() {
      await running.stop();
      return ours(program, flags, data, new URL(origin).port);
    },
    async stop() {
      const { stderr } = await running.stop();
      rmSync(data, { recursive: true, force: true });
      if (stderr) console.error(stderr);
    },
  };
}

/** `rowplane serve` as it is shipped, on an empty folder. `SERVER_FLAGS` are for Node, such as `--cpu-prof`. */
export const rowplane = (flags = []) =>
  ours([...(process.env.SERVER_FLAGS?.split(" ") ?? []), "dist/cli.js", "serve"], flags);

export const workers = (flags = []) => ours(["--import", "tsx", "scripts/dev.ts"], flags);

/** Runs `work` on a server of its own. */
export async function using(start, work) {
  const server = await start();
  try {
    return await work(server);
  } finally {
    server.client.close();
    await server.stop();
  }
}
