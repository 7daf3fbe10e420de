// What a reply of several attempts must be in each protocol's own terms. The shared behaviour is in the suite.

import OpenAI from "openai";
import { describe, expect, test } from "vitest";
import { messageReply, outputReply, textReply, toolCall } from "../../src/testing/index.ts";
import { PROFILES, TOOLS, useDesk } from "../approvals/desk.ts";
import * as wire from "./messages/wire.ts";
import { assembled, call, eventsOf, post, responseOf } from "./responses/support.ts";

const desk = await useDesk({
  profiles: {
    retries: { ...PROFILES.enforce, refusal_retries: 1 },
    twice: { ...PROFILES.enforce, refusal_retries: 2 },
  },
});
const { model } = desk.gateway;
const newAgent = () => desk.agent("retries");
const using = (usage, { completion }) => ({ completion: { ...completion, usage } });

describe("chat completions", () => {
  const usage = {
    prompt_tokens: 10,
    completion_tokens: 2,
    total_tokens: 12,
    prompt_tokens_details: { cached_tokens: 4 },
  };
  const proposes = (name, content = null) => using(usage, messageReply({ content, tool_calls: [toolCall(name)] }));

  test.each([false, true])("sums the usage, and ends once; streamed: %s", async (stream) => {
    model.reply(proposes("wipe"), proposes("read"));
    const { completions } = new OpenAI((await newAgent()).connection).chat;
    const body = { model: "scripted", messages: [{ role: "user", content: "Hello" }], tools: TOOLS };
    const streamed = () =>
      completions.stream({ ...body, stream_options: { include_usage: true } }).finalChatCompletion();
    expect(await (stream ? streamed() : completions.create(body))).toMatchObject({
      usage: { total_tokens: 24, prompt_tokens_details: { cached_tokens: 8 } },
      choices: [
        { finish_reason: "tool_calls", message: { role: "assistant", tool_calls: [{ function: { name: "read" } }] } },
      ],
    });
  });

  test.each([false, true])(
    "gives a client that parses the text the last attempt's alone; streamed: %s",
    async (stream) => {
      model.reply(proposes("wipe"), textReply('{"done":false}'));
      const { completions } = new OpenAI((await newAgent()).connection).chat;
      const body = { model: "scripted", messages: [], tools: TOOLS, response_format: { type: "json_object" } };
      const { choices } = await (stream ? completions.stream(body).finalChatCompletion() : completions.create(body));
      expect(choices[0].message.content).toBe('{"done":false}');
    },
  );

  test("keeps the user's words once in the session's history, and those of each attempt", async () => {
    model.reply(proposes("wipe", "Wiping."), textReply("I may not."));
    const agent = await newAgent();
    await agent.chat({ tools: TOOLS, session_id: "retried", messages: [{ role: "user", content: "Wipe it" }] });
    const { text } = await agent.get("/v1/chat/sessions/retried");
    expect(text.match(/Wipe it|Wiping\.|I may not\./g)).toEqual(["Wipe it", "Wiping.", "I may not."]);
  });
});

