import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { threadId } from "node:worker_threads";
import { serveTasks } from "../../../dist/base/sandbox/serve.js";

let recoveries = 0;
const recover = () => recoveries++;

function spin(ms) {
  const end = performance.now() + ms;
  while (performance.now() < end);
  return ms;
}

function fail(thrown) {
  throw thrown;
}

serveTasks({
  echo: (input) => input,
  read: (key, provided) => provided.get(key),
  spin: Object.assign(spin, { recover }),
  fail: Object.assign(fail, { recover }),
  loaded: Object.assign((ms) => ms, { load: (ms) => (ms < 0 ? Promise.reject(new Error("no module")) : sleep(ms)) }),
  recoveries: () => recoveries,
  thread: () => threadId,
  /** Its output takes for ever to send, in the thread that is named. */
  unsendable: (thread) => ({
    get slow() {
      return spin(thread === threadId ? Number.POSITIVE_INFINITY : 0);
    },
  }),
  uncloneable: () => () => {},
  exit: () => process.exit(1),
  block: (ms) => execFileSync(process.execPath, ["-e", `setTimeout(() => {}, ${ms})`]),
  hoard() {
    const kept = [];
    for (;;) kept.push(new Array(100_000).fill(0.5));
  },
});
