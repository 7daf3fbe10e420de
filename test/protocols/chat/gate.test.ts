import { describe, expect, test } from "vitest";
import { proposalsOf } from "../../../src/protocols/chat/reply.ts";
import { Assembly } from "../../../src/protocols/chat/stream/assembly.ts";
import { chunkOf, hasText } from "../../../src/protocols/chat/stream/chunk.ts";
import { GovernedFilter } from "../../../src/protocols/chat/stream/governed.ts";
import { deltaChunk } from "../../../src/testing/script.ts";

const _ = undefined;
const part = (index, id, name, args) => ({ index, id, function: { name, arguments: args } });
const fragment = (call) => deltaChunk({ tool_calls: [call] });
const beside = (chunk, fields) => ({ ...chunk, choices: [{ ...chunk.choices[0], ...fields }] });
const STOP = deltaChunk({}, "stop");
const CALL = part(0, "a", "restart", "{}");
const parsed = (text) =>
  text
    .split("\n\n")
    .slice(0, -1)
    .map((event) => JSON.parse(event.slice("data: ".length)));
const choicesIn = (chunks) => chunks.flatMap(({ choices }) => choices);

/** Runs chunks through a governed gate, as the relay does. */
function gated(...chunks) {
  const assembly = new Assembly();
  const gate = new GovernedFilter(assembly);
  const passed = chunks.map((chunk) => {
    const text = JSON.stringify(chunk);
    assembly.add(JSON.parse(text), text);
    return gate.pass(chunkOf(JSON.parse(text), text));
  });
  const completion = assembly.completion();
  return {
    assembly,
    completion,
    owes: gate.owes,
    live: parsed(passed.join("") + gate.flush()),
    tail: (judged, extras = {}) => parsed(gate.tail(extras, judged)),
    calls: () => proposalsOf({ value: completion, document: { duplicates: [] }, notes: assembly.notes })[0].calls,
  };
}