describe("Responses", () => {
  const reasoning = (id, more) => ({ type: "reasoning", id, summary: [], ...more });
  const sealed = (id) => reasoning(id, { encrypted_content: id });
  const script = () =>
    model.reply(outputReply(sealed("rs_1"), call("wipe")), outputReply(sealed("rs_2"), call("read")));
  const kinds = (items) => items.map(({ type, id }) => (type === "reasoning" ? id : type));

  test("keeps each call with its reasoning, for the provider and for the client", async () => {
    script();
    expect(kinds((await assembled(await newAgent())).output)).toEqual(["message", "rs_2", "function_call"]);
    expect(kinds(model.requests[1].body.input.slice(1))).toEqual(["rs_1", "function_call", "function_call_output"]);
  });

  test("streams one response, with no gap in its numbers", async () => {
    script();
    const events = eventsOf(await post(await newAgent(), { stream: true }));
    expect(events.map(({ sequence_number }) => sequence_number)).toEqual([...events.keys()]);
    expect(events.filter(({ response }) => response).map(({ type }) => type)).toEqual([
      "response.created",
      "response.completed",
    ]);
    const done = events.filter(({ type }) => type === "response.output_item.done");
    expect(done.map(({ output_index, item }) => [output_index, item])).toEqual([
      ...events.at(-1).response.output.entries(),
    ]);
  });

  test.each([false, true])("sums the usage; streamed: %s", async (stream) => {
    const usage = { prompt_tokens: 10, completion_tokens: 2, total_tokens: 12 };
    model.reply(using(usage, messageReply({ tool_calls: [toolCall("wipe")] })), using(usage, textReply("No")));
    expect(responseOf(await post(await newAgent(), { stream })).usage).toMatchObject({
      input_tokens: 20,
      output_tokens: 4,
    });
  });

  describe.each([false, true])("previous_response_id; streamed: %s", (stream) => {
    test.each([
      ["a call that left", "read", []],
      ["a call that is withheld", "wipe", ["call_3"]],
    ])("goes on from the last attempt, which has %s", async (_what, name, answered) => {
      const agent = await desk.agent("twice");
      const attempt = (tool, at) => ({
        completion: { id: `resp_${name}_${at + 1}`, output: [call(tool, undefined, { id: `call_${at + 1}` })] },
      });
      model.reply(...["wipe", "wipe", name].map(attempt), textReply("Yes"));
      const reply = await post(agent, { stream });
      const { id } = responseOf(reply);
      if (stream) expect(eventsOf(reply).flatMap(({ response }) => response?.id ?? [])).toEqual([id, id]);
      await post(agent, { previous_response_id: id, input: [] });
      const { previous_response_id, input } = model.requests.at(-1).body;
      expect([previous_response_id, input.map(({ call_id }) => call_id)]).toEqual([`resp_${name}_3`, answered]);
    });
  });

  test("does not name to the provider what it has not stored", async () => {
    model.reply(outputReply(reasoning("rs_1"), call("wipe")), textReply("No"));
    await post(await newAgent(), { store: false });
    expect(model.requests[1].body.input.slice(1).map(({ type, id }) => [type, id])).toEqual([
      ["function_call", undefined],
      ["function_call_output", undefined],
    ]);
  });
});

describe.each([false, true])("Messages, streamed: %s", (stream) => {
  const { thinking, use, text } = wire;
  async function ask(...contents) {
    model.reply(...contents.map((content) => ({ body: wire.message(content) })));
    const body = { model: "scripted", max_tokens: 100, messages: [{ role: "user", content: "Hello" }], stream };
    return (await newAgent()).post("/v1/messages", { ...body, tools: [wire.tool("wipe"), wire.tool("read")] });
  }

  test("gives only the thinking that is signed with the client's own turns, and sums the usage", async () => {
    const reply = await ask([thinking("first"), use("wipe")], [thinking("second"), text("Reading."), use("read")]);
    const { content, stop_reason, usage } = wire.messageIn(reply);
    expect(content).toEqual([
      thinking("first"),
      text(expect.stringContaining("is blocked")),
      text("Reading."),
      use("read"),
    ]);
    expect(stop_reason).toBe("tool_use");
    expect(stream ? wire.eventsIn(reply.text).at(-2).usage : usage).toEqual({ input_tokens: 2, output_tokens: 2 });
    expect(model.requests[1].body.messages.slice(1)).toMatchObject([
      { role: "assistant", content: [thinking("first"), use("wipe")] },
      { role: "user", content: [{ type: "tool_result", tool_use_id: "toolu_wipe", is_error: true }] },
    ]);
  });

  test("does not retry a call that the provider's code made", async () => {
    await ask([use("wipe", {}, { caller: { type: "code_execution_20250825", tool_id: "srvtoolu_1" } })]);
    expect(model.requests).toHaveLength(1);
  });
});
