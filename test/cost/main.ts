// Prints what a Worker uses in 30 days, and its price, for idle nodes with their pods, and guests: `--nodes 0,10,100 --guests 1000`.
import assert from "node:assert/strict";
import { parseArgs } from "node:util";
import { startLocalD1 } from "../support/d1.ts";
import { joinNodes, pruning } from "./fleet.ts";
import { measureGuests } from "./guests.ts";
import { meteredWorker } from "./metered-worker.ts";
import { measureTunnel } from "./tunnel.ts";

const monthMs = 30 * 86_400_000;
const podsPerNode = 10;
/** Long enough for the watches' first checks to be over. */
const settlingMs = 120_000;

/** On the Workers Paid plan: what is included, and dollars for each million beyond. */
const rates = {
  requests: [10e6, 0.3],
  objectRequests: [1e6, 0.15],
  objectGbSeconds: [400_000, 12.5],
  rowsRead: [25e9, 0.001],
  rowsWritten: [50e6, 1],
  // An alarm that is set counts as one.
  objectRowsWritten: [50e6, 1],
  // A million kilobytes are a gigabyte.
  storedKb: [5e6, 0.75],
  objectStoredKb: [5e6, 0.2],
};
const planDollars = 5;

function priced(inWindow, windowMs, stored = {}) {
  const scaled = Object.entries(inWindow).map(([name, value]) => [name, Math.round((value * monthMs) / windowMs)]);
  const month = [...scaled, ...Object.entries(stored)];
  const beyond = month.map(([name, value]) => (Math.max(0, value - rates[name][0]) / 1e6) * rates[name][1]);
  const dollars = beyond.reduce((sum, each) => sum + each, planDollars).toFixed(2);
  return { month: Object.fromEntries(month), dollars };
}

/** Guests' rows have an allowance of their own, which this leaves out. */
function priceGuests(count, { sample, idle, stored, rootWithoutGuests: alone }) {
  const all = (used) => (used * count) / sample;
  const inWindow = {
    requests: idle.minutes,
    objectRequests: idle.minutes + all(idle.calls),
    rowsRead: alone.rootRowsRead + all(Math.max(0, idle.rootRowsRead - alone.rootRowsRead) + idle.rowsRead),
    rowsWritten: all(idle.rootRowsWritten + idle.rowsWritten),
    objectRowsWritten: all(idle.alarmsSet + idle.pendingAlarms),
  };
  const kilobytes = (bytes) => Math.round((bytes * count) / 1000);
  const storage = { storedKb: kilobytes(stored.rootBytes), objectStoredKb: kilobytes(stored.bytes) };
  console.log(`${count} idle guests`, priced(inWindow, idle.minutes * 60_000, storage));
}

async function measure(local, nodes, tunnel) {
  const worker = meteredWorker(local);
  const fleet = await joinNodes(worker, nodes, { pods: podsPerNode });
  // By then the changes that made the pods have been pruned too.
  await fleet.run(pruning.fromMs + pruning.periodMs * 1.5 - settlingMs);
  await fleet.startReading();
  await fleet.run(settlingMs);
  await worker.moveToD1();
  // A few nodes reopen few watches in one period.
  const periods = nodes > 0 && nodes < 50 ? 5 : 1;
  const windowMs = periods * pruning.periodMs;
  const used = await worker.measure(() => fleet.run(windowMs));
  const watches = fleet.openWatches();
  for (const { status } of await worker.list("Node")) assert.equal(status.conditions[0].status, "True");
  fleet.stop();
  worker.stop();

  const tunnels = (name) => nodes * periods * tunnel[name];
  const inWindow = {
    requests: used.requests + tunnels("requests"),
    objectRequests: used.objectRequests + tunnels("objectRequests"),
    objectGbSeconds: (Math.min(used.objectMs, windowMs) / 1000) * 0.128,
    rowsRead: used.rowsRead + tunnels("rowsRead"),
    rowsWritten: used.rowsWritten + tunnels("rowsWritten"),
    objectRowsWritten: used.alarmsSet + used.objectRowsWritten,
  };
  const measured = { minutes: windowMs / 60_000, watches, ...used };
  console.log(`${nodes} nodes`, { measured, ...priced(inWindow, windowMs) });
}

const { values } = parseArgs({
  options: { nodes: { type: "string", default: "0,10,100" }, guests: { type: "string", default: "1000" } },
});
if (!/^\d+(,\d+)*$/.test(values.nodes)) throw new Error("--nodes takes whole numbers with commas between them");
if (!/^\d+$/.test(values.guests)) throw new Error("--guests takes a whole number");
if (Number(values.guests) > 0) {
  const guests = await measureGuests();
  console.log("guests", guests);
  priceGuests(Number(values.guests), guests);
}
const tunnel = await measureTunnel(pruning.periodMs);
console.log("one idle tunnel", tunnel);
const local = await startLocalD1();
try {
  for (const nodes of values.nodes.split(",")) await measure(local, Number(nodes), tunnel.billed);
} finally {
  await local.stop();
}
