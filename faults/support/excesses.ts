// For each limit on size, a request that is just past its default.

import { Value } from "@sinclair/typebox/value";
import { conversation, toolSet } from "../../bench/support/bodies.ts";
import { Limits } from "../../src/base/settings/limits.ts";
import { MAX_CONTENT } from "../../src/memory/shapes.ts";
import { callReply, type ScriptedReply, textReply, toolCall } from "../../src/testing/script.ts";
import { BATCH } from "./bulk.ts";
import { ASSESS, assessment, chat, refunds } from "./inputs.ts";
import { CHAT } from "./traffic.ts";

export interface Excess {
  name: string;
  path: string;
  body(): string;
  /** What the model answers. */
  reply?(): ScriptedReply;
  /** With 200, the call is withheld. */
  status: number;
  /** Is in the refusal. Default: the setting that the name begins with. */
  says?: string;
}

const limits = Value.Default(Limits, {}) as Limits;
const past = (size: number): string => "a".repeat(size + 1);
const withText = (content: string): string => chat({ messages: [{ role: "user", content }] });
const withRaw = (json: string): string => `{"extra":${json},${chat().slice(1)}`;
const lookup = (id: object): object[] => [
  { type: "function", function: { name: "lookup", parameters: { type: "object", properties: { id } } } },
];

export function excesses(subscription: number): Excess[] {
  return [
    { name: "body_bytes", path: CHAT, status: 413, body: () => withText(past(limits.body_bytes)) },
    {
      name: "body_bytes, from the model",
      path: CHAT,
      status: 502,
      body: chat,
      reply: () => ({ body: Buffer.from(JSON.stringify(textReply(past(limits.body_bytes)).completion)) }),
    },
    { name: "json_values", path: CHAT, status: 413, body: () => withRaw(`[${"{},".repeat(limits.json_values)}0]`) },
    { name: "json_depth", path: CHAT, status: 413, body: () => withRaw(`${"[".repeat(1e5)}${"]".repeat(1e5)}`) },
    { name: "tools", path: CHAT, status: 422, body: () => chat({ tools: toolSet(0, limits.tools + 1) }) },
    {
      name: "schema_bytes",
      path: CHAT,
      status: 422,
      body: () => chat({ tools: lookup({ description: past(limits.schema_bytes) }) }),
    },
    { name: "calls", path: ASSESS, status: 413, body: () => assessment({ tool_calls: refunds(limits.calls + 1) }) },
    {
      name: "argument_bytes",
      path: CHAT,
      status: 200,
      body: chat,
      reply: () => callReply("issue_refund", { order_id: past(limits.argument_bytes), amount: 5 }),
    },
    {
      name: "history_bytes",
      path: ASSESS,
      status: 200,
      body: () => assessment({ messages: conversation(0, limits.history_bytes * 2) }),
    },
    {
      name: "input_characters",
      path: ASSESS,
      status: 413,
      body: () => {
        const messages = [{ role: "user", content: past(limits.input_characters / limits.calls) }];
        return assessment({ messages, tool_calls: refunds(limits.calls) });
      },
    },
    {
      name: "judge_ms",
      path: ASSESS,
      status: 200,
      body: () => {
        const tool_calls = [toolCall("lookup", { id: `${past(60)}!` })];
        return assessment({ tools: lookup({ type: "string", pattern: "^(?=a)(a+)+$" }), tool_calls });
      },
    },
    {
      name: "feed_characters",
      path: `/v1/subscribe/${subscription}/feed`,
      status: 413,
      body: () => JSON.stringify({ text: past(limits.feed_characters) }),
    },
    {
      name: "a memory's length",
      path: "/v1/memories",
      status: 422,
      says: "/content",
      body: () => JSON.stringify({ content: past(MAX_CONTENT) }),
    },
    {
      name: "memories in a batch",
      path: BATCH,
      status: 422,
      says: "/memories",
      body: () => JSON.stringify({ memories: Array(1001).fill({ content: "A note" }) }),
    },
  ];
}
