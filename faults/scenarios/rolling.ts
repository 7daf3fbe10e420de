// Restarting two replicas in turn fails no request that a load balancer which follows readiness would route.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { audit } from "../support/audit.ts";
import { deploy } from "../support/deployment.ts";
import type { Figures, Rig } from "../support/rig.ts";
import { Traffic } from "../support/traffic.ts";

const PROBE_MS = 250;
const DELAY_SECONDS = 1;

export async function rollingRestart(rig: Rig, rounds: number): Promise<Figures> {
  const deployment = await deploy(rig, "postgres", { settings: { shutdown: { delay_seconds: DELAY_SECONDS } } });
  const { model, replicas } = deployment;
  // Some replies outlast the delay, so that there are requests and streams to drain.
  const { respond } = model;
  model.respond = async (request) => {
    if (Math.random() < 0.05) await delay(DELAY_SECONDS * 2000);
    return respond(request);
  };
  let balancing = true;
  rig.defer(() => {
    balancing = false;
  });
  for (const replica of replicas) {
    void (async () => {
      for (; balancing; await delay(PROBE_MS)) replica.routed = await replica.ready();
    })();
  }
  const traffic = new Traffic(rig, deployment, { clients: 32, everyMs: 100 });
  let drained = 0;
  for (let round = 0; round < rounds; round++) {
    for (const replica of replicas) {
      await traffic.progress(100);
      const began = performance.now();
      await replica.stop();
      drained = Math.max(drained, performance.now() - began);
      await replica.start();
    }
  }
  await traffic.progress(100);
  const kept = await audit(rig, deployment, traffic);
  assert.deepEqual(traffic.sender.failures, []);
  return {
    restarts: rounds * replicas.length,
    "requests, none failed": traffic.sender.attempts.length,
    "slowest shutdown, ms": Math.round(drained),
    ...kept,
  };
}
