// One conversation, and the request that each protocol makes of it.

import fc, { type Arbitrary } from "fast-check";
import { type JsonObject, writeJson } from "../../base/json/value.ts";
import { callOf, callPlans, type Proposal } from "./calls.ts";
import { texts } from "./schemas.ts";
import { type FunctionTool, tools, usually } from "./tools.ts";

export type ConversationTurn =
  { role: "user" | "assistant"; text: string } | { role: "tool"; name: string; arguments: JsonObject; result: string };

export interface PlainConversation {
  system?: string | undefined;
  /** A turn of the role `tool` is an earlier call together with its result. */
  turns: ConversationTurn[];
  tools: FunctionTool[];
}

export interface ConversationSample extends PlainConversation {
  /** What the model proposes next. */
  calls: Proposal[];
}

export const PROTOCOL_PATHS = {
  chat: "/v1/chat/completions",
  responses: "/v1/responses",
  messages: "/v1/messages",
} as const;
export type ModelProtocolName = keyof typeof PROTOCOL_PATHS;

type ToolTurn = Extract<ConversationTurn, { role: "tool" }>;

function itemsOf(turns: ConversationTurn[], pair: (turn: ToolTurn, id: string) => JsonObject[]): JsonObject[] {
  return turns.flatMap((turn, at) =>
    turn.role === "tool" ? pair(turn, `call_earlier_${at}`) : [{ role: turn.role, content: turn.text }],
  );
}

const REQUESTS: Record<ModelProtocolName, (conversation: PlainConversation) => JsonObject> = {
  chat: ({ system, turns, tools }) => ({
    tools,
    messages: [
      ...(system === undefined ? [] : [{ role: "system", content: system }]),
      ...itemsOf(turns, ({ name, arguments: given, result }, id) => [
        { role: "assistant", tool_calls: [{ id, type: "function", function: { name, arguments: writeJson(given) } }] },
        { role: "tool", tool_call_id: id, content: result },
      ]),
    ],
  }),
  responses: ({ system, turns, tools }) => ({
    tools: tools.map((tool) => ({ type: "function", ...tool.function })),
    instructions: system,
    input: itemsOf(turns, ({ name, arguments: given, result }, call_id) => [
      { type: "function_call", call_id, name, arguments: writeJson(given) },
      { type: "function_call_output", call_id, output: result },
    ]),
  }),
  messages: ({ system, turns, tools }) => ({
    max_tokens: 1024,
    tools: tools.map(({ function: { parameters, ...tool } }) => ({ ...tool, input_schema: parameters })),
    system,
    messages: itemsOf(turns, ({ name, arguments: input, result }, id) => [
      { role: "assistant", content: [{ type: "tool_use", id, name, input }] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: id, content: result }] },
    ]),
  }),
};

/** The body that asks the scripted model to go on with a conversation. */
export function requestFor(protocol: ModelProtocolName, conversation: PlainConversation): JsonObject {
  return { model: "scripted", ...REQUESTS[protocol](conversation) };
}

/** Conversations in which the values of the next calls appear, from the user, the operator, a tool or nobody. */
export function conversations(): Arbitrary<ConversationSample> {
  const turn = fc.record({
    role: fc.constantFrom("user", "assistant", "tool"),
    words: texts(),
    quotes: usually(true, false),
  });
  const parts = fc.record({
    sample: tools(),
    system: fc.option(turn, { nil: undefined }),
    turns: fc.array(turn, { maxLength: 4 }),
    plans: fc.array(callPlans(), { minLength: 1, maxLength: 2 }),
  });
  return parts.map(({ sample, system, turns, plans }) => {
    const { name } = sample.tool.function;
    const textOf = ({ words, quotes }: { words: string; quotes: boolean }): string =>
      quotes ? writeJson({ words, about: sample.valid }) : `Note: ${words}`;
    return {
      system: system && textOf(system),
      turns: [
        { role: "user", text: "Please see to it." },
        ...turns.map(({ role, ...said }) =>
          role === "tool"
            ? { role, name, arguments: sample.valid, result: textOf(said) }
            : { role, text: textOf(said) },
        ),
      ],
      tools: [sample.tool],
      calls: plans.map((plan) => {
        const envelope = plan.envelope === "unknown tool" ? plan.envelope : "plain";
        return callOf([sample], { ...plan, envelope }, "").proposal;
      }),
    };
  });
}
