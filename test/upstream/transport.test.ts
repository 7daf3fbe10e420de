import { setTimeout as delay } from "node:timers/promises";
import { OpenAI } from "openai";
import { afterAll, describe, expect, test } from "vitest";
import { startModel } from "../../src/testing/model.ts";
import { callsReply, deltaChunk, errorReply, textReply, toolCall } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { contentIn, eventsIn } from "./layer.ts";

const KEY = "sk-upstream-secret";
const model = await startModel();
afterAll(() => model.close());
const gateway = await useGateway(
  {
    upstreams: { default: { url: `${model.url}/?api-version=1`, key: KEY, headers: { "X-Team": "platform" } } },
    profiles: { open: { bindings: { "*": { policy_key: "any", verdict: "act" } } } },
    limits: { body_bytes: 2 ** 28 },
  },
  model,
);
const governed = await gateway.admin.newKey({ principal: "governed", roles: ["agent"], profile: "open" });
const { agent } = gateway;
const tools = [{ type: "function", function: { name: "restart", parameters: { type: "object" } } }];
const request = { model: "scripted", messages: [{ role: "user", content: "Hello" }], tools };
const streaming = { ...request, stream: true };
const PAR = deltaChunk({ role: "assistant", content: "Par" });
const CALL = deltaChunk({ tool_calls: [{ index: 0, ...toolCall("restart") }] });
const BUSY = { error: { code: 503, message: "busy" } };
const sse = (chunk) => `data: ${JSON.stringify(chunk)}\n\n`;

test("the upstream gets the body intact, its own key, the trace and none of the caller's other headers", async () => {
  const traceparent = `00-${"a".repeat(32)}-${"b".repeat(16)}-01`;
  const body = '{"model":"m","messages":[{"role":"user","content":"Hi"}],"seed":9007199254740993,"new":{"a":null}';
  await agent.post("/v1/chat/completions", `${body},"user_id":"u"}`, { headers: { traceparent, cookie: "a=b" } });
  const [{ path, text, headers }] = model.requests;
  expect([path, text]).toEqual(["/v1/chat/completions?api-version=1", `${body}}`]);
  expect(headers).toMatchObject({ authorization: `Bearer ${KEY}`, "x-team": "platform", traceparent });
  expect(headers.cookie).toBeUndefined();
});

describe.each([false, true])("with stream %s, an upstream's", (stream) => {
  test.each([400, 404, 413, 422, 429])("%i keeps its status, message and Retry-After", async (status) => {
    model.reply(errorReply(status, "Not now", { "retry-after": "7" }));
    const got = await agent.chat({ stream });
    expect([got.status, got.body.error.message, got.headers.get("retry-after")]).toEqual([status, "Not now", "7"]);
  });

  test("error in an array, as Gemini sends it, is read", async () => {
    model.reply({ status: 400, body: JSON.stringify([BUSY]) });
    expect((await agent.chat({ stream })).body.error).toMatchObject({ code: "upstream_rejected", message: "busy" });
  });

  test.each([
    ["500", errorReply(500, "melted"), /answered 500: melted/],
    ["HTML page", { status: 503, body: "<html>down</html>" }, /answered 503\.$/],
    ["redirect", { status: 307, headers: { location: `${model.url}/chat/completions` } }, /not followed/],
    ["dropped connection", { end: "reset" }, /connection failed/],
    ["error inside a 200", { body: BUSY }, /busy/],
    ["200 with no choices", { body: { choices: [] } }, /no completion/],
  ])("%s is a 502", async (_name, reply, message) => {
    model.reply(reply);
    const { status, body } = await agent.chat({ stream });
    expect([status, body.error.code, model.requests.length]).toEqual([502, "upstream_failed", 1]);
    expect(body.error.message).toMatch(message);
  });
});

test("no key reaches a reply or the log, and no provider's words reach the log", async () => {
  for (const status of [200, 400, 429, 500]) {
    model.reply(errorReply(status, `Key ${KEY} cannot say a-private-prompt`));
    expect((await agent.chat()).body.error.message).toContain("Key [redacted] cannot");
  }
  expect(gateway.logs.join()).toContain("upstream failed");
  expect(gateway.logs.join()).not.toMatch(new RegExp(`${KEY}|a-private-prompt`));
});

test("an error inside a 200 is not stored under its Idempotency-Key", async () => {
  model.reply({ body: BUSY }, "Fine");
  const options = { headers: { "idempotency-key": "after-busy" } };
  expect((await agent.chat({}, options)).status).toBe(502);
  expect((await agent.chat({}, options)).body.choices[0].message.content).toBe("Fine");
});

