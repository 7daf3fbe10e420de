import { describe, expect, test } from "vitest";
import { itemEvents } from "../../../src/protocols/responses/stream/events.ts";
import { GovernedResponseGate } from "../../../src/protocols/responses/stream/governed.ts";
import { runGate } from "../gated.ts";

const _ = undefined;
const call = (name, more = {}) => ({ type: "function_call", id: `fc_${name}`, call_id: name, name, ...more });
const parts = (text) => [{ type: "output_text", text, annotations: [] }];
const message = (text, id = `msg_${text}`) => ({ type: "message", id, role: "assistant", content: parts(text) });
const reasoning = (name) => ({ type: "reasoning", id: `rs_${name}`, summary: [] });
const [CALL, SAID, THOUGHT] = [call("read", { arguments: "{}" }), message("a"), reasoning("a")];
const HOSTED = { type: "mcp_call", id: "mcp_1", name: "ask" };

const snapshot = (type, output = [], more = {}) => ({ type: `response.${type}`, response: { output, ...more } });
const completed = (...output) => snapshot("completed", output);
const added = (output_index, item) => ({ type: "response.output_item.added", output_index, item });
const done = (output_index, item) => ({ type: "response.output_item.done", output_index, item });
const whole = (index, item) => [added(index, item), done(index, item)];
const piece = (type, output_index, more = {}) => ({ type: `response.${type}`, output_index, ...more });
const words = (index, delta, more = {}) => piece("output_text.delta", index, { delta, ...more });
const numbered = (events, first = 0) => events.map((event, at) => ({ ...event, sequence_number: first + at }));
const CREATED = snapshot("created");

const gated = (...events) => runGate(GovernedResponseGate, events, { allowsHosted: (type) => type === "mcp" });
const outputOf = (...events) => gated(...events).gate.end().value.output;

