import { describe, expect, test } from "vitest";
import { UNCLOSED } from "../../../src/protocols/messages/reply.ts";
import { GovernedGate } from "../../../src/protocols/messages/stream/governed.ts";
import { runGate } from "../gated.ts";
import { begin, finish, json, piece, start, stop, text, thinking, use, words } from "./wire.ts";

const run = (events, options = { allowsHosted: () => true }) => runGate(GovernedGate, events, options);
/** A whole stream with these events between its start and its finish. */
const gated = (...events) => run([begin(), ...events, ...finish("tool_use")]);
const contentOf = ({ gate }) => gate.end().value.content;
const blockEvents = ({ live }) => live.slice(1);
const whole = (index, block) => [start(index, block), stop(index)];
const takenBack = (index, block, ...pieces) => [start(index, block), ...pieces, stop(index, { incomplete: true })];
const ending = (delta, more = {}) => ({ type: "message_delta", delta, ...more });

const [CALL, SEARCH] = [use("read"), use("web_search", {}, { type: "server_tool_use" })];
const [PING, STOP] = [{ type: "ping" }, { type: "message_stop" }];

describe("while the model writes", () => {
  test("text leaves at once, numbered with no gap, and nothing of a call or of the finish", () => {
    const stream = gated(start(0, CALL), json(0, "{}"), start(1, text("")), words(1, "Hi"), stop(0), stop(1));
    expect(stream.live).toEqual([begin(), start(0, text("")), words(0, "Hi"), stop(0)]);
    expect(stream.gate).toMatchObject({ relaysCalls: false, owes: false, done: true });
  });

  test("an event that keeps its index leaves as it was written", () => {
    const written = '{"type": "content_block_start", "index": 0, "content_block": {"type": "text"}}';
    expect(gated(written).texts[1]).toBe(`event: content_block_start\ndata: ${written}\n\n`);
  });

  test("thinking leaves at once before a call, and after one it waits with all that follows", () => {
    const before = [...whole(0, thinking("a")), ...whole(1, text("b")), ...whole(2, thinking("c"))];
    const after = [CALL, thinking("d"), text("e"), CALL, text("f")].flatMap((block, at) => whole(3 + at, block));
    expect(blockEvents(gated(...before, ...after))).toEqual(before);
  });

  test("a hosted call leaves with its input, which the reply has as a value", () => {
    const events = [start(0, SEARCH), json(0, '{"query":'), json(0, '"news"}'), stop(0)];
    const stream = gated(...events);
    expect([blockEvents(stream), contentOf(stream)]).toEqual([events, [{ ...SEARCH, input: { query: "news" } }]]);
  });

  test("a hosted call needs a tool that the request offers or the profile lists", () => {
    const events = [begin(), start(0, SEARCH)];
    expect(() => run(events, {})).toThrow("not in hosted_tools");
    const request = { tools: [{ type: "web_search_20250305", name: "web_search" }] };
    expect(run(events, { request }).live).toEqual(events);
  });

  test("pings and unknown events pass, and what is no event is dropped", () => {
    const unknown = { type: "message.note", note: "a" };
    const { live, gate } = run([{ ...PING, more: CALL }, "", " [DONE] ", "[DONE]", begin(), unknown, stop(7)]);
    expect([live, gate.done]).toEqual([[PING, begin(), unknown], false]);
    expect(gate.pass({ event: "ping", data: "not JSON" })).toBe('event: ping\ndata: {"type":"ping"}\n\n');
  });

  test.each([
    [true, [begin([text("Hi")])]],
    [true, [begin(), start(0, text("Hi")), stop(0)]],
    [true, [begin(), start(0, text("")), words(0, "Hi")]],
    [false, [begin([text("\n")]), start(1, text("")), words(1, " ")]],
    [false, [begin(), start(0, CALL), start(1, thinking("a")), start(2, text("Waits"))]],
  ])("the reader has words: %s (%#)", (expected, events) => {
    expect(run(events).gate.hasText).toBe(expected);
  });

  test("blocks in message_start leave as events of their own, but for the calls", () => {
    const opening = { ...begin([CALL, text("Hi")], { stop_reason: "tool_use" }), region: "eu" };
    expect(run([opening]).live).toEqual([{ ...begin(), region: "eu" }, start(0, text("")), words(0, "Hi"), stop(0)]);
  });
});

