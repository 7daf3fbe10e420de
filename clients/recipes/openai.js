import OpenAI from "openai";

const parameters = { type: "object", properties: { amount: { type: "number" } }, required: ["amount"] };
const tools = [{ type: "function", name: "issue_refund", parameters, strict: false }];

export function assistant(model, refund) {
  const { responses } = new OpenAI();
  const input = [];

  return async function ask(content, onText) {
    input.push({ role: "user", content });
    const calls = [];
    for (;;) {
      const request = { model, tools, input };
      const stream = onText && responses.stream(request).on("response.output_text.delta", ({ delta }) => onText(delta));
      const { output, output_text, tool_advice } = await (stream?.finalResponse() ?? responses.create(request));
      calls.push(...tool_advice.calls);
      // The stream helper adds fields of its own, which the API does not take back.
      input.push(...output.map(({ parsed_arguments, ...item }) => item));
      const toRun = output.filter(({ type }) => type === "function_call");
      if (toRun.length === 0) return { text: output_text, calls };
      for (const { call_id, arguments: text } of toRun) {
        input.push({ type: "function_call_output", call_id, output: await refund(JSON.parse(text)) });
      }
    }
  };
}
