import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { object, text, withSpec } from "../support/definitions.ts";
import { format, printTable, timed } from "./measure.ts";
import { rowplane, using } from "./servers.ts";

const count = 200;
const membersOf = (length, make) => Object.fromEntries(Array.from({ length }, (_, at) => [`field${at}`, make()]));
/** About 60 KB, as a cloud provider's are. */
const spec = object(membersOf(20, () => object(membersOf(20, () => ({ ...text, description: "word ".repeat(22) })))));
const forms = {
  "As protobuf, which kubectl and helm ask for": "application/com.github.proto-openapi.spec.v2@v1.0+protobuf",
  "As JSON": "application/json",
};

/** How long others wait while `/openapi/v2` is built for 200 definitions. */
export function openApi() {
  return using(rowplane, async ({ client }) => {
    const path = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions";
    for (let at = 0; at < count; at++) await client.send("POST", path, withSpec(spec, { group: `g${at}.example.com` }));
    await sleep(2000);
    const rows = [];
    for (const [title, accept] of Object.entries(forms)) {
      let [bytes, longestMs, isDone] = [0, 0, false];
      const building = timed(async () => {
        for await (const chunk of await client.open("GET", "/openapi/v2", undefined, undefined, accept))
          bytes += chunk.length;
        isDone = true;
      });
      while (!isDone) {
        longestMs = Math.max(longestMs, await timed(() => client.send("GET", "/api/v1/namespaces/default")));
        await sleep(5);
      }
      assert.ok(bytes > count * 400 * 110, `the document has only ${bytes} bytes`);
      rows.push([title, `${format(await building)} ms`, `${format(longestMs)} ms`]);
    }
    printTable(["`/openapi/v2` with 200 CRDs, the first time", "Time", "Longest wait of another's get"], rows);
  });
}