describe("while the model writes", () => {
  test("text leaves at once, numbered with no gap, and nothing of a call or of the last event", () => {
    const calling = [added(0, CALL), piece("function_call_arguments.delta", 0, { delta: "{}" }), words(0, "{}")];
    const saying = (index) => [added(index, SAID), words(index, "a"), done(index, SAID)];
    const { live, gate } = gated(...numbered([CREATED, ...calling, ...saying(1), done(0, CALL), completed()], 5));
    expect(live).toEqual(numbered([CREATED, ...saying(0)], 5));
    expect(gate).toMatchObject({ relaysCalls: false, owes: false, done: true });
  });

  test("an event that keeps its numbers leaves as it was written, if that is one line", () => {
    const events = numbered([CREATED, added(0, SAID), { type: "keepalive" }]);
    const written = events.map((event) => JSON.stringify(event).replace(":", ": "));
    const { texts, gate } = gated(...written);
    expect([texts, gate.done]).toEqual([
      written.map((data, at) => `event: ${events[at].type}\ndata: ${data}\n\n`),
      false,
    ]);
    expect(gated(...events.map((event) => JSON.stringify(event, null, 1))).live).toEqual(events);
  });

  test("an event with no type gets that of its name", () => {
    const passed = gated().gate.pass({ event: "keepalive", data: '{"sequence_number":0}' });
    expect(passed).toBe('event: keepalive\ndata: {"sequence_number":0,"type":"keepalive"}\n\n');
  });

  test("reasoning leaves once text follows it, and stays if a call does", () => {
    const thinking = (index) => [added(index, THOUGHT), piece("reasoning_text.delta", index), done(index, THOUGHT)];
    const held = [...whole(0, reasoning("b")), ...whole(1, CALL)];
    const { live, texts } = gated(...held, ...thinking(2), added(3, SAID), added(4, message("b")));
    expect(live).toEqual(numbered([...thinking(0), added(1, SAID), added(2, message("b"))]));
    expect(texts.slice(0, -2).join("")).toBe("");
    expect(gated(added(_, THOUGHT)).live).toEqual([]);
  });

  test("a hosted tool's own events leave, and no other event of a call", () => {
    const own = [added(0, HOSTED), piece("mcp_call_arguments.done", 0, { arguments: "{}" }), piece("mcp_call", 0)];
    const others = [piece("function_call_arguments.delta", 0), piece("message_call.delta", 1), piece("mcp_call", 2)];
    expect(gated(...own, added(1, SAID), ...others).live).toEqual(numbered([...own, added(1, SAID)]));
  });

  test("a hosted tool's item is a call unless the request offers the tool or the profile lists it", () => {
    const liveWith = (options) => runGate(GovernedResponseGate, [added(0, HOSTED)], options).live;
    expect([liveWith({}), liveWith({ request: { tools: [{ type: "mcp" }] } })]).toMatchObject([[], [{ item: HOSTED }]]);
  });

  test.each([
    ...["", " ", " [DONE] ", {}, { type: ["keepalive"] }, { type: "a\nb" }],
    ...["call", "TOOL", "approval", "argument", "input", "output_item"].map((word) => ({ type: `other.${word}` })),
    { type: "other", item: CALL },
    { type: "other", output: [CALL] },
    { ...added(0, SAID), type: "x.response.output_item.added" },
    { ...added(0, SAID), type: "response.output_item.added.x" },
    ...["other", "x.response.output_text.delta", "x.response.reasoning"].map((type) => ({ type, output_index: 0 })),
    { type: "other", item_id: "unknown" },
  ])("%j is dropped", (event) => {
    const { live, gate } = gated(event, added(9, SAID), completed());
    expect([live, gate.end().value.output]).toEqual([numbered([added(0, SAID)]), [SAID]]);
  });

  test.each([
    piece("progress", 0, { output: "a" }),
    words(0, "a", { logprobs: [{ token: "a", top: { call: "b" } }] }),
    words(0, "a", { obfuscation: "b", tool_calls: [], region: "eu" }),
  ])("%j of an item leaves", (event) => {
    expect(gated(added(0, SAID), event).live).toEqual(numbered([added(0, SAID), event]));
  });

  test("text and reasoning that no item announced become items", () => {
    const [thought, said] = [piece("reasoning_text.delta", 4, { item_id: "rs_a" }), words(_, "a")];
    const { live, gate } = gated(thought, said, completed());
    expect(live).toEqual(numbered([{ ...thought, output_index: 0 }, words(1, "a")]));
    expect(gate.end().value.output).toEqual([THOUGHT, { ...SAID, id: _ }]);
    expect(outputOf(words(3, "a"), words(4, "b"), words(3, "c"), completed())).toMatchObject([
      { content: parts("ac") },
      { content: parts("b") },
    ]);
  });

  test.each([[[]], [[added(0, message("", "msg_ab"))]]])("pieces that name no item are one text (%#)", (before) => {
    const { live, gate } = gated(...before, words(_, "a"), words(_, "b"), completed(message("ab")));
    expect(live).toEqual(numbered([...before, words(0, "a"), words(0, "b")]));
    expect(gate.end().value.output).toEqual([message("ab")]);
  });

  test("a piece that names no item does not go on from a finished message", () => {
    const output = [SAID, message("b")];
    const { live, gate } = gated(done(0, SAID), words(_, "b"), completed(...output));
    expect([live, gate.end().value.output]).toEqual([numbered([done(0, SAID), words(1, "b")]), output]);
  });

  test.each([
    [true, [words(0, "a"), words(0, " ")]],
    [true, [piece("refusal.delta", 0, { delta: "No" })]],
    [false, [words(0, "\n")]],
    [false, [piece("reasoning_text.delta", 0, { delta: "Hm" })]],
  ])("the reader has words: %s (%#)", (expected, events) => {
    expect(gated(...events).gate.hasText).toBe(expected);
  });

  test.each([
    ["its output", { output: [CALL] }, {}],
    ["the model's raw text", { output_messages: ["read()"] }, { output_messages: null }],
    ["forged verdicts", { tool_advice: {} }, {}],
    ["a forged model", { model_resolution: {} }, {}],
  ])("an early snapshot leaves without %s", (_what, given, left) => {
    const { live } = gated(...numbered([snapshot("created", [], given)]));
    expect(live).toEqual(numbered([snapshot("created", [], left)]));
  });

  test("no snapshot leaves after an item, since it would replace the item", () => {
    expect(gated(added(0, SAID), snapshot("in_progress")).live).toEqual(numbered([added(0, SAID)]));
  });
});

