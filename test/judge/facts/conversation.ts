// Builds conversations for the tests of each fact.

import { shapeReader } from "../../../src/base/json/shape.ts";
import { Limits } from "../../../src/base/settings/limits.ts";
import { Conversation } from "../../../src/judge/facts/conversation.ts";
import { readTranscript } from "../../../src/protocols/chat/transcript.ts";

const limitsReader = shapeReader(Limits);

export const conversation = (messages, { memories = [], ...limits } = {}) =>
  new Conversation({ transcript: () => readTranscript(messages), memories }, limitsReader.parse(limits));

export const user = (content) => ({ role: "user", content });
export const result = (id, content) => ({ role: "tool", tool_call_id: id, content });
export const calls = (...list) => ({
  role: "assistant",
  content: null,
  tool_calls: list.map(([id, name, args]) => ({ id, type: "function", function: { name, arguments: args } })),
});
