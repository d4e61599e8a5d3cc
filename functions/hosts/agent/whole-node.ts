import { rmSync } from "node:fs";
import { join } from "node:path";
import { type Logger, messageOf } from "../../model/logger.ts";
import { connect } from "../remote.ts";
import { Bridge, networkFile } from "./bridge.ts";
import { factsEveryMs, readClusterFacts } from "./cluster-facts.ts";
import { kubeletLaunch, kubeProxyLaunch, type Setup } from "./configuration.ts";
import { kubeconfigsOf } from "./credentials.ts";
import { followPeers } from "./peers.ts";
import { backOffMs, pause, Supervised } from "./supervise.ts";

/** Runs the kubelet, kube-proxy and the network, and resolves once `signal` is aborted and the programs have ended. */
export async function keepWholeNode(setup: Setup, log: Logger, signal: AbortSignal): Promise<void> {
  const { nodeName, options, runtime } = setup;
  const client = connect({ kubeconfig: kubeconfigsOf(options).network });
  const [kubelet, kubeProxy] = [new Supervised("kubelet", log), new Supervised("kube-proxy", log)];
  const bridge = options.hasBridge ? new Bridge(nodeName, runtime.networkFolder, log) : undefined;
  // One that an earlier start has left might be used in place of the plugin's.
  if (!bridge) rmSync(join(runtime.networkFolder, networkFile), { force: true });
  const network = bridge?.keep(signal);
  const aborted = new Promise<undefined>((resolve) => signal.addEventListener("abort", () => resolve(undefined)));

  let following: Promise<void> | undefined;
  // The facts need no watch of their own: a change of the control plane's settings restarts it, which ends a round.
  for (let failures = 0; !signal.aborted; failures++) {
    try {
      const cluster = await Promise.race([readClusterFacts(client), aborted]);
      if (!cluster) break;
      await kubelet.keep(kubeletLaunch(setup, cluster));
      if (options.hasKubeProxy) await kubeProxy.keep(kubeProxyLaunch(setup, cluster));
      failures = 0;
      following ??=
        bridge &&
        followPeers(client, (peers) => bridge.tell(peers, cluster.podRanges), signal).finally(() => {
          following = undefined;
        });
      await Promise.race([following ?? aborted, pause(factsEveryMs, signal)]);
    } catch (error) {
      if (!signal.aborted) log("warn", "the node's settings cannot be kept up to date", { error: messageOf(error) });
    }
    await pause(backOffMs(failures), signal);
  }
  await Promise.all([kubelet.stop(), kubeProxy.stop(), network]);
}
