import OpenAI from "openai";

const parameters = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };

export function assistant({ baseURL, apiKey, model }, refund) {
  const { completions } = new OpenAI({ baseURL, apiKey }).chat;
  const tools = [
    { type: "function", function: { name: "issue_refund", parameters, parse: JSON.parse, function: refund } },
  ];

  async function run(content, stream, onText = () => {}) {
    const runner = completions.runTools({ model, tools, stream, messages: [{ role: "user", content }] });
    const text = await runner.on("content", onText).finalContent();
    return { text, calls: runner.allChatCompletions().flatMap((reply) => reply.memory_context.tool_advice.calls) };
  }

  return { ask: (prompt) => run(prompt, false), stream: (prompt, onText) => run(prompt, true, onText) };
}
