import OpenAI from "openai";

const parameters = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };

export function assistant(model, refund) {
  const { completions } = new OpenAI().chat;
  const tools = [
    { type: "function", function: { name: "issue_refund", parameters, parse: JSON.parse, function: refund } },
  ];
  let history = [];

  return async function ask(content, onText) {
    const messages = [...history, { role: "user", content }];
    const runner = completions.runTools({ model, tools, messages, stream: Boolean(onText) });
    if (onText) runner.on("content", onText);
    const text = await runner.finalContent();
    history = runner.messages;
    return { text, calls: runner.allChatCompletions().flatMap((reply) => reply.memory_context.tool_advice.calls) };
  };
}
