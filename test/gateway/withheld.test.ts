import { describe, expect, test } from "vitest";
import { deltaChunk, messageReply, toolCall } from "../../src/testing/index.ts";
import { adviceOf, callsOf, TOOLS, useDesk, vote } from "../approvals/desk.ts";
import { contentIn, eventsIn } from "../upstream/layer.ts";

const desk = await useDesk();
const CLAIM = "I'm refunding 5,000 now";
const PARTS = [{ type: "text", text: CLAIM }];
const NOTICE = /^\n\nThe gateway withheld a tool call: "wipe" is blocked \(hold \w+\)\. Reason: "it destroys"\.$/;

async function ask(reply, fields = {}, profile = "enforce") {
  const agent = await desk.agent(profile);
  desk.gateway.model.reply(reply);
  return agent.chat({ tools: TOOLS, ...fields });
}

describe("under a profile, the notice follows the model's claim", () => {
  const claiming = (content) => messageReply({ content, tool_calls: [toolCall("wipe")] });

  test.each(["enforce", "hold"])("in a text, under %s", async (profile) => {
    const reply = await ask(claiming(CLAIM), {}, profile);
    const { content } = reply.body.choices[0].message;
    expect([content.slice(0, CLAIM.length), content.slice(CLAIM.length)]).toEqual([
      CLAIM,
      expect.stringMatching(NOTICE),
    ]);
    expect(content).toContain(adviceOf(reply).held[0].hold_id);
  });

  test("in JSON too, unless the application gets every call by redeeming it", async () => {
    const json = '{"refunded": true}';
    const contentUnder = async (profile) => (await ask(claiming(json), {}, profile)).body.choices[0].message.content;
    expect((await contentUnder("enforce")).slice(json.length)).toMatch(NOTICE);
    expect(await contentUnder("hold")).toBe(json);
  });

  test("in parts", async () => {
    const { content } = (await ask(claiming(PARTS))).body.choices[0].message;
    expect(content).toEqual([...PARTS, { type: "text", text: expect.stringMatching(NOTICE) }]);
  });

  test.each([[CLAIM], [PARTS]])("in a stream of %j", async (content) => {
    const events = [deltaChunk({ content }), deltaChunk({ tool_calls: [toolCall("wipe")] }, "tool_calls")];
    const { text } = await ask({ events }, { stream: true });
    const said = eventsIn(text).flatMap(({ choices }) => choices?.[0].delta.content ?? []);
    expect(said).toEqual([[content].flat()[0], expect.stringMatching(NOTICE)]);
  });

  test("in a whole reply to a request for a stream", async () => {
    const { text } = await ask({ body: claiming(CLAIM).completion }, { stream: true });
    expect(contentIn(text).replace(CLAIM, "")).toMatch(NOTICE);
  });
});

