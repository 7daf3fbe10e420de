import { decodeJwt } from "jose";
import { afterAll, beforeAll, describe, expect, test, vi } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { visitStore } from "../../src/store/database.ts";
import { adviceOf, callsOf, redeem, useDesk, vote } from "./desk.ts";

// The time in ids never goes back, so later files need modules that have not seen this one's clock.
afterAll(() => void vi.resetModules());

const desk = await useDesk();
const { gateway } = desk;
const trueNow = () => performance.timeOrigin + performance.now();
/** To the nearest two minutes, so that only a wrong clock shows, and never a slow run. */
const minutesTo = (time) => Math.round((new Date(time).getTime() - trueNow()) / 120_000) * 2 || 0;

describe.each([
  ["ahead of", 600_000],
  ["behind", -600_000],
])("with the gateway's clock ten minutes %s the database's", (_how, skew) => {
  beforeAll(async () => {
    vi.useFakeTimers({ toFake: ["Date"], now: Date.now() + skew, shouldAdvanceTime: true });
    await gateway.restart();
  });
  afterAll(() => void vi.useRealTimers());

  test("a hold is not released once its lifetime is over", async () => {
    const { agent, hold } = await desk.approved("pay", { metadata: { terms: [{ quorum: 1, ttl_seconds: 1 }] } });
    await expect.poll(async () => (await desk.read(hold)).status, { timeout: 10_000 }).toBe("expired");
    expect((await redeem(agent, hold)).status).toBe(409);
  });

  test("a short hold can be released, and it, its vote and its grant carry the database's times", async () => {
    const { agent, hold } = await desk.approved("pay", { metadata: { terms: [{ quorum: 1, ttl_seconds: 240 }] } });
    const { status, body } = await redeem(agent, hold);
    expect(status).toBe(200);
    const { created_at, expires_at, finished_at, votes } = await desk.read(hold);
    expect(expires_at).toBe(hold.expires_at);
    const issued = decodeJwt(body.grant).iat * 1000;
    expect([created_at, votes[0].at, finished_at, issued, expires_at].map(minutesTo)).toEqual([0, 0, 0, 0, 4]);
  });

  test("a waiting request shows as waiting, and gets its call", async () => {
    const agent = await desk.agent("waits");
    const reply = desk.ask(agent, "pay");
    const [hold] = await desk.pending(agent);
    expect(hold.caller_waiting).toBe(true);
    await vote(await desk.approver(), hold);
    expect(callsOf(await reply)).toHaveLength(1);
  });

  test("a request waits no longer than its profile says", async () => {
    const reply = await desk.ask(await desk.agent("brief"), "pay");
    expect(adviceOf(reply).held).toMatchObject([{ status: "pending" }]);
  });

  test("a stored reply's five minutes, a case's end and an event's age go by the database", async () => {
    const agent = await desk.agent();
    await desk.ask(agent, "read", {}, { headers: { "idempotency-key": "k" } });
    const { hold } = await desk.hold();
    const { database_url: url, data_dir: dataDir } = gateway.settings;
    await gateway.restart({}, async () => {
      const { rows } = await visitStore({ url, dataDir, log: createLog("silent") }, (tx) =>
        tx.query(
          `select (select max(replay_until) - interval '5 minutes' from stored_replies) as stored,
            (select ends_at - interval '1 hour' from cases join holds on case_id = cases.id where holds.id = $1) as opened,
            (select created_at from events where hold_id = $1) as announced`,
          [hold.hold_id],
        ),
      );
      expect(Object.values(rows[0]).map(minutesTo)).toEqual([0, 0, 0]);
    });
  });
});
