import { join } from "node:path";
import { messageOf } from "../../model/logger.ts";
import type { Cluster, FixtureOptions } from "./cluster-types.ts";
import { createCluster } from "./create-cluster.ts";

/** What vitest tells a fixture of its test. */
interface Task {
  id: string;
  name: string;
  result?: { state: string };
}

/** A failure of this must not take the place of the test's own. */
async function leaveTimeline(cluster: Cluster, folder: string, { id, name }: Task): Promise<void> {
  // The id keeps tests of one name apart.
  const file = join(folder, `${`${name.slice(0, 80)}-${id}`.replace(/\W+/g, "-")}.html`);
  const saved = cluster.saveTimeline(file, name).then(() => `the cluster's timeline is in ${file}`);
  console.error(`rowplane: ${await saved.catch(messageOf)}`);
}

/** For `test.extend({ cluster: clusterFixture() })`: each test gets a cluster of its own, which `setUp` prepares. */
export function clusterFixture(
  { timelines, ...options }: FixtureOptions = {},
  setUp?: (cluster: Cluster) => unknown,
): (context: object, use: (cluster: Cluster) => Promise<void>) => Promise<void> {
  if (timelines !== undefined && (typeof timelines !== "string" || !timelines))
    throw new Error("the option timelines must be a folder");
  return async ({ task }: { task?: Task }, use) => {
    const cluster = await createCluster(options);
    let isSetUp = false;
    try {
      await setUp?.(cluster);
      isSetUp = true;
      await use(cluster);
    } finally {
      if (timelines && task && (!isSetUp || task.result?.state === "fail"))
        await leaveTimeline(cluster, timelines, task);
      await cluster.close();
    }
  };
}