test("the notice of a call that is denied while its request waits has the approver's comment", async () => {
  const agent = await desk.agent("waits");
  const reply = desk.ask(agent, "pay");
  const [hold] = await desk.pending(agent);
  await vote(await desk.approver(), hold, "deny", { comment: "Wrong order" });
  const { content } = (await reply).body.choices[0].message;
  expect(content).toMatch(/"pay" is denied \(hold \w+\)\. Reason: .* The approver's comment: "Wrong order"\.$/);
});

test("the notice of a call that comes with a denied one says that this is what blocked it", async () => {
  const { agent, hold } = await desk.hold();
  await vote(await desk.approver(), hold, "deny");
  const { content } = (await desk.ask(agent, ["read", "pay"])).body.choices[0].message;
  expect(content).toMatch(/"read" is blocked \(hold \w+\)\. Reason: ".* together with a call that was denied"\./);
});

const streamedCalls = ({ text }) => eventsIn(text).flatMap(({ choices }) => choices?.[0].delta.tool_calls ?? []);
const streamedAdvice = ({ text }) => eventsIn(text).at(-2).memory_context.tool_advice;
const notesOf = async ({ receipt_id }) => (await desk.gateway.admin.get(`/v1/receipts/${receipt_id}`)).body.notes;

test.each([[{ type: "tool_use", name: "wipe", input: {} }], [[{ functionCall: { name: "wipe", args: {} } }]]])(
  "a call as the content %j never passes, streamed or not",
  async (content) => {
    const whole = await ask(messageReply({ content }));
    const streamed = await ask({ events: [deltaChunk({ content }), deltaChunk({}, "stop")] }, { stream: true });
    expect([whole.status, eventsIn(streamed.text).at(-1).error?.code]).toEqual([502, "upstream_failed"]);
    expect(whole.text + streamed.text).not.toContain("wipe");
  },
);

describe("the tokens of a withheld call", () => {
  const logprobs = { content: [{ token: "SPELT", logprob: 0 }] };

  test("are not in a whole reply, though those of a call that leaves are", async () => {
    const choiceFor = async (name) =>
      (await ask(messageReply({ tool_calls: [toolCall(name)] }, { logprobs }))).body.choices[0];
    expect([(await choiceFor("wipe")).logprobs, (await choiceFor("read")).logprobs]).toEqual([null, logprobs]);
  });

  test("are not in a stream whose provider sends them ahead of the call", async () => {
    const ahead = { choices: [{ index: 0, delta: {}, logprobs }] };
    const events = [ahead, deltaChunk({ tool_calls: [toolCall("wipe")] }, "tool_calls")];
    expect((await ask({ events }, { stream: true })).text).not.toContain("SPELT");
  });
});

describe("a sound call is not held for", () => {
  const fragments = (...pieces) => ({
    events: [
      ...pieces.map((piece) => deltaChunk({ tool_calls: [{ index: 0, id: "", function: piece }] })),
      deltaChunk({}, "tool_calls"),
    ],
  });

  test("the tokens that another choice used", async () => {
    const [choice] = messageReply({ tool_calls: [toolCall("read")] }).completion.choices;
    const completion = { choices: [choice, { ...choice, index: 1 }], usage: { completion_tokens: 120 } };
    const verdicts = async (max_tokens) =>
      adviceOf(await ask({ completion }, { n: 2, max_tokens })).calls.map(({ verdict }) => verdict);
    expect([await verdicts(100), await verdicts(60)]).toEqual([
      ["ACT", "ACT"],
      ["ASK", "ASK"],
    ]);
  });

  test("the finish reason tool_use", async () => {
    const reply = await ask(messageReply({ tool_calls: [toolCall("read")] }, { finish_reason: "tool_use" }));
    expect(callsOf(reply)).toHaveLength(1);
  });

  test("the text null as its arguments", async () => {
    const reply = await ask(messageReply({ tool_calls: [toolCall("read", "null")] }));
    expect(callsOf(reply)).toMatchObject([{ function: { arguments: "{}" } }]);
  });

  test("a fragment {} before its arguments, which its receipt notes", async () => {
    const reply = await ask(fragments({ name: "read", arguments: "{}" }, { arguments: '{"amount":1}' }), {
      stream: true,
    });
    expect(streamedCalls(reply)).toMatchObject([{ function: { arguments: '{"amount":1}' } }]);
    expect(await notesOf(streamedAdvice(reply).calls[0])).toContain("a placeholder for the arguments was dropped");
  });

  test("another call to its tool at the same index, with no id", async () => {
    const calls = [1, 2].map((amount) => ({ name: "read", arguments: `{"amount":${amount}}` }));
    expect(streamedCalls(await ask(fragments(...calls), { stream: true })).map((call) => call.function)).toEqual(calls);
  });
});

describe("a whole reply to a request for a stream", () => {
  const call = { id: "", function: { name: "read", arguments: { amount: 1 } } };
  const body = messageReply({ tool_calls: [call], toolCalls: null }).completion;

  test("keeps its calls as they are, if it is not governed", async () => {
    desk.gateway.model.reply({ body });
    const reply = await desk.gateway.agent.chat({ tools: TOOLS, stream: true });
    expect(streamedCalls(reply)).toEqual([{ ...call, index: 0 }]);
  });

  test("has what was mended in its receipt, if it is", async () => {
    const reply = await ask({ body }, { stream: true });
    expect(streamedCalls(reply)).toMatchObject([{ type: "function", function: { arguments: '{"amount":1}' } }]);
    expect(await notesOf(streamedAdvice(reply).calls[0])).toEqual([
      'the provider\'s id "" was replaced',
      "arguments were not a string, and were serialised",
      "a missing type was read as function",
    ]);
  });
});
