// A provider that costs next to nothing. The model's name picks the reply:
// "text" streamed, "facts" to learn, "calls", "same" for calls about order A-1, or "slow" for calls after 2 s.

import { createServer } from "node:http";
import { writeJson } from "../../dist/base/json/value.js";
import { DIALECTS } from "../../dist/testing/dialects.js";
import { callReply, textReply } from "../../dist/testing/script.js";

const header = '"id":"chatcmpl-bench","created":1,"model":"bench"';
const usage = '"usage":{"prompt_tokens":600,"completion_tokens":30,"total_tokens":630}';
const words =
  "Your order left the warehouse this morning and should reach you within two working days , barring delays .".split(
    " ",
  );
let count = 0;

function refund(model) {
  count++;
  const args = JSON.stringify({ order_id: model === "same" ? "A-1" : `A-${count}`, amount: 1 + (count % 9900) / 100 });
  return { id: `call_${count}`, type: "function", function: { name: "issue_refund", arguments: args } };
}

function completion(message, finish_reason) {
  return `{${header},"object":"chat.completion","choices":[${JSON.stringify({ index: 0, message, finish_reason })}],${usage}}`;
}

function event(delta, finish_reason = null) {
  return `data: {${header},"object":"chat.completion.chunk","choices":[${JSON.stringify({ index: 0, delta, finish_reason })}]}\n\n`;
}

const opening = event({ role: "assistant", content: "" });
const textEvents = [opening, ...words.map((word) => event({ content: `${word} ` })), event({}, "stop")].join("");

/** The same replies in the other protocols, each written once. */
function repliesOf(path) {
  const { whole, events, write } = DIALECTS.get(path);
  const scripts = [textReply(words.join(" ")), callReply("issue_refund", { order_id: "A-1", amount: 19.99 })];
  const [text, calls] = scripts.map(({ completion }) => whole(completion, { model: "bench" }));
  const streamed = (reply) => events(reply).map(write).join("");
  return [path, { text: streamed(text), calls: writeJson(calls), streamedCalls: streamed(calls) }];
}
const others = new Map(["/v1/responses", "/v1/messages"].map(repliesOf));

function answer(response, model, streams) {
  response.setHeader("content-type", streams ? "text/event-stream" : "application/json");
  const other = others.get(response.req.url);
  if (other) return response.end(model === "text" ? other.text : streams ? other.streamedCalls : other.calls);
  if (model === "text") return response.end(`${textEvents}data: [DONE]\n\n`);
  if (model === "fact") return response.end(completion({ role: "assistant", content: '{"facts":[]}' }, "stop"));
  if (!streams)
    return response.end(completion({ role: "assistant", content: null, tool_calls: [refund(model)] }, "tool_calls"));
  response.end(
    `${opening}${event({ tool_calls: [{ index: 0, ...refund(model) }] })}${event({}, "tool_calls")}data: [DONE]\n\n`,
  );
}

createServer({ keepAliveTimeout: 120_000 }, (request, response) => {
  const pieces = [];
  request.on("data", (piece) => pieces.push(piece));
  request.on("end", () => {
    const body = pieces.length === 1 ? pieces[0] : Buffer.concat(pieces);
    const at = body.indexOf('"model":"') + 9;
    const model = body.toString("latin1", at, at + 4);
    const streams = body.includes('"stream":true', Math.max(0, body.length - 200));
    if (model === "slow") setTimeout(answer, 2000, response, model, streams);
    else answer(response, model, streams);
  });
}).listen({ port: Number(process.argv[2]), host: "127.0.0.1", backlog: 8192 });