describe("call fragments assemble", () => {
  const [A, B, C] = ['{"a":1}', '{"a":2}', '{"b":1}'];
  const whole = (args) => part(0, "", "f", args);
  const more = (args) => part(0, _, _, args);
  test.each([
    ["interleaved", [part(0, "a", "f", "{"), part(1, "b", "g", "["), more("}"), part(1, _, _, "]")], ["f{}", "g[]"]],
    ["with one index for all", [part(0, "a", "f", "{}"), part(0, "b", "f", "{"), more("}")], ["f{}", "f{}"]],
    ["with no index", [part(_, "a", "f", "{"), part(_, "b", "g", "[]"), part(_, "a", _, "}")], ["f{}", "g[]"]],
    ["with no index or id", [part(_, "", "f", "{}"), part(_, "", "f", "["), part(_, _, _, "]")], ["f{}", "f[]"]],
    ["with one id for all", [part(0, "a", "f", "{}"), part(1, "a", "f", "["), part(1, "a", _, "]")], ["f{}", "f[]"]],
    ["by id at one index", [part(0, "a", "f", "{"), part(0, "b", "g", "[]"), part(0, "a", _, "}")], ["f{}", "g[]"]],
    ["with id and name repeated", [part(0, "a", "f", "{"), part(0, "a", "f", "}")], ["f{}"]],
    ["with both repeated and no index", [part(_, "a", "f", "{"), part(_, "a", "f", "}")], ["f{}"]],
    ["with the name alone repeated", [whole('{"a":'), whole('{"b":1}'), whole("}")], ['f{"a":{"b":1}}']],
    ["with a new id on each", [part(0, "a", "f", "{"), part(0, "b", "", "}")], ["f{}"]],
    ["with nulls", [part(3, "a", "f", null), part(3, null, null, "{}")], ["f{}"]],
    ["with the name in pieces", [part(0, "a", "get_", ""), part(0, _, "logs", "{}")], ["get_logs{}"]],
    ["with the name after the id", [{ index: 0, id: "a" }, part(0, "b", "f", "{}")], ["f{}"]],
    ["with another name at one index", [part(0, "a", "f", A), part(0, _, "g", A)], [`f${A}`, `g${A}`]],
    ["with an object for arguments", [part(0, "a", "f", { n: 1 })], ['f{"n":1}']],
    ["without splitting joined objects", [whole(A), more(B)], [`f${A}${B}`]],
    ["after a placeholder", [whole(" { } "), more(' {"a"'), more(":1}")], [`f ${A}`]],
    ["after null", [part(0, "a", "f", "null"), part(0, "a", "f", A)], [`f${A}`]],
    ["before a placeholder", [whole(A), more("{}")], [`f${A}`]],
    [
      "with an empty object inside",
      [whole('{"a":'), more("{}"), more(',"b":'), more("null"), more("}")],
      ['f{"a":{},"b":null}'],
    ],
    ["without dropping what only looks like a placeholder", [whole("{}"), more(`x${A}`), more(A)], [`f{}x${A}${A}`]],
    ["with no ids at one index", [whole(A), whole(B), whole({ b: 1 })], [`f${A}`, `f${B}`, `f${C}`]],
    [
      "that differ in one member",
      [whole('{"a":1,"b":1}'), whole('{"a":1,"b":2}')],
      ['f{"a":1,"b":1}', 'f{"a":1,"b":2}'],
    ],
    ["with no ids, in pieces", [whole(""), more(A), whole(""), more('{"a"'), more(":2}")], [`f${A}`, `f${B}`]],
    ["with the name again at the end", [whole(A), whole(""), whole(null)], [`f${A}`]],
    ["without making a second call of a repeat", [whole(A), whole(A)], [`f${A}${A}`]],
    ["nor of a later repeat", [whole(A), whole(B), whole(A), whole(A)], [`f${A}`, `f${B}${A}${A}`]],
    ["nor of arguments that grew", [whole(A), whole('{"a":1,"b":1}')], [`f${A}{"a":1,"b":1}`]],
    ["nor of what may be a placeholder", [whole("{}"), whole(A)], [`f{}${A}`]],
    ["nor of one that follows", [whole(A), whole("{}")], [`f${A}{}`]],
    ["nor of cut arguments", [whole(A), whole('{"a"')], [`f${A}{"a"`]],
    ["nor under one id", [part(0, "a", "f", A), part(0, "a", "f", B)], [`f${A}${B}`]],
    ["nor after a list", [whole("[1]"), whole(B)], [`f[1]${B}`]],
  ])("%s", (_name, parts, expected) => {
    const { calls, live } = gated(...parts.map(fragment), STOP);
    expect(calls().map((call) => call.name + call.arguments)).toEqual(expected);
    expect(live).toEqual([]);
  });

  test("with the first id, no index, and a note only where something was dropped", () => {
    const parts = [part(0, "a", "f", "{}"), part(0, "b", _, A), part(1, "c", "g", A)];
    const calls = gated(...parts.map((call) => fragment({ ...call, type: "function" }))).calls();
    expect(calls.map(({ notes }) => notes)).toEqual([["a placeholder for the arguments was dropped"], []]);
    expect(calls[0].native).toEqual({ id: "a", type: "function", function: { name: "f", arguments: A } });
  });

  test("for a legacy call and a custom call, but not for a blank one", () => {
    const { calls } = gated(
      deltaChunk({ function_call: { name: "old", arguments: '{"a":' } }),
      fragment({ index: 0, id: "c", type: "custom", custom: { name: "shell", input: "da" } }),
      deltaChunk({ function_call: { arguments: " " } }),
      deltaChunk({ function_call: { arguments: "1}" }, tool_calls: [null, { index: 0, custom: { input: "te" } }] }),
    );
    expect(calls()).toMatchObject([
      { kind: "custom", name: "shell", arguments: '{"input":"date"}' },
      { kind: "legacy", name: "old", arguments: '{"a": 1}' },
    ]);
    const blank = gated(deltaChunk({ function_call: { name: "" }, tool_calls: [] }));
    expect(blank.completion.choices[0].message).toEqual({ role: "assistant", content: null });
  });

  test("keeping repeated keys and long numbers in an object", () => {
    const written = '{"a":1,"a":9007199254740993}';
    const given = `{"name":"f","arguments":${written}}`;
    const text = `{"choices":[null,{"delta":{"tool_calls":[{"function":${given}}],"function_call":${given}}}]}`;
    const assembly = new Assembly();
    assembly.add(JSON.parse(text), text);
    const [{ message }] = assembly.completion().choices;
    expect([message.tool_calls[0].function.arguments, message.function_call.arguments]).toEqual([written, written]);
  });
});

