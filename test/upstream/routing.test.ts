import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { startModel } from "../../src/testing/model.ts";
import { deltaChunk, errorReply } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { contentIn, eventsIn } from "./layer.ts";

const [main, spare] = await Promise.all([startModel(), startModel({ respond: () => "From the spare" })]);
afterAll(() => Promise.all([main.close(), spare.close()]));
beforeEach(() => spare.reset());
const gateway = await useGateway(
  {
    upstreams: {
      default: { url: main.url, key: "main-key" },
      impatient: { url: main.url, timeout_seconds: 1 },
      spare: { url: spare.url, key: "spare-key" },
    },
    models: {
      fast: { model: "small-1" },
      big: {
        fallbacks: [
          { upstream: "spare", model: "plain" },
          { upstream: "spare", model: "capable", supports: ["tools"] },
        ],
      },
      slow: { upstream: "impatient", fallbacks: [{ upstream: "spare" }] },
      "claude-*": { upstream: "spare" },
      "claude-*-mini": { model: "small-1" },
      "*": { fallbacks: [{ upstream: "spare" }] },
    },
    limits: { completion_seconds: 4 },
  },
  main,
);
const { agent } = gateway;
const DOWN = errorReply(500, "main is down");
const tools = [{ type: "function", function: { name: "restart" } }];

describe("an alias", () => {
  test("is sent under the provider's name, and both names are reported", async () => {
    const { body } = await agent.chat({ model: "fast" });
    expect(main.requests[0].body.model).toBe("small-1");
    expect(body.model_resolution).toEqual({ requested_model: "fast", served_model: "small-1", substituted: true });
  });

  test("is refused before generation under strict_model", async () => {
    const { status, body } = await agent.chat({ model: "fast", strict_model: true });
    expect([status, body.error.code, main.requests]).toEqual([422, "model_substitution", []]);
  });

  test("is listed before the upstream's own models", async () => {
    main.models = ["small-1", "big"];
    const { body } = await agent.get("/v1/models");
    expect(body.data.map(({ id }) => id)).toEqual(["fast", "big", "slow", "small-1"]);
  });
});

test("a name goes where its most specific glob says", async () => {
  for (const model of ["claude-5", "claude-5-mini"]) await agent.chat({ model });
  expect([spare, main].map(({ requests }) => requests.map(({ body }) => body.model))).toEqual([
    ["claude-5"],
    ["small-1"],
  ]);
});

test.each(["x-api-key", "api-key"])("a key may come in %s, and does not go upstream", async (header) => {
  const post = (key) =>
    fetch(`${gateway.url}/v1/chat/completions`, {
      method: "POST",
      headers: { "content-type": "application/json", [header]: key },
      body: JSON.stringify({ model: "fast", messages: [] }),
    });
  expect([(await post(agent.key)).status, (await post("wrong")).status]).toEqual([200, 401]);
  expect(JSON.stringify(main.requests[0].headers)).not.toContain(agent.key);
});

test("a dated name from the provider is reported, and is no substitution", async () => {
  main.reply({ completion: { model: "big-2025", choices: [{ message: {} }] } });
  const { body } = await agent.chat({ model: "big", strict_model: true });
  expect(body.model_resolution).toEqual({ requested_model: "big", served_model: "big-2025", substituted: false });
});

describe("a fallback", () => {
  test.each([DOWN, errorReply(429, "later"), errorReply(401, "who"), { end: "reset" }, { body: "nonsense" }])(
    "answers, with its own key, after %j",
    async (failure) => {
      main.reply(failure);
      const { body } = await agent.chat({ model: "big" });
      expect(body.model_resolution).toEqual({ requested_model: "big", served_model: "plain", substituted: true });
      expect(spare.requests[0].headers.authorization).toBe("Bearer spare-key");
    },
  );

  test("answers when the upstream is silent past timeout_seconds", async () => {
    main.reply({ end: "hang" });
    expect((await agent.chat({ model: "slow" })).body.choices[0].message.content).toBe("From the spare");
  });

  test("is skipped for one that supports the request, which gets all of it", async () => {
    main.reply(DOWN);
    await agent.chat({ model: "big", tools, user_id: "user-123", features: { learning: false } });
    expect(spare.requests.map(({ body }) => body)).toEqual([{ ...main.requests[0].body, model: "capable", tools }]);
  });

  test("is never sent a request that it cannot honour, and the log says what it lacks", async () => {
    main.reply(DOWN);
    const { status } = await agent.chat({ model: "big", tools, tool_choice: "required" });
    expect([status, spare.requests]).toEqual([502, []]);
    expect(gateway.logs.join()).toContain('"lacks":"tool_choice"');
  });

  test("is not tried for a request that the upstream refused", async () => {
    main.reply(errorReply(400, "too long"));
    expect([(await agent.chat({ model: "big" })).status, spare.requests]).toEqual([400, []]);
  });

  test("that fails too leaves the first error", async () => {
    main.reply(errorReply(429, "later"));
    spare.reply(DOWN, errorReply(400, "no"));
    const { status, body } = await agent.chat({ model: "big" });
    expect([status, body.error.message, spare.requests.length]).toEqual([429, "later", 2]);
  });

  test("under strict_model may serve the same model, and no other", async () => {
    main.reply(DOWN, DOWN);
    const other = await agent.chat({ model: "big", strict_model: true });
    expect([other.status, other.body.error.code, spare.requests]).toEqual([422, "model_substitution", []]);
    const same = await agent.chat({ model: "any", strict_model: true });
    expect(same.body.model_resolution).toEqual({ requested_model: "any", served_model: "any", substituted: false });
  });

  test("takes a stream that has not begun, and not one that has", async () => {
    main.reply(DOWN, { events: [deltaChunk({ content: "Par" })] });
    expect(contentIn((await agent.chat({ stream: true })).text)).toBe("From the spare");
    expect(contentIn((await agent.chat({ stream: true })).text)).toBe("Par");
    expect(spare.requests).toHaveLength(1);
  });
});

test("the deadline is a 504 before headers and an error event after them, and cancels the upstream", async () => {
  const hang = ({ body }) => ({ ...(body.stream && { events: [deltaChunk({ content: "Par" })] }), end: "hang" });
  main.reply(hang, hang);
  const [whole, streamed] = await Promise.all([agent.chat(), agent.chat({ stream: true })]);
  expect([whole.status, whole.body.error.code]).toEqual([504, "deadline_exceeded"]);
  expect(eventsIn(streamed.text)).toMatchObject([{ choices: [{}] }, { error: { code: "deadline_exceeded" } }]);
  expect(await Promise.all(main.requests.map(({ finished }) => finished))).toEqual([false, false]);
  expect(spare.requests).toEqual([]);
});
