// Without Redis no request fails, verdicts stay right, and a revoked key stops working everywhere within a second.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { Client } from "../../src/testing/client.ts";
import { audit } from "../support/audit.ts";
import { type Deployment, deploy } from "../support/deployment.ts";
import type { Figures, Rig } from "../support/rig.ts";
import type { Service } from "../support/services.ts";
import { Traffic } from "../support/traffic.ts";

/** How long after its revocation was answered a request with the key was still sent and accepted. */
async function revocationMs({ admin, replicas }: Deployment): Promise<number> {
  const { key, id } = await admin.newKey({ principal: "leaver", roles: ["auditor"] });
  const clients = replicas.map((replica) => new Client(replica, key));
  const statusAt = async (client: Client): Promise<number> => (await client.get("/v1/rules")).status;
  // Each replica now has the key freshly cached, which is the worst case.
  for (const status of await Promise.all(clients.map(statusAt))) assert.equal(status, 200);
  assert((await admin.delete(`/v1/keys/${id}`)).status < 300);
  const revoked = performance.now();
  let latest = 0;
  const probe = async (client: Client): Promise<void> => {
    for (; ; await delay(10)) {
      const sent = performance.now() - revoked;
      const status = await statusAt(client);
      if (status !== 200) return assert.equal(status, 401);
      assert(sent < 1000, `A key still worked ${Math.round(sent)} ms after it was revoked.`);
      latest = Math.max(latest, sent);
    }
  };
  await Promise.all(clients.map(probe));
  return Math.round(latest);
}

export async function redisStopped(rig: Rig, revocations: number): Promise<Figures> {
  // A rate limit puts Redis in the path of each request.
  const deployment = await deploy(rig, "postgres", { settings: { rate_limit: { requests: 1_000_000 } } });
  const redis = deployment.redis as Service;
  const traffic = new Traffic(rig, deployment, { everyMs: 100 });
  const slowestRevocation = async (): Promise<number> => {
    let slowest = 0;
    for (let count = 0; count < revocations; count++) slowest = Math.max(slowest, await revocationMs(deployment));
    await traffic.progress(100);
    return slowest;
  };
  await traffic.progress(100);
  const figures: Figures = { "revoked key last worked, Redis up, ms": await slowestRevocation() };
  redis.signal("SIGSTOP");
  figures["revoked key last worked, Redis frozen, ms"] = await slowestRevocation();
  await redis.stop("SIGKILL");
  figures["revoked key last worked, Redis stopped, ms"] = await slowestRevocation();
  await redis.start();
  await traffic.progress(100);
  const kept = await audit(rig, deployment, traffic);
  assert.deepEqual(traffic.sender.failures, []);
  return { ...figures, "requests, none failed": traffic.sender.attempts.length, ...kept };
}
