import { expect, test } from "vitest";
import { callReply, toolCall } from "../../src/testing/script.ts";
import { adviceOf, callsOf, TOOLS, useDesk, vote } from "../approvals/desk.ts";
import { runCommand } from "../support/command.ts";

const desk = await useDesk();
const { admin, model } = desk.gateway;
const agent = await desk.agent();

const user = (content) => ({ role: "user", content });
const search = async (query) => (await admin.get(`/v1/receipts?${new URLSearchParams(query)}`)).body.items;

async function receiptFor(fields = {}, headers = {}, from = agent) {
  model.reply(callReply("read", {}));
  const reply = await from.chat({ tools: TOOLS, features: { memory: false }, ...fields }, { headers });
  return (await admin.get(`/v1/receipts/${adviceOf(reply).calls[0].receipt_id}`)).body;
}

test.each(["X-Session-Id", "X-Claude-Code-Session-Id", "Session-Id", "Session_id", "X-Session-Affinity"])(
  "%s names the session, for search and for the rules",
  async (header) => {
    const { id, session_id, input } = await receiptFor({}, { [header]: `by ${header}` });
    expect([session_id, input.request.session_id]).toEqual([`by ${header}`, `by ${header}`]);
    expect((await search({ session_id })).map((found) => found.id)).toEqual([id]);
  },
);

test("the request's own field comes before a header", async () => {
  expect((await receiptFor({ session_id: "field" }, { "x-session-id": "header" })).session_id).toBe("field");
});

test("a session header that is too long is refused by name, but only on a governed request", async () => {
  const headers = { "x-session-id": "s".repeat(257) };
  const refused = await agent.chat({ tools: TOOLS }, { headers });
  expect([refused.status, refused.body.error.message]).toEqual([400, expect.stringContaining("x-session-id")]);
  const plain = await admin.newKey({ principal: "plain", roles: ["agent"] });
  expect((await plain.chat({}, { headers })).status).toBe(200);
});

test("with none sent, the turns of a conversation share a session that the rules do not see", async () => {
  const opening = [{ role: "system", content: "It is 9:00." }, user("Where is my order?")];
  const first = await receiptFor({ messages: opening });
  const answered = [{ role: "system", content: "It is 9:01." }, opening[1], { role: "assistant", content: "Here." }];
  const later = await receiptFor({ messages: [...answered, user("Thanks")] });
  expect(first).toMatchObject({ session_id: expect.stringMatching(/^derived_/), user_id: null });
  expect([later.session_id, later.input.request.session_id]).toEqual([first.session_id, null]);
  const others = [
    await receiptFor({ messages: [user("Where is my parcel?")] }),
    await receiptFor({ messages: opening, user: "ann" }),
    await receiptFor({ messages: opening }, {}, await desk.agent()),
  ];
  expect(new Set([first, ...others].map(({ session_id }) => session_id)).size).toBe(4);
});

test("an end user is found by whichever field named them, and only `user_id` scopes their data", async () => {
  const made = [];
  for (const field of ["user_id", "user", "safety_identifier"]) made.unshift(await receiptFor({ [field]: "bo" }));
  expect(await search({ user_id: "bo" })).toEqual(made);
  expect(made.map(({ input }) => input.request.user_id)).toEqual([null, null, "bo"]);
  expect((await admin.get("/v1/receipts/counts?user_id=bo&bucket_seconds=31622400")).body.buckets[0].ACT).toBe(3);
});

test("Messages, Responses and assess are filed in the same way", async () => {
  const headers = { "x-session-id": "everywhere" };
  const [shared, schema] = [{ model: "scripted", metadata: { user_id: "cy" } }, { type: "object" }];
  const bodies = {
    messages: { ...shared, max_tokens: 99, messages: [user("Hi")], tools: [{ name: "read", input_schema: schema }] },
    responses: { ...shared, input: "Hi", tools: [{ type: "function", name: "read", parameters: schema }] },
    "tool-calls/assess": { user_id: "cy", tools: TOOLS, tool_calls: [toolCall("read", {})] },
  };
  for (const [path, body] of Object.entries(bodies)) {
    model.reply(callReply("read", {}));
    expect((await agent.post(`/v1/${path}`, body, { headers })).status).toBe(200);
  }
  const found = await search({ session_id: "everywhere", user_id: "cy" });
  expect(found.map(({ protocol }) => protocol)).toEqual(["chat", "responses", "messages"]);
});

test("an approval stays in the session that a header named", async () => {
  const ask = (session) => {
    model.reply(callReply("pay", { amount: 5 }));
    return agent.chat({ tools: TOOLS }, { headers: { "session-id": session } });
  };
  const [{ hold_id: id, call_digest }] = adviceOf(await ask("one")).held;
  await vote(await desk.approver({ groups: ["finance"] }), { id, call_digest });
  expect(callsOf(await ask("two"))).toBeUndefined();
  expect(callsOf(await ask("one"))).toHaveLength(1);
});

test("`receipts list` filters by session and end user", async () => {
  const { id } = await receiptFor({ session_id: "listed", user_id: "di" });
  const list = (...args) => runCommand(desk.gateway, admin, "receipts", "list", ...args);
  const { stdout } = await list("--session", "listed", "--verdict", "act", "--since", "2020-01-01");
  expect(stdout).toMatch(new RegExp(`^ID .*\n${id} .* ACT +delivered +read .* di +listed\n$`));
  expect((await list("--session", "listed", "--user", "bo")).stdout).toBe("No receipts.\n");
});
