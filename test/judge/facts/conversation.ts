// Builds conversations for the tests of each fact.

import { readJson } from "../../../src/base/json/read.ts";
import { shapeReader } from "../../../src/base/json/shape.ts";
import { Limits } from "../../../src/base/settings/limits.ts";
import { Conversation } from "../../../src/judge/facts/conversation.ts";
import { HISTORY_FIELDS } from "../../../src/policy/input.ts";
import { readTranscript } from "../../../src/protocols/chat/transcript.ts";

const limitsReader = shapeReader(Limits);

/** Gives the history as rules see it, and not as text. */
class ParsedConversation extends Conversation {
  facts(...query) {
    const facts = super.facts(...query);
    return facts.history ? { ...facts, history: readJson(facts.history).value } : facts;
  }
}

export const WHOLE_HISTORY = ["history", ...HISTORY_FIELDS];

export const conversation = (messages, { memories = [], ...limits } = {}) =>
  new ParsedConversation({ transcript: () => readTranscript(messages), memories }, limitsReader.parse(limits));

export const user = (content) => ({ role: "user", content });
export const result = (id, content) => ({ role: "tool", tool_call_id: id, content });
export const calls = (...list) => ({
  role: "assistant",
  content: null,
  tool_calls: list.map(([id, name, args]) => ({ id, type: "function", function: { name, arguments: args } })),
});
