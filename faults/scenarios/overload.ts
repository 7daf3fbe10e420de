// One tenant overloads a replica in each way that the limits allow, while another goes on sending allowed calls.

import assert from "node:assert/strict";
import { once } from "node:events";
import { setTimeout as delay } from "node:timers/promises";
import { Worker } from "node:worker_threads";
import { percentile } from "../../bench/support/load.ts";
import { megabytes } from "../../bench/support/processes.ts";
import { SETTINGS } from "../../src/cli/demo/tour.ts";
import { table } from "../../src/cli/output.ts";
import { deploy } from "../support/deployment.ts";
import { ASSESS, assessment, bundleOfFacts } from "../support/inputs.ts";
import { Link } from "../support/link.ts";
import { OVERLOADS, type Stage } from "../support/overloads.ts";
import type { Replica } from "../support/replica.ts";
import type { Figures, Rig } from "../support/rig.ts";

const EVERY_MS = 20;
const LEAST_SAMPLES = 40;

const allowedMs = (usualMs: number): number => 5 * usualMs + 50;

async function openStage(rig: Rig, short: boolean): Promise<Stage> {
  let started = 0;
  let link: Link | undefined;
  const shadow_bundle = await bundleOfFacts(rig);
  const profiles = { ...SETTINGS.profiles, waits: { ...SETTINGS.profiles.support, wait_seconds: 120 } };
  const deployment = await deploy(rig, "postgres", {
    settings: { profiles, limits: {} },
    async ownSettings(databaseUrl) {
      if (++started === 1) return { rules: { ...SETTINGS.rules, shadow_bundle } };
      link = await Link.open(rig, databaseUrl);
      return { database_url: link.url };
    },
  });
  return { ...deployment, link: link as Link, short };
}

/** Answers with a function that gives the times of the quiet tenant's calls during some work, repeated until there are enough. */
async function openQuietTenant(rig: Rig, { admin }: Stage) {
  const { key } = await admin.newKey({ principal: "quiet", tenant: "quiet", roles: ["agent"], profile: "support" });
  const workerData = { key, body: assessment(), everyMs: EVERY_MS };
  const worker = new Worker(new URL("../support/quiet-tenant.js", import.meta.url), { workerData, execArgv: [] });
  rig.defer(() => worker.terminate());
  return async (
    { url }: Replica,
    work = (): Promise<unknown> => delay((LEAST_SAMPLES + 5) * EVERY_MS),
  ): Promise<number[]> => {
    const times: number[] = [];
    while (times.length < LEAST_SAMPLES) {
      worker.postMessage({ startAt: url + ASSESS });
      await work();
      worker.postMessage({});
      const [samples] = (await once(worker, "message")) as [{ ms: number; failure?: string }[]];
      for (const { ms, failure } of samples) {
        assert.equal(failure, undefined, "The quiet tenant's call was not allowed.");
        times.push(ms);
      }
    }
    return times.sort((a, b) => a - b);
  };
}

export async function overload(rig: Rig, short: boolean): Promise<Figures> {
  const stage = await openStage(rig, short);
  const [first, second] = stage.replicas as [Replica, Replica];
  const timesDuring = await openQuietTenant(rig, stage);
  // The first calls compile code.
  for (const replica of stage.replicas) await timesDuring(replica);
  const rows = [];
  for (const [name, { prepare, roundTripMs = 0, busy }] of Object.entries(OVERLOADS)) {
    stage.link.roundTripMs = roundTripMs;
    const replica = roundTripMs > 0 ? second : first;
    const usual = percentile(await timesDuring(replica), 0.5);
    const run = await prepare(stage);
    let outcome = "";
    const during = await timesDuring(replica, async () => {
      outcome = await run();
    }).catch((cause) => Promise.reject(new Error(name, { cause })));
    await run.afterwards?.();
    assert(replica.alive, `The process did not survive ${name}.`);
    rows.push({ name, busy, outcome, usual, during, median: percentile(during, 0.5) });
  }
  const ms = (value: number): string => value.toFixed(1);
  console.log(
    table(rows, {
      overload: ({ name }) => name,
      "usual, ms": ({ usual }) => ms(usual),
      "median, ms": ({ median }) => ms(median),
      "90%, ms": ({ during }) => ms(percentile(during, 0.9)),
      "slowest, ms": ({ during }) => ms(during.at(-1) as number),
      calls: ({ during }) => during.length,
      answers: ({ outcome }) => outcome,
    }),
  );
  // The short form runs on shared machines.
  const timed = rows.filter(({ busy }) => !(short && busy));
  const slow = timed.filter(({ usual, median }) => median > allowedMs(usual)).map(({ name }) => name);
  assert.deepEqual(slow, [], "The quiet tenant's calls took over five times their usual time, plus 50 ms.");
  return { "peak memory, MB": Math.round(megabytes(first.pid, "VmHWM")) };
}
