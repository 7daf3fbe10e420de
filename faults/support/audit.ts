// Holds a deployment to everything that it acknowledged, through its own routes and commands.

import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { createReadStream } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { decodeJwt, type JWTPayload } from "jose";
import { MAIN } from "../../test/support/command.ts";
import type { Deployment } from "./deployment.ts";
import { type Figures, type Rig, until } from "./rig.ts";
import type { Traffic } from "./traffic.ts";

/** Exports the ledger and verifies it, which also reproduces each verdict. Answers with its file. */
export async function verifiedExport(rig: Rig, { replicas: [{ url }], admin }: Deployment): Promise<string> {
  const file = join(rig.path, "ledger.jsonl");
  const env = { COUNTERSIGN_URL: url, COUNTERSIGN_KEY: admin.key };
  const receipts = (...args: string[]) => promisify(execFile)(process.execPath, [MAIN, "receipts", ...args], { env });
  await receipts("export", "--out", file);
  await receipts("verify", file, "--jwks", `${url}/.well-known/jwks.json`);
  return file;
}

export async function verifiedEntries(rig: Rig, deployment: Deployment): Promise<JWTPayload[]> {
  const file = await verifiedExport(rig, deployment);
  const entries: JWTPayload[] = [];
  for await (const text of createInterface(createReadStream(file))) {
    const line = JSON.parse(text);
    if (line.type === "entry") entries.push(decodeJwt(line.jws));
  }
  return entries;
}

function assertKept(what: string, acknowledged: string[], kept: Iterable<unknown>): void {
  const found = new Set(kept);
  const lost = acknowledged.filter((each) => !found.has(each));
  assert(acknowledged.length > 0, `No ${what} were acknowledged, so the run shows nothing.`);
  assert(lost.length === 0, `${lost.length} ${what} were lost, such as ${lost[0]}.`);
}

async function inTurns(ids: string[], check: (id: string) => Promise<void>): Promise<void> {
  for (let at = 0; at < ids.length; at += 16) await Promise.all(ids.slice(at, at + 16).map(check));
}

export async function audit(rig: Rig, deployment: Deployment, traffic: Traffic): Promise<Figures> {
  await traffic.stop();
  const { agent, delivered } = deployment;
  const { receipts, votes, releases, jobs, events } = traffic.acknowledged;

  await inTurns(releases, async (id) => {
    const again = await agent.post(`/v1/approvals/${id}/redeem`);
    assert.equal(again.status, 409, `${id} was released again.`);
  });
  const entries = await verifiedEntries(rig, deployment);
  const signed = (kind: string, name: (entry: JWTPayload) => unknown): unknown[] =>
    entries.filter((entry) => entry.kind === kind).map(name);
  const judged = signed("receipt", ({ jti }) => jti);
  const cast = signed("vote", ({ hold_id, key_id }) => `${hold_id} ${key_id}`);
  const released = signed("release", ({ hold_id }) => hold_id);
  assertKept("receipts", receipts, judged);
  assertKept("votes", votes, cast);
  assertKept("releases", releases, released);
  assert.equal(released.length, releases.length, "The ledger has a release that no client got, or has one twice.");

  await inTurns(jobs, async (id) => {
    const read = () => agent.get(`/v1/memory-jobs/${id}`);
    await until(`job ${id} to end`, async () => !["queued", "running"].includes((await read()).body.status));
    const { body, text } = await read();
    assert.equal(body.status, "completed", text);
  });
  // Those that a killed replica had taken wait for its lease to end.
  await until("webhooks", () => events.every((event) => delivered.has(event))).catch(() => {});
  assertKept("webhooks", events, delivered);

  return {
    "receipts kept": receipts.length,
    "votes kept": votes.length,
    "holds released exactly once": releases.length,
    "jobs completed": jobs.length,
    "webhooks delivered": events.length,
    "chains verified": new Set(entries.map(({ chain }) => chain)).size,
  };
}
