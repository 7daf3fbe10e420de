// Input past each limit is refused quickly, alone and many at once, and the process goes on serving.

import assert from "node:assert/strict";
import { request } from "node:http";
import { text } from "node:stream/consumers";
import { cpuMicroseconds, megabytes } from "../../bench/support/processes.ts";
import { table } from "../../src/cli/output.ts";
import type { Client } from "../../src/testing/client.ts";
import type { Deployment } from "../support/deployment.ts";
import { excesses } from "../support/excesses.ts";
import { ASSESS, assessment, chat, deployWithFacts } from "../support/inputs.ts";
import type { Replica } from "../support/replica.ts";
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

interface Trial {
  name: string;
  status: number;
  says: string;
  send(): Promise<Answer>;
}

async function timeRefusals({ pid }: Replica, { name, status, says, send }: Trial, count: number) {
  const check = (answer: Answer): void => {
    const { text } = answer;
    assert(answer.status === status && text.includes(says), `${name}: ${answer.status} ${text.slice(0, 1000)}`);
    assert.doesNotMatch(text, /"withheld":false/);
  };
  const [began, cpuBefore] = [performance.now(), cpuMicroseconds(pid)];
  check(await send());
  const [alone, cpu] = [performance.now() - began, (cpuMicroseconds(pid) - cpuBefore) / 1000];
  const answers = await Promise.all(Array.from({ length: count }, send)).catch((cause) => {
    throw new Error(`${name}: a connection failed.`, { cause });
  });
  const together = performance.now() - began - alone;
  const admitted = answers.filter(({ text }) => status === 503 || !text.includes('"code":"overloaded"'));
  admitted.forEach(check);
  return { name, status, alone, cpu, together, shed: count - admitted.length };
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
async function* lowered({ replicas: [replica], model, admin, agent }: Deployment): AsyncGenerator<Trial> {
  await replica.stop();
  await replica.start({
    limits: { body_seconds: 1, completion_seconds: 1, subscriptions: 2, subscriptions_per_key: 1 },
  });
  model.respond = () => ({ end: "hang" });
  const trial = (name: string, status: number, send: Trial["send"]) => ({ name, status, says: `limits.${name}`, send });
  yield trial("body_seconds", 408, () => post(agent, CHAT, "{", 100));
  yield trial("completion_seconds", 504, () => post(agent, CHAT, chat()));
  await subscribe(agent);
  yield trial("subscriptions_per_key", 429, () => post(agent, "/v1/subscribe", "{}"));
  await subscribe(await admin.newKey({ principal: "listener", roles: ["agent"] }));
  const late = await admin.newKey({ principal: "latecomer", roles: ["agent"] });
  yield trial("subscriptions", 503, () => post(late, "/v1/subscribe", "{}"));
}

export async function limits(rig: Rig, count: number): Promise<Figures> {
  const deployment = await deployWithFacts(rig);
  const { agent, model } = deployment;
  const [replica] = deployment.replicas;
  const assertServing = async (): Promise<void> =>
    assert.match((await post(agent, ASSESS, assessment())).text, /"verdict":"ACT"/);
  await assertServing();
  const atRest = megabytes(replica.pid);
  const rows = [];
  for (const { name, path, body, reply, status, ...excess } of excesses(await subscribe(agent))) {
    const bytes = Buffer.from(body());
    const scripted = reply?.() ?? "No reply should be needed.";
    model.respond = () => scripted;
    const says = excess.says ?? `limits.${name.split(",")[0]}`;
    rows.push(await timeRefusals(replica, { name, status, says, send: () => post(agent, path, bytes) }, count));
    await assertServing();
  }
  const peak = megabytes(replica.pid, "VmHWM");
  for await (const trial of lowered(deployment)) rows.push(await timeRefusals(replica, trial, count));
  console.log(
    table(rows, {
      limit: ({ name }) => name,
      status: ({ status }) => status,
      "alone, ms": ({ alone }) => Math.round(alone),
      "processor, ms": ({ cpu }) => Math.round(cpu),
      [`${count} at once, ms`]: ({ together }) => Math.round(together),
      shed: ({ shed }) => shed,
    }),
  );
  for (const { name, alone } of rows) assert(alone < QUICK_MS, `The refusal for ${name} was not quick.`);
  return { "memory at rest, MB": Math.round(atRest), "peak memory, MB": Math.round(peak) };
}
