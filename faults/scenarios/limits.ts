// Input past each limit is refused quickly, alone and many at once, and the process goes on serving.

import assert from "node:assert/strict";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { megabytes } from "../../bench/support/processes.ts";
import type { Client } from "../../src/testing/client.ts";
import type { Deployment } from "../support/deployment.ts";
import { excesses } from "../support/excesses.ts";
import { ASSESS, assessment, chat, deployWithFacts } from "../support/inputs.ts";
import type { Figures, Rig } from "../support/rig.ts";
import { CHAT } from "../support/traffic.ts";

const QUICK_MS = 2500;

type Answer = { status: number; text: string };

/** Reads an answer that comes while the body is still being sent. `missing` bytes are promised and never sent. */
function post({ connection }: Client, path: string, body: Buffer | string, missing = 0): Promise<Answer> {
  const headers = {
    authorization: `Bearer ${connection.apiKey}`,
    "content-type": "application/json",
    "content-length": Buffer.byteLength(body) + missing,
  };
  return new Promise((resolve, reject) => {
    const sent = request(new URL(path, connection.baseURL), { method: "POST", headers }, (answer) => {
      text(answer).then((whole) => resolve({ status: answer.statusCode ?? 0, text: whole }), reject);
    });
    sent.on("error", reject).end(body);
  });
}

async function refusal(send: () => Promise<Answer>, status: number, says: string, count: number): Promise<string> {
  const check = (answer: Answer): void => {
    assert(answer.status === status && answer.text.includes(says), `${answer.status}: ${answer.text.slice(0, 1000)}`);
    assert.doesNotMatch(answer.text, /"withheld":false/);
  };
  const began = performance.now();
  check(await send());
  const alone = performance.now() - began;
  assert(alone < QUICK_MS, `The refusal for ${says} took ${Math.round(alone)} ms.`);
  const answers = await Promise.all(Array.from({ length: count }, send));
  const together = performance.now() - began - alone;
  const admitted = answers.filter((answer) => !answer.text.includes('"code":"overloaded"') || status === 503);
  admitted.forEach(check);
  const shed = count - admitted.length;
  return `${status} in ${Math.round(alone)} ms; ${count} at once in ${Math.round(together)} ms${shed ? `, ${shed} shed` : ""}`;
}

/** Answers with its id. It stays open until the gateway ends. */
async function subscribe(agent: Client): Promise<number> {
  const { body } = await agent.fetch("POST", "/v1/subscribe", {});
  const first = await body?.getReader().read();
  return JSON.parse(
    Buffer.from(first?.value ?? [])
      .toString()
      .slice("data:".length),
  ).subscription_id;
}

/** These are set low, since their defaults take minutes, or thousands of connections, to reach. */
async function lowered({ replicas: [replica], model, admin, agent }: Deployment, count: number): Promise<Figures> {
  await replica.stop();
  await replica.start({
    limits: { body_seconds: 1, completion_seconds: 1, subscriptions: 2, subscriptions_per_key: 1 },
  });
  model.respond = () => ({ end: "hang" });
  const figures: Figures = {};
  const note = async (name: string, status: number, send: () => Promise<Answer>): Promise<void> => {
    figures[name] = await refusal(send, status, `limits.${name}`, count);
  };
  await note("body_seconds", 408, () => post(agent, CHAT, "{", 100));
  await note("completion_seconds", 504, () => post(agent, CHAT, chat()));
  await subscribe(agent);
  await note("subscriptions_per_key", 429, () => post(agent, "/v1/subscribe", "{}"));
  await subscribe(await admin.newKey({ principal: "listener", roles: ["agent"] }));
  const late = await admin.newKey({ principal: "latecomer", roles: ["agent"] });
  await note("subscriptions", 503, () => post(late, "/v1/subscribe", "{}"));
  return figures;
}

export async function limits(rig: Rig, count: number): Promise<Figures> {
  const deployment = await deployWithFacts(rig);
  const { agent, model, replicas } = deployment;
  const assertServing = async (): Promise<void> =>
    assert.match((await post(agent, ASSESS, assessment())).text, /"verdict":"ACT"/);
  await assertServing();
  const figures: Figures = { "memory at rest, MB": Math.round(megabytes(replicas[0].pid)) };
  for (const { name, path, body, reply, status, says } of excesses(await subscribe(agent))) {
    const bytes = Buffer.from(body());
    const scripted = reply?.() ?? "No reply should be needed.";
    model.respond = () => scripted;
    const send = (): Promise<Answer> => post(agent, path, bytes);
    figures[name] = await refusal(send, status, says ?? `limits.${name.split(",")[0]}`, count);
    await assertServing();
  }
  figures["peak memory, MB"] = Math.round(megabytes(replicas[0].pid, "VmHWM"));
  return { ...figures, ...(await lowered(deployment, count)) };
}
