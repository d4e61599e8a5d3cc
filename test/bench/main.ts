// `npm run bench [-- PART…] [--rounds N] [--only WORK,…] [--data DIR] [--alone] [--guests N]`. It prints Markdown tables, and stops at the first wrong answer.
import { cpus, totalmem } from "node:os";
import { parseArgs } from "node:util";
import { admissionCost } from "./admission.ts";
import { ceiling } from "./ceiling.ts";
import { growth } from "./growth.ts";
import { guests } from "./guests.ts";
import { isolation } from "./isolation.ts";
import { openApi } from "./openapi.ts";
import { sideBySide } from "./side-by-side.ts";
import { timeline } from "./timeline.ts";
import { latency, onD1, underWrangler } from "./workers.ts";

const { values, positionals } = parseArgs({
  options: {
    only: { type: "string" },
    data: { type: "string" },
    alone: { type: "boolean" },
    rounds: { type: "string", default: "3" },
    guests: { type: "string", default: "10000" },
  },
  allowPositionals: true,
});
const rounds = Number(values.rounds);
const parts = new Map([
  ["upstream", () => sideBySide({ ...values, rounds, only: values.only?.split(",") })],
  ["admission", () => admissionCost(rounds)],
  ["openapi", openApi],
  ["growth", () => growth(values.only?.split(","))],
  ["ceiling", ceiling],
  ["isolation", isolation],
  ["guests", () => guests(Number(values.guests))],
  ["timeline", () => timeline(rounds)],
  ["wrangler", underWrangler],
  ["d1", onD1],
  ["latency", latency],
]);
const chosen = positionals.length > 0 ? positionals : ["upstream"];
if (!chosen.every((name) => parts.has(name)) || !Number.isInteger(rounds) || rounds < 1) {
  console.error(`name any of the parts ${[...parts.keys()].join(", ")}, and a whole number of --rounds`);
  process.exit(2);
}

console.log(
  `${cpus().length} × ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}\n`,
);
for (const name of chosen) await parts.get(name)();
