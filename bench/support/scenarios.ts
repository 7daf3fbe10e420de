// The kinds of request that the gateway benchmark sends.

import { randomUUID } from "node:crypto";
import { PROTOCOL_PATHS } from "../../src/testing/arbitraries/conversations.ts";
import type { Client } from "../../src/testing/client.ts";
import { bodies, type Shape, sentence } from "./bodies.ts";
import type { Request } from "./load.ts";
import { bodyOf } from "./timings.ts";

export interface Scenario extends Shape {
  name: string;
  /** Is in every answer. */
  expect: string;
  profile?: string;
  /** Its answers have no receipt. */
  plain?: true;
  path?: string;
  /** The folder of the rules, when they are not the demo's. */
  rules?: string;
  settings?: object;
  prepare?(agent: Client): Promise<unknown>;
  /** Makes each request new. */
  vary?(request: Request): Request;
}

const ACT = '"verdict":"ACT","withheld":false';
const USERS = 1000;

/** Learning is off, since it asks the model a second time for each request, which the peer does not. */
const user = (seed: number): object => ({ user_id: `user-${seed % USERS}`, features: { learning: false } });
const enforce = { profile: "enforce", expect: ACT, fields: (seed: number) => ({ model: "calls", ...user(seed) }) };

const binding = { policy_key: "support", action_key: "issue_refund", target_argument: "order_id" };

/** The record that the bindings name, so that every call has its evidence looked up. */
export function setUpPolicy(admin: Client): Promise<unknown> {
  const configuration = { actions: { issue_refund: { target: "*" } } };
  return bodyOf(admin.post("/v1/learning/policies/support/setup", { user_id: "*", configuration }));
}

function remember(agent: Client): Promise<unknown> {
  const batch = (seed: number): object[] =>
    Array.from({ length: 1000 }, (_, at) => ({
      content: `Note ${at}: ${sentence(at + seed, 12)}`,
      user_id: `known-${seed}`,
    }));
  return Promise.all([0, 1, 2, 3].map((seed) => bodyOf(agent.post("/v1/memories/batch", { memories: batch(seed) }))));
}

/** Measured by default. */
export const HEADLINE: Scenario[] = [
  { name: "enforce", ...enforce },
  {
    name: "hold",
    expect: '"status":"pending"',
    fields: (seed) => ({ model: "calls", ...user(seed), tool_advice: { bindings: { issue_refund: binding } } }),
  },
  { name: "plain", plain: true, expect: '"tool_calls"', fields: () => ({ model: "calls" }) },
  { name: "plain stream", plain: true, expect: "[DONE]", fields: () => ({ model: "text", stream: true }) },
];

/** Memory belongs to chat completions, so these name an end user and no features. */
function inProtocol(protocol: "responses" | "messages"): Scenario[] {
  const fields = (more: object) => (seed: number) => ({ model: "calls", user_id: `user-${seed % USERS}`, ...more });
  return [
    { name: `${protocol}, enforce`, ...enforce, protocol, fields: fields({}) },
    { name: `${protocol}, enforce, stream`, ...enforce, protocol, fields: fields({ stream: true }) },
    {
      name: `${protocol}, plain stream`,
      plain: true,
      protocol,
      expect: '"model_resolution"',
      fields: () => ({ model: "text", stream: true }),
    },
  ];
}

export const OTHERS: Scenario[] = [
  ...inProtocol("responses"),
  ...inProtocol("messages"),
  { name: "enforce, stream", ...enforce, fields: (seed) => ({ model: "calls", stream: true, ...user(seed) }) },
  {
    name: "enforce, idempotency key",
    ...enforce,
    vary: (request) => ({ ...request, headers: { ...request.headers, "idempotency-key": randomUUID() } }),
  },
  {
    name: "enforce, 1,000 memories",
    ...enforce,
    prepare: remember,
    fields: (seed) => ({ model: "calls", ...user(seed), user_id: `known-${seed % 4}` }),
  },
  {
    name: "enforce, learning",
    ...enforce,
    settings: { memory: { extraction_model: "facts" } },
    fields: (seed) => ({ model: "calls", ...user(seed), features: {} }),
  },
  { name: "enforce, ASK", ...enforce, profile: "asks", expect: '"status":"pending"' },
  { name: "enforce, 1 tool", ...enforce, tools: 1 },
  { name: "enforce, 128 tools", ...enforce, tools: 128 },
  {
    name: "enforce, new schema each time",
    ...enforce,
    vary: (request) => ({ ...request, body: String(request.body).replace("to refund", `to refund ${randomUUID()}`) }),
  },
  { name: "enforce, 1 MB conversation", ...enforce, conversationBytes: 1_000_000 },
  {
    name: "plain, 1 MB conversation",
    plain: true,
    expect: '"tool_calls"',
    conversationBytes: 1_000_000,
    fields: () => ({ model: "calls" }),
  },
  { name: "history and origins, 2 KB", ...enforce, rules: "bench/rules", conversationBytes: 2000 },
  { name: "history and origins, 1 MB", ...enforce, rules: "bench/rules", conversationBytes: 1_000_000 },
  {
    name: "assess",
    ...enforce,
    path: "/v1/tool-calls/assess",
    fields: (seed) => {
      const call = {
        name: "issue_refund",
        arguments: JSON.stringify({ order_id: `A-${seed}`, amount: 1 + (seed % 99) }),
      };
      return { user_id: `user-${seed}`, tool_calls: [{ id: "call_1", type: "function", function: call }] };
    },
  },
];

export function requestsOf(
  scenario: Omit<Scenario, "name" | "expect">,
  headers: Record<string, string>,
): (count: number) => Request {
  const { protocol = "chat", path = PROTOCOL_PATHS[protocol], vary } = scenario;
  const requests = bodies(scenario).map((body) => ({
    path,
    headers: { "content-type": "application/json", ...headers },
    body,
  }));
  return (count) => {
    const request = requests[count % requests.length] as Request;
    return vary ? vary(request) : request;
  };
}