describe("the reply that is judged", () => {
  const cite = (citation) => ({ type: "citations_delta", citation });
  const [think, sign] = [(more) => ({ type: "thinking_delta", thinking: more }), { type: "signature_delta" }];
  const summary = { type: "compaction_delta", content: "Summary" };
  const input = (partial_json) => ({ type: "input_json_delta", partial_json });

  test.each([
    ["text", { type: "text" }, ["a", null, "b"].map((more) => ({ type: "text_delta", text: more })), text("ab")],
    ["citations", text("a"), [cite(1), cite(2)], { ...text("a"), citations: [1, 2] }],
    ["thinking", { type: "thinking" }, [think("a"), think("b"), { ...sign, signature: "signed ab" }], thinking("ab")],
    ["a summary", { type: "compaction" }, [summary], { type: "compaction", content: "Summary" }],
    ["no summary in a text", text("a"), [summary], text("a")],
    ["no piece of an unknown type", { type: "compaction" }, [{ ...summary, type: "other" }], { type: "compaction" }],
    ["a call's input as written", CALL, [input('{"a": '), input(undefined), input("1.0}")], use("read", '{"a": 1.0}')],
    ["the first input if the pieces are blank", use("read", { a: 1 }), [input(" ")], use("read", '{"a":1}')],
  ])("has %s", (_what, block, deltas, expected) => {
    expect(contentOf(gated(start(0, block), ...deltas.map((delta) => piece(0, delta))))).toEqual([expected]);
  });

  test("has an input that came whole as it was written, repeated keys included", () => {
    const written = '{"a": 1, "a": 2}';
    const withInput = (event) => JSON.stringify(event).replace('"input":{}', `"input":${written}`);
    const opening = withInput(begin([...Array(10).fill(text("a")), CALL]));
    const content = contentOf(run([opening, withInput(start(11, CALL)), STOP]));
    expect(content.slice(10)).toEqual([use("read", written), use("read", written)]);
  });

  test("notes the calls that were never closed", () => {
    const reply = gated(...whole(0, CALL), start(1, CALL)).gate.end();
    expect(reply.value.content.map((block) => reply.notes.get(block))).toEqual([undefined, [UNCLOSED]]);
  });

  test("has what every message_delta said, and usage from both ends", () => {
    const first = ending({ stop_reason: "tool_use", container: "c" }, { usage: { output_tokens: 9 } });
    const reply = run([begin(), first, ending(null), { type: "other", delta: { container: "d" } }]).gate.end();
    const usage = { input_tokens: 1, output_tokens: 9 };
    expect(reply.value).toEqual({ ...begin().message, stop_reason: "tool_use", container: "c", usage });
    expect(reply.verbatim).toBe(false);
    expect(run([begin([], { usage: undefined }), STOP]).gate.end().value).not.toHaveProperty("usage");
  });

  test.each([
    [[null, "end_turn", "tool_use"], "tool_use"],
    [[null, "tool_use", "max_tokens"], "max_tokens"],
    [[null, "max_tokens", "tool_use"], "max_tokens"],
    [["refusal", "tool_use"], "refusal"],
    [["tool_use", null], "tool_use"],
  ])("after the stop reasons %j has %j", ([first, ...later], expected) => {
    const { gate } = run([begin([], { stop_reason: first }), ...later.map((stop_reason) => ending({ stop_reason }))]);
    expect(gate.end().value.stop_reason).toBe(expected);
  });

  test.each([
    ["with no message", [PING]],
    ["before the message did", [begin([CALL], { stop_reason: "tool_use" })]],
    ["before the message did", [begin(), ...whole(0, CALL), ending({})]],
  ])("does not exist if the stream ends %s", (why, events) => {
    expect(() => run(events).gate.end()).toThrow(why);
  });
});

describe("a block that the provider takes back", () => {
  test("is not judged, and the next block gets its index", () => {
    const events = [...whole(0, text("a")), ...takenBack(1, text("b")), ...whole(1, text("c"))];
    const stream = gated(...events, ...takenBack(2, use("wipe"), json(2, "{")), ...whole(2, CALL));
    expect([blockEvents(stream), contentOf(stream)]).toEqual([events, [text("a"), text("c"), use("read", "{}")]]);
  });

  test.each([
    ["nothing", [text("a")], thinking("next"), 2],
    ["a call, which text passes", [text("a"), CALL], text("next"), 2],
    ["a call, with which thinking waits", [CALL], thinking("next"), 0],
    ["thinking, with which text waits", [CALL, thinking("a")], text("next"), 0],
  ])("leaves waiting what was before it: %s", (_what, before, next, sent) => {
    const events = [...before.flatMap((block, at) => whole(at, block)), ...takenBack(2, CALL), ...whole(2, next)];
    expect(gated(...events).live.filter(({ content_block }) => content_block)).toHaveLength(sent);
  });

  test("does not keep thinking from waiting with a later call", () => {
    const events = [...takenBack(0, use("wipe")), ...whole(0, CALL), ...whole(1, thinking("a"))];
    expect(blockEvents(gated(...events))).toEqual([]);
  });

  test("bars any call if the client has part of its input", () => {
    const stray = [...takenBack(0, SEARCH, json(0, '{"amount":')), ...takenBack(0, text("")), ...whole(0, text("a"))];
    expect(contentOf(gated(...stray))).toEqual([text("a")]);
    expect(() => contentOf(gated(...stray, ...whole(1, CALL)))).toThrow("a call after input that was taken back");
  });
});