describe("an assembled completion", () => {
  test.each([
    [["", "tool_calls", null, "stop"], "tool_calls"],
    [["stop", "max_tokens", "stop"], "max_tokens"],
    [["", null], ""],
  ])("with the finish reasons %j ends with %j", (reasons, expected) => {
    const { completion } = gated(...reasons.map((reason) => deltaChunk({}, reason)));
    expect(completion.choices[0].finish_reason).toBe(expected);
  });

  test("has its choices in order, and is finished when they all are", () => {
    const { assembly, completion } = gated(deltaChunk({ content: "b" }, "stop", 1), deltaChunk(null));
    expect(completion).toMatchObject({ object: "chat.completion", choices: [{ index: 0 }, { index: 1 }] });
    expect([assembly.allFinished, assembly.hasChoices, new Assembly().hasChoices]).toEqual([false, true, false]);
    assembly.add(deltaChunk({ content: "c" }, null, 1), "");
    expect([assembly.contentOf(1), assembly.contentOf(2)]).toEqual(["bc", undefined]);
  });
});

describe("a governed gate", () => {
  const OPENING = deltaChunk({ role: "assistant", content: "Doing it" });
  const USAGE = { choices: [], usage: { total_tokens: 9 } };

  test("passes text, and nothing of a call or a finish that shares a chunk with it", () => {
    const calling = deltaChunk({ role: "assistant", content: " now", tool_calls: [CALL], refusal: null });
    const finishing = deltaChunk({ content: ".", function_call: CALL.function }, "tool_calls");
    const { live, owes } = gated(OPENING, beside(calling, { seed: 1 }), beside(finishing, { stop_reason: 2 }));
    expect(live).toEqual([
      OPENING,
      beside(deltaChunk({ content: " now", refusal: null }), { seed: 1 }),
      deltaChunk({ content: "." }),
    ]);
    expect(owes).toBe(false);
  });

  test("ends with the judged calls, then the finish with its own fields and the extras, then usage", () => {
    const finish = { ...beside(deltaChunk({}, "tool_calls"), { stop_reason: 2 }), provider: "p" };
    const { tail, completion } = gated(
      OPENING,
      fragment(CALL),
      deltaChunk({ function_call: CALL.function }),
      finish,
      USAGE,
    );
    expect(tail(completion, { grounding: 1 })).toEqual([
      deltaChunk({ tool_calls: [CALL], function_call: CALL.function }),
      { ...finish, grounding: 1 },
      USAGE,
    ]);
  });

  test("lets no call out unless it is given a judged completion", () => {
    expect(gated(OPENING, fragment(CALL)).tail()).toEqual([deltaChunk({})]);
  });

  test.each([
    ["Paid.", "Paid.\n\nHeld.", "\n\nHeld."],
    ["\n", "Held.", "Held."],
    [[{ type: "text", text: "Paid." }], [{ text: "Pai" }, { text: "d." }, { text: " Held." }], " Held."],
  ])("after %j sends what the judged content adds", (sent, content, added) => {
    const { tail } = gated(deltaChunk({ content: sent }), fragment(CALL), deltaChunk({}, "tool_calls"));
    expect(tail({ choices: [{ message: { content }, finish_reason: "stop" }] })).toEqual([
      deltaChunk({ role: "assistant", content: added }),
      STOP,
    ]);
  });

  test("gives each choice its role once, and the extras to the last", () => {
    const calling = deltaChunk({ role: "assistant", tool_calls: [CALL] }, null, 1);
    const { live, tail } = gated(fragment(CALL), calling, calling, STOP, deltaChunk({}, "stop", 1));
    expect(live).toEqual([deltaChunk({ role: "assistant" }, null, 1)]);
    expect(tail(undefined, { grounding: 1 })).toEqual([
      deltaChunk({ role: "assistant" }),
      STOP,
      { ...deltaChunk({}, "stop", 1), grounding: 1 },
    ]);
  });

  test("keeps back only what is silent and comes after every choice has finished", () => {
    const [late, silent] = [deltaChunk({ content: "late" }), deltaChunk({ role: "assistant", content: "" })];
    const second = deltaChunk({ content: "b" }, null, 1);
    const { live, tail } = gated(USAGE, second, STOP, USAGE, deltaChunk({}, "stop", 1), late, silent);
    expect([live, tail().at(-1)]).toEqual([[USAGE, second, USAGE, late], silent]);
  });

  test.each([
    [{ content: "a" }, true],
    [{ refusal: "no" }, true],
    [{ content: [null, { text: "a" }] }, true],
    [{ content: [{ text: " " }], reasoning: "hm" }, false],
  ])("takes %j for words to the reader: %s", (delta, expected) => {
    expect(hasText(chunkOf({ choices: [{}, { delta }] }, ""))).toBe(expected);
  });
});

