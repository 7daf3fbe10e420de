import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";
import { sql } from "drizzle-orm";
import { expect, onTestFinished, test } from "vitest";
import { createLog } from "../../src/base/log.ts";
import { restoreBackup } from "../../src/cli/operations/backup/restore.ts";
import { writeBackup } from "../../src/cli/operations/backup/write.ts";
import { applyRetention } from "../../src/pipeline/retention.ts";
import { openDatabase, visitStore } from "../../src/store/database.ts";
import { freshStore } from "../support/database.ts";
import { useGateway } from "../support/gateway.ts";
import { connect, openSession, rpc, statelessCall, useHttpServer } from "./support.ts";

const gateway = await useGateway({
  mcp_servers: { notes: (await useHttpServer()).settings },
  profiles: { dev: { mcp_servers: ["notes"], bindings: { "*": { verdict: "act" } } } },
});
const agent = await gateway.admin.newKey({ principal: "dev", roles: ["agent"], profile: "dev" });
const log = createLog("silent");
const store = { url: gateway.settings.database_url, dataDir: gateway.settings.data_dir, log };

test("a restore keeps pins and calls, but no repeat, which may have been used since the backup", async () => {
  const { body, headers } = statelessCall("ask", {});
  expect((await agent.post("/mcp/notes", body, { headers })).body.result).toHaveProperty("requestState");
  const target = { ...(await freshStore()), log };
  onTestFinished(target.remove);
  await gateway.restart({}, async () => {
    const parts = [];
    await writeBackup(store, async (stream) => void parts.push(await buffer(stream)));
    const { counts } = await restoreBackup(target, Readable.from(parts));
    expect(counts).toMatchObject({ mcp_pins: 1, mcp_calls: 1, mcp_repeats: 1 });
  });
  expect((await visitStore(target, (tx) => tx.query("select from mcp_repeats"))).rows).toEqual([]);
});

test("retention erases old cancellations, and old calls with their results, but a named session's only all together", async () => {
  const session = await openSession(agent, "notes");
  for (const [name, text] of [
    ["live", "old but live"],
    ["live", "new"],
    ["ended", "old"],
    [undefined, "old too"],
  ]) {
    await session.call("read", text, { headers: name && { "x-session-id": name } });
  }
  for (const requestId of ["old", "new"]) {
    await session.post({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId } });
  }
  await gateway.restart({}, async () => {
    const database = await openDatabase(store);
    try {
      await database.db.execute(
        sql`update mcp_calls set expires_at = now() - interval '1 day' where call not like '%new%'`,
      );
      await database.db.execute(sql`update mcp_cancellations set cancelled_at = now() - interval '2 days'
        where key = (select key from mcp_cancellations order by cancelled_at limit 1)`);
      while (await applyRetention(database, gateway.settings.retention));
      const { rows } = await database.db.execute(sql`select content from mcp_results order by call_id`);
      expect(rows.map(({ content }) => JSON.parse(content).text)).toEqual(["old but live", "new"]);
      expect((await database.db.execute(sql`select from mcp_cancellations`)).rows).toHaveLength(1);
    } finally {
      await database.close();
    }
  });
});

const pingStatus = async (session) => (await session.post(rpc("ping"))).status;

test("forgets a principal's longest unused sessions, but none that is connected, and no other principal's", async () => {
  await gateway.restart({ mcp: { sessions_per_principal: 2 } });
  const looping = await gateway.admin.newKey({ principal: "looping", roles: ["agent"], profile: "dev" });
  const others = await openSession(agent, "notes");
  const listening = await connect(gateway, looping, "notes");
  await listening.listTools();
  const sessions = [];
  while (sessions.length < 40) sessions.push(await openSession(looping, "notes"));

  const statuses = [];
  for (const session of sessions) statuses.push(await pingStatus(session));
  expect(statuses.slice(0, 18)).toEqual(Array(18).fill(404));
  expect(statuses.slice(20)).toEqual(Array(20).fill(200));
  expect(await pingStatus(others)).toBe(200);
  await gateway.restart({ mcp: {} });
  const headers = { "mcp-session-id": listening.transport.sessionId };
  expect((await looping.post("/mcp/notes", rpc("ping"), { headers })).status).toBe(200);
});

test("a session that was used lately outlasts those that began after it", async () => {
  const returning = await gateway.admin.newKey({ principal: "returning", roles: ["agent"], profile: "dev" });
  const sessions = [];
  while (sessions.length < 11) sessions.push(await openSession(returning, "notes"));
  await gateway.restart({ mcp: { sessions_per_principal: 1 } }, async () => {
    const database = await openDatabase(store);
    await database.db.execute(sql`update mcp_sessions set expires_at = expires_at - interval '5 minutes'`);
    await database.close();
  });
  await pingStatus(sessions[0]);
  await gateway.restart({});
  await openSession(returning, "notes");
  expect([await pingStatus(sessions[0]), await pingStatus(sessions[1])]).toEqual([200, 404]);
});
