// What the process costs: its memory with many requests in flight, and its time to start.
//
//   npm run bench:process -- [--store embedded|postgres] [--requests 5000] [--starts 5] [--helps 10]
//
// The gateway needs two open files for each request: see `ulimit -n`.

import { execFileSync } from "node:child_process";
import { parseArgs } from "node:util";
import { Pool } from "undici";
import { messageOf } from "../src/base/errors.ts";
import { table } from "../src/cli/output.ts";
import { MAIN } from "../test/support/command.ts";
import type { FreshStore } from "../test/support/database.ts";
import { percentile, type Request } from "./support/load.ts";
import { megabytes, type Running } from "./support/processes.ts";
import { requestsOf } from "./support/scenarios.ts";
import { startServe, startUpstream } from "./support/servers.ts";
import { STORE_OPTION, withStore } from "./support/stores.ts";
import { bearer, MACHINE } from "./support/timings.ts";

const { values: options } = parseArgs({
  options: {
    store: STORE_OPTION,
    requests: { type: "string", default: "5000" },
    starts: { type: "string", default: "5" },
    helps: { type: "string", default: "10" },
  },
});
const REQUESTS = Number(options.requests);

interface Crowd {
  completed: number;
  seconds: number;
  idle: number;
  peak: number;
}

/** Why it did not complete, if it did not. */
async function failureOf(pool: Pool, request: Request): Promise<string | undefined> {
  const { statusCode, body } = await pool.request({ method: "POST", ...request });
  const text = await body.text();
  return text.includes('"verdict":"ACT","withheld":false') ? undefined : `${statusCode} ${text.slice(0, 300)}`;
}

/** Sends them all at once, each on its own connection. */
async function measureCrowd(store: FreshStore, upstream: Running): Promise<Crowd> {
  const gateway = await startServe(store, upstream);
  const pool = new Pool(gateway.url, { connections: REQUESTS });
  try {
    const agent = await gateway.admin.newKey({ principal: "load", roles: ["agent"], profile: "enforce" });
    const fields = (seed: number): object => ({
      model: "slow",
      user_id: `user-${seed}`,
      features: { learning: false },
    });
    const next = requestsOf({ fields }, bearer(agent));
    const idle = megabytes(gateway.pid);
    const start = performance.now();
    const sent = Array.from({ length: REQUESTS }, (_, at) => failureOf(pool, next(at)).catch(messageOf));
    const failures = (await Promise.all(sent)).filter((failure) => failure !== undefined);
    const seconds = (performance.now() - start) / 1000;
    if (failures.length > 0) console.error(`${failures.length} failed, the first with: ${failures[0]}`);
    return { completed: REQUESTS - failures.length, seconds, idle, peak: megabytes(gateway.pid, "VmHWM") };
  } finally {
    await pool.destroy();
    await gateway.stop();
  }
}

async function timeStarts(store: FreshStore, upstream: Running): Promise<number[]> {
  // The first start makes the keys, so it is not counted.
  await (await startServe(store, upstream)).stop();
  const times: number[] = [];
  while (times.length < Number(options.starts)) {
    const start = performance.now();
    const gateway = await startServe(store, upstream);
    times.push(performance.now() - start);
    await gateway.stop();
  }
  return times;
}

function timeHelp(): number {
  const start = performance.now();
  execFileSync(process.execPath, [MAIN, "--help"]);
  return performance.now() - start;
}

const upstream = await startUpstream();
const crowds: (Crowd & { kind: string })[] = [];
for (const kind of options.store) {
  console.error(`Measuring ${REQUESTS} requests in flight on ${kind}`);
  crowds.push({ ...(await withStore(kind, (store) => measureCrowd(store, upstream))), kind });
}
const commands = {
  "serve, until it answers": await withStore("embedded", (store) => timeStarts(store, upstream)),
  "--help": Array.from({ length: Number(options.helps) }, timeHelp),
};
await upstream.stop();

console.log(`\n${MACHINE}, ${REQUESTS} requests at once to a model that takes 2 s\n`);
console.log(
  table(crowds, {
    store: ({ kind }) => kind,
    completed: ({ completed }) => completed,
    seconds: ({ seconds }) => seconds.toFixed(1),
    "idle mb": ({ idle }) => idle.toFixed(0),
    "peak mb": ({ peak }) => peak.toFixed(0),
  }),
);
console.log();
console.log(
  table(Object.entries(commands), {
    command: ([name]) => name,
    runs: ([, times]) => times.length,
    "median ms": ([, times]) => percentile(times, 0.5).toFixed(0),
  }),
);
