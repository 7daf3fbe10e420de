import { describe, expect, test } from "vitest";
import { adviceOf, redeem, useDesk, vote } from "./desk.ts";

const desk = await useDesk();
const { gateway } = desk;
const under = (...terms) => ({ metadata: { terms } });
const refusal = ({ status, body }) => [status, body.error?.code];

async function releasesNothing({ agent, hold }, status) {
  expect(refusal(await redeem(agent, hold))).toEqual([409, "invalid_state"]);
  expect((await desk.read(hold)).status).toBe(status);
}

describe("terms", () => {
  test("with none, one approver has one hour, and an ACT needs a vote too", async () => {
    const held = await desk.hold("read", {}, "hold");
    const hold = await desk.read(held.hold);
    expect(hold).toMatchObject({ verdict: "ACT", terms: [{ quorum: 1 }], votes_needed: [1] });
    expect(Date.parse(hold.expires_at) - Date.parse(hold.created_at)).toBe(3_600_000);
    await releasesNothing(held, "pending");
  });

  test("a quorum counts people, and the hold shows their votes", async () => {
    const { hold } = await desk.hold("pay", under({ quorum: 2 }));
    const first = await vote(await desk.approver({ principal: "first" }), hold, "approve", { comment: "fine" });
    expect(first.body).toMatchObject({ status: "pending", votes_needed: [1] });
    expect(first.body.votes).toMatchObject([{ principal: "first", decision: "approve", comment: "fine" }]);
    expect((await vote(await desk.approver(), hold)).body.status).toBe("approved");
  });

  test("a second key of one person is the same vote", async () => {
    const held = await desk.hold("pay", under({ quorum: 2 }));
    for (const _ of [1, 2]) await vote(await desk.approver({ principal: "twice" }), held.hold);
    expect((await desk.read(held.hold)).votes).toHaveLength(1);
    await releasesNothing(held, "pending");
  });

  test("one person in two groups meets one term, whichever is needed", async () => {
    const { hold } = await desk.hold("pay", under({ quorum: 1, group: "finance" }, { quorum: 1, group: "legal" }));
    expect((await vote(await desk.approver({ groups: ["finance", "legal"] }), hold)).body.status).toBe("pending");
    expect((await vote(await desk.approver({ groups: ["finance"] }), hold)).body.status).toBe("approved");
  });

  test("the shortest lifetime wins", async () => {
    const held = await desk.hold("pay", under({ quorum: 1, ttl_seconds: 9000 }, { quorum: 1, ttl_seconds: 7200 }));
    const hold = await desk.read(held.hold);
    expect(Date.parse(hold.expires_at) - Date.parse(hold.created_at)).toBe(7_200_000);
  });
});

describe("who may vote", () => {
  test("not an agent, which can have no approver key either", async () => {
    const held = await desk.hold();
    expect(refusal(await vote(held.agent, held.hold))).toEqual([403, "forbidden"]);
    const { principal } = await desk.read(held.hold);
    expect((await gateway.admin.post("/v1/keys", { principal, roles: ["approver"] })).status).toBe(409);
    await releasesNothing(held, "pending");
  });

  test("not the requester, even once it has become an approver", async () => {
    const { agent, hold } = await desk.hold();
    await gateway.admin.delete(`/v1/keys/${agent.id}`);
    const turned = await desk.approver({ principal: (await desk.read(hold)).principal });
    expect(refusal(await vote(turned, hold))).toEqual([403, "vote_not_allowed"]);
  });

  test.each([
    { user_id: "user-1" },
    { user: "user-1" },
    { safety_identifier: "user-1" },
    { user_id: "account-7", user: "a\0hash", safety_identifier: "user-1" },
  ])("the end user of a request with %j only where a term allows it", async (names) => {
    const user = await desk.approver({ principal: "user-1" });
    const { hold } = await desk.hold("pay", names);
    expect(refusal(await vote(user, hold))).toEqual([403, "vote_not_allowed"]);
    const allowed = await desk.hold("pay", { ...names, ...under({ quorum: 1, allow_end_user: true }) });
    expect((await vote(user, allowed.hold)).body.status).toBe("approved");
  });

  test("nobody outside the terms' groups, even to deny", async () => {
    const held = await desk.hold("pay", under({ quorum: 1, group: "finance" }));
    const reply = await vote(await desk.approver({ groups: ["legal"] }), held.hold, "deny");
    expect(refusal(reply)).toEqual([403, "vote_not_allowed"]);
    expect(reply.body.error.message).toContain("finance");
    await releasesNothing(held, "pending");
  });

  test("nobody of another tenant, who cannot see the hold", async () => {
    const held = await desk.hold();
    const stranger = await desk.approver({ tenant: "other" });
    expect((await vote(stranger, held.hold)).status).toBe(404);
    expect((await stranger.get(`/v1/approvals/${held.hold.hold_id}`)).status).toBe(404);
    expect((await stranger.get("/v1/approvals")).body.items).toEqual([]);
    await releasesNothing(held, "pending");
  });
});