describe.each([
  ["an ungoverned", agent],
  ["a governed", governed],
])("%s stream", (_kind, client) => {
  test.each([
    ["an error chunk", { events: [PAR, BUSY, "[DONE]"] }],
    ["an error event", { body: `${sse(PAR)}event: error\ndata: busy\n\n` }],
    ["a clean close with no terminator", { events: [PAR] }],
    ["a dropped connection", { events: [PAR], end: "reset" }],
    ["a cut chunk", { body: `${sse(PAR)}data: {"choi` }],
  ])("ends in an error event after %s", async (_name, reply) => {
    model.reply(reply);
    const { status, text } = await client.chat(streaming);
    expect(status).toBe(200);
    expect(eventsIn(text)).toMatchObject([PAR, { error: { code: "upstream_failed" } }]);
  });

  test.each([
    [deltaChunk({}, "stop"), ["stop"]],
    ["[DONE]", []],
  ])("needs one terminator only, and no reason is invented: %#", async (terminator, reasons) => {
    model.reply({ events: [PAR, terminator] });
    const events = eventsIn((await client.chat(streaming)).text);
    expect(events.flatMap((chunk) => chunk.choices?.[0].finish_reason ?? [])).toEqual(reasons);
    expect(events.slice(-2)).toMatchObject([{ model_resolution: { substituted: false } }, "[DONE]"]);
  });

  test("forwards chunks with no choices or delta, and takes no model from them", async () => {
    const opening = { id: "", model: "", choices: [], prompt_filter_results: [] };
    const filter = { id: "", model: "", choices: [{ index: 0, content_filter_results: {} }] };
    const usage = { choices: [], usage: { total_tokens: 9 } };
    model.reply({ events: [opening, PAR, filter, deltaChunk({}, "stop"), usage, "[DONE]"] });
    const finish = { id: PAR.id, model_resolution: { served_model: PAR.model } };
    const { text } = await client.chat({ ...streaming, model: "asked" });
    expect(eventsIn(text)).toMatchObject([opening, PAR, filter, finish, usage, "[DONE]"]);
  });

  test("reads comments, CRLF, data with no space and UTF-8, a byte at a time", async () => {
    const body =
      ': wait\r\n\r\ndata:{"choices":[{"index":0,\r\ndata:"delta":{"content":"né"}}]}\r\n\r\ndata:[DONE]\r\n\r\n';
    model.reply({ body, splitBytes: 1 });
    const { text } = await client.chat(streaming);
    expect(contentIn(text)).toBe("né");
    expect(text).not.toContain("wait");
  });

  test("is put together by the official client", async () => {
    const calls = [toolCall("restart", { service: "a name longer than one fragment" }), toolCall("restart")];
    model.reply(callsReply(...calls));
    const params = { ...request, stream_options: { include_usage: true } };
    expect(await new OpenAI(client.connection).chat.completions.stream(params).finalChatCompletion()).toMatchObject({
      choices: [{ finish_reason: "tool_calls", message: { role: "assistant", tool_calls: calls } }],
      usage: { total_tokens: 2 },
    });
  });

  test("is live, and a reader that hangs up cancels the upstream", async () => {
    model.reply({ events: [PAR], end: "hang" });
    const reader = (await client.fetch("POST", "/v1/chat/completions", streaming)).body.getReader();
    expect(Buffer.from((await reader.read()).value).toString()).toBe(sse(PAR));
    await reader.cancel();
    expect(await model.requests[0].finished).toBe(false);
  });

  test("stops reading the upstream while its reader is behind", async () => {
    const piece = sse(deltaChunk({ content: "x".repeat(2 ** 16) }));
    const PIECES = 1000;
    let sent = 0;
    let stalled = false;
    function* body() {
      for (; sent < PIECES && !stalled; sent++) yield piece;
      yield "data: [DONE]\n\n";
    }
    model.reply({ body: body() });
    const response = await client.fetch("POST", "/v1/chat/completions", {
      ...streaming,
      features: { learning: false },
    });
    for (let before = -1; before !== sent; await delay(200)) before = sent;
    expect(sent).toBeLessThan(PIECES);
    stalled = true;
    expect(contentIn(await response.text()).length).toBe(sent * 2 ** 16);
  });
});

test("no call leaves a governed stream that fails after its finish chunk", async () => {
  model.reply({ events: [PAR, CALL, deltaChunk({}, "tool_calls"), BUSY] });
  expect(eventsIn((await governed.chat(streaming)).text)).toMatchObject([PAR, { error: { code: "upstream_failed" } }]);
});

test("a caller that hangs up on a completion cancels the upstream, and the next is served", async () => {
  const controller = new AbortController();
  model.reply(() => {
    controller.abort();
    return { end: "hang" };
  }, textReply("Next"));
  await expect(agent.chat({}, { signal: controller.signal })).rejects.toThrow("aborted");
  expect(await model.requests[0].finished).toBe(false);
  expect((await agent.chat()).body.choices[0].message.content).toBe("Next");
});
