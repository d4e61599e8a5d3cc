import { publicRole } from "../access/rbac/default-roles.ts";
import { historyRoutes } from "../api/history/routes.ts";
import { historyPath, whyPath } from "../model/history-replies.ts";
import { stateIndex } from "../story/state.ts";
import type { Feature } from "./feature.ts";

/** `why` and `history`. Everyone may ask, and is told only of the objects that they may get. */
export function history(): Feature {
  return {
    indexes: [stateIndex],
    routes: [historyRoutes()],
    systemObjects: publicRole("rowplane:history", [{ verbs: ["get"], nonResourceURLs: [historyPath, whyPath] }]),
  };
}
