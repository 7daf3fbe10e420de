// Mixed traffic that checks each answer, and remembers everything that the gateway acknowledged.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import { TOOLS } from "../../src/cli/demo/tour.ts";
import type { Answered } from "../../src/testing/client.ts";
import type { Deployment } from "./deployment.ts";
import { type Rig, until } from "./rig.ts";
import { Sender } from "./sender.ts";

export const CHAT = "/v1/chat/completions";
const USERS = 200;
/** What the demo's rules decide. */
const AMOUNTS = { ACT: 50, ASK: 250, BLOCK: 900 };

export interface Acknowledged {
  receipts: string[];
  /** The hold's id and the voter's key id. */
  votes: string[];
  releases: string[];
  jobs: string[];
  /** As in `Deployment.delivered`. */
  events: string[];
}

interface Pace {
  clients?: number;
  /** Each client begins a task at most this often. */
  everyMs?: number;
}

function contextOf({ body, text }: Answered): Answered["body"] {
  if (body) return body.memory_context;
  const event = text.split("\n").find((line) => line.includes('"memory_context"'));
  assert(event, `A stream has no verdict: ${text}`);
  return JSON.parse(event.slice("data:".length)).memory_context;
}

export class Traffic {
  readonly sender: Sender;
  readonly acknowledged: Acknowledged = { receipts: [], votes: [], releases: [], jobs: [], events: [] };
  readonly #deployment: Deployment;
  readonly #clients: Promise<void>[];
  #orders = 0;
  #stopping = false;
  #pause: Promise<unknown> | undefined;

  constructor(rig: Rig, deployment: Deployment, { clients = 16, everyMs = 0 }: Pace = {}) {
    this.#deployment = deployment;
    this.sender = new Sender(deployment.replicas);
    this.#clients = Array.from({ length: clients }, async (_, at) => {
      await delay((everyMs * at) / clients);
      while (!this.#stopping && !this.sender.abandon.signal.aborted) {
        await Promise.all([this.#task(this.#orders++), delay(everyMs)]).catch((error) => {
          this.sender.abandon.abort(error);
        });
        await this.#pause;
      }
    });
    rig.defer(() => this.sender.abandon.abort());
  }

  /** Throws the first wrong answer that any client has had. */
  check(): void {
    this.sender.abandon.signal.throwIfAborted();
  }

  /** Waits for that many more receipts. */
  progress(receipts: number): Promise<number> {
    const goal = this.acknowledged.receipts.length + receipts;
    return until("requests to be served", () => {
      this.check();
      return this.acknowledged.receipts.length >= goal;
    });
  }

  /** Tasks under way go on, and no new one begins. */
  pauseFor(work: Promise<void>): Promise<void> {
    this.#pause = work.catch(() => {});
    return work;
  }

  /** Lets the tasks under way finish. */
  async stop(): Promise<void> {
    this.#stopping = true;
    await Promise.all(this.#clients);
    this.check();
  }

  async #task(order: number): Promise<void> {
    const kind = order % 5;
    if (kind === 0) await this.#release((await this.#propose(order, "ASK")).held[0]);
    if (kind === 1) await this.#propose(order, "ACT");
    if (kind === 2) await this.#propose(order, "ACT", { stream: true });
    if (kind === 3) await this.#propose(order, "ACT", { user_id: `user-${Math.floor(order / 5) % USERS}` });
    if (kind === 4) await this.#propose(order, "BLOCK");
  }

  async #propose(order: number, verdict: keyof typeof AMOUNTS, fields: object = {}): Promise<Answered["body"]> {
    const { agent, model } = this.#deployment;
    const messages = [{ role: "user", content: `Refund ${AMOUNTS[verdict]} on order A-${order}` }];
    const request = { model: "scripted", messages, tools: TOOLS, ...fields };
    const answer = await this.sender.send(agent, "POST", CHAT, request);
    model.reset();
    assert.equal(answer.status, 200, answer.text);
    const { tool_advice, memory_learning } = contextOf(answer);
    const [call] = tool_advice.calls;
    assert.equal(call.verdict, verdict, answer.text);
    assert.equal(answer.text.includes('"tool_calls":['), verdict === "ACT", answer.text);
    this.acknowledged.receipts.push(call.receipt_id);
    if ("user_id" in fields) this.acknowledged.jobs.push(memory_learning.job_id);
    if (verdict === "BLOCK") this.acknowledged.events.push(`approval.blocked ${call.receipt_id}`);
    return tool_advice;
  }

  /** Two approve it, and then two clients race to redeem it, each with an idempotency key of its own. */
  async #release({ hold_id, call_digest }: { hold_id: string; call_digest: string }): Promise<void> {
    const { agent, approvers } = this.#deployment;
    const path = `/v1/approvals/${hold_id}`;
    for (const approver of approvers) {
      const vote = await this.sender.send(approver, "POST", `${path}/votes`, { decision: "approve", call_digest });
      assert.equal(vote.status, 200, vote.text);
      this.acknowledged.votes.push(`${hold_id} ${approver.id}`);
    }
    const redeem = (racer: string): Promise<Answered> =>
      this.sender.send(agent, "POST", `${path}/redeem`, {}, { headers: { "idempotency-key": racer + hold_id } });
    const statuses = (await Promise.all(["a", "b"].map(redeem))).map(({ status }) => status);
    assert.deepEqual(statuses.sort(), [200, 409], `${hold_id} must be released to one of two clients.`);
    this.acknowledged.releases.push(hold_id);
    for (const type of ["pending", "voted", "approved", "released"]) {
      this.acknowledged.events.push(`approval.${type} ${hold_id}`);
    }
  }
}
