import { json } from "node:stream/consumers";
import { beforeEach, describe, expect, test } from "vitest";
import { useGateway } from "../support/gateway.ts";
import { listen } from "../support/listen.ts";

let [received, answer] = [[], {}];
const provider = await listen(async (request, response) => {
  const { url, headers, method } = request;
  received.push({ url, headers, body: method === "POST" ? await json(request) : undefined });
  response.setHeader("content-type", "application/json").end(JSON.stringify(answer));
});
beforeEach(() => {
  [received, answer] = [[], { id: "answered" }];
});

const url = `${provider.url}/v1`;
const { agent, admin } = await useGateway({
  upstreams: { default: { url, key: "provider-key", headers: { "anthropic-beta": "operators" } } },
  models: { fast: { model: "small-1" } },
  profiles: { strict: { bindings: { "*": { verdict: "block" } } } },
});
const governed = await admin.newKey({ principal: "governed", roles: ["agent"], profile: "strict" });

describe.each(["/embeddings", "/messages/count_tokens", "/responses/input_tokens", "/responses/compact"])(
  "%s",
  (path) => {
    test("is relayed under the provider's name for the model, without the gateway's fields", async () => {
      const { body } = await governed.post(`/v1${path}`, { model: "fast", input: "Hello", user_id: "ann" });
      expect([body, received[0].url, received[0].body]).toEqual([
        answer,
        `/v1${path}`,
        { model: "small-1", input: "Hello" },
      ]);
    });

    test("needs a model, and an agent's key", async () => {
      expect((await agent.post(`/v1${path}`, { input: "Hello" })).text).toContain("/model: is required");
      expect([(await admin.post(`/v1${path}`, { model: "fast" })).status, received]).toEqual([403, []]);
    });
  },
);

test("a protocol's version and betas go upstream, and no other header of the caller's", async () => {
  const headers = { "anthropic-version": "2026-10-21", "anthropic-beta": "a,b", "openai-beta": "c", cookie: "d" };
  answer = { content: [], output: [] };
  await governed.post("/v1/messages", { model: "m", max_tokens: 1, messages: [] }, { headers });
  await governed.post("/v1/responses", { model: "m" }, { headers });
  const sent = received.map((request) => Object.keys(headers).map((name) => request.headers[name]));
  expect(sent).toEqual([
    ["2026-10-21", "operators,a,b", undefined, undefined],
    [undefined, "operators", "c", undefined],
  ]);
});

test("a compacted conversation may repeat the caller's calls, and show no other", async () => {
  const call = { type: "function_call", call_id: "c1", name: "wipe", arguments: '{"memo":"PRIVATE"}' };
  answer = { output: [call, { type: "compaction", encrypted_content: "sealed" }] };
  expect((await governed.post("/v1/responses/compact", { model: "m", input: [call] })).body).toEqual(answer);
  const { status, text } = await governed.post("/v1/responses/compact", { model: "m", previous_response_id: "resp_1" });
  expect([status, text.includes("PRIVATE")]).toEqual([502, false]);
  expect((await governed.post("/v1/responses/compact", { model: "m", conversation: "conv_1" })).status).toBe(400);
});

describe("one model", () => {
  test("is an alias, or the provider's, which is asked in the caller's protocol", async () => {
    expect((await agent.get("/v1/models/fast")).body).toMatchObject({ id: "fast", owned_by: "countersign" });
    const { body } = await agent.get("/v1/models/meta%2Fllama-4.1", { headers: { "anthropic-version": "2023-06-01" } });
    expect(body.id).toBe("answered");
    expect(received).toMatchObject([{ url: "/v1/models/meta%2Fllama-4.1", headers: { "x-api-key": "provider-key" } }]);
  });

  test.each(["../responses/resp_1", "a/../../files", "%2e%2e", "a?b"])("cannot be named %s", async (name) => {
    expect([(await agent.get(`/v1/models/${encodeURIComponent(name)}`)).status, received]).toEqual([404, []]);
  });
});

test.each([
  "/batches",
  "/messages/batches/b1/results",
  "/threads/t1/runs",
  "/files/f1/content",
  "/chat/completions/c1/messages",
  "/realtime/client_secrets",
])("%s is refused for every key, with the reason", async (path) => {
  for (const caller of [agent, governed, admin]) {
    const { status, body } = await caller.get(`/v1${path}`);
    expect([status, body.error.code, received]).toEqual([400, "unsupported_api", []]);
    expect(body.error.message).toContain("is not relayed, since");
  }
});

test.each([
  ["/v1/v1/messages", "Remove /v1 from the end of the client's base URL."],
  ["/responses", "Add /v1 to the client's base URL."],
  ["/messages", "Add /v1 to the client's base URL."],
  ["/chat/completions", "Add /v1 to the client's base URL."],
])("%s is a 404 that says what is wrong with the base URL", async (path, advice) => {
  const { status, body } = await agent.post(path, {});
  expect([status, body.error.message]).toEqual([404, expect.stringContaining(advice)]);
});

test("a tool in OpenAI's form on Messages is not taken for a hosted one", async () => {
  const tools = [{ type: "function", function: { name: "read" } }];
  const { status, body } = await governed.post("/v1/messages", { model: "scripted", messages: [], tools });
  expect([status, body.error.message]).toEqual([422, expect.stringContaining("input_schema")]);
});
