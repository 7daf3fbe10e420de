import { Readable } from "node:stream";
import fc from "fast-check";
import { expect, test } from "vitest";
import { CountersignError } from "../../src/base/errors.ts";
import { proposalsOf } from "../../src/protocols/chat/reply.ts";
import { deltaChunk } from "../../src/testing/script.ts";
import { allowLongRuns, runs } from "../support/runs.ts";
import { contentIn, eventsIn, relayed, startLayer } from "../upstream/layer.ts";
import { anyText, damaged, madeOf } from "./texts.ts";

allowLongRuns();

const { source, signal, body } = await (await startLayer()).open("Hello");
await body.dump();

function relay(events, governed = true, size = 1_000_000) {
  const texts = events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`);
  const bytes = Buffer.from(`${texts.join("")}data: [DONE]\n\n`);
  const packets = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
    bytes.subarray(at * size, (at + 1) * size),
  );
  return relayed({ source, signal, body: Readable.from(packets) }, { governed });
}

const pieces = fc.array(fc.oneof(madeOf("ab "), anyText), { minLength: 1, maxLength: 5 });
const choice = fc.record({ text: pieces, calls: fc.array(pieces, { maxLength: 3 }) });

test("interleaved choices and calls assemble to what was cut up, and no call is relayed", async () => {
  const assembles = async (choices, picks, size) => {
    const lanes = choices.flatMap(({ text, calls }, at) => [
      text.map((content) => deltaChunk({ content }, null, at)),
      ...calls.map((parts, index) =>
        ["{", ...parts].map((part, nth) => {
          const opening = nth === 0 && { id: `call-${index}`, type: "function" };
          const fragment = {
            index,
            ...opening,
            function: { name: opening ? `f${index}` : undefined, arguments: part },
          };
          return deltaChunk({ tool_calls: [fragment] }, null, at);
        }),
      ),
    ]);
    const events = picks.flatMap((pick) => lanes[pick % lanes.length].splice(0, 1));
    const endings = choices.map((_, at) => deltaChunk({}, "stop", at));
    const { answer, live } = await relay([...events, ...lanes.flat(), ...endings], true, size);

    const assembled = proposalsOf(answer).map(({ message, calls }, at) => ({
      texts: [message.content, contentIn(live, at)],
      calls: Object.fromEntries(calls.map((call) => [call.name, call.arguments])),
    }));
    expect(assembled).toEqual(
      choices.map(({ text, calls }) => ({
        texts: [text.join(""), text.join("")],
        calls: Object.fromEntries(calls.map((parts, index) => [`f${index}`, `{${parts.join("")}`])),
      })),
    );
    expect(live).not.toContain("tool_calls");
  };
  const choices = fc.array(choice, { minLength: 1, maxLength: 2 });
  const picks = fc.array(fc.nat(), { maxLength: 30, size: "max" });
  await fc.assert(fc.asyncProperty(choices, picks, fc.integer({ min: 1, max: 400 }), assembles), runs(200));
});

const junk = fc.constantFrom(null, "", " ", 0, -1, true, "x", [], {}, [null], [[]], { type: "text", text: "t" });
const shaky = (arbitrary) => fc.oneof({ arbitrary, weight: 8 }, { arbitrary: junk, weight: 1 });
const some = (fields) => {
  const entries = Object.entries(fields).map(([key, value]) => [key, shaky(value)]);
  return shaky(fc.record(Object.fromEntries(entries), { requiredKeys: [] }));
};
const list = (item) => fc.array(item, { minLength: 1, maxLength: 2 });
const called = some({ name: fc.constant("SECRET"), arguments: fc.constantFrom("SECRET", { SECRET: 1 }) });
const delta = some({
  role: fc.constant("assistant"),
  content: fc.oneof(madeOf("ab", 3), list(some({ type: fc.constant("text"), text: madeOf("ab", 3) }))),
  tool_calls: list(some({ index: fc.nat(1), id: fc.constantFrom("a", "b"), function: called })),
  function_call: called,
});
const reason = fc.constantFrom(null, null, "stop", "length");
const chunk = fc.record({ choices: shaky(list(some({ index: fc.nat(1), delta, finish_reason: reason }))) });

/** Each stream either fails as the upstream's fault, or is relayed with no call in it. */
async function keepsCalls(events) {
  const ending = await relay(events).catch((error) => error);
  if (ending instanceof Error) {
    if (!(ending instanceof CountersignError)) throw ending;
    expect(ending.status).toBe(502);
    return;
  }
  const deltas = eventsIn(ending.live + ending.tail({}))
    .flatMap((event) => event.choices ?? [])
    .map((each) => each.delta);
  expect(JSON.stringify(deltas.map((each) => [each?.tool_calls, each?.function_call]))).not.toContain("SECRET");
}

test("chunks of any shape let no unjudged call through", async () => {
  await fc.assert(fc.asyncProperty(fc.array(chunk, { minLength: 1, maxLength: 4 }), keepsCalls), runs(1000));
});

test("an ungoverned stream of any shape is relayed, or fails as the upstream's fault", async () => {
  const survives = async (events) => {
    const ending = await relay(events, false).then(
      ({ tail }) => tail({}),
      (error) => error,
    );
    if (typeof ending === "string") expect(ending).toMatch(/data: \[DONE\]\n\n$/);
    else expect(ending.status, ending.stack).toBe(502);
  };
  await fc.assert(fc.asyncProperty(fc.array(chunk, { minLength: 1, maxLength: 4 }), survives), runs(500));
});

test("a chunk that looks like the text before it lets no unjudged call through", async () => {
  const text = JSON.stringify(deltaChunk({ content: "Hello" }));
  const call = '"tool_calls":[{"index":0,"function":{"name":"SECRET"}}]';
  const pieces = ['"', "\\", '\\"', "\\\\", `",${call},"x":"`, `\\\\",${call},"content":"`, `${call},`];
  const events = damaged(fc.constant(text), pieces).map((other) => [text, text, other]);
  await fc.assert(fc.asyncProperty(events, keepsCalls), runs(500));
});
