import { once } from "node:events";
import { Readable } from "node:stream";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { callsReply, deltaChunk, textReply, toolCall } from "../../src/testing/script.ts";
import { relay } from "../../src/upstream/relay.ts";
import { runs } from "../support/runs.ts";
import { contentIn, eventsIn, relayed, startLayer } from "./layer.ts";

const { model, open, stream } = await startLayer();
const text = (content, index = 0) => deltaChunk({ content }, null, index);
const fragment = (call) => deltaChunk({ tool_calls: [call] });
const part = (index, id, name, args) => ({ index, id, function: { name, arguments: args } });
const STOP = deltaChunk({}, "stop");
const extras = { grounding: { mode: "off" } };

describe("call fragments assemble", () => {
  test("with reasoning, signatures and usage, and a cut-off outranks a later stop", async () => {
    const detail = (more) => deltaChunk({ reasoning_details: [{ type: "reasoning.text", index: 0, ...more }] });
    const events = [
      ...["check", " the", " logs"].map((reasoning_content) => deltaChunk({ reasoning_content })),
      ...[{ text: "a" }, { text: "b", signature: "s" }].map(detail),
      fragment({ ...part(0, "a", "f", "{}"), extra_content: { google: { thought_signature: "c2ln" } } }),
      deltaChunk({}, "length"),
      { ...STOP, usage: { completion_tokens: 12 } },
    ];
    const { answer, choice } = await stream({ events });
    expect(answer.value.usage).toEqual({ completion_tokens: 12 });
    expect(choice).toMatchObject({
      finish_reason: "length",
      message: {
        reasoning_content: "check the logs",
        reasoning_details: [{ text: "ab", signature: "s" }],
        tool_calls: [{ extra_content: { google: { thought_signature: "c2ln" } } }],
      },
    });
  });
});

describe("a governed stream", () => {
  const mixed = { content: " now", tool_calls: [part(0, "a", "restart", "{}")] };
  const choices = [{ index: 0, delta: mixed, finish_reason: "tool_calls", logprobs: { content: ["restart"] } }];
  const events = [text("Doing it"), { ...STOP, choices }, { choices: [], usage: { total_tokens: 9 } }, "[DONE]"];

  test("writes its text, and nothing of a call that shares a chunk with it", async () => {
    const { live, tail } = await stream({ events });
    expect(contentIn(live)).toBe("Doing it now");
    expect(live).not.toMatch(/restart|tool_calls/);
    expect(tail(extras)).not.toContain("restart");
  });

  test("ends with the judged calls, then the finish with the extras, usage and DONE", async () => {
    const { answer, tail } = await stream({ events });
    expect(eventsIn(tail(extras, answer.value))).toMatchObject([
      { choices: [{ delta: { role: "assistant", tool_calls: mixed.tool_calls }, finish_reason: null }] },
      { choices: [{ finish_reason: "tool_calls" }], ...extras },
      { usage: { total_tokens: 9 } },
      "[DONE]",
    ]);
  });

  test("can wait for real text, and then ends with a notice in place of its calls", async () => {
    const events = [
      deltaChunk({ role: "assistant", reasoning: "hm" }),
      text("\n"),
      fragment(mixed.tool_calls[0]),
      STOP,
    ];
    const { live, tail } = await stream({ events }, { deferUntilText: true });
    const rest = tail(extras, { choices: [{ message: { content: "Held." }, finish_reason: "stop" }] });
    expect(live).toBe("");
    expect(eventsIn(rest)[0]).toEqual(events[0]);
    expect(contentIn(rest)).toBe("\nHeld.");
    expect(rest).not.toContain("restart");
    expect(contentIn((await stream(textReply(" Hi you"), { deferUntilText: true })).live)).toBe(" Hi you");
  });

  test.each([
    '{"choices":[{"delta":{},"message":{"tool_calls":[{"function":{"name":"restart"}}]}}]}',
    '{"choices":[{"delta":{"tool_calls":[{"function":{"name":"restart"}}]},"delta":{}}]}',
    '{"choices":[{"delta":{"__proto__":{"tool_calls":[{"function":{"name":"restart"}}]}}}]}',
    '{"choices":{"0":{"delta":{"tool_calls":[{"function":{"name":"restart"}}]}}}}',
  ])("fails on a call out of place: %s", async (chunk) => {
    await expect(stream({ events: [chunk, STOP] })).rejects.toThrow("cannot be told for certain");
  });

  test("finds a call in a chunk that begins and ends as the text before it did", async () => {
    const shaped = (middle) => `{"choices":[{"index":0,"delta":{"content":"${middle}"}}]}`;
    const hidden = 'b","tool_calls":[{"function":{"name":"restart"}}],"role":"assistant';
    const { live, choice } = await stream({ events: [shaped("a"), shaped(hidden), STOP] });
    expect(live).not.toContain("restart");
    expect(choice.message).toMatchObject({ content: "ab", tool_calls: [{ function: { name: "restart" } }] });
  });

  test("may come from a provider that ignores stream", async () => {
    const call = toolCall("restart");
    const { live, choice } = await stream({ body: callsReply(call).completion });
    expect(live).not.toContain("restart");
    expect(choice).toMatchObject({ message: { tool_calls: [call] }, finish_reason: "tool_calls" });
  });

  test("keeps apart the choices of such a provider, though they share an index", async () => {
    const choices = ["a", "b"].flatMap((content) => textReply(content).completion.choices);
    const { live, tail, answer } = await stream({ body: { choices } });
    const sent = live + tail(extras, answer.value);
    expect([contentIn(sent, 0), contentIn(sent, 1)]).toEqual(["a", "b"]);
  });
});

