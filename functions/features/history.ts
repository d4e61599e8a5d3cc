import { publicPaths } from "../access/rbac/default-roles.ts";
import { historyRoutes } from "../api/history/routes.ts";
import { changePath, historyPath, whyPath } from "../model/history-replies.ts";
import { statusPath } from "../model/status-replies.ts";
import { presentPath, timelinePath } from "../model/timeline-replies.ts";
import { stateIndex } from "../story/state.ts";
import type { Feature, FeatureContext } from "./feature.ts";

/** The story's routes. Everyone may ask, and is told only of the objects that they may get. */
export function history({ keyring, settings }: FeatureContext): Feature {
  return {
    indexes: [stateIndex],
    routes: [historyRoutes(keyring, settings.assumeExists ?? [])],
    systemObjects: publicPaths("rowplane:history", [
      historyPath,
      whyPath,
      changePath,
      timelinePath,
      presentPath,
      statusPath,
    ]),
  };
}
