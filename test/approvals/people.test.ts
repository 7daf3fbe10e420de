import { setTimeout as delay } from "node:timers/promises";
import { expect, test } from "vitest";
import { shortfall } from "../../src/approvals/terms.ts";
import { redeem, useDesk, vote } from "./desk.ts";

const desk = await useDesk();
const { admin } = desk.gateway;

test("names that differ only in case are one person", async () => {
  const { hold } = await desk.hold("pay", { user_id: "Payee@Example.com", metadata: { terms: [{ quorum: 2 }] } });
  await vote(await desk.approver({ principal: "Lead@example.com" }), hold);
  const again = await desk.approver({ principal: "lead@EXAMPLE.com" });
  expect((await again.get("/v1/approvals?mine=true")).body.items).toEqual([]);
  expect((await vote(again, hold)).body).toMatchObject({ status: "pending", votes: [{}], votes_needed: [1] });
  const own = await vote(await desk.approver({ principal: "payee@example.com" }), hold);
  expect(own.body.error.code).toBe("vote_not_allowed");
  const agent = await admin.post("/v1/keys", { principal: "LEAD@example.com", roles: ["agent"], profile: false });
  expect(agent.body.error.code).toBe("role_conflict");
});

test("stored votes under two spellings count once", () => {
  const voters = ["Lead", "lead"].map((principal) => ({ principal, groups: [] }));
  expect(shortfall({ principal: "bot", user_id: null, terms: [{ quorum: 2 }] }, voters)).toEqual([1]);
});

test("a key stops at its expiry, and its vote stands", async () => {
  const [first, second] = [await desk.hold(), await desk.hold()];
  const expires_at = new Date(Date.now() + 2000).toISOString();
  const approver = await desk.approver({ expires_at });
  expect((await vote(approver, first.hold)).body.status).toBe("approved");
  await delay(Date.parse(expires_at) - Date.now() + 20);
  expect((await vote(approver, second.hold)).status).toBe(401);
  await expect.poll(async () => (await approver.get("/v1/approvals")).status, { timeout: 5000 }).toBe(401);
  expect((await redeem(first.agent, first.hold)).status).toBe(200);
  expect((await admin.get("/v1/keys?limit=1")).body.items).toMatchObject([{ expires_at, revoked_at: null }]);
});

test.each(["2020-01-01", "2999-02-31", "next week"])("%s is refused as an expiry", async (expires_at) => {
  const { body } = await admin.post("/v1/keys", { principal: "late", roles: ["approver"], expires_at });
  expect(body.error.message).toContain("/expires_at: must be in the future");
});
