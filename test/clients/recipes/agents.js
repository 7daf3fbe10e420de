import { Agent, OpenAIProvider, Runner, setOpenAIAPI, setTracingDisabled, tool } from "@openai/agents";
import { z } from "zod";

const callsIn = (reply) => reply.memory_context?.tool_advice.calls ?? [];

export function assistant({ baseURL, apiKey, model }, refund) {
  setOpenAIAPI("chat_completions");
  setTracingDisabled(true); // Traces go to OpenAI, not through the gateway.
  const runner = new Runner({ modelProvider: new OpenAIProvider({ baseURL, apiKey }) });
  const parameters = z.object({ amount: z.number() });
  const tools = [tool({ name: "issue_refund", description: "Refunds an order", parameters, execute: refund })];
  const agent = new Agent({ name: "support", model, tools });

  return {
    async ask(prompt) {
      const { finalOutput, rawResponses } = await runner.run(agent, prompt);
      return { text: finalOutput, calls: rawResponses.flatMap(({ providerData }) => callsIn(providerData)) };
    },
    async stream(prompt, onText) {
      const result = await runner.run(agent, prompt, { stream: true });
      const calls = [];
      for await (const { data } of result) {
        if (data?.type === "output_text_delta") onText(data.delta);
        if (data?.type === "model") calls.push(...callsIn(data.event));
      }
      return { text: result.finalOutput, calls };
    },
  };
}
