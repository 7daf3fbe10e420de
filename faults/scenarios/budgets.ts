// Refunds that race over two replicas, which are killed meanwhile, never pass their budget.

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { decodeJwt } from "jose";
import { fixtureBundle } from "../../scripts/committed-bundles.ts";
import type { BudgetUsage } from "../../src/base/conditions.ts";
import { decimalOf, unitsOf } from "../../src/base/decimal.ts";
import type { Client } from "../../src/testing/client.ts";
import { toolCall } from "../../src/testing/script.ts";
import { verifiedExport } from "../support/audit.ts";
import { deploy } from "../support/deployment.ts";
import type { Replica } from "../support/replica.ts";
import { type Figures, type Rig, until } from "../support/rig.ts";
import { Sender } from "../support/sender.ts";

const REFUNDS = 200;
const CLIENTS = 16;
/** That of the rules. The refunds come to about one and a half times as much. */
const LIMIT = "1000";

const amountOf = (refund: number): string => `${5 + (refund % 6)}.${String(refund % 97).padStart(2, "0")}`;
const sum = (amounts: string[]): bigint => amounts.reduce((total, amount) => total + unitsOf(amount), 0n);

/** The amounts of the receipts and releases whose calls left. */
function chargedIn(file: string): string[] {
  const lines = readFileSync(file, "utf8").trimEnd().split("\n");
  return lines.flatMap((text) => {
    const { type, jws, details } = JSON.parse(text);
    const { kind, withheld, status } = type === "entry" ? decodeJwt<Record<string, unknown>>(jws) : ({} as never);
    const left = kind === "receipt" ? !withheld : kind === "release" && status === "released";
    return left ? JSON.parse(details).budgets.map(({ amount }: BudgetUsage) => amount) : [];
  });
}

export async function budgetRace(rig: Rig, kills: number): Promise<Figures> {
  const deployment = await deploy(rig, "postgres", { settings: { rules: { bundle: fixtureBundle("budgets") } } });
  const { replicas, admin, agent, approvers } = deployment;
  const sender = new Sender(replicas);
  rig.defer(() => sender.abandon.abort());
  const once = () => ({ headers: { "idempotency-key": randomUUID() } });

  /** How it ended. Every fourth needs approval for another reason, and is charged at its release. */
  async function refund(number: number): Promise<"allowed" | "released" | "refused"> {
    const call = { customer_id: "C-1", amount: Number(amountOf(number)), unusual: number % 4 === 0 };
    const { body, text } = await sender.send(agent, "POST", "/v1/tool-calls/assess", {
      tools: [{ type: "function", function: { name: "issue_refund" } }],
      tool_calls: [toolCall("issue_refund", call)],
      messages: [{ role: "user", content: `Refund ${number}` }],
    });
    assert(body.calls, text);
    if (!body.calls[0].withheld) return "allowed";
    if (body.calls[0].reasons.some(({ code }: { code: string }) => code === "over_budget")) return "refused";
    const [{ hold_id, call_digest }] = body.held;
    const path = `/v1/approvals/${hold_id}`;
    await sender.send(approvers[0] as Client, "POST", `${path}/votes`, { decision: "approve", call_digest });
    const { status } = await sender.send(agent, "POST", `${path}/redeem`, undefined, once());
    return status === 200 ? "released" : "refused";
  }

  const ends: { end: string; amount: string }[] = [];
  let started = 0;
  /** Keeps some refunds back for each kill, since a restart takes longer than they all do. */
  let allowed = 0;
  const clients = Promise.all(
    Array.from({ length: CLIENTS }, async () => {
      while (started < REFUNDS) {
        const number = started++;
        while (number >= allowed && !sender.abandon.signal.aborted) await delay(5);
        const end = await refund(number);
        ends.push({ end, amount: amountOf(number) });
      }
    }),
  );
  clients.catch(() => {});
  for (let kill = 0; kill < kills; kill++) {
    const before = allowed;
    allowed = Math.round(((kill + 1) * REFUNDS) / kills);
    const halfway = before + (allowed - before) * (0.1 + Math.random() * 0.4);
    while (ends.length < halfway) await Promise.race([clients, delay(1)]);
    const replica = replicas[kill % replicas.length] as Replica;
    replica.routed = false;
    await replica.end("SIGKILL");
    await replica.start();
    await until("the refunds of a round", () => Promise.race([clients.then(() => true), ends.length >= allowed]));
  }
  await clients;

  const [{ used }] = (await admin.get("/v1/budgets")).body.items;
  const charged = chargedIn(await verifiedExport(rig, deployment));
  const count = (wanted: string): number => ends.filter(({ end }) => end === wanted).length;
  const delivered = sum(ends.filter(({ end }) => end !== "refused").map(({ amount }) => amount));
  assert(sender.failures.length > 0, "No kill met a request in flight, so the run shows nothing.");
  assert(count("refused") > 0 && count("released") > 0, "The budget was not reached, or nothing was released.");
  assert(unitsOf(used) <= unitsOf(LIMIT), `${used} was charged, past the budget of ${LIMIT}.`);
  assert.equal(decimalOf(sum(charged)), used, "The ledger's sum is not the counter.");
  assert(delivered <= unitsOf(used), "A refund left without being charged.");
  return {
    kills,
    "requests cut off": sender.failures.length,
    "allowed, released, refused": ["allowed", "released", "refused"].map(count).join(", "),
    "counter, and the ledger's sum": `${used} of ${LIMIT}`,
    "delivered to clients": decimalOf(delivered),
  };
}
