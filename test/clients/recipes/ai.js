import { createOpenAI } from "@ai-sdk/openai";
import { generateText, stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const callsIn = (reply) => reply.memory_context?.tool_advice.calls ?? [];

export function assistant({ baseURL, apiKey, model }, refund) {
  const settings = {
    model: createOpenAI({ baseURL, apiKey }).chat(model),
    tools: { issue_refund: tool({ inputSchema: z.object({ amount: z.number() }), execute: refund }) },
    stopWhen: stepCountIs(5),
  };

  return {
    async ask(prompt) {
      const { text, steps } = await generateText({ ...settings, prompt });
      return { text, calls: steps.flatMap(({ response }) => callsIn(response.body)) };
    },
    async stream(prompt, onText) {
      const result = streamText({ ...settings, prompt, includeRawChunks: true });
      const calls = [];
      for await (const part of result.fullStream) {
        if (part.type === "text-delta") onText(part.text);
        if (part.type === "raw") calls.push(...callsIn(part.rawValue));
        if (part.type === "error") throw part.error;
      }
      return { text: await result.text, calls };
    },
  };
}