test.each(
  Object.entries({
    "a repeated key": [['{"type":"other","type":"keepalive"}']],
    "a response that is not an object": [[{ type: "response.created", response: "a" }]],
    "an item that is not an object": [[added(0, null)]],
    "speaks for the role user": [[added(0, { ...SAID, role: "user" })]],
    "a call out of place": [
      ...[{ type: "other" }, CREATED, added(0, SAID), words(0, "a")].map((event) => [{ ...event, more: CALL }]),
      [snapshot("created", [], { more: CALL })],
      [words(0, CALL)],
      [words(0, "a", { arguments: "{}" })],
      [added(0, HOSTED), piece("mcp_call.completed", 0, { more: CALL })],
    ],
    "ended its stream with no response": [[{ type: "response.completed" }]],
    "Too long": [
      [{ type: "error", message: "Too long" }],
      [snapshot("failed", [CALL], { error: { message: "Too long" } })],
    ],
    "the response failed": [[snapshot("failed", [CALL])], [{ type: "response.failed" }]],
  }),
)("a stream is refused for %s", (why, streams) => {
  for (const events of streams) expect(() => gated(...events)).toThrow(why);
});

describe("the reply that is judged", () => {
  const args = (stage, fields) => piece(`function_call_arguments.${stage}`, 0, fields);
  const delta = (text) => args("delta", { delta: text });

  test("does not exist if the stream stops short", () => {
    expect(() => outputOf(...whole(0, CALL))).toThrow("ended its stream before the response did");
  });

  test.each([
    ["completed", _, "completed"],
    ["done", "cancelled", "cancelled"],
    ["incomplete", "completed", "incomplete"],
  ])("after response.%s with the status %s is %s", (type, status, expected) => {
    const reply = gated(snapshot(type, [], { id: "resp_1", status })).gate.end();
    expect(reply).toMatchObject({ value: { id: "resp_1", status: expected }, verbatim: false });
  });

  test.each([
    ["its pieces", [delta('{"a"'), delta(1), piece("other", 0, { delta: "x", arguments: "x" }), delta(":")], '{"a":'],
    ["its last arguments", [delta("{"), args("done", { arguments: '{"a":1}' }), args("done", {})], '{"a":1}'],
    ["its first arguments", [], "{}"],
  ])("has a call that was never reported whole as incomplete, with %s", (_what, pieces, expected) => {
    expect(outputOf(added(0, CALL), ...pieces, completed())).toEqual([
      { ...CALL, arguments: expected, status: "incomplete" },
    ]);
  });

  test("has other items that were never reported whole as far as they came", () => {
    const shell = { type: "local_shell_call", call_id: "c" };
    const pieces = [
      words(0, "b"),
      words(0, 1),
      piece("refusal.delta", 0, { delta: "No" }),
      words(1, "b"),
      words(2, "b"),
    ];
    expect(outputOf(added(0, SAID), added(1, THOUGHT), added(2, shell), ...pieces, completed())).toEqual([
      message("b", SAID.id),
      THOUGHT,
      { ...shell, status: "incomplete" },
    ]);
  });

  const [A, B] = [call("a"), call("b")];
  const [ONE_ID, NO_ID] = [[A, B].map((each) => ({ ...each, id: "fc" })), [A, B].map((each) => ({ ...each, id: _ }))];
  const renamed = (item, id = "new") => ({ ...item, id });
  const FORGED = { ...CALL, id: SAID.id };
  const RUN = { ...HOSTED, execution: "client" };

  test.each([
    ["items with one index", [added(0, A), added(0, B), done(0, A), done(0, B)], [A, B]],
    ["items with one id", [added(0, ONE_ID[0]), added(1, ONE_ID[1]), done(0, ONE_ID[0]), done(1, ONE_ID[1])], ONE_ID],
    ["items with no index", [added(_, A), added(_, B), done(_, A), done(_, B)], [A, B]],
    ["items with no index that come whole", [done(_, SAID), done(_, message("b"))], [SAID, message("b")]],
    ["items with no id", [done(0, NO_ID[0]), done(1, { ...NO_ID[0], name: "b" })], [{ name: "a" }, { name: "b" }]],
    ["calls with one index and one id", [done(0, ONE_ID[0]), done(0, ONE_ID[1])], ONE_ID],
    ["an item with a new id in each event", [added(0, A), done(0, renamed(B))], [renamed(B)]],
    ["an item that is reported twice", [...whole(0, A), done(0, A)], [A]],
    ["an item that is reported again with no call_id", [done(0, A), done(0, { ...A, call_id: _ })], [{ name: "a" }]],
    ["a call in the place of a message", [added(0, SAID), done(0, FORGED)], [SAID, FORGED]],
    ["a call in the place of a hosted run", [added(0, HOSTED), done(0, RUN)], [HOSTED, RUN]],
    ["a message in the place of reasoning", [added(0, THOUGHT), done(0, SAID)], [THOUGHT, SAID]],
  ])("has %s once each", (_what, events, expected) => {
    const output = outputOf(...events, completed());
    expect(output).toMatchObject(expected);
    expect(output.filter(({ status }) => status)).toEqual([]);
  });

  const [LATE, OTHER] = [message("late"), reasoning("b")];
  const anonymous = (text) => ({ ...message(text), id: _ });

  test.each([
    ["by id", [added(1, SAID)], [message("b", SAID.id)], _],
    ["by call_id", [added(1, A)], [renamed(A)], _],
    ["by position", [added(0, SAID)], [LATE], _],
    ["by nothing else", [done(1, anonymous("a"))], [anonymous("b")], [anonymous("a"), anonymous("b")]],
    ["once", [done(0, A)], [A, { ...A, name: "b" }], _],
    ["never as a call if they were none", [done(0, HOSTED)], [RUN], [HOSTED, RUN]],
    ["never as another type", [done(0, THOUGHT)], [SAID], [THOUGHT, SAID]],
    ["with new items before a call", [done(2, A)], [LATE, THOUGHT, A, B], _],
    ["with only reasoning before a sent one", [done(9, SAID)], [OTHER, A, THOUGHT, SAID], [THOUGHT, SAID, OTHER, A]],
    ["with the sent ones first", [done(0, A), done(1, SAID), done(2, LATE)], [A, LATE, SAID], [SAID, LATE, A]],
  ])("has items as the last snapshot reports them: %s", (_what, events, last, expected = last) => {
    expect(outputOf(...events, completed(...last))).toEqual(expected);
  });
});

