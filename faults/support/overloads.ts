// What one tenant can do, within the limits, to fill the heap or to keep others waiting.

import assert from "node:assert/strict";
import { setTimeout as delay } from "node:timers/promises";
import type { ShadowReport } from "../../src/judge/shadow.ts";
import { MAX_CONTENT } from "../../src/memory/shapes.ts";
import { type Answered, Client } from "../../src/testing/client.ts";
import { messageReply, type ScriptedReply, toolCall } from "../../src/testing/script.ts";
import { BATCH } from "./bulk.ts";
import type { Deployment } from "./deployment.ts";
import { ASSESS, assessment, chat, refunds } from "./inputs.ts";
import type { Link } from "./link.ts";
import type { Replica } from "./replica.ts";
import { until } from "./rig.ts";
import { CHAT } from "./traffic.ts";

const MB = 1_000_000;

export interface Stage extends Deployment {
  /** The second replica's. The first has a shadow bundle, and reaches PostgreSQL directly. */
  link: Link;
  short: boolean;
}

export interface Overload {
  /** With it, both tenants use the second replica. It holds during the quiet tenant's usual calls too. */
  roundTripMs?: number;
  /** Its requests keep the main thread busy, so the times depend on how much processor the machine has to spare. */
  busy?: boolean;
  prepare(stage: Stage): Promise<Run>;
}

/** The overload itself, which says how it was answered. `afterwards` is not timed. */
type Run = (() => Promise<string>) & { afterwards?(): Promise<void> };

const times = <T>(count: number, each: (at: number) => Promise<T>): Promise<T[]> =>
  Promise.all(Array.from({ length: count }, (_, at) => each(at)));

let agents = 0;
const newAgent = ({ admin }: Stage, profile?: string): Promise<Client> =>
  admin.newKey({ principal: `noisy-${++agents}`, roles: ["agent"], profile });

/** Each must have the status, or have been shed. At least one must have it. */
function tally(answers: Pick<Answered, "status" | "text">[], status = 200): string {
  const served = answers.filter(({ text }) => !text.includes('"code":"overloaded"'));
  for (const answer of served) assert.equal(answer.status, status, answer.text.slice(0, 500));
  assert(served.length > 0, "Every request was shed.");
  return `${served.length} × ${status}, ${answers.length - served.length} shed`;
}

/** Keeps only the start of the reply, since parsing it would take processor time from the gateway. */
async function skim(reply: Promise<Response>): Promise<Pick<Answered, "status" | "text">> {
  const response = await reply;
  return { status: response.status, text: Buffer.from(await response.arrayBuffer()).toString("utf8", 0, 1000) };
}

const largeRefund = (order_id = "A-1") => toolCall("issue_refund", { order_id, amount: 250 });

async function openHold(agent: Client, order: string): Promise<{ hold_id: string; call_digest: string }> {
  const { status, body, text } = await agent.post(ASSESS, assessment({ tool_calls: [largeRefund(order)] }));
  assert.equal(status, 200, text);
  return (body.tool_advice ?? body).held[0];
}

function approve(voter: Client, { hold_id, call_digest }: Awaited<ReturnType<typeof openHold>>): Promise<Answered> {
  return voter.post(`/v1/approvals/${hold_id}/votes`, { decision: "approve", call_digest });
}

function replies(count: number, status: number, reply: () => ScriptedReply): Overload {
  return {
    busy: true,
    async prepare(stage) {
      const agent = await newAgent(stage, "support");
      const { completion, body = JSON.stringify(completion) } = reply();
      const scripted = { body: Buffer.from(body as string), headers: { "content-type": "application/json" } };
      return async () => {
        stage.model.respond = () => scripted;
        return tally(await times(count, () => skim(agent.fetch("POST", CHAT, chat()))), status);
      };
    },
  };
}

function withImage(): ScriptedReply {
  const images = [{ type: "image_url", image_url: { url: `data:image/png;base64,${"A".repeat(4 * MB)}` } }];
  return messageReply({ images, tool_calls: [largeRefund()] });
}

function withLogprobs(): ScriptedReply {
  const token = { token: " word", logprob: -0.123456789, bytes: [32, 119, 111, 114, 100] };
  const content = Array(4000).fill({ ...token, top_logprobs: Array(20).fill(token) });
  return messageReply({ content: " word".repeat(4000), tool_calls: [largeRefund()] }, { logprobs: { content } });
}

async function longMemories(stage: Stage): Promise<Run> {
  const agent = await newAgent(stage);
  const memories = Array(100).fill({ content: "word ".repeat(MAX_CONTENT / 5) });
  for (let stored = 0; stored < (stage.short ? 400 : 1000); stored += memories.length) {
    assert.equal((await agent.post(BATCH, { user_id: "wordy", memories })).status, 201);
  }
  return async () => tally(await times(32, () => skim(agent.fetch("GET", "/v1/memories?limit=1000&user_id=wordy"))));
}

async function waitingRequests(stage: Stage): Promise<Run> {
  const agent = await newAgent(stage, "waits");
  const long = (call: object, at: number): string =>
    assessment({ tool_calls: [call], messages: [{ role: "user", content: `${at} ${"word ".repeat(0.4 * MB)}` }] });
  const waiting = async (): Promise<number> =>
    (await agent.get("/v1/approvals/progress?status=pending&limit=1000")).body.items.filter(
      (hold: { caller_waiting: boolean }) => hold.caller_waiting,
    ).length;
  return async () => {
    const hangUp = new AbortController();
    let answered = 0;
    try {
      for (let at = 0; at < 18; at++) {
        const sent = agent.post(ASSESS, long(largeRefund(), at), { signal: hangUp.signal });
        sent.then(() => answered++).catch(() => {});
        await until("a request to wait", async () => answered > 0 || (await waiting()) > at);
      }
      const allowed = await agent.post(ASSESS, long(refunds(1)[0] as object, 0));
      assert.match(allowed.text.slice(0, 5000), /"verdict":"ACT"/);
      assert.equal(answered, 0, "A request did not wait.");
    } finally {
      hangUp.abort();
    }
    await until("the requests to leave", async () => (await waiting()) === 0);
    return "18 wait, and their key's ACT is served";
  };
}