describe("an ungoverned stream", () => {
  test("keeps the order of choices that finish at different times", async () => {
    const events = [text("a"), deltaChunk({ content: "b" }, "stop"), text("x", 1), deltaChunk({}, "stop", 1), "[DONE]"];
    const { live, tail } = await stream({ events }, { governed: false });
    expect(eventsIn(live)).toEqual(events.slice(0, 3));
    expect(eventsIn(tail(extras))).toEqual([{ ...events[3], ...extras }, "[DONE]"]);
  });

  test("does not keep the words of a finish chunk while the provider dawdles", async () => {
    const reader = new EventTarget();
    async function* body() {
      yield `data: ${JSON.stringify(deltaChunk({ content: "all" }, "stop"))}\n\n`;
      await once(reader, "read");
    }
    const write = () => void reader.dispatchEvent(new Event("read"));
    const { tail } = await relay(await open({ body: body() }), { governed: false, write });
    expect(eventsIn(tail(extras))).toMatchObject([extras, "[DONE]"]);
  });

  test("loses the fields that would pass for the gateway's", async () => {
    const { live } = await stream({ events: [{ ...text("a"), memory_context: {} }, STOP] }, { governed: false });
    expect(eventsIn(live)).toEqual([text("a")]);
  });

  test("ends at DONE although the provider keeps the connection open", async () => {
    const { choice } = await stream({ events: [text("a"), "[DONE]", text("b")], end: "hang" }, { governed: false });
    expect(choice).toMatchObject({ message: { content: "a" }, finish_reason: null });
    expect(await model.requests.at(-1).finished).toBe(false);
  });
});

test("a cancellation ends a relay that is waiting for its reader", async () => {
  const cancel = new AbortController();
  const reason = new Error("gone");
  const source = await open({ events: [text("a")], end: "hang" }, cancel.signal);
  const write = () => new Promise(() => setImmediate(() => cancel.abort(reason)));
  await expect(relay(source, { governed: false, write })).rejects.toBe(reason);
});

test("the result is the same for any text, line ending and split", async () => {
  const { source, body, signal } = await open(textReply("unused"));
  await body.dump();
  const from = (pieces) => ({ source, signal, body: Readable.from(pieces) });
  const words = fc.array(fc.oneof(fc.string(), fc.string({ unit: "binary" }), fc.constant("content")), {
    minLength: 1,
  });
  const cuts = fc.array(fc.integer({ min: 1, max: 200 }), { minLength: 1 });
  const ending = fc.constantFrom("\n", "\r\n", "\r");

  await fc.assert(
    fc.asyncProperty(words, cuts, ending, fc.boolean(), fc.boolean(), async (said, sizes, eol, governed, padded) => {
      const chunks = said.map((word, at) => ({ ...text(word), ...(padded && { obfuscation: "x".repeat(at) }) }));
      const lines = [...chunks, STOP].map((chunk) => `data:${JSON.stringify(chunk)}${eol}${eol}: wait${eol}`);
      const bytes = Buffer.from(`\ufeff${lines.join("")}data: [DONE]`);
      const pieces = [];
      for (let at = 0; at < bytes.length; at += pieces.at(-1).length) {
        pieces.push(bytes.subarray(at, at + sizes[pieces.length % sizes.length]));
      }
      const whole = await relayed(from([bytes]), { governed });
      const split = await relayed(from(pieces), { governed });
      expect(eventsIn(split.live)).toEqual(chunks);
      expect(split.choice.message.content).toBe(said.join(""));
      expect(split.live + split.tail(extras)).toBe(whole.live + whole.tail(extras));
    }),
    runs(100),
  );
});
