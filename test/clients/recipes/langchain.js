import { ChatOpenAICompletions } from "@langchain/openai";
import { createAgent, tool } from "langchain";
import { z } from "zod";

const callsIn = (message) => message.additional_kwargs.__raw_response?.memory_context?.tool_advice.calls ?? [];

export function assistant({ baseURL, apiKey, model }, refund) {
  const agent = createAgent({
    model: new ChatOpenAICompletions({ model, apiKey, configuration: { baseURL }, __includeRawResponse: true }),
    tools: [tool(refund, { name: "issue_refund", schema: z.object({ amount: z.number() }) })],
  });
  const resultOf = ({ messages }) => ({ text: messages.at(-1).text, calls: messages.flatMap(callsIn) });

  return {
    ask: async (prompt) => resultOf(await agent.invoke({ messages: prompt })),
    async stream(prompt, onText) {
      let state;
      for await (const [mode, data] of await agent.stream(
        { messages: prompt },
        { streamMode: ["messages", "values"] },
      )) {
        if (mode === "values") state = data;
        else if (data[0].type === "ai") onText(data[0].text);
      }
      return resultOf(state);
    },
  };
}
