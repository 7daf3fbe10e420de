import { describe, expect, test } from "vitest";
import { refusesWhenHeld } from "../../../src/pipeline/complete.ts";
import { heldRefusal } from "../../../src/pipeline/notice.ts";
import { idsOf, outcomeOf, statusesOf } from "../../../src/pipeline/outcome.ts";
import { visibleText } from "../../../src/protocols/chat/content.ts";
import { chat } from "../../../src/protocols/chat/protocol.ts";
import { withArguments } from "../../../src/protocols/chat/withhold.ts";
import { toolCall } from "../../../src/testing/script.ts";

const [read, pay, list] = ["read", "pay", "list"].map((name) => toolCall(name));
const HOLD = { id: "h1", status: "pending", expires_at: new Date(0) };
const PAY_HELD = new Map([["pay", HOLD]]);
const SHORT = 'The gateway withheld a tool call: "pay" is pending (hold h1).';
const NOTICE = `${SHORT} Reason: "over 100".`;
const REASONS = [{ code: "large", message: "over 100" }];

/** Each judgement has its tool's name as its id. */
function judgedOf(choices, source = "profile") {
  const judgementOf = (tool_call, kind) => {
    const { name } = tool_call.function;
    const call = { kind, name, id: tool_call.id, native: tool_call };
    return { judgement: { id: name, call, call_digest: "d", verdict: "ASK", reasons: REASONS, evidence: {} } };
  };
  return {
    governance: { source, mode: "enforce" },
    groups: choices.map(({ message, report }, index) => ({
      index,
      text: visibleText(message.content),
      report,
      calls: [
        ...(message.tool_calls ?? []).map((call) => judgementOf(call, "function")),
        ...(message.function_call ? [judgementOf({ function: message.function_call }, "legacy")] : []),
      ],
    })),
  };
}

const governed = (completion, holds = PAY_HELD, source = "profile") =>
  chat.writeReply(completion, outcomeOf(judgedOf(completion.choices, source), holds).groups);
const choiceOf = (choice, ...more) => governed({ choices: [choice] }, ...more).choices[0];

describe("a governed message", () => {
  test("keeps the calls that have no hold, or whose hold this request released", () => {
    const message = { content: "On it", tool_calls: [read, pay], function_call: list.function };
    const choice = { message, finish_reason: "tool_calls" };
    expect(choiceOf(choice, new Map([["pay", { ...HOLD, delivered: true }]]))).toEqual(choice);
  });

  test("loses a call whose hold another request released, legacy or not", () => {
    const holds = new Map([["pay", { ...HOLD, status: "released" }]]);
    for (const message of [{ tool_calls: [pay] }, { function_call: pay.function }]) {
      expect(Object.keys(choiceOf({ message }, holds).message)).toEqual(["content"]);
    }
  });

  const text = (words) => ({ type: "text", text: words });
  const thought = { type: "thinking", thinking: [text("hm")] };
  test.each([
    [null, NOTICE, SHORT],
    [" \n", NOTICE, SHORT],
    [[], NOTICE, SHORT],
    ["Paid.", `Paid.\n\n${NOTICE}`, "Paid."],
    [
      [text("Paid."), null],
      [text("Paid."), null, text(`\n\n${NOTICE}`)],
      [text("Paid."), null],
    ],
    [text("Paid."), [text("Paid."), text(`\n\n${NOTICE}`)], text("Paid.")],
    [[thought], [thought, text(NOTICE)], [thought, text(SHORT)]],
  ])("with the content %j says what was withheld", (content, profiled, advised) => {
    const said = (source) => choiceOf({ message: { content, tool_calls: [pay] } }, PAY_HELD, source).message;
    expect([said("profile"), said("request")]).toEqual([{ content: profiled }, { content: advised }]);
  });

  test("that loses only some calls has the notice under a profile alone", () => {
    const choice = { message: { content: null, tool_calls: [read, pay] }, finish_reason: "tool_calls" };
    expect(choiceOf(choice)).toEqual({ ...choice, message: { content: NOTICE, tool_calls: [read] } });
    expect(choiceOf(choice, PAY_HELD, "request").message).toEqual({ content: null, tool_calls: [read] });
  });

  test.each([
    ...["tool_calls", "function_call", "tool_use", "tool_call", "TOOL_CALL"].map((reason) => [reason, "stop", "stop"]),
    ...["error", "ERROR", "abort", "odd", null].map((reason) => [reason, "stop", reason]),
    ["length", "length", "length"],
    ["max_tokens", "length", "max_tokens"],
    ["guardrail_intervened", "content_filter", "guardrail_intervened"],
  ])("that finished with %j ends with %j when held, and with %j when it made no call", (finish_reason, ...ends) => {
    const messages = [{ tool_calls: [pay] }, { content: "" }];
    expect(messages.map((message) => choiceOf({ message, finish_reason }).finish_reason)).toEqual(ends);
  });
});

