import { execFileSync } from "node:child_process";
import { generateKeyPairSync } from "node:crypto";
import { EventEmitter, once } from "node:events";
import { readFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { connect as connectTls } from "node:tls";
import { Agent, request } from "undici";
import { describe, expect, test } from "vitest";
import { verifyGrant } from "../../src/approvals/grant.ts";
import { tlsOf } from "../../src/base/settings/tls.ts";
import { ENTRY_TYPE } from "../../src/receipts/format.ts";
import { TrustedKeys } from "../../src/receipts/verify.ts";
import { errorReply, textReply, toolCall } from "../../src/testing/script.ts";
import { adviceOf, redeem, useDesk } from "../approvals/desk.ts";
import { program } from "../support/needs.ts";

const limits = { body_seconds: 2, in_flight_mb: 8, json_values: 100_000 };
const desk = await useDesk({ limits, log_level: "debug", rate_limit: { requests: 200, seconds: 3600 } });
const { gateway } = desk;
const { model } = gateway;
const PATIENT = { timeout: 30_000 };
const portOf = () => Number(new URL(gateway.url).port);
const saying = (content) => ({ messages: [{ role: "user", content }] });

async function metrics(reader = gateway.admin) {
  const lines = (await reader.get("/metrics")).text.split("\n").filter((line) => /^\w/.test(line));
  return Object.fromEntries(lines.map((line) => [line.replace(/ \S+$/, ""), Number(line.split(" ").at(-1))]));
}

/** Starts a request whose model answers when `finish` is called. */
async function inFlight(agent, fields = {}) {
  const steps = new EventEmitter();
  model.reply(async () => {
    steps.emit("reached");
    await once(steps, "finish");
    return "Done.";
  });
  const answered = agent.chat(fields);
  await Promise.race([once(steps, "reached"), answered]);
  return { answered, finish: () => steps.emit("finish") };
}

describe("metrics", () => {
  test("count verdicts, stages, holds and upstream errors, with no text of a caller's", async () => {
    const agent = await desk.agent();
    for (const name of ["read", "pay", "wipe"])
      await desk.ask(agent, toolCall(name, { note: "private-words" }), saying("private-words"));
    model.reply(errorReply(500, "private-words"));
    await agent.chat({ model: "private-words" });
    await agent.get("/private-words");
    const seen = await metrics();
    expect(seen).toMatchObject({
      'countersign_verdicts_total{verdict="ACT"}': 1,
      'countersign_verdicts_total{verdict="ASK"}': 1,
      'countersign_verdicts_total{verdict="BLOCK"}': 1,
      'countersign_stage_seconds_count{stage="commit"}': 3,
      'countersign_stage_seconds_bucket{le="90",stage="commit"}': 3,
      'countersign_stage_seconds_bucket{le="+Inf",stage="commit"}': 3,
      'countersign_holds{status="pending"}': 1,
      'countersign_upstream_errors_total{upstream="default",code="upstream_failed"}': 1,
      'countersign_requests_total{route="none",code="not_found"}': 1,
      'countersign_bundle_load_failures_total{role="active"}': 0,
    });
    expect(seen['countersign_oldest_hold_age_seconds{status="pending"}']).toBeGreaterThan(0);
    expect(`${Object.keys(seen)}${gateway.logs}`).not.toMatch(/private-words|cs_/);
    expect(gateway.logs.map((line) => JSON.parse(line))).toContainEqual(
      expect.objectContaining({ request_id: expect.stringMatching(/^req_/), status: 502 }),
    );
    expect(gateway.logs.find((line) => line.includes('"upstream failed"'))).toContain('"request_id":"req_');
  });

  test("show another tenant's auditor its own figures alone, and an agent none", async () => {
    const auditor = await gateway.admin.newKey({ tenant: "other", principal: "audit", roles: ["auditor"] });
    await desk.ask(await desk.agent("enforce", { tenant: "other" }), "read");
    const moved = Object.entries(await metrics(auditor)).filter(([, value]) => value !== 0);
    expect(moved).toEqual([['countersign_verdicts_total{verdict="ACT"}', 1]]);
    expect((await gateway.agent.get("/metrics")).status).toBe(403);
  });
});

describe("limits", () => {
  test("a key past its rate gets 429 with Retry-After, and no other key does", async () => {
    const agent = await desk.agent();
    const answers = [];
    // In bursts, since all 203 at once can fill the key's share of in_flight_mb. The last one crosses the rate.
    for (let burst = 0; burst < 7; burst++)
      answers.push(...(await Promise.all(Array.from({ length: 29 }, () => agent.get("/v1/keys/self")))));
    const refused = answers.filter(({ status }) => status !== 200);
    expect(refused.map(({ body }) => body.error.code)).toEqual(Array(3).fill("rate_limited"));
    expect(Number(refused[0].headers.get("retry-after"))).toBeGreaterThan(3000);
    expect((await gateway.agent.chat()).status).toBe(200);
  });

  test("a large body is shed while another is in flight, a small one is not, and the room comes back", async () => {
    const large = saying("x".repeat(1_500_000));
    const [first, second] = [await desk.agent(null), await desk.agent(null)];
    const { answered, finish } = await inFlight(first, large);
    const shed = await second.chat(large);
    expect([shed.status, shed.body.error.code, shed.headers.get("retry-after")]).toEqual([503, "overloaded", "1"]);
    const swollen = await second.chat({ filler: Array(40_000).fill({}) });
    expect(swollen.body.error.message).toContain("limits.in_flight_mb");
    const chunked = await fetch(`${gateway.url}/v1/chat/completions`, {
      method: "POST",
      duplex: "half",
      headers: { authorization: `Bearer ${second.key}`, "content-type": "application/json" },
      body: new Blob([JSON.stringify({ model: "scripted", ...large })]).stream(),
    });
    expect([chunked.status, (await chunked.json()).error.code]).toEqual([503, "overloaded"]);
    expect((await second.chat()).status).toBe(200);
    finish();
    expect([(await answered).status, (await second.chat(large)).status]).toEqual([200, 200]);
  });

  test.each([
    ["as they are", `[${Array(100_000).fill(0)}]`],
    ["in a string", `"[${Array(100_000).fill("{}")}]"`],
    ["kept as text", `[${Array(20_000).fill("-0")}]`],
  ])("a body of too many values, %s, is refused", async (_name, filler) => {
    const { status, body } = await gateway.agent.post("/v1/chat/completions", `{"filler":${filler}}`);
    expect([status, body.error.message]).toEqual([413, expect.stringContaining("limits.json_values")]);
  });

  test("a body that stalls gets 408, and one that is abandoned keeps no room", async () => {
    const begin = (framing, part) => {
      const socket = connect(portOf(), "127.0.0.1");
      const headers = `Host: x\r\nAuthorization: Bearer ${gateway.agent.key}\r\nContent-Type: application/json`;
      socket.write(`POST /v1/chat/completions HTTP/1.1\r\n${headers}\r\n${framing}\r\n\r\n${part}`);
      return socket;
    };
    begin("Content-Length: 100", "{").end().resume();
    const stalled = [begin("Content-Length: 100", "{"), begin("Transfer-Encoding: chunked", "1\r\n{\r\n")];
    for (const answer of await Promise.all(stalled.map(text)))
      expect(answer).toMatch(/^HTTP\/1.1 408.*limits.body_seconds/s);
    // The scrape itself is the one.
    await expect
      .poll(async () => (await metrics())['countersign_queue_depth{queue="requests"}'], { ...PATIENT, interval: 500 })
      .toBe(1);
  });
});

test("after a rotation old receipts and grants verify, until their key is distrusted", async () => {
  const jwks = async () => (await gateway.admin.get("/.well-known/jwks.json")).body;
  const { agent, hold } = await desk.approved();
  const { grant, message } = (await redeem(agent, hold)).body;
  const { jws } = (
    await gateway.admin.get(`/v1/receipts/${adviceOf(await desk.ask(agent, "read")).calls[0].receipt_id}`)
  ).body;
  const [old] = (await jwks()).keys;
  const check = async () =>
    verifyGrant(grant, {
      jwks: await jwks(),
      tenant: "default",
      call: message.tool_calls[0].function,
      consume: () => true,
    });

  await expect(gateway.restart({ distrusted_signing_keys: [old.kid] })).rejects.toThrow("Set a new one");
  const signing_key = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
  await gateway.restart({ signing_key, distrusted_signing_keys: [] });
  expect((await jwks()).keys).toHaveLength(2);
  expect(new TrustedKeys(await jwks(), "").open(jws, ENTRY_TYPE).fault).toBeUndefined();
  expect((await check()).jti).toBe(hold.hold_id);

  await gateway.restart({ distrusted_signing_keys: [old.kid] });
  expect(new TrustedKeys(await jwks(), "").open(jws, ENTRY_TYPE).fault).toContain("not trusted");
  await expect(check()).rejects.toMatchObject({ code: "invalid_grant" });
}, 180_000);

test("shutdown fails readiness first, finishes requests in flight, and cuts off a stream that never ends", async () => {
  await gateway.restart({ shutdown: { delay_seconds: 4, drain_seconds: 4 } });
  const { answered, finish } = await inFlight(gateway.agent);
  model.reply({ ...textReply("On and on"), events: [], end: "hang" });
  const endless = await gateway.agent.fetch("POST", "/v1/chat/completions", {
    model: "scripted",
    ...saying("Hi"),
    stream: true,
  });
  const cut = endless.text().catch(() => "cut");
  const { url } = gateway;
  const restarted = gateway.restart({ shutdown: {} });

  expect((await gateway.agent.get("/v1/health/ready")).status).toBe(503);
  const late = await gateway.agent.chat();
  expect([late.status, late.headers.get("connection")]).toEqual([200, "close"]);
  const listening = () =>
    fetch(`${url}/v1/health/live`).then(
      ({ ok }) => ok,
      () => false,
    );
  await expect.poll(listening, PATIENT).toBe(false);
  finish();
  expect([(await answered).status, await cut]).toEqual([200, "cut"]);
  await restarted;
});

test.skipIf(!program("openssl"))(
  "serves TLS alone, refuses a key of another certificate, and closes past a silent client",
  async () => {
    const [tls, other] = ["own", "other"].map((name) => {
      const [cert, key] = ["cert", "key"].map((part) => join(gateway.settings.data_dir, `${name} ${part}.pem`));
      const kind =
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=gateway -addext subjectAltName=IP:127.0.0.1";
      execFileSync("openssl", [...kind.split(" "), "-out", cert, "-keyout", key], { stdio: "ignore" });
      return { cert, key };
    });
    expect(() => tlsOf({ tls: { ...tls, key: other.key } })).toThrow("must be a certificate and its key");
    await gateway.restart({ tls, shutdown: { drain_seconds: 3600 } });
    const ca = readFileSync(tls.cert);
    const { body } = await request(`${gateway.url}/v1/health/ready`, { dispatcher: new Agent({ connect: { ca } }) });
    expect(await body.json()).toEqual({ status: "ok" });
    await expect(fetch(`http://127.0.0.1:${portOf()}/v1/health/ready`)).rejects.toThrow();

    const silent = connectTls({ host: "127.0.0.1", port: portOf(), ca }).on("error", () => {});
    await once(silent.resume(), "session");
    await gateway.restart();
    expect(silent.destroyed).toBe(true);
  },
);
