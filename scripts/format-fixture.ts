// Makes a small store through the real gateway, and saves it in test/fixtures/store/ as a backup, with the answers
// that the gateway gave about it. Run it only for a format that is not yet released: later releases must open it as is.

import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { replaceFile } from "../src/cli/replace.ts";
import { createLog } from "../src/log.ts";
import { writeBackup } from "../src/operations/backup/write.ts";
import { packagePath } from "../src/paths.ts";
import { readMigrations } from "../src/store/migrate.ts";
import { startGateway } from "../src/testing/gateway.ts";
import { callReply } from "../src/testing/script.ts";
import { freshStore } from "../test/support/database.ts";
import { fixtureBundle } from "./committed-bundles.ts";

const YEAR = 365 * 86_400;
const { url, dataDir, remove } = await freshStore();
const profiles = { desk: { bindings: { "*": { policy_key: "desk" } } } };
const gateway = await startGateway({
  settings: { data_dir: dataDir, database_url: url, profiles, rules: { bundle: fixtureBundle("terms") } },
});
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
const decision = { policy_key: "services", chosen_action_key: "restart", context: { region: "eu" } };
const { decision_id } = await ok(reporter.post("/v1/learning/decisions", decision));
await ok(reporter.post(`/v1/learning/decisions/${decision_id}/outcomes`, { success: true }));

let amount = 0;
async function propose(name, ttl_seconds = YEAR) {
  model.reply(callReply(name, { amount: ++amount, note: 'naïve 🧾 "quoted" \\ \n\u0000' }));
  const tools = [{ type: "function", function: { name, parameters: { type: "object" } } }];
  const fields = {
    tools,
    metadata: { terms: name === "pay" ? [{ quorum: 1, ttl_seconds }] : [] },
    features: { learning: false },
  };
  const reply = await ok(agent.chat(fields, { headers: { "idempotency-key": `call-${amount}` } }));
  return reply.memory_context.tool_advice.held?.[0];
}
async function decided(decision) {
  const { hold_id, call_digest } = await propose("pay");
  await ok(approver.post(`/v1/approvals/${hold_id}/votes`, { decision, call_digest, comment: "Checked." }));
  return hold_id;
}
await propose("read");
await propose("wipe");
await propose("pay");
await propose("pay", 0.001);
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
await gateway.close();

const folder = packagePath("test/fixtures/store");
const name = join(folder, `format-${readMigrations().length}`);
await mkdir(folder, { recursive: true });
const counts = await writeBackup({ url, dataDir, log: createLog("error") }, (bytes) =>
  replaceFile(`${name}.backup`, bytes),
);
const keys = { admin: admin.key, agent: agent.key, approver: approver.key, revoked: revoked.key };
await writeFile(`${name}.expected`, `${JSON.stringify({ profiles, keys, counts, readings }, null, 1)}\n`);
await remove();
console.log(`Wrote ${name}.backup and ${name}.expected`);
