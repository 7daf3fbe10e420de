import { createHash, generateKeyPairSync } from "node:crypto";
import { statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import { createRemoteJWKSet, decodeJwt, jwtVerify } from "jose";
import { describe, expect, test } from "vitest";
import { callReply, callsReply, messageReply, toolCall } from "../../src/testing/script.ts";
import { useGateway } from "../support/gateway.ts";
import { GOOD, INSPECT, inspect, propose, SERVICE_RULES, setUpPolicy, tool } from "../support/services.ts";

const gateway = await useGateway(SERVICE_RULES);
const { admin } = gateway;
await setUpPolicy(admin);

const sha256 = (text) => `sha256:${createHash("sha256").update(text).digest("hex")}`;
const read = async ({ receipt_id }) => (await admin.get(`/v1/receipts/${receipt_id}`)).body;
const verify = (jws) => jwtVerify(jws, createRemoteJWKSet(new URL("/.well-known/jwks.json", gateway.url)));

async function newTenant(tenant) {
  const agent = await admin.newKey({ tenant, principal: "desk", roles: ["agent"] });
  const owner = await admin.newKey({ tenant, principal: "owner", roles: ["admin"] });
  await setUpPolicy(owner);
  return { ...gateway, agent, owner, list: async (query = "") => (await owner.get(`/v1/receipts?${query}`)).body };
}

describe("a receipt", () => {
  test("is signed so that jose verifies it, and ties the verdict to the call, the input and the bundle", async () => {
    const proposed = inspect();
    const { call } = await propose(gateway, callsReply(proposed));
    const receipt = await read(call);
    const { call_digest, bundle_digest, input, input_salt, jws } = receipt;
    expect(receipt).toMatchObject({ id: call.receipt_id, verdict: "ACT", reasons: call.reasons, tool_call: proposed });
    expect(bundle_digest).toBe((await admin.get("/v1/rules")).body.active.digest);

    const { payload, protectedHeader } = await verify(jws);
    expect(protectedHeader).toMatchObject({ alg: "EdDSA", kid: expect.any(String) });
    const input_digest = sha256(input_salt + JSON.stringify(input));
    expect(payload).toMatchObject({
      jti: receipt.id,
      tenant: "default",
      verdict: "ACT",
      salted_call_digest: sha256(input_salt + call_digest),
      input_digest,
      bundle_digest,
    });
    expect(JSON.stringify(payload)).not.toContain("read_logs");

    const altered = Buffer.from(JSON.stringify({ ...payload, verdict: "BLOCK" })).toString("base64url");
    await expect(verify(jws.replace(/\..*\./, `.${altered}.`))).rejects.toThrow("signature verification failed");
  });

  test.each([
    ["inspect_service", GOOD, "734c6e380793d917a0d61bab11a170c44f7a817c82b058263f5962675019c81d"],
    [
      "inspect_service",
      '{ "service": "api", "operation": "read_logs" }',
      "b91c2e3ab6b22f205218fe023faf37c1a9baf77b1867925a15ad7fb035406900",
    ],
    ["né", '{"note":"€\\n😀"}', "134964797d46df076c63941d980b7aa5a0468f50f79b4bffb29f1fa335d50435"],
    ["half", '{"note":"\ud800"}', "e778ca6fcc6079adb0783efd4a52f6214ef4cd043db27fec07176868e9212265"],
  ])("has a fixed digest for %s with %j", async (name, text, hex) => {
    const { call, advice } = await propose(gateway, callReply(name, text));
    expect([(await read(call)).call_digest, advice.held[0].call_digest]).toEqual([`sha256:${hex}`, `sha256:${hex}`]);
  });

  test("is read by an approver only when its call was held", async () => {
    const approver = await admin.newKey({ principal: "ops-lead", roles: ["approver"] });
    const statusIn = async (mode) =>
      (await approver.get(`/v1/receipts/${(await propose(gateway, undefined, { mode })).call.receipt_id}`)).status;
    expect([await statusIn("hold"), await statusIn("annotate")]).toEqual([200, 404]);
  });

  test.each([
    ["a NUL", "a\0b"],
    ["a lone surrogate", "a\ud800b"],
    ["quotes and escapes", "\\u0000\"'{,}\\"],
  ])("keeps %s, wherever in the call or the request it is", async (_name, odd) => {
    const proposed = toolCall(odd, { [odd]: odd }, { id: odd, [odd]: odd });
    const reply = messageReply({ content: odd, tool_calls: [proposed] }, { finish_reason: odd });
    const binding = {
      policy_key: "p",
      action_key: "a",
      target_argument: "t",
      context: { [odd]: odd },
      fixed_arguments: { [odd]: odd },
    };
    const options = {
      model: odd,
      messages: [{ role: "user", content: odd }],
      metadata: { [odd]: odd, ask: [odd] },
      tools: [INSPECT, tool(odd, { description: odd })],
      tool_advice: { bindings: { [odd]: binding } },
    };
    const sending = { headers: { "idempotency-key": JSON.stringify(odd) } };
    const { call, text } = await propose(gateway, reply, options, sending);
    expect(await read(call)).toMatchObject({
      tool_call: proposed,
      reasons: call.reasons,
      evidence: { context: binding.context },
    });
    expect((await gateway.agent.get(`/v1/approvals/${call.receipt_id}`)).body.tool_call).toEqual(proposed);
    expect((await propose(gateway, reply, options, sending)).text).toBe(text);
  });
});

test("a tenant's receipts form one chain, however many requests run at once", async () => {
  const [one, other] = [await newTenant("chained"), await newTenant("beside")];
  const twoCalls = () => callsReply(inspect(), inspect());
  await Promise.all(Array.from({ length: 30 }, (_, at) => propose(at % 3 ? one : other, twoCalls())));
  const entries = (await one.list()).items.map(({ jws }) => ({ jws, ...decodeJwt(jws) })).sort((a, b) => a.seq - b.seq);
  // The tenant's two keys came first.
  expect(entries.map(({ seq }) => seq)).toEqual(Array.from({ length: 40 }, (_, at) => at + 3));
  expect(entries.slice(1).map(({ prev }) => prev)).toEqual(entries.slice(0, -1).map(({ jws }) => sha256(jws)));
  expect(new Set(entries.map(({ chain }) => chain)).size).toBe(1);
  expect(new Set(entries.map(({ input_digest }) => input_digest)).size).toBe(40);
});

test("receipts are paged newest first, filtered and counted", async () => {
  const tenant = await newTenant("searched");
  const second = await admin.newKey({ tenant: "searched", principal: "night-desk", roles: ["agent"] });
  const made = [];
  for (const [agent, call] of [
    [tenant.agent, inspect()],
    [tenant.agent, toolCall("list_services")],
    [second, inspect({ service: "api", operation: "delete" })],
  ]) {
    made.push((await propose({ ...gateway, agent }, callsReply(call))).call.receipt_id);
    await delay(2);
  }
  const found = async (query) => (await tenant.list(query)).items.map(({ id }) => made.indexOf(id));
  const page = await tenant.list("limit=2");
  expect(await found("limit=2")).toEqual([2, 1]);
  expect(await tenant.list(`limit=2&cursor=${page.next_cursor}`)).toMatchObject({
    items: [{ id: made[0] }],
    next_cursor: null,
  });

  const middle = page.items[1].created_at;
  for (const [query, expected] of [
    ["verdict=ACT", [0]],
    ["verdict=BLOCK", [2]],
    ["tool=list_services", [1]],
    ["principal=night-desk", [2]],
    ["policy=sandbox.inspect", [2, 0]],
    ["policy=sandbox.inspect&principal=desk", [0]],
    [`since=${middle}`, [2, 1]],
    [`until=${middle}`, [0]],
  ]) {
    expect(await found(query), query).toEqual(expected);
  }
  const { buckets } = (await tenant.owner.get("/v1/receipts/counts?bucket_seconds=31536000")).body;
  expect(buckets).toMatchObject([{ ACT: 1, ASK: 1, BLOCK: 1 }]);
});

test("a receipt outlives a restart and a new signing key, which starts a new chain", async () => {
  const { call } = await propose(gateway);
  const before = await read(call);
  expect(statSync(join(gateway.settings.data_dir, "signing-key.pem")).mode & 0o777).toBe(0o600);
  await gateway.restart({
    signing_key: generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" }),
  });

  expect(await read(call)).toEqual(before);
  const old = await verify(before.jws);
  const fresh = await verify((await read((await propose(gateway)).call)).jws);
  expect(fresh.protectedHeader.kid).not.toBe(old.protectedHeader.kid);
  expect(fresh.payload.chain).not.toBe(old.payload.chain);
  expect(fresh.payload).toMatchObject({ seq: 1, prev: null });
  expect((await admin.get("/.well-known/jwks.json")).body.keys.map((key) => "d" in key)).toEqual([false, false]);
});
