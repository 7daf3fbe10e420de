import { randomBytes } from "node:crypto";
import { text } from "node:stream/consumers";
import pg from "pg";
import { Webhook } from "standardwebhooks";
import { expect, onTestFinished, test } from "vitest";
import { Client } from "../../src/testing/client.ts";
import { startGateway } from "../../src/testing/gateway.ts";
import { toolCall } from "../../src/testing/index.ts";
import { ledgerOf, PATIENT, useListener } from "../mcp/support.ts";
import { runCommand, startCommand } from "../support/command.ts";
import { useGateway } from "../support/gateway.ts";

const secret = `whsec_${randomBytes(32).toString("base64")}`;
const hook = { accepts: true, refused: 0, got: [], plain: [] };
const url = await useListener(async (request, response) => {
  const event = new Webhook(secret).verify(await text(request), request.headers);
  if (request.url.endsWith("plain")) hook.plain.push(event);
  else if (hook.accepts) hook.got.push({ ...event, id: request.headers["webhook-id"] });
  else hook.refused++;
  response.writeHead(hook.accepts ? 204 : 500).end();
});
const settings = {
  profiles: { free: { bindings: { "*": { verdict: "act" } } } },
  webhooks: [
    { url, secret, receipts: true },
    { url: `${url}/plain`, secret },
  ],
  limits: { judge_ms: 5000 },
};
const gateway = await useGateway(settings);
const { admin } = gateway;
const agent = await admin.newKey({ principal: "bot", roles: ["agent"], profile: "free" });
const restart = () => gateway.restart({ port: Number(new URL(gateway.url).port) });

async function judged(client = agent) {
  const tools = [{ type: "function", function: { name: "read", parameters: { type: "object" } } }];
  const { body } = await client.post("/v1/tool-calls/assess", { tools, tool_calls: [toolCall("read", {})] });
  return body.calls[0].receipt_id;
}

async function follow(after = undefined, reader = admin) {
  const ids = [];
  for (;;) {
    const { items, cursor } = (await reader.get(`/v1/receipts/tail?limit=3${after ? `&after=${after}` : ""}`)).body;
    if (items.length === 0) return ids;
    ids.push(...items.map((entry) => entry.cursor));
    after = cursor;
  }
}

const end = async () => (await admin.get("/v1/receipts/tail?after=end")).body.cursor;
const cursorsIn = (stdout) => stdout.match(/.+\n/g)?.map((line) => JSON.parse(line).cursor) ?? [];

test("the command follows through a restart, and goes on from any cursor", async () => {
  const { child, output, ended } = startCommand(gateway, admin, "receipts", "tail", "--json");
  onTestFinished(() => child.kill());
  const before = await judged();
  await expect.poll(() => output.stdout, PATIENT).toContain(before);
  await restart();
  const after = await judged();
  await expect.poll(() => cursorsIn(output.stdout), PATIENT).toContain(after);
  child.kill();
  const all = cursorsIn((await ended).stdout);
  expect(all.toSorted()).toEqual((await ledgerOf(admin)).map(({ jti }) => jti).sort());
  const rest = await runCommand(gateway, admin, "receipts", "tail", "--json", "--no-follow", "--after", all[1]);
  expect(cursorsIn(rest.stdout)).toEqual(all.slice(2));
});

test("a cursor of another tenant is refused, and so is an agent", async () => {
  const auditor = await admin.newKey({ tenant: "other", principal: "auditor", roles: ["auditor"] });
  expect((await auditor.get(`/v1/receipts/tail?after=${await judged()}`)).status).toBe(404);
  expect(await follow(undefined, auditor)).toHaveLength(1);
  expect((await agent.get("/v1/receipts/tail")).status).toBe(403);
});

test("a webhook that asks gets every receipt, after an outage and a restart", async () => {
  const first = await judged();
  const got = () => hook.got.map(({ id }) => id);
  await expect.poll(got, PATIENT).toContain(first);
  const backlog = async () => /^countersign_webhook_backlog (\d+)$/m.exec((await admin.get("/metrics")).text)[1];
  await expect.poll(backlog, PATIENT).toBe("0");
  hook.accepts = false;
  const owed = [await judged(), await judged()];
  await expect.poll(() => hook.refused, PATIENT).toBeGreaterThan(0);
  await admin.newKey({ principal: "no receipt", roles: ["agent"] });
  expect(await backlog()).toBe("2");
  await gateway.restart({}, () => (hook.accepts = true));
  await expect.poll(got, PATIENT).toEqual(expect.arrayContaining(owed));
  expect(hook.got.at(-1)).toMatchObject({
    type: "receipt.created",
    data: { tool: "read", claims: { verdict: "ACT" } },
  });
  await expect.poll(backlog, PATIENT).toBe("0");
  expect(hook.plain).toEqual([]);
});

const { database_url, admin_key } = gateway.settings;

test.runIf(database_url)("readers on two replicas agree, and miss no commit that lands late", async () => {
  const second = await startGateway({ settings: { ...settings, database_url, admin_key }, model: gateway.model });
  onTestFinished(() => second.close());
  const [otherAgent, otherAdmin] = [agent, admin].map(({ key }) => new Client(second, key));
  const start = await end();

  // The commit of a held call waits for this lock, with its receipt's id made already.
  const blocker = new pg.Client(database_url);
  await blocker.connect();
  onTestFinished(() => blocker.end());
  await blocker.query("begin; select pg_advisory_xact_lock(1, 1)");
  const tools = [{ type: "function", function: { name: "read", parameters: { type: "object" } } }];
  const late = agent.post("/v1/tool-calls/assess", { tools, tool_calls: [toolCall("unknown", {})] });
  const waiting =
    "select from pg_locks where not granted and database = (select oid from pg_database where datname = current_database())";
  await expect.poll(async () => (await blocker.query(waiting)).rowCount, PATIENT).toBeGreaterThan(0);
  const overtaking = await judged(otherAgent);
  expect(await follow(start, otherAdmin)).toEqual([overtaking]);
  await blocker.query("commit");
  const lateId = (await late).body.calls[0].receipt_id;
  expect(lateId < overtaking).toBe(true);
  expect(await follow(overtaking)).toEqual([lateId]);

  let writing = true;
  const read = async (reader) => {
    const ids = [lateId];
    while (writing) ids.push(...(await follow(ids.at(-1), reader)));
    return [...ids, ...(await follow(ids.at(-1), reader))].slice(1);
  };
  const readers = Promise.all([admin, otherAdmin].map(read));
  const made = [];
  for (let round = 0; round < 20; round++) made.push(...(await Promise.all([agent, otherAgent].map(judged))));
  writing = false;
  const [one, other] = await readers;
  expect([one.toSorted(), other]).toEqual([made.sort(), one]);
});