async function idleReaders(stage: Stage): Promise<Run> {
  const agent = await newAgent(stage, "support");
  const streams: Response[] = [];
  while (streams.length < 2000) {
    streams.push(...(await times(100, () => agent.fetch("GET", "/v1/approvals/events"))));
  }
  const afterwards = async (): Promise<void> => {
    const { hold_id } = await openHold(agent, "followed");
    const hears = async ({ body }: Response): Promise<void> => {
      let heard = "";
      for await (const chunk of body ?? []) {
        heard += Buffer.from(chunk);
        if (heard.includes(hold_id)) return;
      }
      assert.fail(`A reader missed an event: ${heard}`);
    };
    await Promise.all(streams.splice(0).map(hears));
  };
  return Object.assign(() => delay(stage.short ? 2000 : 10_000, "each reader got the next event"), { afterwards });
}

async function backtracking(stage: Stage): Promise<Run> {
  const principals = await times(12, () => newAgent(stage, "support"));
  const parameters = { type: "object", properties: { id: { type: "string", pattern: "^(?=a)(a+)+$" } } };
  const body = assessment({
    tools: [{ type: "function", function: { name: "lookup", parameters } }],
    tool_calls: [toolCall("lookup", { id: `${"a".repeat(60)}!` })],
  });
  return async () => {
    const answers = await Promise.all(principals.map((agent) => agent.post(ASSESS, body)));
    for (const { text } of answers) assert.match(text, /limits\.judge_ms/);
    return tally(answers);
  };
}

async function shadowed(stage: Stage): Promise<Run> {
  const agent = await newAgent(stage, "support");
  const messages = [{ role: "user", content: "word ".repeat(0.2 * MB) }];
  const body = assessment({ messages, tool_calls: refunds(200) });
  const report = async (): Promise<ShadowReport> => (await stage.admin.get("/v1/rules")).body.shadow_report;
  const timed = async (replica: Replica): Promise<number> => {
    const began = performance.now();
    tally([await new Client(replica, agent.key).post(ASSESS, body)]);
    return Math.round(performance.now() - began);
  };
  // Its first call would otherwise be the one that is timed.
  await new Client(stage.replicas[1] as Replica, agent.key).post(ASSESS, assessment());
  const total = ({ compared, skipped }: ShadowReport): number => compared + skipped;
  return async () => {
    const before = await report();
    const [without, withShadow] = [await timed(stage.replicas[1] as Replica), await timed(stage.replicas[0])];
    await until("the shadow to catch up", async () => total(await report()) >= total(before) + 200);
    const after = await report();
    assert.deepEqual(after.differences, before.differences, "The shadow reports a false difference.");
    assert(after.compared > before.compared, "The shadow compared nothing.");
    return `the reply took ${withShadow} ms, and ${without} with no shadow; ${after.skipped - before.skipped} skipped`;
  };
}

async function votes(stage: Stage): Promise<Run> {
  const agent = await newAgent(stage, "support");
  const holds = await times(stage.short ? 25 : 100, (at) => openHold(agent, `voted-${at}`));
  const voter = new Client(stage.replicas[1] as Replica, (stage.approvers[0] as Client).key);
  return async () => tally(await Promise.all(holds.map((hold) => approve(voter, hold))));
}

async function cutOff(stage: Stage): Promise<Run> {
  const agent = await newAgent(stage, "support");
  const [voter, link] = [stage.approvers[0] as Client, stage.link];
  const [lost, other] = [await openHold(agent, "lost"), await openHold(agent, "other")];
  return async () => {
    link.cutBeforeCommitOf("approval.voted");
    approve(new Client(stage.replicas[1] as Replica, voter.key), lost).catch(() => {});
    await until("the link to be cut", () => link.cut);
    // Each of these needs a lock that the other replica was left holding.
    const blocked = assessment({ tool_calls: [toolCall("issue_refund", { order_id: "A-1", amount: 9000 })] });
    return tally(await Promise.all([approve(voter, lost), approve(voter, other), agent.post(ASSESS, blocked)]));
  };
}

export const OVERLOADS: Record<string, Overload> = {
  "a 30 MB reply of {}": replies(1, 502, () => ({ body: `{"choices":[${"{},".repeat(10 * MB)}{}]}` })),
  "40 held replies with a 4 MB image": replies(40, 200, withImage),
  "16 held replies with top_logprobs": replies(16, 200, withLogprobs),
  "32 lists of long memories": { prepare: longMemories, busy: true },
  "18 waiting requests of 2 MB": { prepare: waitingRequests, busy: true },
  "2,000 idle event readers": { prepare: idleReaders },
  "12 backtracking patterns": { prepare: backtracking },
  "200 calls of 1 MB, with a shadow": { prepare: shadowed },
  "votes at a 20 ms round trip": { prepare: votes, roundTripMs: 20 },
  // Last, since the second replica does not come back.
  "a replica cut off in mid-commit": { prepare: cutOff },
};
