import { expect, test } from "vitest";
import { toolCall } from "../../src/testing/index.ts";
import { useDesk, vote } from "./desk.ts";

const desk = await useDesk();
const { admin } = desk.gateway;

test("a page of large holds or receipts ends early, and its cursor leads to the rest", async () => {
  const agent = await desk.agent();
  const calls = [1, 2, 3, 4, 5, 6].map((amount) => toolCall("wire", { amount, note: "x".repeat(1_000_000) }));
  await desk.ask(agent, calls);
  for (const path of ["/v1/approvals?tool=wire", "/v1/receipts?tool=wire"]) {
    const first = (await admin.get(path)).body;
    const rest = (await admin.get(`${path}&cursor=${first.next_cursor}`)).body;
    expect([first.items.length, rest.items.length, rest.next_cursor]).toEqual([5, 1, null]);
  }
}, 120_000);

test("progress lists the votes of the reader's holds without their calls", async () => {
  const { agent, hold } = await desk.approved();
  const { id, status, caller_waiting, terms, votes, votes_needed } = await desk.read(hold);
  await desk.hold();
  expect((await agent.get("/v1/approvals/progress")).body).toEqual({
    items: [{ id, status, caller_waiting, terms, votes, votes_needed }],
    next_cursor: null,
  });
});

test("a hold does not await someone who voted with another key, unless that key is revoked", async () => {
  const { hold } = await desk.hold("gift", { metadata: { terms: [{ quorum: 2 }] } });
  const first = await desk.approver({ principal: "two-keys" });
  const second = await desk.approver({ principal: "two-keys" });
  const awaiting = async () => (await second.get("/v1/approvals?mine=true&tool=gift")).body.items;
  await vote(first, hold);
  expect(await awaiting()).toEqual([]);
  await admin.delete(`/v1/keys/${first.id}`);
  expect(await awaiting()).toHaveLength(1);
});
