import { Readable } from "node:stream";
import fc from "fast-check";
import { afterAll, expect, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { applyRetention } from "../../src/pipeline/retention.ts";
import { TrustedKeys } from "../../src/receipts/verify.ts";
import { openDatabase } from "../../src/store/database.ts";
import { splitText } from "../../src/store/parts.ts";
import { callReply } from "../../src/testing/script.ts";
import { auditExport } from "../../src/workbench/ledger/audit.ts";
import { linesOf } from "../../src/workbench/ledger/read.ts";
import { Replays } from "../../src/workbench/ledger/replays.ts";
import { fixtureBundle } from "../support/bundles.ts";
import { useGateway } from "../support/gateway.ts";
import { exportOf } from "./export-ledger.ts";

const gateway = await useGateway({
  rules: { bundle: fixtureBundle("history") },
  profiles: { default: { bindings: { "*": {} } } },
});
const replays = new Replays(5000);
afterAll(() => replays.close());

const tools = ["read", "format"].map((name) => ({ type: "function", function: { name } }));
const page = (turn) => `page ${turn} is no secret: ${`é😀 "${turn}"\n`.repeat(400)}`;
const messagesAt = (turns) => [
  { role: "user", content: "Read on." },
  ...Array.from({ length: turns }, (_, turn) => [
    {
      role: "assistant",
      tool_calls: [{ id: `c${turn}`, type: "function", function: { name: "read", arguments: "{}" } }],
    },
    { role: "tool", tool_call_id: `c${turn}`, content: page(turn) },
  ]).flat(),
];

/** Clients of one tenant. They outlive a restart, as the port is kept. */
async function tenantOf(tenant) {
  const newKey = (principal, role, profile) => gateway.admin.newKey({ tenant, principal, roles: [role], profile });
  const agent = await newKey("bot", "agent", "default");
  async function turn(turns, tool = "read") {
    gateway.model.reply(callReply(tool, {}));
    const { body } = await agent.chat({ tools, messages: messagesAt(turns) });
    return body.memory_context.tool_advice;
  }
  return { agent, turn, auditor: await newKey("audit", "auditor"), approver: await newKey("lead", "approver") };
}

/** Runs the statement, and then retention, while the gateway is down. */
async function query(statement) {
  const { database_url: url, data_dir: dataDir } = gateway.settings;
  let rows = [];
  await gateway.restart({ port: Number(new URL(gateway.url).port) }, async () => {
    const database = await openDatabase({ url, dataDir, log: createLog("silent") });
    ({ rows } = await database.db.$client.query(statement));
    while (await applyRetention(database, gateway.settings.retention));
    await database.close();
  });
  return rows;
}

async function audit(auditor) {
  const keys = new TrustedKeys((await auditor.get("/.well-known/jwks.json")).body, "keys");
  return auditExport(linesOf(Readable.from([Buffer.from(await exportOf(auditor))])), { keys, replays });
}

const pagesInParts = async () =>
  (
    await query("select distinct (regexp_matches(text, 'page (\\d+) is', 'g'))[1]::int as page from parts order by 1")
  ).map(({ page }) => page);

test("a text is its parts and its rest, and no part ends in half a character", () => {
  const text = fc
    .array(fc.tuple(fc.constantFrom("a", "😀", "é"), fc.nat(5000)), { maxLength: 8 })
    .map((runs) => runs.map(([unit, count]) => unit.repeat(count)).join(""));
  const joins = fc.property(text, (whole) => {
    const { parts, rest } = splitText("one", whole);
    expect(parts.map((part) => Buffer.from(part.text).toString()).join("") + rest).toBe(whole);
    const others = splitText("two", whole).parts.map(({ id }) => id);
    expect(parts.filter(({ id }) => others.includes(id))).toEqual([]);
  });
  fc.assert(joins, { seed: 1 });
});

test("the turns of a conversation are stored once, read back whole, and erased with the last receipt that has them", async () => {
  const { turn, auditor } = await tenantOf("growing");
  const ids = [];
  for (let turns = 1; turns <= 30; turns++) ids.push((await turn(turns)).calls[0].receipt_id);
  const { input } = (await auditor.get(`/v1/receipts/${ids[29]}`)).body;
  expect(input.history.map(({ result }) => result)).toEqual(Array.from({ length: 30 }, (_, at) => page(at)));
  expect(await audit(auditor)).toMatchObject({ problems: [], erased: 0 });
  const [{ stored }] = await query(
    "select (select sum(length(text)) from parts) + (select sum(length(input)) from ledger) as stored",
  );
  expect(Number(stored)).toBeLessThan(2 * JSON.stringify(messagesAt(30)).length);

  await query(`update ledger set created_at = '2001-01-01' where kind = 'receipt' and id <> '${ids[9]}'`);
  expect((await pagesInParts()).at(-1)).toBe(9);
  expect((await auditor.get(`/v1/receipts/${ids[9]}`)).body.input.history).toHaveLength(10);
  expect(await audit(auditor)).toMatchObject({ problems: [], erased: 29 });

  await query("update ledger set created_at = '2001-01-01'");
  const left =
    "select id from parts union all select id from released_parts union all select input_part from ledger where input_part is not null";
  expect(await query(left)).toEqual([]);
});

test("a hold is judged again on its whole conversation, which is erased once it has finished", async () => {
  const { agent, turn, approver } = await tenantOf("holding");
  const [{ hold_id, call_digest }] = (await turn(12, "format")).held;
  const ofRequest = `select from parts where text like '%"tool_call_id"%'`;
  expect(await query(ofRequest)).not.toEqual([]);
  await approver.post(`/v1/approvals/${hold_id}/votes`, { decision: "approve", call_digest });
  expect((await agent.post(`/v1/approvals/${hold_id}/redeem`)).status).toBe(200);
  const [{ receipt, release }] = await query(
    "select max(input_part) filter (where kind = 'receipt') as receipt, max(input_part) filter (where kind = 'release') as release from ledger",
  );
  expect(release).toBe(receipt);
  expect(release).toEqual(expect.any(String));
  expect(await query(ofRequest)).toEqual([]);
});
