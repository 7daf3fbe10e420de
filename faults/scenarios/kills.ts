// SIGKILL under load, again and again, loses nothing that was acknowledged and releases nothing twice.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { percentile } from "../../bench/support/load.ts";
import { audit } from "../support/audit.ts";
import { deploy, type Store } from "../support/deployment.ts";
import type { Replica } from "../support/replica.ts";
import type { Figures, Rig } from "../support/rig.ts";
import { Traffic } from "../support/traffic.ts";

export async function kills(rig: Rig, store: Store, count: number): Promise<Figures> {
  const deployment = await deploy(rig, store);
  const { replicas } = deployment;
  const traffic = new Traffic(rig, deployment);
  const restarts: number[] = [];
  for (let kill = 0; kill < count; kill++) {
    await traffic.progress(40);
    await delay(Math.random() * 200);
    const replica = replicas[kill % replicas.length] as Replica;
    replica.routed = false;
    await replica.end("SIGKILL");
    const began = performance.now();
    // Or the replica that is left would take the processor from the one that is starting.
    await traffic.pauseFor(replica.start());
    restarts.push(performance.now() - began);
  }
  const kept = await audit(rig, deployment, traffic);
  const cut = traffic.sender.failures.length;
  assert(cut > 0, "No kill met a request in flight, so the run shows nothing.");
  return {
    kills: count,
    "requests cut off": cut,
    "median restart, ms": Math.round(percentile(restarts, 0.5)),
    ...kept,
  };
}
