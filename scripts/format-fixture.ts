// Makes a small store with a built checkout of a release, and saves in test/fixtures/store/ what a user of that release
// could have kept: its data folder, backup, export and bundle, with the answers that the gateway gave about them.

import { execFileSync } from "node:child_process";
import { mkdir, mkdtemp, readFile, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { buffer } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import { brotliCompressSync, constants, gunzipSync, gzipSync } from "node:zlib";
import { create } from "tar";
import { packagePath } from "../src/base/package.ts";

const YEAR = 365 * 86_400;
const checkout = resolve(process.argv[2] ?? ".");
const { version } = JSON.parse(await readFile(join(checkout, "package.json"), "utf8"));
const { callReply, startGateway } = await import(pathToFileURL(join(checkout, "dist/testing/index.js")).href);

const saved = packagePath(`test/fixtures/store/release-${version}`);
// Not recursive, so that the files of a release are never written over.
await mkdir(saved);
const dataDir = await mkdtemp(join(tmpdir(), "countersign-"));
const countersign = (...args) =>
  execFileSync(process.execPath, [join(checkout, "dist/cli/main.js"), ...args], {
    cwd: dataDir,
    env: { PATH: process.env.PATH, COUNTERSIGN_DATA_DIR: dataDir },
  });

const bundle = join(saved, "bundle.tar.gz");
countersign("policy", "build", packagePath("test/fixtures/store/rules"), "--out", bundle);
const profiles = { desk: { bindings: { "*": { policy_key: "desk" } } } };
const gateway = await startGateway({ settings: { data_dir: dataDir, profiles, rules: { bundle } } });
const { admin, model } = gateway;

async function ok(sent) {
  const { status, text, body } = await sent;
  if (status >= 300) throw new Error(text);
  return body;
}

const agent = await admin.newKey({ principal: "support-bot", roles: ["agent"], profile: "desk" });
const approver = await admin.newKey({ principal: "finance-lead", roles: ["approver"], groups: ["finance"] });
const reporter = await admin.newKey({ principal: "monitor", roles: ["reporter"] });
const revoked = await admin.newKey({ principal: "former-auditor", roles: ["auditor"] });
await ok(admin.delete(`/v1/keys/${revoked.id}`));
await admin.newKey({ tenant: "other", principal: "other-admin", roles: ["admin"] });

const context_schema = { fields: { region: { values: ["eu", "us"] } } };
const configuration = { actions: { restart: { target: "api", risk_tier: "low" } } };
await ok(admin.post("/v1/learning/policies/services/setup", { configuration, context_schema }));
await ok(admin.post("/v1/learning/policies/services/setup", { configuration, context_schema, user_id: "*" }));
const decision = { policy_key: "services", chosen_action_key: "restart", context: { region: "eu" } };
const keyedDecision = { ...decision, user_id: "user-123", idempotency_key: "restart-1" };
await ok(reporter.post("/v1/learning/decisions", keyedDecision));
const { decision_id } = await ok(reporter.post("/v1/learning/decisions", decision));
await ok(reporter.post(`/v1/learning/decisions/${decision_id}/outcomes`, { success: true }));

const requests = [];
async function propose(name, { amount = requests.length as unknown, ttl_seconds = YEAR } = {}) {
  model.reply(callReply(name, { amount, note: 'naïve 🧾 "quoted" \\ \n\u0000' }));
  const fields = {
    tools: [{ type: "function", function: { name, parameters: { type: "object" } } }],
    user_id: "user-123",
    metadata: { terms: name === "pay" ? [{ quorum: 1, ttl_seconds }] : [] },
    features: { learning: false },
  };
  const headers = { "idempotency-key": `call-${requests.length}` };
  const reply = await ok(agent.chat(fields, { headers }));
  requests.push({ fields, headers, id: reply.id });
  return reply.memory_context.tool_advice.held?.[0];
}
async function decided(decision) {
  const { hold_id, call_digest } = await propose("pay");
  await ok(approver.post(`/v1/approvals/${hold_id}/votes`, { decision, call_digest, comment: "Checked." }));
  return hold_id;
}
await propose("read");
await propose("refund", { amount: "1,000" });
await propose("tip", { amount: null });
await propose("wipe");
await propose("pay");
await propose("pay", { ttl_seconds: 0.001 });
await decided("deny");
await decided("approve");
await ok(agent.post(`/v1/approvals/${await decided("approve")}/redeem`));

const remember = (fields) => ok(agent.post("/v1/memories", { user_id: "user-123", ...fields }));
await remember({ content: "Prefers refunds to the original card.", metadata: { source: "ticket" } });
await remember({ content: "Lives in Lyon.", profile_key: "city" });
await remember({ content: "Lives in Zürich.", profile_key: "city" });

// The expiry is recorded by a sweep, once a second.
await sleep(3000);
const readings = [];
for (const [who, path] of [
  ["admin", "/v1/keys"],
  ["admin", "/v1/keys?tenant=other"],
  ["admin", "/v1/collections"],
  ["admin", "/v1/learning/policies/services"],
  ["admin", "/v1/receipts"],
  ["admin", "/.well-known/jwks.json"],
  ["approver", "/v1/approvals"],
  ["agent", "/v1/memories?user_id=user-123"],
]) {
  readings.push({ who, path, body: await ok({ admin, approver, agent }[who].get(path)) });
}
await writeFile(join(saved, "jwks.json"), (await admin.get("/.well-known/jwks.json")).text);
await writeFile(
  join(saved, "export.jsonl.gz"),
  gzipSync(await (await admin.fetch("GET", "/v1/receipts/export")).text()),
);
await gateway.close();

// The window spans the folder's three databases, which are nearly equal.
const params = { [constants.BROTLI_PARAM_QUALITY]: 9, [constants.BROTLI_PARAM_LGWIN]: 24 };
const folder = await buffer(create({ cwd: dataDir, portable: true }, ["."]));
await writeFile(join(saved, "data.tar.br"), brotliCompressSync(folder, { params }));

const backup = join(saved, "store.backup");
countersign("backup", backup);
const counts = {};
let table = "";
for (const line of gunzipSync(await readFile(backup))
  .toString()
  .trim()
  .split("\n")) {
  const value = JSON.parse(line);
  if (Array.isArray(value)) counts[table]++;
  else if (value.table) {
    table = value.table;
    counts[table] = 0;
  }
}
const keys = { admin: admin.key, agent: agent.key, approver: approver.key, revoked: revoked.key };
const expected = { profiles, keys, counts, readings, request: requests[0], decision: keyedDecision };
await writeFile(join(saved, "store.expected"), `${JSON.stringify(expected, null, 1)}\n`);
await rm(dataDir, { recursive: true });
console.log(`Wrote ${saved}`);
