// What the tests of Messages share: short ways to write its blocks and events, and a reader that works as the SDK's does.

import { createParser } from "eventsource-parser";

export const text = (words) => ({ type: "text", text: words });
export const thinking = (words) => ({ type: "thinking", thinking: words, signature: `signed ${words}` });
export const use = (name, input = {}, more = {}) => ({ type: "tool_use", id: `toolu_${name}`, name, input, ...more });
export const tool = (name, input_schema = { type: "object" }) => ({ name, input_schema });

export const message = (content, more = {}) => ({
  id: "msg_1",
  type: "message",
  role: "assistant",
  model: "scripted",
  content,
  stop_reason: content.some(({ type }) => type === "tool_use") ? "tool_use" : "end_turn",
  stop_sequence: null,
  usage: { input_tokens: 1, output_tokens: 1 },
  ...more,
});

export const begin = (content = [], more = {}) => ({
  type: "message_start",
  message: message(content, { stop_reason: null, ...more }),
});
export const start = (index, content_block) => ({ type: "content_block_start", index, content_block });
export const piece = (index, delta) => ({ type: "content_block_delta", index, delta });
export const json = (index, partial_json) => piece(index, { type: "input_json_delta", partial_json });
export const words = (index, more) => piece(index, { type: "text_delta", text: more });
export const stop = (index, more = {}) => ({ type: "content_block_stop", index, ...more });
export const finish = (stop_reason) => [
  { type: "message_delta", delta: { stop_reason, stop_sequence: null }, usage: { output_tokens: 2 } },
  { type: "message_stop" },
];

export function eventsIn(stream) {
  const events = [];
  const onEvent = ({ event, data }) => {
    events.push(JSON.parse(data));
    if (events.at(-1).type !== event) throw new Error(`An event of the type ${events.at(-1).type} is named ${event}`);
  };
  createParser({ onEvent }).feed(stream);
  return events;
}

/** A reply, or the message that its stream amounts to. Throws if a block's `index` is not its place. */
export function messageIn({ body, text: stream }) {
  if (body) return body;
  let built = { content: [] };
  const inputs = new Map();
  for (const event of eventsIn(stream)) {
    const { type, index, delta } = event;
    const block = built.content[index];
    if (type === "error") return { ...built, error: event.error };
    if (type === "message_start") built = event.message;
    else if (type === "message_delta") Object.assign(built, delta, { tool_advice: event.tool_advice });
    else if (type === "content_block_start") {
      if (built.content.push(event.content_block) !== index + 1) throw new Error(`Block ${index} is out of place`);
    } else if (event.incomplete) built.content.splice(index, 1);
    else if (delta?.type === "input_json_delta") inputs.set(block, (inputs.get(block) ?? "") + delta.partial_json);
    else if (delta?.type === "text_delta") block.text += delta.text;
    else if (delta?.type === "thinking_delta") block.thinking += delta.thinking;
    else if (delta?.type === "signature_delta") block.signature = delta.signature;
  }
  for (const [block, input] of inputs) block.input = JSON.parse(input);
  return built;
}
