// Chat completions, as the shared protocol suite speaks it.

import { chat } from "../../../src/protocols/chat/protocol.ts";
import { eventsIn } from "../../upstream/layer.ts";

const callOf = ({ id, name, arguments: text }) => ({ id, type: "function", function: { name, arguments: text } });
const namedCall = ({ function: { name, arguments: text } }) => ({ name, arguments: text });

function messageOf(turn) {
  if (turn.calls) return { role: "assistant", content: null, tool_calls: turn.calls.map(callOf) };
  if (turn.resultOf) return { role: "tool", tool_call_id: turn.resultOf, content: turn.text };
  return { role: turn.role, content: turn.text };
}

function request({ turns, tools, stream, forced }) {
  return {
    model: "scripted",
    messages: turns.map(messageOf),
    tools: tools.map((tool) => ({ type: "function", function: tool })),
    ...(stream && { stream }),
    ...(forced && { tool_choice: "required" }),
  };
}

export const chatDriver = {
  protocol: chat,
  request,
  assessment({ calls, ...rest }) {
    const { model: _model, ...fields } = request(rest);
    return { ...fields, tool_calls: calls.map(callOf) };
  },
  read(text, streamed) {
    const bodies = streamed ? eventsIn(text) : [JSON.parse(text)];
    const messages = bodies.flatMap(({ choices = [] }) => choices.map(({ message, delta }) => message ?? delta));
    return {
      text: messages.map(({ content }) => content ?? "").join(""),
      calls: messages.flatMap(({ tool_calls = [] }) => tool_calls.map(namedCall)),
      advice: bodies.find(({ memory_context }) => memory_context)?.memory_context.tool_advice,
    };
  },
  released: ({ tool_calls }) => tool_calls.map(namedCall),
};
