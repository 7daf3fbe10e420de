import { generateText, isStepCount, streamText, tool } from "ai";
import { z } from "zod";

const callsIn = (reply) => (reply.memory_context ?? reply.response ?? reply).tool_advice?.calls ?? [];

export function assistant(model, refund) {
  const messages = [];
  const settings = {
    model,
    tools: { issue_refund: tool({ inputSchema: z.object({ amount: z.number() }), execute: refund }) },
    stopWhen: isStepCount(5),
    include: { responseBody: true, rawChunks: true },
  };

  return async function ask(content, onText) {
    messages.push({ role: "user", content });
    const result = await (onText ? streamText : generateText)({ ...settings, messages });
    const replies = onText ? [] : result.steps.map(({ response }) => response.body);
    for await (const part of onText ? result.stream : []) {
      if (part.type === "text-delta") onText(part.text);
      if (part.type === "raw") replies.push(part.rawValue);
      if (part.type === "error") throw part.error;
    }
    messages.push(...(await result.responseMessages));
    return { text: await result.text, calls: replies.flatMap(callsIn) };
  };
}
