import { hash } from "node:crypto";
import { Readable } from "node:stream";
import { decodeJwt } from "jose";
import { afterAll, expect, test } from "vitest";
import { TrustedKeys } from "../../src/receipts/verify.ts";
import { callReply } from "../../src/testing/script.ts";
import { auditExport } from "../../src/workbench/ledger/audit.ts";
import { linesOf } from "../../src/workbench/ledger/read.ts";
import { Replays } from "../../src/workbench/ledger/replays.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { useGateway } from "../support/gateway.ts";
import { exportOf, newAgent, PROFILES } from "./export-ledger.ts";

const gateway = await useGateway({ rules: { bundle: fixtureBundle("terms") }, profiles: PROFILES });
const { admin, model } = gateway;
const agent = await newAgent(gateway);
const approver = await admin.newKey({ principal: "lead", roles: ["approver"] });
const keys = new TrustedKeys((await admin.get("/.well-known/jwks.json")).body, "keys");
const replays = new Replays(1000);
afterAll(() => replays.close());

async function held(name) {
  model.reply(callReply(name, { pin: "4831" }));
  const { body } = await agent.chat({ tools: [{ type: "function", function: { name: "pay" } }], user: "pin-owner" });
  return body.memory_context.tool_advice.held[0];
}
const { hold_id, call_digest } = await held("pay");
await approver.post(`/v1/approvals/${hold_id}/votes`, { decision: "approve", call_digest });
const { grant } = (await agent.post(`/v1/approvals/${hold_id}/redeem`)).body;
const invented = await held("pin_is_4831");
await approver.post(`/v1/approvals/${invented.hold_id}/votes`, { decision: "deny", call_digest: invented.call_digest });
const before = await exportOf(admin);

const audit = (text) => auditExport(linesOf(Readable.from([Buffer.from(text)])), { keys, replays });
const receipt = async (id) => (await admin.get(`/v1/receipts/${id}`)).body;
const entriesOf = (text) =>
  text
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter(({ type }) => type === "entry")
    .map((line) => ({ ...line, claims: decodeJwt(line.jws) }));

test("a receipt, a vote and a release each sign the call under a salt of their own", async () => {
  const entries = entriesOf(before).filter(({ claims }) => [claims.jti, claims.hold_id].includes(hold_id));
  expect(entries.map(({ claims }) => claims.kind)).toEqual(["receipt", "vote", "release"]);
  for (const { claims, details } of entries) {
    expect(claims.salted_call_digest).toBe(`sha256:${hash("sha256", JSON.parse(details).salt + call_digest)}`);
  }
  expect(new Set(entries.map(({ claims }) => claims.salted_call_digest)).size).toBe(3);
  expect([(await receipt(hold_id)).call_digest, decodeJwt(grant).call_digest]).toEqual([call_digest, call_digest]);
  expect((await audit(before)).problems).toEqual([]);
});

test("every entry signs its format", () => {
  expect(new Set(entriesOf(before).map(({ claims }) => claims.v))).toEqual(new Set([2]));
});

test("verify catches a vote that is shown beside another call", async () => {
  const { details } = entriesOf(before).find(({ claims }) => claims.kind === "vote");
  const written = JSON.stringify(details);
  const { problems } = await audit(before.replace(written, written.replace(call_digest, invented.call_digest)));
  expect(problems[0]).toMatchObject({
    id: expect.stringMatching(/^vote_/),
    message: expect.stringContaining("its call"),
  });
});

test("once retention has erased a call, nothing that is left confirms a guess at it", async () => {
  await gateway.restart({ retention: { receipt_days: 1e-9, hold_days: 1e-9 } });
  await expect.poll(async () => (await receipt(invented.receipt_id)).erased, { timeout: 15_000 }).toBe(true);
  const after = await exportOf(admin);
  const left = JSON.stringify([entriesOf(after), (await admin.get("/v1/receipts")).body]);
  for (const erased of [call_digest, invented.call_digest, "pin_is_4831", "pin-owner", "derived_"])
    expect(left).not.toContain(erased);
  expect(entriesOf(after).filter(({ details }) => details !== null)).toEqual([]);
  expect(await receipt(hold_id)).toMatchObject({ tool: "pay", call_digest: null, input_salt: null });
  expect(await audit(after)).toMatchObject({ problems: [], erased: 3 });
});
