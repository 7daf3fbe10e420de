import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import { EventSourceParserStream } from "eventsource-parser/stream";
import { Webhook } from "standardwebhooks";
import { beforeEach, describe, expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { visitStore } from "../../src/store/database.ts";
import { listen } from "../support/listen.ts";
import { adviceOf, redeem, useDesk, vote } from "./desk.ts";

const secret = `whsec_${randomBytes(32).toString("base64")}`;
const receiver = { attempts: [], status: 200 };
const server = await listen(async (request, response) => {
  const body = await text(request);
  const { status } = receiver;
  receiver.attempts.push({
    status,
    at: Date.now(),
    headers: request.headers,
    body,
    event: new Webhook(secret).verify(body, request.headers),
  });
  if (status !== "hang") response.writeHead(status, { "retry-after": receiver.wait ?? "" }).end();
});
beforeEach(() => {
  receiver.status = 200;
});

const url = `${server.url}/hook-path`;
const desk = await useDesk({ webhooks: [{ url, secret }], public_url: "https://gateway.example.com/" });
const { gateway } = desk;
const approver = await desk.approver();
const PATIENT = { timeout: 30_000 };

async function openEvents(reader, headers) {
  const response = await reader.fetch("GET", "/v1/approvals/events", undefined, { headers });
  const events = response.body
    .pipeThrough(new TextDecoderStream())
    .pipeThrough(new EventSourceParserStream())
    .getReader();
  return async (count) => {
    const taken = [];
    while (taken.length < count) {
      const { id, data } = (await events.read()).value;
      taken.push({ event_id: id, ...JSON.parse(data) });
    }
    await events.cancel();
    return taken;
  };
}

describe("the event stream", () => {
  test("tells each change of a hold, in order", async () => {
    const take = await openEvents(approver);
    const { agent, hold } = await desk.hold("pay", { metadata: { terms: [{ quorum: 2 }] } });
    for (const voter of [approver, await desk.approver()]) await vote(voter, hold);
    await redeem(agent, hold);
    const types = (await take(4)).map(({ type }) => type);
    expect(types).toEqual(["approval.pending", "approval.voted", "approval.approved", "approval.released"]);
  });

  test("tells of an expiry that nobody asked about", async () => {
    const take = await openEvents(approver);
    await desk.hold("pay", { metadata: { terms: [{ quorum: 1, ttl_seconds: 0.01 }] } });
    expect((await take(2)).map(({ data }) => data.status)).toEqual(["pending", "expired"]);
  });

  test("resumes from Last-Event-ID with no gap, while holds open at once", async () => {
    const agent = await desk.agent("hold");
    const take = await openEvents(approver);
    const replies = Promise.all(Array.from({ length: 40 }, () => desk.ask(agent, "pay")));
    const first = await take(10);
    const rest = await (await openEvents(approver, { "last-event-id": first.at(-1).event_id }))(30);
    const opened = (await replies).map((reply) => adviceOf(reply).held[0].hold_id);
    expect([...first, ...rest].map(({ data }) => data.id).sort()).toEqual(opened.sort());
  });

  test("shows an agent its own holds, and nobody another tenant's", async () => {
    const [agent, abroad] = [await desk.agent(), await desk.agent("enforce", { tenant: "other" })];
    const [own, foreign] = [await openEvents(agent), await openEvents(await desk.approver({ tenant: "other" }))];
    await desk.hold("wire");
    await desk.ask(agent, "pay");
    await desk.ask(abroad, "gift");
    expect([(await own(1))[0].data.name, (await foreign(1))[0].data.name]).toEqual(["pay", "gift"]);
  });

  test("ends when its key is revoked", async () => {
    const reader = await desk.approver();
    const take = await openEvents(reader);
    await gateway.admin.delete(`/v1/keys/${reader.id}`);
    expect((await take(1))[0].error.code).toBe("invalid_api_key");
  });

  test("refuses a Last-Event-ID that it cannot resume from", async () => {
    const from = async (id) =>
      (await approver.get("/v1/approvals/events", { headers: { "last-event-id": id } })).status;
    expect([await from("x"), await from("99999999")]).toEqual([400, 409]);
  });
});

describe("webhooks", () => {
  const attemptsAt = (hold) => receiver.attempts.filter(({ event }) => event.data.id === hold.hold_id);
  const accepted = (hold) => attemptsAt(hold).filter(({ status }) => status === 200);

  test("are signed, ordered and free of arguments, and stay in their tenant", async () => {
    const foreign = adviceOf(await desk.ask(await desk.agent("enforce", { tenant: "other" }), "pay")).held[0];
    const { hold } = await desk.approved();
    await expect.poll(() => accepted(hold), PATIENT).toHaveLength(2);
    const id = hold.hold_id;
    const data = { id, name: "pay", verdict: "ASK", url: `https://gateway.example.com/console/#/holds/${id}` };
    expect(accepted(hold).map(({ event }) => event)).toEqual(
      ["pending", "approved"].map((status) => ({
        type: `approval.${status}`,
        timestamp: expect.any(String),
        data: { ...data, status },
      })),
    );
    expect(attemptsAt(foreign)).toEqual([]);
  });

  test("are retried under one id until accepted, across a restart", async () => {
    receiver.status = 500;
    const { hold } = await desk.hold();
    await expect.poll(() => attemptsAt(hold).length, PATIENT).toBeGreaterThan(0);
    await gateway.restart({}, () => {
      receiver.status = 200;
    });
    await expect.poll(() => accepted(hold), PATIENT).toHaveLength(1);
    expect(new Set(attemptsAt(hold).map(({ headers }) => headers["webhook-id"])).size).toBe(1);
    expect(gateway.logs.join("")).not.toContain("hook-path");
  });

  test("wait out a Retry-After, with later events too", async () => {
    Object.assign(receiver, { status: 429, wait: "3" });
    const first = await desk.hold();
    await expect.poll(() => attemptsAt(first.hold), PATIENT).toHaveLength(1);
    Object.assign(receiver, { status: 200, wait: undefined });
    const second = await desk.hold();
    await expect.poll(() => [first, second].flatMap(({ hold }) => accepted(hold)), PATIENT).toHaveLength(2);
    const [refused] = attemptsAt(first.hold);
    for (const { hold } of [first, second]) expect(accepted(hold)[0].at).toBeGreaterThanOrEqual(refused.at + 3000);
  });

  test("stop at a 410, and what is owed is sent after a restart", async () => {
    receiver.status = 410;
    const first = await desk.hold();
    await expect.poll(() => gateway.logs.join(), PATIENT).toContain("answered 410, and gets nothing");
    receiver.status = 200;
    const second = await desk.hold();
    // Past the first retry.
    await new Promise((resolve) => setTimeout(resolve, 1500));
    expect([attemptsAt(first.hold).length, attemptsAt(second.hold).length]).toEqual([1, 0]);
    await gateway.restart();
    await expect.poll(() => [first, second].flatMap(({ hold }) => accepted(hold)), PATIENT).toHaveLength(2);
  });

  test("a receiver that never answers holds up no request and no shutdown", async () => {
    receiver.status = "hang";
    const first = await desk.hold();
    await expect.poll(() => attemptsAt(first.hold), PATIENT).toHaveLength(1);
    const { agent, hold } = await desk.approved();
    expect((await redeem(agent, hold)).status).toBe(200);
    await gateway.restart({}, () => {
      receiver.status = 200;
    });
    await expect.poll(() => [accepted(first.hold).length, accepted(hold).length], PATIENT).toEqual([1, 3]);
  });
});

test("retention erases old details, holds and events, and never a live hold or a signed entry", async () => {
  const [live, denied] = [await desk.approved(), await desk.hold()];
  await vote(approver, denied.hold, "deny");
  const receipt = async ({ hold }) => (await gateway.admin.get(`/v1/receipts/${hold.receipt_id}`)).body;
  const { jws } = await receipt(denied);
  await gateway.restart({ webhooks: [], retention: { receipt_days: 1e-9, hold_days: 1e-9, event_days: 1e-9 } });

  const resume = async () =>
    (await approver.fetch("GET", "/v1/approvals/events", undefined, { headers: { "last-event-id": "1" } })).status;
  await expect.poll(resume, PATIENT).toBe(409);
  expect((await desk.read(denied.hold)).error.code).toBe("not_found");
  expect(await receipt(denied)).toMatchObject({ erased: true, tool_call: null, input: null, reasons: [], jws });
  expect((await receipt(live)).erased).toBe(false);
  const { database_url: url, data_dir: dataDir } = gateway.settings;
  const left = () =>
    visitStore({ url, dataDir, log: createLog("silent") }, (tx) => tx.query("select tool from events"));
  await gateway.restart({}, async () => expect((await left()).rows).toEqual([{ tool: "" }]));
  expect((await redeem(live.agent, live.hold)).status).toBe(200);
});
