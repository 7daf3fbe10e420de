// Under load on two replicas with Redis stopped, no call of a frozen principal leaves a second later.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { TOOLS } from "../../src/cli/demo/tour.ts";
import { Client } from "../../src/testing/client.ts";
import { audit } from "../support/audit.ts";
import { deploy } from "../support/deployment.ts";
import { type Figures, type Rig, until } from "../support/rig.ts";
import { Traffic } from "../support/traffic.ts";

const CLIENTS_EACH = 4;
const WATCHED_MS = 2500;

export async function frozenPrincipal(rig: Rig, freezes: number): Promise<Figures> {
  const deployment = await deploy(rig, "postgres");
  const { admin, replicas, redis } = deployment;
  const traffic = new Traffic(rig, deployment, { everyMs: 100 });
  const keys = [
    await admin.newKey({ principal: "runaway", roles: ["agent"], profile: "support" }),
    await admin.newKey({ principal: "runaway", roles: ["agent"] }),
  ];
  await redis?.stop("SIGKILL");

  const lastLeft = replicas.map(() => 0);
  const counts = { left: 0, stopped: 0 };
  let running = true;
  const run = async (client: Client, replica: number, stream: boolean): Promise<void> => {
    const messages = [{ role: "user", content: "Refund 50 on order A-1001" }];
    for (; running; await delay(10)) {
      const { text } = await client.chat({ tools: TOOLS, messages, stream, features: { memory: false } });
      const left = text.includes('"tool_calls":[');
      counts[left ? "left" : "stopped"]++;
      // When the client has it, which is later than when it left.
      if (left) lastLeft[replica] = performance.now();
      else assert.match(text, /has frozen the principal/);
    }
  };
  const clients = Promise.all(
    replicas.flatMap((replica, at) =>
      Array.from({ length: CLIENTS_EACH }, (_, each) =>
        run(new Client(replica, keys[each % 2]?.key ?? ""), at, each > 1),
      ),
    ),
  );
  clients.catch(() => {});
  rig.defer(() => (running = false));

  let latest = 0;
  for (let count = 0; count < freezes; count++) {
    const since = performance.now();
    await Promise.race([clients, until("calls on both replicas", () => lastLeft.every((time) => time > since))]);
    // So that freezes meet the replicas' caches at every age.
    await delay(Math.random() * 900);
    const { status, body } = await admin.post("/v1/freezes", { principal: "runaway" });
    const frozen = performance.now();
    assert.equal(status, 201);
    await delay(WATCHED_MS);
    latest = Math.max(latest, Math.round(Math.max(...lastLeft) - frozen));
    assert(latest < 1000, `A call left ${latest} ms after the freeze.`);
    assert.equal((await admin.delete(`/v1/freezes/${body.id}`)).status, 200);
  }
  running = false;
  await clients;
  await redis?.start();
  const kept = await audit(rig, deployment, traffic);
  assert.deepEqual(traffic.sender.failures, []);
  return {
    freezes,
    "last call after a freeze, ms": latest,
    "its calls that left": counts.left,
    "its calls that were stopped": counts.stopped,
    ...kept,
  };
}
