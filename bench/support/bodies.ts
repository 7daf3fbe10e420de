// Request bodies that vary in their users, tool sets and text.

import { type ModelProtocolName, requestFor } from "../../src/testing/arbitraries/conversations.ts";
import type { FunctionTool } from "../../src/testing/index.ts";

const VERBS = ["get", "list", "update", "cancel", "track", "create", "search", "archive"];
const NOUNS = ["order", "customer", "ticket", "invoice", "shipment", "coupon", "address", "review"];
const WORDS = "the parcel arrived late and damaged so I would like my money back for this order please check".split(
  " ",
);

const pick = <T>(list: T[], at: number): T => list[at % list.length] as T;

export function sentence(seed: number, length: number): string {
  return Array.from({ length }, (_, at) => pick(WORDS, seed * 7 + at * (at + seed))).join(" ");
}

function tool(name: string, properties: object): FunctionTool {
  const parameters = {
    type: "object",
    properties,
    required: Object.keys(properties).slice(0, 2),
    additionalProperties: false,
  };
  return {
    type: "function",
    function: { name, description: `Use this to ${name.replace("_", " the ")}.`, parameters },
  };
}

/** The refund tool and `count - 1` others. */
export function toolSet(seed: number, count: number): FunctionTool[] {
  const refund = tool("issue_refund", {
    order_id: { type: "string", description: "The order to refund" },
    amount: { type: "number", minimum: 0 },
  });
  const others = Array.from({ length: count - 1 }, (_, at) =>
    tool(`${pick(VERBS, seed + at)}_${pick(NOUNS, seed * 3 + at)}_${at}`, {
      id: { type: "string", description: `The id of the ${pick(NOUNS, seed + at)}` },
      fields: { type: "array", items: { type: "string", enum: ["status", "total", "history"] } },
      limit: { type: "integer", minimum: 1, maximum: 50 + at + seed },
    }),
  );
  return [refund, ...others];
}

const SYSTEM = `You are a support agent. ${sentence(1, 30)}`;
const question = (seed: number): string => `Order A-${seed}: ${sentence(seed, 40)}`;

/** Turns with tool calls and results, to about that many bytes. */
export function conversation(seed: number, bytes: number): object[] {
  const messages: object[] = [{ role: "system", content: SYSTEM }];
  for (let size = 500, turn = 0; size < bytes; size += 1000, turn++) {
    const call = {
      id: `call_${turn}`,
      type: "function",
      function: { name: "get_order", arguments: `{"id":"A-${turn}"}` },
    };
    const result = JSON.stringify({ id: `A-${turn}`, total: turn, note: sentence(seed + turn, 90) });
    messages.push(
      { role: "user", content: sentence(seed + turn, 40) },
      { role: "assistant", content: null, tool_calls: [call] },
      { role: "tool", tool_call_id: call.id, content: result },
    );
  }
  return [...messages, { role: "user", content: question(seed) }];
}

export interface Shape {
  /** Default: chat completions. */
  protocol?: ModelProtocolName;
  tools?: number;
  /** More fields, by the number of the body. */
  fields?(seed: number): object;
}

/** About 2.6 KB each, by default. */
export function bodies({ protocol = "chat", tools = 5, fields }: Shape): Buffer[] {
  const count = tools > 16 ? 64 : 1000;
  return Array.from({ length: count }, (_, seed) => {
    const offered = toolSet(seed % 16, tools);
    const body =
      protocol === "chat"
        ? { messages: conversation(seed, 0), tools: offered }
        : requestFor(protocol, { system: SYSTEM, turns: [{ role: "user", text: question(seed) }], tools: offered });
    return Buffer.from(JSON.stringify({ ...body, ...fields?.(seed) }));
  });
}
