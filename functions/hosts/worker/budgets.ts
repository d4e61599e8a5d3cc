// An invocation may make 1,000 queries and use 30 s of CPU.

/** No reconciler's run starts past these, which leaves the last one room. */
export const alarmBudget = { queries: 500, ms: 10_000 };

/** A watch ends at these. Its CPU time cannot be read, so the news that it has parsed stands for that. */
export const watchBudget = { queries: 900, heardCharacters: 200_000_000 };

/** A version's first request makes the simulated nodes, with two queries each. */
export const maxSimulatedNodes = 400;

/** What the open requests of an isolate may hold, of its 128 MB. */
export const isolateCapacity = { bytes: 48_000_000 };

export const guestTimes = {
  /** Watches are parked after so long without a change. A kubelet's heartbeats come sooner, and would open them again. */
  parkAfterMs: 25_000,
  /** Work that a crash has cut off goes on within this time. A node's health check is due sooner, and needs no other alarm. */
  guardMs: 60_000,
};
