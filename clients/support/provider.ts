// A scripted model that refuses, as the providers do, a history in which calls, results and reasoning are not paired.

import { newId } from "../../src/base/ids.ts";
import { callItem, messageItem, reasoningItem } from "../../src/testing/responses.ts";
import { errorReply, messageReply, type toolCall } from "../../src/testing/script.ts";

export const DONE = "That is done.";
export const GAVE_UP = "I was not allowed to do that.";

type CallFor = (text: string) => ReturnType<typeof toolCall> | undefined;

const REFUSAL = /blocked|denied/;
const textOf = (content) => (typeof content === "string" ? content : JSON.stringify(content));
const blocksOf = ({ content }) => (typeof content === "string" ? [{ type: "text", text: content }] : content);

function refuseUnless(condition, message) {
  if (!condition) throw new Error(message);
}

function pair(calls, results) {
  refuseUnless(`${calls.toSorted()}` === `${results.toSorted()}`, `The calls [${calls}] have the results [${results}]`);
}

/** Each reader checks a history, and gives its last entry as `{ said }` or `{ result }`. */
function readChat({ messages }) {
  for (const [at, { role, tool_calls = [] }] of messages.entries()) {
    if (role === "tool") continue;
    const rest = messages.slice(at + 1);
    const end = rest.findIndex((message) => message.role !== "tool");
    const results = rest.slice(0, end < 0 ? undefined : end);
    pair(
      tool_calls.map(({ id }) => id),
      results.map(({ tool_call_id }) => tool_call_id),
    );
  }
  const { role, content } = messages.at(-1);
  return { [role === "tool" ? "result" : "said"]: textOf(content) };
}

function readMessages({ messages }, issued) {
  const idsIn = (message, type, field) =>
    (message ? blocksOf(message) : []).flatMap((block) => (block.type === type ? [block[field]] : []));
  for (const [at, message] of messages.entries()) {
    const blocks = blocksOf(message);
    refuseUnless(blocks.length > 0 && blocks.every(({ text }) => text !== ""), `messages.${at} has empty content`);
    const results = idsIn(message, "tool_result", "tool_use_id");
    pair(idsIn(messages[at - 1], "tool_use", "id"), results);
    refuseUnless(
      blocks.slice(0, results.length).every(({ type }) => type === "tool_result"),
      "Results must come first",
    );
    for (const { type, signature, thinking } of blocks) {
      if (type === "thinking") refuseUnless(issued.get(signature)?.item.thinking === thinking, "Thinking was changed");
    }
    for (const id of idsIn(message, "tool_use", "id")) {
      // A turn that the gateway has joined opens with the thinking of its first attempt.
      const { before, turn } = issued.get(id) ?? {};
      const isOwn = blocks[0].type === "thinking" && [before?.signature, turn].includes(blocks[0].signature);
      refuseUnless(isOwn, `${id} lacks its thinking`);
    }
  }
  refuseUnless(messages.at(-1).role === "user", "The last message is not the user's");
  const blocks = blocksOf(messages.at(-1));
  const result = blocks.find(({ type }) => type === "tool_result");
  return result ? { result: textOf(result.content) } : { said: textOf(blocks) };
}

function readResponses({ input, store = true }, issued) {
  const items = input.map((item) => {
    if (item.type !== "item_reference") return item;
    refuseUnless(store && issued.has(item.id), `There is no item ${item.id}`);
    return issued.get(item.id).item;
  });
  const isSame = (one, other) =>
    one?.id ? one.id === other.id : (one?.type ?? "message") === other.type && one?.call_id === other.call_id;
  for (const [at, item] of items.entries()) {
    const { before, after } = issued.get(item.id ?? item.encrypted_content) ?? {};
    if (item.type === "reasoning")
      refuseUnless(after && isSame(items[at + 1], after), `${item.id} lacks its next item`);
    else if (before) refuseUnless(isSame(items[at - 1], before), `${item.id} lacks its reasoning`);
  }
  const idsOf = (ending) => items.flatMap(({ type = "", call_id }) => (type.endsWith(ending) ? [call_id] : []));
  pair(idsOf("_call"), idsOf("_call_output"));
  const last = items.findLast(({ role, call_id }) => role === "user" || call_id);
  return last.call_id ? { result: textOf(last.output) } : { said: textOf(last.content) };
}

/**
 * Has `model` reason and then make the call that `callFor` gives for the user's last words, if any. It answers a result
 * with DONE. It answers a refusal with the call that `callAfter` gives for it, or else with GAVE_UP. Gives the list of
 * what it has refused.
 */
export function actAsProvider(model, callFor: CallFor, callAfter?: CallFor): string[] {
  const refused = [];
  /** What it has sent, with its neighbours, by each id, signature or sealed text that a client may send back. */
  const issued = new Map();
  const issue = (items, turn = undefined) => {
    for (const [at, item] of items.entries()) {
      const keys = [item.id, item.signature, item.encrypted_content].filter(Boolean);
      for (const key of keys) issued.set(key, { item, turn, before: items[at - 1], after: items[at + 1] });
    }
    return items;
  };
  const protocols = {
    "/v1/chat/completions": [readChat, (call, content) => messageReply(call ? { tool_calls: [call] } : { content })],
    "/v1/responses": [
      readResponses,
      (call, text) => ({ completion: { output: issue([reasoningItem(), call ? callItem(call) : messageItem(text)]) } }),
    ],
    "/v1/messages": [
      readMessages,
      (call, text, retried) => {
        const thinking = { type: "thinking", thinking: "Thinking.", signature: newId("signature") };
        const { name, arguments: input } = call?.function ?? {};
        const block = call ? { type: "tool_use", id: call.id, name, input: JSON.parse(input) } : { type: "text", text };
        const turn = retried?.messages.at(-2).content[0].signature;
        return { completion: { content: issue([thinking, block], turn), stop_reason: call ? "tool_use" : "end_turn" } };
      },
    ],
  };
  model.respond = ({ path, body }) => {
    const [read, reply] = protocols[path.split("?")[0]];
    try {
      const { said, result } = read(body, issued);
      if (REFUSAL.test(result ?? "")) return reply(callAfter?.(result), GAVE_UP, body);
      return reply(said && callFor(said), DONE);
    } catch (error) {
      refused.push(error.message);
      return errorReply(400, error.message);
    }
  };
  return refused;
}
