// Messages, as the shared protocol suite speaks it.

import { messages } from "../../../src/protocols/messages/protocol.ts";
import { messageIn, tool, use } from "./wire.ts";

const blockOf = ({ id, name, arguments: text }) => use(name, JSON.parse(text), { id });

const callsIn = ({ content }) =>
  content
    .filter(({ type }) => type === "tool_use")
    .map(({ name, input }) => ({ name, arguments: JSON.stringify(input) }));

function messageOf({ calls, resultOf, role, text }) {
  if (calls) return { role: "assistant", content: calls.map(blockOf) };
  if (resultOf) return { role: "user", content: [{ type: "tool_result", tool_use_id: resultOf, content: text }] };
  return { role, content: text };
}

function conversation({ turns, tools }) {
  return {
    system: turns.find(({ role }) => role === "system")?.text,
    messages: turns.filter(({ role }) => role !== "system").map(messageOf),
    tools: tools.map(({ name, parameters }) => tool(name, parameters)),
  };
}

export const messagesDriver = {
  protocol: messages,
  request: ({ stream, forced, ...rest }) => ({
    model: "scripted",
    max_tokens: 100,
    ...conversation(rest),
    ...(stream && { stream }),
    ...(forced && { tool_choice: { type: "any" } }),
  }),
  assessment: ({ calls, ...rest }) => ({ ...conversation(rest), tool_calls: calls.map(blockOf) }),
  read(text, streamed) {
    const message = messageIn(streamed ? { text } : { body: JSON.parse(text) });
    const words = message.content.map((block) => block.text ?? "").join("");
    return { text: words, calls: callsIn(message), advice: message.tool_advice };
  },
  released: callsIn,
};