test("a vote with a wrong digest changes nothing", async () => {
  const held = await desk.hold();
  const reply = await vote(await desk.approver(), { ...held.hold, call_digest: "sha256:00" });
  expect(refusal(reply)).toEqual([409, "digest_mismatch"]);
  expect((await desk.read(held.hold)).votes).toEqual([]);
  await releasesNothing(held, "pending");
});

test("one denial ends even an approved hold, and tells the model why", async () => {
  const held = await desk.approved();
  const { body } = await vote(await desk.approver(), held.hold, "deny", { comment: "wrong account" });
  expect(body.tool_result).toContain("wrong account");
  expect(refusal(await vote(held.approver, held.hold))).toEqual([409, "invalid_state"]);
  await releasesNothing(held, "denied");
});

test("a blocked hold takes no vote", async () => {
  const held = await desk.hold("wipe");
  expect(refusal(await vote(await desk.approver(), held.hold))).toEqual([409, "invalid_state"]);
  await releasesNothing(held, "blocked");
});

test("an expired hold takes no vote", async () => {
  const held = await desk.hold("pay", under({ quorum: 1, ttl_seconds: 0.001 }));
  expect(refusal(await vote(await desk.approver(), held.hold))).toEqual([409, "invalid_state"]);
  await releasesNothing(held, "expired");
});

test("votes cast at once all count", async () => {
  const { hold } = await desk.hold("pay", under({ quorum: 8 }));
  const approvers = await Promise.all(Array.from({ length: 8 }, () => desk.approver()));
  await Promise.all(approvers.map((approver) => vote(approver, hold)));
  expect((await desk.read(hold)).status).toBe("approved");
});

test("the queue pages and filters, and an agent sees only its own holds", async () => {
  const tenant = "queue";
  const [agent, other] = [await desk.agent("hold", { tenant }), await desk.agent("hold", { tenant })];
  const approver = await desk.approver({ tenant, groups: ["finance"] });
  const open = async (...args) => adviceOf(await desk.ask(...args)).held[0];
  const ids = async (reader, query) => (await reader.get(`/v1/approvals?${query}`)).body.items.map(({ id }) => id);
  const anyone = await open(agent, "pay");
  const legal = await open(agent, "wire", under({ quorum: 1, group: "legal" }));
  const voted = await open(agent, "pay", under({ quorum: 2, group: "finance" }));
  const blocked = await open(other, "wipe");
  await vote(approver, voted);

  expect(await ids(approver, "mine=true")).toEqual([anyone.hold_id]);
  expect(await ids(approver, "status=blocked")).toEqual([blocked.hold_id]);
  expect(await ids(approver, "tool=wire")).toEqual([legal.hold_id]);
  expect(await ids(other, "")).toEqual([blocked.hold_id]);
  expect((await other.get(`/v1/approvals/${anyone.hold_id}`)).status).toBe(404);
  const { next_cursor } = (await approver.get("/v1/approvals?limit=3")).body;
  expect(await ids(approver, `cursor=${next_cursor}`)).toEqual([anyone.hold_id]);
});
