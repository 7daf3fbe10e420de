import { createAgent, tool } from "langchain";
import { z } from "zod";

const callsIn = (message) => message.additional_kwargs.__raw_response?.memory_context?.tool_advice.calls ?? [];

export function assistant(model, refund) {
  const tools = [tool(refund, { name: "issue_refund", schema: z.object({ amount: z.number() }) })];
  const agent = createAgent({ model, tools });
  let history = [];

  return async function ask(content, onText) {
    const input = { messages: [...history, { role: "user", content }] };
    const streamMode = onText ? ["values", "messages"] : ["values"];
    for await (const [mode, data] of await agent.stream(input, { streamMode })) {
      if (mode === "values") history = data.messages;
      else if (data[0].type === "ai") onText(data[0].text);
    }
    return { text: history.at(-1).text, calls: history.slice(input.messages.length).flatMap(callsIn) };
  };
}
