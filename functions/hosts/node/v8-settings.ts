import { Session } from "node:inspector";
import { availableParallelism } from "node:os";
import { setFlagsFromString } from "node:v8";

/** A start leaves 20 MB of garbage, which an idle process would keep for long. Only this call also shrinks the heap. */
function dropGarbage(): void {
  const session = new Session();
  session.connect();
  session.post("HeapProfiler.collectGarbage", () => setImmediate(() => session.disconnect()));
}

/** Only for a process that is ours. Call it after the start: a changed flag voids Node's cache of its own code. */
export function tuneV8(): void {
  // Left alone, the heap grows to four times what is live before it is collected.
  setFlagsFromString("--heap-growing-percent=40");
  // Compiler threads compete with the main one for few cores. This halves their work, and the code is about as fast.
  if (availableParallelism() < 4) setFlagsFromString("--no-turbo-inlining");
  setTimeout(dropGarbage, 1000).unref();
}