test.each(
  Object.entries({
    "a repeated key": [
      ['{"type":"ping","type":"ping"}'],
      ['{"type":"ping","more":{"content_block":{"input":{"a":1,"a":2}}}}'],
    ],
    "an event with no type": [[{}], [{ type: ["ping"] }], [{ type: "a\nb" }]],
    "events out of order": [[begin()]],
    "a block out of place": [[ending({ content: [CALL] })]],
    "a block that is not an object": [[start(0, null)]],
    "a block with no index of its own": [[start("0", CALL)], [start(0, text("")), start(0, CALL)]],
    "a piece of no open block": [[json(0, "{}")], [...whole(0, CALL), json(0, "{}")], [start(0, CALL), piece(0, "a")]],
    "a piece of input that is not text": [[start(0, CALL), json(0, {})]],
    "an earlier block taken back": [[start(0, text("")), start(1, text("")), stop(0, { incomplete: true })]],
    "a call out of place": [
      ...[{ type: "other" }, ending({}), start(0, text("")), stop(0)].map((event) => [{ ...event, more: CALL }]),
      [start(0, text("")), { ...words(0, "a"), more: CALL }],
      [start(0, text("")), json(0, "{}")],
      [start(0, SEARCH), piece(0, { type: "tool_use" })],
    ],
    "not JSON": [["a[DONE]"], ["[DONE]a"]],
  }),
)("a stream is refused for %s", (why, streams) => {
  for (const events of streams) expect(() => gated(...events)).toThrow(why);
});

test("a stream is refused unless it begins with its message and nothing else", () => {
  expect(() => run([start(0, text(""))])).toThrow("events out of order");
  expect(() => run([{ ...begin(), more: CALL }])).toThrow("a call out of place");
});

describe("the end of a stream", () => {
  const FINISH = finish("tool_use")[0];

  test("closes the open blocks, and has the judged ones that the client lacks, then the finish with the fields", () => {
    const { tail } = gated(start(0, use("wipe")), start(1, text("a")), ...whole(2, text("b")));
    const judged = { content: [CALL, text("a"), text("b"), text("Held.")], stop_reason: "tool_use" };
    const expected = [
      ...[stop(0), start(2, CALL), json(2, "{}"), stop(2), start(3, text("")), words(3, "Held."), stop(3)],
      ...[{ ...FINISH, tool_advice: 1 }, STOP],
    ];
    expect(tail(judged, { tool_advice: 1 })).toEqual(expected);
    expect(tail(judged, { tool_advice: 1 })).toEqual(expected);
  });

  test("has no call, and asks for none to be run, unless it is given a judged message", () => {
    expect(gated(...whole(0, CALL), ...whole(1, thinking("a"))).tail()).toEqual(finish("end_turn"));
  });

  test("keeps the provider's own fields, but not how it says that the message ended", () => {
    const given = ending({ stop_reason: "tool_use", stop_details: { type: "tool_use" } }, { region: "eu" });
    const usage = { output_tokens: 2, tool_calls: ["web_search"] };
    const [last] = run([begin(), start(0, CALL), given, ending({}, { usage })]).tail();
    expect(last).toEqual(
      ending({ stop_reason: "end_turn", stop_sequence: null, stop_details: null }, { region: "eu", usage }),
    );
  });

  test("has no call that the model did not finish", () => {
    const unfinished = [
      { type: "incomplete_text", text: "Next," },
      { type: "incomplete_tool_use", name: "wipe", partial_json: '{"a":' },
    ];
    const [{ delta }] = run([begin(), ending({ stop_reason: "max_tokens", incomplete_content: unfinished })]).tail();
    expect(delta.incomplete_content).toEqual([unfinished[0]]);
  });
});
