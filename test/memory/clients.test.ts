// Retried writes, and the requests that Hebbrix's Python SDK makes.

import { describe, expect, test } from "vitest";
import { chatBody } from "../contract/refusals.ts";
import { useGateway } from "../support/gateway.ts";
import { endUser } from "./support.ts";

const gateway = await useGateway();
const { model, agent } = gateway;

describe.each([
  ["/v1/memories", (content) => ({ content })],
  ["/v1/memories/batch", (content) => ({ memories: [{ content }] })],
])("%s with an Idempotency-Key", (path, bodyOf) => {
  test("stores once, refuses another body, and neither replays nor restores what was erased", async () => {
    const user = endUser(gateway);
    const headers = { "idempotency-key": user.scope.user_id };
    const send = (content = "Keeps bees") => agent.post(path, { ...user.scope, ...bodyOf(content) }, { headers });
    const [first, second] = [await send(), await send()];
    expect([first.status, second.status, second.text]).toEqual([201, 201, first.text]);
    expect((await send("Keeps goats")).body.error.code).toBe("idempotency_mismatch");
    expect(await user.contents()).toEqual(["Keeps bees"]);
    await agent.delete(`/v1/memories?${user.query}`);
    expect((await send()).body.error.code).toBe("idempotency_spent");
    expect(await user.contents()).toEqual([]);
  });
});

describe("Hebbrix's SDK", () => {
  const CREATE = { source_type: "text", metadata: {}, infer: false, wait_for_index: true, importance: 0.5 };
  const SEARCH = {
    search_type: "hybrid",
    filters: {},
    include_low_confidence: false,
    group_by_source: true,
    debug: false,
  };

  test("creates, pages, searches and chats, and none of its fields reaches the provider", async () => {
    const user = endUser(gateway);
    const { body } = await agent.post("/v1/memories", { ...user.scope, ...CREATE, content: "Keeps bees", tags: ["a"] });
    expect(body).toMatchObject({ searchable: true, results: [{ id: body.id }], metadata: { tags: ["a"] } });
    await user.remember("Sells bees");
    const page = async (more = "") =>
      (await agent.get(`/v1/memories?${user.query}&limit=1&include_superseded=false${more}`)).body;
    const first = await page();
    expect([first.has_more, (await page(`&cursor=${first.next_cursor}`)).has_more]).toEqual([true, false]);
    expect(await user.search("keeps", SEARCH)).toMatchObject({ no_match: false, evidence_ids: [body.id] });
    const { context } = await user.ask("bees", { prompt_strategy: "default", memory_limit: 1 });
    expect(context.memories_used).toBe(1);
    expect(Object.keys(model.requests[0].body).sort()).toEqual(["messages", "model"]);
  });

  test.each([
    ["/v1/memories", { content: "a" }, "infer", true],
    ["/v1/memories", { content: "a" }, "namespace", "n"],
    ["/v1/search", { query: "a" }, "filters", { tag: "a" }],
    ["/v1/search", { query: "a" }, "run_id", "r"],
    ["/v1/search", { query: "a" }, "search_type", "graph"],
    ["/v1/chat/completions", { model: "scripted", messages: [] }, "no_information_reply", "Unknown"],
  ])("%s %j refuses %s, which it cannot honour", async (path, body, field, value) => {
    const refused = await agent.post(path, { ...body, [field]: value });
    expect([refused.status, refused.body.error.message]).toEqual([422, expect.stringContaining(field)]);
  });

  test("a source, by which it would keep data apart, is refused", async () => {
    const options = { headers: { "x-hebbrix-source": "app" } };
    for (const refused of [await agent.post("/v1/search", { query: "a" }, options), await agent.chat({}, options)]) {
      expect([refused.status, refused.body.error.message]).toEqual([400, expect.stringContaining("collection_id")]);
    }
  });
});

test("a supplied function's bare name as tool_choice goes upstream in the provider's form", async () => {
  const { name } = chatBody().tools[0].function;
  await agent.post("/v1/chat/completions", chatBody({ tool_choice: name }));
  expect(model.requests[0].body.tool_choice).toEqual({ type: "function", function: { name } });
});