describe("the end of a stream", () => {
  const NOTICE = message("Held.");

  test("has the judged items that the client lacks, then the last event with the fields", () => {
    const thinking = (index) => [added(index, THOUGHT), piece("reasoning_text.delta", index), done(index, THOUGHT)];
    const last = { ...snapshot("done"), region: "eu" };
    const { tail } = gated(CREATED, ...thinking(0), ...whole(1, CALL), ...whole(2, SAID), last);
    const output = structuredClone([SAID, NOTICE, THOUGHT, CALL]);
    const events = [...itemEvents(NOTICE, 1), ...thinking(2), ...itemEvents(CALL, 3)];
    const expected = numbered([...events, { ...last, response: { output, tool_advice: 1 } }], 3);
    expect(tail({ output }, { tool_advice: 1 })).toEqual(expected);
    expect(tail({ output }, { tool_advice: 1 })).toEqual(expected);
  });

  test("has only what the client has, unless it is given a judged response", () => {
    const last = snapshot("completed", [THOUGHT, CALL, SAID], { output_messages: ["read()"] });
    const { tail } = gated(...whole(0, THOUGHT), ...whole(1, CALL), ...whole(2, SAID), last);
    expect(tail()).toEqual(numbered([snapshot("completed", [SAID], { output_messages: null })], 2));
  });

  test("opens the response if nothing has", () => {
    const opening = snapshot("created", [], { status: "in_progress" });
    expect(gated(completed(CALL)).tail()).toEqual(numbered([opening, completed()]));
    expect(gated(CREATED, completed(CALL)).tail()).toEqual(numbered([completed()], 1));
  });

  test.each([
    ["no start", [done(0, THOUGHT)]],
    ["no end", [added(0, THOUGHT), piece("reasoning_text.delta", 0)]],
    ["no events", []],
  ])("has reasoning that came with %s written anew", (_what, events) => {
    const { tail } = gated(CREATED, ...events, completed(THOUGHT, CALL));
    const expected = [...whole(0, THOUGHT), ...itemEvents(CALL, 1), completed(THOUGHT, CALL)];
    expect(tail({ output: [THOUGHT, CALL] })).toEqual(numbered(expected, 1));
  });

  test("has no events for reasoning that belongs before an item that the client has", () => {
    const { tail } = gated(done(1, SAID), completed(THOUGHT, SAID));
    expect(tail({ output: [THOUGHT, SAID] })).toEqual(numbered([completed(THOUGHT, SAID)], 1));
    expect(tail({ output: [CALL, SAID] })).toEqual(numbered([...itemEvents(CALL, 1), completed(CALL, SAID)], 1));
  });

  test("has an item that only looks like one that the client has", () => {
    const { tail } = gated(done(0, SAID), completed(SAID, SAID));
    expect(tail({ output: [SAID, SAID] })).toEqual(numbered([...itemEvents(SAID, 1), completed(SAID, SAID)], 1));
  });
});
