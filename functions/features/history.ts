import { publicRole } from "../access/rbac/default-roles.ts";
import { historyRoutes } from "../api/history/routes.ts";
import { historyPath, whyPath } from "../model/history-replies.ts";
import { stateIndex } from "../story/state.ts";
import type { Feature, FeatureContext } from "./feature.ts";

/** The story's routes. Everyone may ask, and is told only of the objects that they may get. */
export function history({ keyring, settings }: FeatureContext): Feature {
  return {
    indexes: [stateIndex],
    routes: [historyRoutes(keyring, settings.assumeExists ?? [])],
    systemObjects: publicRole("rowplane:history", [{ verbs: ["get"], nonResourceURLs: [historyPath, whyPath] }]),
  };
}
