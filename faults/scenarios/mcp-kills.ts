// SIGKILL at any point forwards no approved MCP call twice, and leaves no server process behind.

import assert from "node:assert/strict";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { procText } from "../../bench/support/processes.ts";
import { packagePath } from "../../src/base/package.ts";
import { OWN_HANDSHAKE, OWN_PARAMS } from "../../src/protocols/mcp/handshake.ts";
import { standardHeaders } from "../../src/protocols/mcp/headers.ts";
import { verifiedEntries } from "../support/audit.ts";
import { type Deployment, deploy, type Store } from "../support/deployment.ts";
import type { Replica } from "../support/replica.ts";
import { type Figures, type Rig, until } from "../support/rig.ts";
import { Sender } from "../support/sender.ts";

const CLIENTS = 12;
const PATH = "/mcp/payments";

/** Clients that each have one invoice paid after another, in both kinds of revision. */
class Payers {
  readonly sender: Sender;
  /** Invoices, as soon as their vote is sent. Each gets one approval. */
  readonly approved = new Set<string>();
  /** An invoice for each result that a client got. */
  readonly paid: string[] = [];
  readonly #deployment: Deployment;
  readonly #sessionId: string;
  readonly #clients: Promise<void>[];
  #invoices = 0;
  #requests = 0;
  #stopping = false;

  constructor(deployment: Deployment, sessionId: string) {
    this.#deployment = deployment;
    this.#sessionId = sessionId;
    this.sender = new Sender(deployment.replicas);
    const { abandon } = this.sender;
    this.#clients = Array.from({ length: CLIENTS }, async () => {
      while (!this.#stopping && !abandon.signal.aborted) {
        await this.#pay(this.#invoices++).catch((error) => abandon.abort(error));
      }
    });
  }

  async progress(results: number): Promise<void> {
    const goal = this.paid.length + results;
    await until("calls to be answered", () => this.sender.abandon.signal.throwIfAborted() ?? this.paid.length >= goal);
  }

  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all(this.#clients);
    this.sender.abandon.signal.throwIfAborted();
  }

  /** Two repeats race the vote and each other, and a third comes after them. All are sent again if cut off. */
  async #pay(number: number): Promise<void> {
    const invoice = `invoice-${number}`;
    const approver = this.#deployment.approvers[0];
    const repeat = () => this.#call(invoice, number % 2 === 0);
    const { hold_id, status } = await repeat();
    assert.equal(status, "pending", `${invoice} was not held.`);
    const hold = `/v1/approvals/${hold_id}`;
    const { call_digest } = (await this.sender.send(approver, "GET", hold)).body;
    this.approved.add(invoice);
    const vote = this.sender.send(approver, "POST", `${hold}/votes`, { decision: "approve", call_digest });
    await Promise.all([vote, repeat(), repeat()]);
    await repeat();
    assert.equal((await this.sender.send(approver, "GET", hold)).body.status, "released", `${invoice} is stuck.`);
  }

  async #call(invoice: string, stateless: boolean): Promise<{ hold_id: string; status: string }> {
    const params = { name: "pay", arguments: { invoice }, ...(stateless && OWN_PARAMS) };
    const own = stateless ? standardHeaders("tools/call", params) : { "mcp-session-id": this.#sessionId };
    const headers = { ...own, accept: "application/json", "x-session-id": invoice };
    const request = { jsonrpc: "2.0", id: ++this.#requests, method: "tools/call", params };
    const { body, text } = await this.sender.send(this.#deployment.agent, "POST", PATH, request, { headers });
    assert(body?.result, text);
    if (!body.result.isError) this.paid.push(invoice);
    return body.result._meta["countersign/receipt"];
  }
}

/** Each running process whose command line has `marker`, with the id of its first ancestor that does not. */
function serverProcesses(marker: string): Map<number, number> {
  const isServer = (pid: number): boolean => procText(`${pid}/cmdline`).includes(marker);
  const ownerOf = (pid: number): number =>
    isServer(pid) ? ownerOf(Number(/^PPid:\s+(\d+)/m.exec(procText(`${pid}/status`))?.[1])) : pid;
  const pids = readdirSync("/proc").map(Number).filter(Boolean).filter(isServer);
  return new Map(pids.map((pid) => [pid, ownerOf(pid)]));
}

export async function mcpKills(rig: Rig, store: Store, count: number): Promise<Figures> {
  const record = join(rig.path, "payments");
  writeFileSync(record, "");
  rig.defer(() => {
    for (const pid of serverProcesses(record).keys()) process.kill(pid, "SIGKILL");
  });
  const settings = {
    mcp_servers: { payments: { command: [process.execPath, packagePath("faults/support/mcp-server.js"), record] } },
    mcp: { max_wait_seconds: 0.2 },
    profiles: { support: { mcp_servers: ["payments"], wait_seconds: 1, bindings: { "*": { verdict: "ask" } } } },
  };
  const deployment = await deploy(rig, store, { settings });
  const { replicas, agent } = deployment;
  const opened = await agent.post(PATH, { jsonrpc: "2.0", id: 0, method: "initialize", params: OWN_HANDSHAKE });
  const payers = new Payers(deployment, opened.headers.get("mcp-session-id") as string);
  rig.defer(() => payers.sender.abandon.abort());

  const endings: number[] = [];
  let orphaned = 0;
  for (let kill = 0; kill < count; kill++) {
    // Every fourth kill comes early, while servers are starting.
    if (kill % 4 !== 3) await payers.progress(CLIENTS);
    await delay(Math.random() * 300);
    const replica = replicas[(kill - Number(kill % 4 === 3)) % replicas.length] as Replica;
    const others = replicas.filter((each) => each !== replica).map(({ pid }) => pid);
    const left = (): number => [...serverProcesses(record).values()].filter((owner) => !others.includes(owner)).length;
    orphaned += left();
    replica.routed = false;
    await replica.end("SIGKILL");
    endings.push(await until("the killed replica's servers to end", () => left() === 0, 10));
    await replica.start();
  }
  await payers.stop();

  const forwarded = readFileSync(record, "utf8").split("\n").slice(0, -1);
  const once = new Set(forwarded);
  assert.equal(forwarded.length, once.size, "An approved call reached the server twice.");
  assert(
    forwarded.every((each) => payers.approved.has(each)),
    "A call reached the server with no approval.",
  );
  assert.equal(payers.paid.length, new Set(payers.paid).size, "Two clients got one call's result.");
  assert(
    payers.paid.every((invoice) => once.has(invoice)),
    "A client got a result for a call that did not run.",
  );
  assert(orphaned > 0 && payers.sender.failures.length > 0, "No kill met a server at work, so the run shows nothing.");

  // A replica records the calls of a killed one once its lease has ended.
  let results: unknown[] = [];
  await until("every release to have its result in the ledger", async () => {
    const entries = await verifiedEntries(rig, deployment);
    assert.equal(entries.filter(({ kind }) => kind === "release").length, payers.approved.size);
    results = entries.filter(({ kind }) => kind === "result").map(({ status }) => status);
    return results.length >= payers.approved.size || delay(2000);
  });
  assert.equal(results.length, payers.approved.size, "A call has two results in the ledger.");
  return {
    kills: count,
    "requests cut off": payers.sender.failures.length,
    "calls approved": payers.approved.size,
    "forwarded, none twice": forwarded.length,
    "results that clients got": payers.paid.length,
    "recorded as unknown": results.filter((status) => status === "unknown").length,
    "processes ended with their gateway": orphaned,
    "slowest of those, ms": Math.max(...endings),
  };
}
