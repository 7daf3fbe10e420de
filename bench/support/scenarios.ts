// The kinds of request that the gateway benchmark sends.

import { randomUUID } from "node:crypto";
import { PROTOCOL_PATHS } from "../../src/testing/arbitraries/conversations.ts";
import type { Client } from "../../src/testing/client.ts";
import { bodies, type Shape, sentence } from "./bodies.ts";
import { conversationBodies, type Traffic } from "./conversations.ts";
import type { Request } from "./load.ts";
import { bodyOf } from "./timings.ts";

export interface Scenario extends Shape {
  name: string;
  /** Is in every answer. */
  expect: string;
  profile?: string;
  /** Its answers have no receipt. */
  plain?: true;
  /** Each answer gets a receipt, though it names none. */
  observed?: true;
  path?: string;
  /** The folder of the rules, when they are not the demo's. */
  rules?: string | undefined;
  settings?: object;
  /** In the place of the short requests. */
  traffic?: Traffic;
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

const GROWING: Traffic = { sizes: [40_000, 640_000], live: 200 };

const GUARDED = { effect: "write", targets: ["order_id"] };

/** Streamed, with the guard on, and with rules that read origins and the history. */
const conversations = {
  expect: ACT,
  profile: "guarded",
  settings: { profiles: { guarded: { bindings: { issue_refund: GUARDED } } } },
  rules: "bench/rules",
  traffic: GROWING,
  fields: () => ({ model: "same", stream: true }),
};

/** Measured by default. */
export const HEADLINE: Scenario[] = [
  { name: "conversations", ...conversations },
  { name: "conversations, first seen", ...conversations, traffic: { ...GROWING, neverRepeats: true } },
  { name: "enforce", ...enforce },
];

const SHORT: Scenario[] = [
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
    { name: `${protocol}, conversations`, ...conversations, protocol },
    {
      name: `${protocol}, conversations, first seen`,
      ...conversations,
      protocol,
      traffic: { ...GROWING, neverRepeats: true },
    },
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

/** Under the same rules, which charge a call only if its request names a key. */
function budgeted(name: string, keyOf: (seed: number) => string | undefined): Scenario {
  const fields = (seed: number): object => ({ ...enforce.fields(seed), metadata: { budget_key: keyOf(seed) } });
  return { name: `budget, ${name}`, ...enforce, rules: "bench/budgets", fields };
}

const observe = {
  profile: "observe",
  settings: { profiles: { observe: { mode: "observe" } } },
  plain: true,
  observed: true,
  expect: '"tool_calls"',
} as const;

const withIdempotencyKey = (request: Request): Request => ({
  ...request,
  headers: { ...request.headers, "idempotency-key": randomUUID() },
});

export const OTHERS: Scenario[] = [
  budgeted("no charge", () => undefined),
  budgeted("one key", () => "everyone"),
  budgeted("many keys", (seed) => `customer-${seed}`),
  { name: "conversations, results read", ...conversations, rules: "bench/result-rules" },
  {
    name: "conversations, guard alone",
    ...conversations,
    rules: undefined,
    settings: { ...conversations.settings, rules: {} },
  },
  { name: "conversations, idempotency key", ...conversations, vary: withIdempotencyKey },
  {
    name: "conversations, ASK",
    ...conversations,
    expect: '"status":"pending"',
    settings: { profiles: { guarded: { bindings: { issue_refund: { ...GUARDED, verdict: "ask" } } } } },
  },
  { name: "conversations, observe", ...conversations, ...observe },
  { name: "observe", ...enforce, ...observe },
  { name: "observe, 128 tools", ...enforce, ...observe, tools: 128 },
  { name: "conversations, 1 MB", ...conversations, traffic: { sizes: [1_000_000, 1_500_000], live: 4 } },
  ...SHORT,
  ...inProtocol("responses"),
  ...inProtocol("messages"),
  { name: "enforce, stream", ...enforce, fields: (seed) => ({ model: "calls", stream: true, ...user(seed) }) },
  { name: "enforce, idempotency key", ...enforce, vary: withIdempotencyKey },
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

function dataFolder(): string {
  const folder = process.env.CONFORMANCE_DATA;
  if (!folder) throw new Error("Set CONFORMANCE_DATA to the folder of public data that docs/development.md lists.");
  return folder;
}

export function requestsOf(
  scenario: Omit<Scenario, "name" | "expect">,
  headers: Record<string, string>,
): (count: number) => Request {
  const { protocol = "chat", path = PROTOCOL_PATHS[protocol], vary = (request) => request } = scenario;
  const to = { path, headers: { "content-type": "application/json", ...headers } };
  if (scenario.traffic) {
    const next = conversationBodies(dataFolder(), protocol, scenario.traffic, scenario.fields?.(0) ?? {});
    return () => vary({ ...to, body: next() });
  }
  const requests = bodies(scenario).map((body) => ({ ...to, body }));
  return (count) => vary(requests[count % requests.length] as Request);
}
