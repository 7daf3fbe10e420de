// Asks again after a refusal, and makes one completion of the attempts.

import { listOf } from "../../base/json/lenient.ts";
import { isObject, type JsonObject } from "../../base/json/value.ts";
import type { RetryAdapter } from "../../base/protocol.ts";
import { sumUsage } from "../usage.ts";
import { deltaOf } from "./stream/chunk.ts";
import { mergeField } from "./stream/merge.ts";

const choicesOf = ({ choices }: JsonObject): JsonObject[] => listOf(choices).filter(isObject);
const messageOf = (choice: JsonObject | undefined): JsonObject => (isObject(choice?.message) ? choice.message : {});

export const chatRetry: RetryAdapter = {
  askAgain({ messages }, { reasoning, refused }) {
    const tool_calls = refused.map(({ call: { kind, native, arguments: text } }) =>
      kind === "custom" ? native : { ...native, function: { ...(native.function as JsonObject), arguments: text } },
    );
    const results = refused.map(({ call, error }) => ({ role: "tool", tool_call_id: call.id, content: error }));
    return {
      messages: [...listOf(messages), { content: null, ...reasoning, role: "assistant", tool_calls }, ...results],
    };
  },

  join(earlier, later) {
    const [choice, ...others] = choicesOf(later);
    const said = { content: structuredClone(messageOf(choicesOf(earlier)[0]).content ?? null) };
    mergeField(said, "content", messageOf(choice).content);
    const choices = [{ ...choice, message: { role: "assistant", ...messageOf(choice), ...said } }, ...others];
    return { ...later, choices, usage: sumUsage(earlier.usage, later.usage) };
  },

  endsStream: (chunk) => choicesOf(chunk).every((choice) => Object.keys(deltaOf(choice)).length === 0),

  continueStream(earlier, tail) {
    const { id, created } = tail.findLast((chunk) => choicesOf(chunk).length > 0) ?? earlier;
    return (chunk) => ({
      ...chunk,
      id,
      created,
      // Some clients would join a second role to the first.
      choices: choicesOf(chunk).map((choice) => ({ ...choice, delta: { ...deltaOf(choice), role: undefined } })),
      ...(isObject(chunk.usage) && { usage: sumUsage(earlier.usage, chunk.usage) }),
    });
  },
};