describe("tokens", () => {
  const everywhere = (fields, call) => ({
    ...fields,
    choices: [{ ...fields, message: { ...fields, tool_calls: [call] } }],
  });

  test.each([
    { logprobs: { content: [{ token: "SPELT" }], refusal: null } },
    { provider_specific_fields: { token_ids: ["SPELT"] } },
    ...[
      ...["completion_probabilities", "text", "token", "tokens", "token_id", "token_ids", "output_ids"],
      ...["output_token_ids", "raw_output", "generated_text", "meta_info", "__verbose"],
    ].map((key) => ({ [key]: "SPELT" })),
  ])("as %j go with a withheld call, and stay with one that leaves", (fields) => {
    expect(JSON.stringify(governed(everywhere(fields, pay)))).not.toContain("SPELT");
    expect(governed(everywhere(fields, read))).toEqual(everywhere(fields, read));
  });

  test("of another choice stay, as do fields that spell nothing", () => {
    const fields = { context: "a", text_style: "b", logprobs: { content: [] }, provider_specific_fields: { seed: 1 } };
    const other = { message: { tool_calls: [read] }, logprobs: { content: [{ token: "read" }] } };
    const completion = governed({ raw_output: "pay", choices: [{ ...fields, message: { tool_calls: [pay] } }, other] });
    expect(completion).toMatchObject({ raw_output: null, choices: [fields, other] });
  });
});

describe("a client that cannot take a notice", () => {
  test.each([
    ["enforce", "required", undefined, true],
    ["enforce", "auto", { type: "json_schema" }, true],
    ["enforce", "auto", { type: "json_object" }, true],
    ["enforce", "auto", { type: "text" }, false],
    ["enforce", "none", null, false],
    ["hold", "required", { type: "json_object" }, false],
  ])("under %s, with tool_choice %s and the format %j, is refused: %s", (mode, choice, response_format, refused) => {
    const body = { value: { model: "m", messages: [], tool_choice: choice, response_format } };
    const { request } = chat.readRequest(body, { profiled: true, limits: {} });
    expect(refusesWhenHeld({ governance: { mode }, selection: request.selection }, request)).toBe(refused);
  });

  test("gets it as an error, if any choice has a held call", () => {
    const judged = judgedOf([read, pay].map((call) => ({ message: { tool_calls: [call] } })));
    expect(heldRefusal(outcomeOf(judged, PAY_HELD).withheld)).toMatchObject({
      code: "tool_call_held",
      message: NOTICE,
    });
    expect(heldRefusal(outcomeOf(judged, new Map()).withheld)).toBeUndefined();
  });
});

test("advice lists every call, and as held only those that stay", () => {
  const report = { index: 0 };
  const judged = judgedOf([{ message: { tool_calls: [read, list] }, report }, { message: { tool_calls: [pay] } }]);
  const { advice } = outcomeOf(judged, new Map([...PAY_HELD, ["list", { ...HOLD, id: "h2", delivered: true }]]));
  expect(advice).toMatchObject({
    mode: "enforce",
    authorization_granted: false,
    choices: [report],
    calls: [
      { name: "read", choice_index: 0, withheld: false, hold_id: null },
      { name: "list", choice_index: 0, withheld: false, hold_id: "h2" },
      { name: "pay", choice_index: 1, withheld: true, hold_id: "h1", reasons: REASONS },
    ],
    held: [{ hold_id: "h1", tool_call: pay, status: "pending", expires_at: "1970-01-01T00:00:00.000Z" }],
  });
});

test.each([
  ["hold", 0, '{"done":true}', undefined],
  ["hold", 0, "Done.", NOTICE],
  ["hold", 0, "[1]", NOTICE],
  ["hold", 30, '{"done":true}', NOTICE],
  ["enforce", 0, '{"done":true}', NOTICE],
])("under %s with a wait of %d s, the text %s is followed by %s", (mode, wait_seconds, content, notice) => {
  const judged = judgedOf([{ message: { content, tool_calls: [pay] } }]);
  const governance = { ...judged.governance, mode, wait_seconds };
  expect(outcomeOf({ ...judged, governance }, PAY_HELD).groups[0].notice).toBe(notice);
});

test("an edited call leaves in the place of the model's, whose tokens are withheld", () => {
  const judged = judgedOf([{ message: { tool_calls: [pay] } }]);
  const edited = { ...judgedOf([{ message: { tool_calls: [list] } }]).groups[0].calls[0].judgement, id: "h2" };
  const holds = new Map([["pay", { ...HOLD, status: "released", delivered: true, edited }]]);
  const { groups, advice } = outcomeOf(judged, holds);
  expect(groups).toMatchObject([{ calls: [{ native: list }], withholds: true }]);
  expect(advice.calls).toMatchObject([{ receipt_id: "h2", hold_id: "h2", edit_of: "h1", withheld: false }]);
  expect([idsOf(holds), statusesOf(holds)]).toEqual([["h1"], ["released"]]);
});

test("an edit replaces the arguments of a function or the input of a custom tool, and nothing else", () => {
  const custom = { id: "c", type: "custom", custom: { name: "run", input: "old" } };
  const edit = (kind, native) => withArguments({ kind, native }, '{"input":"new"}', { input: "new" });
  expect(edit("custom", custom)).toEqual({ ...custom, custom: { name: "run", input: "new" } });
  expect(edit("function", pay)).toEqual({ ...pay, function: { name: "pay", arguments: '{"input":"new"}' } });
});
