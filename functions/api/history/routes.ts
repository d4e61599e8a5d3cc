import { Hono } from "hono";
import type { Keyring } from "../../access/keyring.ts";
import { changePath, historyPath, whyPath } from "../../model/history-replies.ts";
import { presentPath, timelinePath } from "../../model/timeline-replies.ts";
import type { ApiEnv } from "../call.ts";
import { json } from "../responses.ts";
import { readQuestion } from "./question.ts";
import { change, history } from "./revisions.ts";
import { present, timeline } from "./timeline.ts";
import { why } from "./why.ts";

export function historyRoutes(keyring: Keyring, assumed: string[]): Hono<ApiEnv> {
  return new Hono<ApiEnv>()
    .get(whyPath, async (c) => json(await why(await readQuestion(c), assumed)))
    .get(historyPath, async (c) => json(await history(await readQuestion(c))))
    .get(changePath, async (c) => json(await change(await readQuestion(c))))
    .get(timelinePath, async (c) => json(await timeline(await readQuestion(c))))
    .get(presentPath, async (c) => json(await present(await readQuestion(c), keyring)));
}
