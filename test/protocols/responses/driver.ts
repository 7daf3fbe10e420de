// The Responses API, as the shared protocol suite speaks it.

import { responses } from "../../../src/protocols/responses/protocol.ts";
import { responseOf } from "./support.ts";

const callOf = ({ id, name, arguments: text }) => ({ type: "function_call", call_id: id, name, arguments: text });
const callsIn = (output) =>
  output.filter(({ type }) => type === "function_call").map(({ name, arguments: text }) => ({ name, arguments: text }));

function itemsOf(turn) {
  if (turn.calls) return turn.calls.map(callOf);
  if (turn.resultOf) return { type: "function_call_output", call_id: turn.resultOf, output: turn.text };
  return { role: turn.role, content: turn.text };
}

function request({ turns, tools, stream, forced }) {
  return {
    model: "scripted",
    input: turns.flatMap(itemsOf),
    tools: tools.map((tool) => ({ type: "function", ...tool })),
    ...(stream && { stream }),
    ...(forced && { tool_choice: "required" }),
  };
}

export const responsesDriver = {
  protocol: responses,
  request,
  assessment({ calls, ...rest }) {
    const { model: _model, ...fields } = request(rest);
    return { ...fields, tool_calls: calls.map(callOf) };
  },
  read(text, streamed) {
    const { output, tool_advice } = streamed ? responseOf({ text }) : JSON.parse(text);
    const parts = output.flatMap(({ type, content }) => (type === "message" ? content : []));
    return { text: parts.map((part) => part.text).join(""), calls: callsIn(output), advice: tool_advice };
  },
  released: ({ output }) => callsIn(output),
};
