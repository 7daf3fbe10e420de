// Asks again after a refusal, and makes one message of the attempts. A retry's thinking is signed with turns that the
// client does not have, so the provider would not take it back, and it is left out.

import { isBlank, listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { RetryAdapter } from "../../base/protocol.ts";
import { sumUsage } from "../usage.ts";
import { isHostedCall, isHostedResult, isTextBlock, isThinking } from "./blocks.ts";
import { release } from "./withhold.ts";

const contentOf = ({ content }: JsonObject): JsonObject[] => listOf(content).filter(isObject);

/** Whether a tool that the provider runs is waiting for the client's result. The refusal has ended that tool. */
function waitsUpstream(blocks: JsonObject[]): boolean {
  const answered = new Set(blocks.filter(isHostedResult).map(({ tool_use_id }) => tool_use_id));
  return blocks.some((block) =>
    isHostedCall(block) ? !answered.has(block.id) : isObject(block.caller) && "tool_id" in block.caller,
  );
}

export const messagesRetry: RetryAdapter = {
  askAgain({ messages }, { reply, reasoning, refused }) {
    if (waitsUpstream(contentOf(reply))) return undefined;
    const turn = release(
      refused.map(({ call }) => call),
      reasoning,
    );
    // The provider may write a blank text, but does not take one.
    const content = contentOf(turn).filter((block) => !(isTextBlock(block) && isBlank(block.text)));
    const results = refused.map(({ call, error }) => ({
      type: "tool_result",
      tool_use_id: call.id,
      is_error: true,
      content: error,
    }));
    return { messages: [...listOf(messages), { ...turn, content }, { role: "user", content: results }] };
  },

  join: (earlier, later) => ({
    ...later,
    content: [...contentOf(earlier), ...contentOf(later).filter((block) => !isThinking(block))],
    usage: sumUsage(earlier.usage, later.usage),
  }),

  endsStream: ({ type }) => type === "message_delta" || type === "message_stop",

  continueStream(earlier) {
    const first = contentOf(earlier).length;
    const thinking = new Set<number>();
    let opening: unknown;
    return (event) => {
      const { type, index, message, content_block: block, usage } = event;
      if (type === "message_start") {
        opening = isObject(message) && message.usage;
        return undefined;
      }
      if (type === "message_delta") {
        const final = Object.entries(isObject(usage) ? usage : {}).filter(([, count]) => count !== null);
        const own = { ...(isObject(opening) && opening), ...Object.fromEntries(final) };
        return { ...event, usage: sumUsage(earlier.usage, own) };
      }
      if (typeof index !== "number") return event;
      if (isObject(block) && isThinking(block)) thinking.add(index);
      else if (isObject(block)) thinking.delete(index);
      if (thinking.has(index)) return undefined;
      return { ...event, index: first + index - [...thinking].filter((at) => at < index).length };
    };
  },
};