describe("tokens in a governed stream", () => {
  const logprobs = (...tokens) => ({ logprobs: { content: tokens.map((token) => ({ token })), refusal: null } });
  const saying = (content, fields) => beside(deltaChunk({ content }), fields);

  test.each([
    saying("Hi you", { ...logprobs("Hi", " you"), text: "Hi you" }),
    saying("é", { token_ids: [1, 2] }),
    saying("", logprobs()),
    deltaChunk({ content: "Hi", token_id: 7 }),
    ...["refusal", "reasoning", "reasoning_content"].map((field) =>
      beside(deltaChunk({ [field]: "hm" }), logprobs("hm")),
    ),
  ])("pass beside the text that they spell: %j", (chunk) => {
    expect(gated(chunk, fragment(CALL)).live).toEqual([chunk]);
  });

  test.each(
    Object.entries({
      "with no text": [saying("", { token_ids: ["SPELT"] }), deltaChunk({ token_id: "SPELT" }), fragment(CALL)],
      "past the text": [saying("Hi", logprobs("Hi", "SPELT")), fragment(CALL)],
      "as a list of texts": [saying("Hi", { logprobs: { tokens: ["SPELT"] } }), fragment(CALL)],
      "as one text": [saying("Hi", { logprobs: "SPELT" }), fragment(CALL)],
      "as raw text": [saying("Hi", { text: "HiSPELT" }), fragment(CALL)],
      "as more ids than the text can have": [saying("H", { token_ids: [1, "SPELT"] }), fragment(CALL)],
      "in a form that cannot be read": [saying("Hi", { raw_output: "SPELT" }), fragment(CALL)],
      "beside a fragment": [beside(deltaChunk({ content: "Hi", tool_calls: [CALL] }), { token_ids: ["SPELT"] })],
      "on the finish chunk": [beside(deltaChunk({ content: "Hi" }, "stop"), { token_ids: ["SPELT"] }), fragment(CALL)],
      "at the top level": [fragment(CALL), { ...STOP, __verbose: { content: "SPELT" } }],
      "beside another choice": [{ choices: [{ index: 1 }, { index: 0, text: "SPELT" }] }, fragment(CALL)],
    }),
  )("of a call never pass %s", (_name, chunks) => {
    const { live, tail } = gated(...chunks);
    expect(JSON.stringify([live, tail()])).not.toContain("SPELT");
  });

  test("that were kept back come with the finish, in order, if no call came", () => {
    const { live, tail } = gated(saying("", logprobs("<b>")), saying("Hi", logprobs("Hi")), STOP);
    expect(choicesIn(live)).toMatchObject([{ logprobs: null }, { delta: { content: "Hi" }, logprobs: null }]);
    expect(tail().at(-1)).toEqual(beside(STOP, logprobs("<b>", "Hi")));
  });
});
