import { EventEmitter, once } from "node:events";
import fc from "fast-check";
import { expect, test } from "vitest";
import { responseEvents, writeEvent } from "../../../src/protocols/responses/stream/events.ts";
import { CALL_MARK, messageItem, outputReply, reasoningItem, responseStreams } from "../../../src/testing/index.ts";
import { vote } from "../../approvals/desk.ts";
import { allowLongRuns, runs } from "../../support/runs.ts";
import { assembled, call, eventsOf, post, responseOf, typesOf, useResponses } from "./support.ts";

allowLongRuns();
const desk = await useResponses();
const { gateway, model } = desk;
const [allows, blocks] = [await desk.agent("allows"), await desk.agent("blocks")];
const responseWith = (...output) => ({ id: "resp_1", object: "response", status: "completed", output });
const finishedItems = (events) => events.filter(({ type }) => type.endsWith("item.done")).map(({ item }) => item);

function stream(agent, events, fields = {}, delivery = {}) {
  model.reply({ events, ...delivery });
  return post(agent, { stream: true, ...fields });
}

/** All that a client reads, less the verdicts, which show held calls to their requester. */
const withoutAdvice = (reply) => JSON.stringify(eventsOf(reply), (key, value) => (key === "tool_advice" ? 0 : value));

test("no split, order or snapshot of events lets part of a blocked call out", async () => {
  const splits = fc.option(fc.integer({ min: 40, max: 900 }), { nil: undefined });
  const property = fc.asyncProperty(responseStreams(), splits, async ({ tools, events }, splitBytes) => {
    const reply = await stream(blocks, events, { tools }, { splitBytes });
    expect(reply.status).toBe(200);
    expect(withoutAdvice(reply)).not.toContain(CALL_MARK);
  });
  await fc.assert(property, runs(150));
});

test("whatever the events, the calls that leave are those with a receipt, once each", async () => {
  const property = fc.asyncProperty(responseStreams(), async ({ tools, events, orderly }) => {
    const got = eventsOf(await stream(allows, events, { tools }));
    const { response } = got.at(-1);
    if (orderly) expect(response.status).toBe("completed");
    const idsOf = (items) => items.filter((item) => "call_id" in item).map((i) => (i.server_label ? i.id : i.call_id));
    const leaving = (response?.tool_advice.calls ?? []).filter(({ withheld }) => !withheld);
    expect(idsOf(finishedItems(got))).toEqual(leaving.map(({ tool_call_id }) => tool_call_id));
    expect(idsOf(response?.output ?? [])).toEqual(idsOf(finishedItems(got)));
  });
  await fc.assert(property, runs(100));
});

test("an orderly stream stays dense, and no reasoning is parted from the item after it", async () => {
  const orderly = responseStreams().filter((sample) => sample.orderly);
  const property = fc.asyncProperty(orderly, fc.boolean(), async ({ tools, events, output: given }, allowed) => {
    const got = eventsOf(await stream(allowed ? allows : blocks, events, { tools }));
    const { output } = got.at(-1).response;
    const added = got.filter(({ type }) => type.endsWith("item.added"));
    expect(added.map(({ output_index }) => output_index)).toEqual([...output.keys()]);
    expect(got.map(({ sequence_number }) => sequence_number)).toEqual([...got.keys()]);
    expect(finishedItems(got)).toEqual(output);
    const after = (items, { id }) => items[items.findIndex((item) => item.id === id) + 1]?.id;
    for (const item of output) if (item.type === "reasoning") expect(after(output, item)).toBe(after(given, item));
  });
  await fc.assert(property, runs(50));
});

test("text reaches the reader while a call before it is still being written", async () => {
  const events = responseEvents(responseWith(reasoningItem(), call("read"), messageItem("Early words")));
  const reader = new EventEmitter();
  const seen = once(reader, "text");
  model.reply({
    body: (async function* () {
      yield* events.slice(0, -1).map(writeEvent);
      await seen;
      yield writeEvent(events.at(-1));
    })(),
  });
  const body = { model: "scripted", input: "Hello", stream: true, tools: [{ type: "function", name: "read" }] };
  let text = "";
  for await (const piece of (await allows.fetch("POST", "/v1/responses", body)).body) {
    text += Buffer.from(piece).toString();
    if (text.includes("Early words")) reader.emit("text");
  }
  expect(typesOf({ text })).toEqual(["message", "reasoning", "function_call"]);
});

test.each([
  ["the last snapshot", (events) => [events[0], events.at(-1)]],
  ["output_item.done", (events) => [events[0], events.at(-2), { ...events.at(-1), response: responseWith() }]],
])("a call that is only in %s is judged, and then streamed whole", async (_where, only) => {
  const item = call("read");
  const got = eventsOf(await stream(allows, only(responseEvents(responseWith(item)))));
  expect(finishedItems(got)).toEqual([item]);
  expect(got.at(-1).response).toMatchObject({ output: [item], tool_advice: { calls: [{ verdict: "ACT" }] } });
});

test("a call that never finishes is not ACT", async () => {
  const events = responseEvents(responseWith(call("read")));
  const reply = await stream(allows, [...events.slice(0, -2), { ...events.at(-1), response: responseWith() }]);
  expect(responseOf(reply).tool_advice.calls[0].reasons).toMatchObject([{ code: "completion_incomplete" }]);
});

test("a stream that breaks off gives neither its call nor the reasoning for it", async () => {
  const events = responseEvents(responseWith(reasoningItem(), call("read")));
  const got = eventsOf(await stream(allows, events.slice(0, -1)));
  expect(got.map(({ type }) => type)).toEqual(["response.created", "response.failed", "error"]);
});

test("a failed response keeps the provider's words, and the code by which Codex knows to compact", async () => {
  const error = { code: "context_length_exceeded", message: "Too long." };
  const events = [{ type: "response.failed", response: { ...responseWith(call("read")), status: "failed", error } }];
  for (const agent of [allows, gateway.agent]) {
    const [{ response }] = eventsOf(await stream(agent, events));
    expect(response).toMatchObject({ output: [], error: { ...error, message: expect.stringContaining("Too long.") } });
  }
});

test("a provider that ignores stream is judged all the same", async () => {
  const [said, pay] = [messageItem("Paying."), call("pay")];
  model.reply({ body: responseWith(said, reasoningItem(), pay) });
  const got = eventsOf(await post(blocks, { stream: true }));
  expect(finishedItems(got)).toEqual([said, expect.objectContaining({ type: "message" })]);
});

test("a provider that ignores stream may still run the hosted tools that the profile lists", async () => {
  const search = {
    type: "web_search_call",
    id: "ws_1",
    status: "completed",
    action: { type: "search", query: "news" },
  };
  const output = [search, messageItem("Here is the news.")];
  model.reply({ body: responseWith(...output) });
  expect(finishedItems(eventsOf(await post(allows, { stream: true })))).toEqual(output);
});

test("openai's stream helper assembles a reply with its call withheld", async () => {
  model.reply(outputReply(reasoningItem(), call("pay"), messageItem("Done.")));
  expect((await assembled(blocks)).output_text).toMatch(/^Done\.\n\nThe gateway withheld a tool call/);
});

test("openai's stream helper assembles a call that was approved while the stream waited", async () => {
  const [agent, items] = [await desk.agent("waits"), [reasoningItem(), call("pay")]];
  model.reply(outputReply(...items));
  const response = assembled(agent);
  await vote(await desk.approver(), (await desk.pending(agent))[0]);
  expect((await response).output).toMatchObject(items);
});
