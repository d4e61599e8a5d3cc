// The entry `rowplane`.
export type { Fault, FaultReport, Rights } from "../../model/controls.ts";
export { clusterFixture } from "./cluster-fixture.ts";
export type { Cluster, ClusterOptions, FixtureOptions, Listening } from "./cluster-types.ts";
export { createCluster } from "./create-cluster.ts";
export * from "./reconciler.ts";
