import { workload } from "../support/manifests.ts";
import { medianRollout, untilReady } from "./growth.ts";
import { format, printTable, timed } from "./measure.ts";
import { apps } from "./pod-work.ts";
import { rowplane, using } from "./servers.ts";

const [nodes, sets, replicas] = [5000, 30, 5000];

/** Upstream's own limits: 5,000 simulated nodes and 150,000 pods. */
export function ceiling() {
  return using(
    () => rowplane(["--nodes", String(nodes)]),
    async ({ client, readyMs, memoryMb, fileMb }) => {
      const names = Array.from({ length: sets }, (_, at) => `set-${at}`);
      const podsMs = await timed(async () => {
        for (const name of names)
          await client.send("POST", `${apps}/replicasets`, workload("ReplicaSet", name, { replicas }));
        for (const name of names) await untilReady(client, "ReplicaSet", name, replicas);
      });
      printTable(
        ["At 5,000 nodes and 150,000 pods", "Result"],
        [
          ["Start, making the nodes", `${format(readyMs / 1000)} s`],
          ["30 ReplicaSets of 5,000, until all pods are ready", `${format(podsMs / 1000)} s`],
          ["Then a Deployment of 3, until available", `${format(await medianRollout(client))} ms`],
          ["Memory", `${format(memoryMb())} MB`],
          ["Database file", `${format(fileMb())} MB`],
        ],
      );
    },
  );
}
