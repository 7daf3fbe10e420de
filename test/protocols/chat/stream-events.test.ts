import { describe, expect, test } from "vitest";
import { replayAsStream } from "../../../src/protocols/chat/stream/chunk.ts";
import { ChatStreamGate } from "../../../src/protocols/chat/stream/gate.ts";
import { deltaChunk } from "../../../src/testing/script.ts";
import { readPayload } from "../../../src/upstream/reply.ts";

const CALL = { id: "a", type: "function", function: { name: "restart", arguments: "{}" } };
const [HELLO, STOP] = [deltaChunk({ content: "Hello" }), deltaChunk({}, "stop")];
const CALLING = deltaChunk({ tool_calls: [{ ...CALL, index: 0 }] });
const DONE = "data: [DONE]\n\n";
const eventOf = (chunk) => `data: ${JSON.stringify(chunk)}\n\n`;

/** An event is a chunk, or its data as text. */
function run(events, { governed = true } = {}) {
  const read = (data) => readPayload(data, { limits: { json_depth: 64 }, redact: (text) => text });
  const gate = new ChatStreamGate({ governed, read });
  const sent = events.map((event) => gate.pass({ data: typeof event === "string" ? event : JSON.stringify(event) }));
  return { gate, live: sent.join("") + gate.flush() };
}

describe("an event of a stream", () => {
  test("is dropped if it is a ping, is blank or is the end", () => {
    const { gate, live } = run(["", " \n"]);
    expect([live, gate.pass({ event: "ping", data: "not JSON" }), gate.done]).toEqual(["", "", false]);
    expect([gate.pass({ data: " [DONE] " }), gate.done]).toEqual(["", true]);
  });

  test("leaves as it was written, if that is on one line", () => {
    const spaced = JSON.stringify(HELLO).replace(":", ": ");
    expect(run([spaced]).live).toBe(`data: ${spaced}\n\n`);
    expect(run([JSON.stringify(HELLO, null, 1)]).live).toBe(eventOf(HELLO));
  });

  test("is refused for a call out of place, but only if the stream is governed", () => {
    const hidden = deltaChunk({ content: "Hello", toolCalls: [CALL] });
    expect(() => run([hidden])).toThrow("cannot be told for certain");
    expect(run([hidden], { governed: false }).live).toBe(eventOf(hidden));
  });

  test.each([
    ["a call", CALLING],
    ["a legacy call", deltaChunk({ function_call: CALL.function })],
    ["a call in one choice of two", { ...HELLO, choices: [{ ...HELLO.choices[0], index: 1 }, ...CALLING.choices] }],
  ])("with %s reaches the reader only if the stream is not governed", (_what, chunk) => {
    const [governed, open] = [true, false].map((governed) => run([chunk, HELLO], { governed }));
    expect([governed.gate.relaysCalls, governed.live.includes("restart")]).toEqual([false, false]);
    expect([open.gate.relaysCalls, open.live.includes("restart")]).toEqual([true, true]);
  });

  test("with words is remembered", () => {
    expect(run([CALLING]).gate.hasText).toBe(false);
    expect(run([HELLO, STOP], { governed: false }).gate).toMatchObject({ hasText: true, relaysCalls: false });
  });
});

describe("a stream", () => {
  test.each([[[HELLO, STOP]], [[HELLO, "[DONE]"]]])("is whole once it has finished or ended (%#)", (events) => {
    const { gate } = run(events);
    expect(gate.end()).toMatchObject({ value: { choices: [{ message: { content: "Hello" } }] }, verbatim: false });
    expect(gate.owes).toBe(false);
  });

  test.each([
    ["with no completion", ["[DONE]"]],
    ["before the completion did", [CALLING]],
  ])("has no reply if it ends %s", (why, events) => {
    expect(() => run(events).gate.end()).toThrow(why);
  });

  test("ends with the calls that it is given, and no others", () => {
    const { gate } = run([CALLING, STOP]);
    const [judged, unjudged] = [gate.tail({}, gate.end().value), gate.tail({})];
    expect([judged.includes("restart"), unjudged.includes("restart")]).toEqual([true, false]);
    expect([judged.endsWith(DONE), unjudged.endsWith(DONE)]).toEqual([true, true]);
  });
});

describe("a whole completion as a stream", () => {
  const replayed = (...choices) => replayAsStream({ id: "c", object: "chat.completion", choices });
  const streamOf = (...choices) => eventOf({ id: "c", object: "chat.completion.chunk", choices }) + DONE;

  test("is one chunk, whose calls are numbered", () => {
    const message = { content: "Hello", tool_calls: [CALL] };
    expect(replayed({ index: 3, message }, { index: 1 })).toBe(
      streamOf({ index: 3, delta: { ...message, tool_calls: [{ ...CALL, index: 0 }] } }, { index: 1, delta: {} }),
    );
  });

  test("numbers anew the choices that a client would join", () => {
    expect(replayed({ index: 4 }, { index: 4 })).toBe(streamOf({ index: 0, delta: {} }, { index: 1, delta: {} }));
  });
});
