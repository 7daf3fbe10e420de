import { Agent, MemorySession, OpenAIProvider, Runner, tool } from "@openai/agents";
import { z } from "zod";

const callsIn = (reply) => (reply.memory_context ?? reply.response ?? reply).tool_advice?.calls ?? [];

export function assistant(model, refund) {
  const runner = new Runner({ modelProvider: new OpenAIProvider(), tracingDisabled: true });
  const parameters = z.object({ amount: z.number() });
  const tools = [tool({ name: "issue_refund", description: "Refunds an order", parameters, execute: refund })];
  const agent = new Agent({ name: "support", model, tools });
  const session = new MemorySession();

  return async function ask(content, onText) {
    const result = await runner.run(agent, content, { session, stream: Boolean(onText) });
    const replies = onText ? [] : result.rawResponses.map(({ providerData }) => providerData);
    for await (const { data } of onText ? result : []) {
      if (data?.type === "output_text_delta") onText(data.delta);
      if (data?.type === "model") replies.push(data.event);
    }
    return { text: result.finalOutput, calls: replies.flatMap(callsIn) };
  };
}
