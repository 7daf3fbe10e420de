// While PostgreSQL is stopped, governed requests get 503 and no call leaves. Service returns by itself.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { audit } from "../support/audit.ts";
import { deploy } from "../support/deployment.ts";
import type { Figures, Rig } from "../support/rig.ts";
import type { Service } from "../support/services.ts";
import { Traffic } from "../support/traffic.ts";

export async function databaseStopped(rig: Rig, seconds: number): Promise<Figures> {
  const deployment = await deploy(rig, "postgres");
  const postgres = deployment.postgres as Service;
  const traffic = new Traffic(rig, deployment, { everyMs: 100 });
  const refusals: number[] = [];
  const returns: number[] = [];
  // A clean shutdown, then one that leaves it to recover from its log.
  for (const signal of ["SIGINT", "SIGQUIT"] as const) {
    await traffic.progress(100);
    await postgres.stop(signal);
    const stopped = performance.now();
    await delay(seconds * 1000);
    for (const replica of deployment.replicas) assert(!(await replica.ready()), "A replica says that it is ready.");
    const during = traffic.sender.attempts.filter(({ began }) => began > stopped);
    assert.deepEqual([...new Set(during.map(({ status }) => status))], [503]);
    refusals.push(...during.map(({ began, ended }) => ended - began));
    await postgres.start();
    returns.push(await traffic.progress(1));
  }
  await traffic.progress(100);
  return {
    "requests while it was stopped, all 503": refusals.length,
    "slowest 503, ms": Math.round(Math.max(...refusals)),
    "service back after, ms": Math.max(...returns),
    ...(await audit(rig, deployment, traffic)),
  };
}
