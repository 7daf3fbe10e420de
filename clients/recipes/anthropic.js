import Anthropic from "@anthropic-ai/sdk";
import { betaTool } from "@anthropic-ai/sdk/helpers/beta/json-schema";

const inputSchema = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };

export function assistant(model, refund) {
  const client = new Anthropic();
  const tools = [betaTool({ name: "issue_refund", description: "Refunds an order", inputSchema, run: refund })];
  let history = [];

  return async function ask(content, onText) {
    const messages = [...history, { role: "user", content }];
    const runner = client.beta.messages.toolRunner({
      model,
      max_tokens: 4096,
      tools,
      messages,
      stream: Boolean(onText),
    });
    const calls = [];
    const note = ({ tool_advice }) => calls.push(...(tool_advice?.calls ?? []));
    for await (const reply of runner) {
      if (onText) await reply.on("text", onText).on("streamEvent", note).done();
      else note(reply);
    }
    history = runner.params.messages;
    const { content: blocks } = await runner.done();
    return { text: blocks.map((block) => block.text ?? "").join(""), calls };
  };
}
