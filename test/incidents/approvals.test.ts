import { expect, test } from "vitest";
import { toolCall } from "../../src/testing/script.ts";
import { callsOf, useDesk, vote } from "../approvals/desk.ts";

const desk = await useDesk();
await desk.useRules("votes");
const { admin } = desk.gateway;
const approver = await desk.approver();
const freeze = async (tool) => (await admin.post("/v1/freezes", { tool })).body.id;

test("a standing approval covers no call during a freeze", async () => {
  const [call, session] = [toolCall("wire", { amount: 1, to: "acme" }), { session_id: "s" }];
  const { agent, hold } = await desk.hold(call, session, "enforce");
  await vote(approver, hold, "approve", { reuse: true });
  expect(callsOf(await desk.ask(agent, call, session))).toHaveLength(1);
  const id = await freeze("wire");
  expect(callsOf(await desk.ask(agent, call, session))).toBeUndefined();
  await admin.delete(`/v1/freezes/${id}`);
  expect(callsOf(await desk.ask(agent, call, session))).toHaveLength(1);
});

test("an approved edit is blocked, and cannot be redeemed by the first hold's id", async () => {
  const { agent, hold } = await desk.hold(toolCall("pay", { amount: 50 }), {}, "enforce");
  const { body: edit } = await vote(approver, hold, "approve", { arguments: '{"amount":7}' });
  expect(edit.status).toBe("approved");
  await freeze("pay");
  expect((await approver.get(`/v1/approvals/${edit.id}`)).body.status).toBe("blocked");
  expect((await agent.post(`/v1/approvals/${hold.hold_id}/redeem`)).status).toBe(409);
});
