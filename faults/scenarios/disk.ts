// On a full disk a request is either committed or gets 503 with no call. Service returns once there is room.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { rmSync, statfsSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { audit } from "../support/audit.ts";
import { BATCH, bulkyBatch } from "../support/bulk.ts";
import { deploy, type Store } from "../support/deployment.ts";
import { type Figures, type Rig, until } from "../support/rig.ts";
import { CHAT, Traffic } from "../support/traffic.ts";

const MIB = 1024 * 1024;
/** With nothing left, a table cannot grow. With less than one segment left, it is the write-ahead log that cannot. */
const LEFT_FREE = [0, 15 * MIB];

export async function diskFull(rig: Rig, store: Store, seconds: number): Promise<Figures> {
  const disk = rig.disk(256);
  const ballast = join(disk, "ballast");
  const deployment = await deploy(rig, store, { disk });
  const { agent, postgres, replicas } = deployment;
  const traffic = new Traffic(rig, deployment, { everyMs: 200 });
  const returns: number[] = [];
  let postgresEnded = 0;
  for (const free of LEFT_FREE) {
    await traffic.progress(100);
    const { bavail, bsize } = statfsSync(disk);
    // The store writes meanwhile, so a little is left for the next step to take.
    execFileSync("fallocate", ["-l", String(bavail * bsize - free - MIB / 2), ballast]);
    const filled = performance.now();
    await until("the disk to fill", async () => {
      const answers = await Promise.all([1, 2, 3, 4].map(() => agent.post(BATCH, bulkyBatch("archivist"))));
      for (const { status, text } of answers) assert(status === 201 || status === 503, text);
      return answers.some(({ status }) => status === 503);
    });
    await until("a governed request to be refused", () =>
      traffic.sender.failures.some(({ path, began }) => path === CHAT && began > filled),
    );
    await delay(seconds * 1000);
    rmSync(ballast);
    // PostgreSQL ends when it can write no log, and its supervisor starts it again. Nothing restarts a gateway.
    await delay(500);
    if (postgres && !postgres.running) {
      postgresEnded++;
      await postgres.start();
    }
    returns.push(await traffic.progress(20));
  }
  await traffic.progress(100);
  const { failures } = traffic.sender;
  assert.deepEqual([...new Set(failures.map(({ status }) => status))], [503]);
  for (const replica of replicas) assert(await replica.ready(), "A replica is not ready.");
  return {
    "requests refused, all 503": failures.length,
    "slowest 503, ms": Math.round(Math.max(...failures.map(({ began, ended }) => ended - began))),
    "20 more served after, ms": Math.max(...returns) + 500,
    ...(postgres && { "times that PostgreSQL ended": postgresEnded }),
    ...(await audit(rig, deployment, traffic)),
  };
}
