import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { Client } from "../../src/testing/client.ts";
import { callsReply, deltaChunk } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { governed, inspect, TOOLS } from "../support/services.ts";

const gateway = await useGateway({ models: { fast: { model: "scripted" } } });
const { admin, agent, model } = gateway;
const openai = new OpenAI(agent.connection);
const hello = { model: "scripted", messages: [{ role: "user", content: "Hello" }] };

describe("a stock OpenAI client", () => {
  test("needs only the base URL and the key, and its greeting is answered by the model", async () => {
    model.reply("Words of the model.");
    const completion = await openai.chat.completions.create(hello);
    expect(completion.choices[0].message.content).toBe("Words of the model.");
    expect(model.requests.map(({ body }) => body)).toEqual([hello]);
    expect(JSON.stringify(model.requests[0].headers)).not.toContain(agent.key);
  });

  test("gets its calls unjudged when it asks for no advice", async () => {
    const calls = [inspect(), { id: "c2", type: "custom", custom: { name: "shell", input: "date" } }];
    model.reply(callsReply(...calls));
    const request = { ...hello, tools: [...TOOLS, { type: "custom", custom: { name: "shell" } }], tool_choice: "any" };
    const completion = await openai.chat.completions.create(request);
    expect(completion.choices[0].message.tool_calls).toEqual(calls);
    expect(completion.memory_context).not.toHaveProperty("tool_advice");
    expect(model.requests[0].body).toEqual(request);
  });

  test("streams chunks of text, and chunks with no choices", async () => {
    const usage = { choices: [], usage: { total_tokens: 9 } };
    const text = [deltaChunk({ content: "Par" }), deltaChunk({ content: "is" }), deltaChunk({}, "stop")];
    model.reply({ events: [{ id: "", choices: [] }, ...text, usage, "[DONE]"] });
    const chunks = [];
    for await (const chunk of await openai.chat.completions.create({ ...hello, stream: true })) chunks.push(chunk);
    expect(chunks.map(({ choices }) => choices[0]?.delta.content ?? "").join("")).toBe("Paris");
    expect(chunks.filter(({ choices }) => choices.length === 0)).toEqual([{ id: "", choices: [] }, usage]);
    expect(chunks.find(({ choices }) => choices[0]?.finish_reason).model_resolution.substituted).toBe(false);
  });

  test("may add the scope, features and headers, none of which reaches the model", async () => {
    const collection = (await admin.post("/v1/collections", { name: "support" })).body;
    const features = { memory: true, user_profile: true, learning: false };
    const options = { collection_id: collection.id, user_id: "user-123", session_id: "s1", features };
    const headers = { "Idempotency-Key": "first", "X-Hebbrix-Require-Collection": "true" };
    await openai.chat.completions.create({ ...hello, ...options }, { headers });
    expect(model.requests[0].body).toEqual(hello);
    expect(model.requests[0].headers).not.toHaveProperty("x-hebbrix-require-collection");
  });
});

describe("plain HTTP", () => {
  test("takes every option with a bearer key and JSON, and keeps unknown fields and long integers both ways", async () => {
    const passing = '"model":"scripted","messages":[],"seed":9007199254740993,"vendor":{"a":null}';
    const options = { scope: "exact", grounding_mode: "off", strict_model: true, ...governed({ tools: undefined }) };
    const tools = `"tools":${JSON.stringify(TOOLS)}`;
    model.reply({ body: '{"choices":[{"message":{"content":"Hi"},"extra":1}],"trace":9007199254740995}' });
    const response = await fetch(`${gateway.url}/v1/chat/completions`, {
      method: "POST",
      headers: { authorization: `Bearer ${agent.key}`, "content-type": "application/json" },
      body: `{${passing},${tools},${JSON.stringify(options).slice(1)}`,
    });
    expect(await response.text()).toContain('"extra":1}],"trace":9007199254740995');
    expect(model.requests[0].text).toBe(`{${passing},${tools}}`);
  });

  test.each([
    { features: {} },
    { features: { memory: false } },
    { features: { user_profile: false } },
    { features: { learning: false } },
    { agent_id: "a", run_id: "r", scope: "all" },
    { collection_id: null, user_id: null, features: null, strict_model: null, tool_advice: null },
  ])("takes %j, and sends none of it on", async (options) => {
    expect((await agent.chat(options)).status).toBe(200);
    expect(model.requests[0].body).toEqual(hello);
  });

  test("must name a collection only when its header asks for that", async () => {
    const requiring = (value) => agent.chat({}, { headers: { "x-hebbrix-require-collection": value } });
    expect((await requiring("true")).body.error).toMatchObject({ code: "invalid_request", param: "collection_id" });
    expect((await agent.chat({ collection_id: "col_none" })).status).toBe(404);
    expect(model.requests).toEqual([]);
    expect((await requiring("false")).status).toBe(200);
  });

  test("shows the release and its schema with no key", async () => {
    const anyone = new Client(gateway, "");
    const { version, schema } = (await anyone.get("/v1/release")).body;
    expect(version).toBe(manifest.version);
    expect((await anyone.get(schema)).body.paths).toHaveProperty(["/v1/chat/completions", "post"]);
  });
});

describe("the model", () => {
  test("that was requested and the one that answered are both reported", async () => {
    model.reply({ completion: { ...callsReply(inspect()).completion, model: "scripted-0613" } });
    const { model_resolution } = await openai.chat.completions.create({ ...hello, model: "fast" });
    expect(model_resolution).toEqual({ requested_model: "fast", served_model: "scripted-0613", substituted: true });
    expect(model.requests[0].body.model).toBe("scripted");
  });

  test("behind an alias is refused before generation under strict_model", async () => {
    const refused = await agent.chat({ model: "fast", strict_model: true });
    expect([refused.status, refused.body.error.code, model.requests]).toEqual([422, "model_substitution", []]);
  });
});
